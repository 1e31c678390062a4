#include "daemon/config/feature/stack.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "daemon/config/feature/options.h"
#include "pack/stack.h"

typedef struct {
    sf_slot column;
    SF_VEC(const sf_slot *) slots;
} stack;

static sf_result add_slot(stack *self, const json_node *at, const sf_slot *slot, sf_error *error)
{
    if (slot->kind == SF_TEXT || slot->inferred)
        return cfg_fail(at, error, "slot '%s' is text, or has a -1 in its shape", slot->name);
    if (self->slots.count && slot->kind != self->column.kind)
        return cfg_fail(at, error, "'%s' and '%s' differ in type: stack ids and floats apart",
                        self->slots.at[0]->name, slot->name);
    self->column.kind = slot->kind;
    self->column.shape[0] = self->column.width += slot->dense ? slot->width : 1;
    if (self->column.width > SF_MAX_DENSE_WIDTH)
        return cfg_fail(at, error, "a row holds at most %d values", SF_MAX_DENSE_WIDTH);
    return sf_vec_push(&self->slots, slot) ? SF_OK : sf_fail_memory(error);
}

/* A slot's own name is never a pattern. */
static sf_result add_matches(stack *self, const json_node *at, const sf_schema *schema,
                             const char *pattern, sf_error *error)
{
    const sf_slot *named = sf_schema_find(schema, pattern);
    if (named && sf_slot_is_served(named))
        return add_slot(self, at, named, error);
    size_t before = self->slots.count;
    for (const sf_slot *slot = schema->slots.at; slot < schema->slots.at + schema->slots.count;
         slot++)
        if (sf_slot_is_served(slot) && fnmatch(pattern, slot->name, 0) == 0)
            SF_TRY(add_slot(self, at, slot, error));
    return self->slots.count > before
               ? SF_OK
               : cfg_fail(at, error, "'%s' matches none of the dataset's own slots", pattern);
}

static sf_result read_stack(stack *self, const joiner *batch, json_node at, sf_error *error)
{
    *self = (stack){.column = {.used = true, .dense = true, .rank = 1}};
    if (!at.name[0] || at.name[0] == '@' ||
        snprintf(self->column.name, SF_MAX_NAME, "%s", at.name) >= SF_MAX_NAME)
        return cfg_fail(&at, error, "needs a name of 1 to %d bytes that does not start with @",
                        SF_MAX_NAME - 1);
    if (sf_schema_find(batch->schema, at.name) || sf_columns_find_gathered(batch->columns, at.name))
        return cfg_fail(&at, error, "there is a column of that name already");
    bool is_one = json_is_string(at.value);
    if (!is_one)
        SF_TRY(cfg_list(&at, error));
    for (size_t i = 0; i < (is_one ? 1 : json_array_size(at.value)); i++) {
        const char *pattern = "";
        SF_TRY(cfg_string(is_one ? at : cfg_element(&at, i), &pattern, error));
        SF_TRY(add_matches(self, &at, batch->schema, pattern, error));
    }
    return self->slots.count ? SF_OK : cfg_fail(&at, error, "names no slot");
}

static sf_result add_stack(joiner *batch, json_node at, stack_visitor *visit, sf_error *error)
{
    stack self;
    sf_result result = read_stack(&self, batch, at, error);
    if (result == SF_OK)
        result = sf_columns_add_stack(batch->columns, batch->schema, &self.column, self.slots.at,
                                      self.slots.count, batch->choice->int32_ids, error);
    if (result == SF_OK && visit && !visit(batch, &self.column, self.slots.at, self.slots.count))
        result = sf_fail_memory(error);
    free(self.slots.at);
    return result;
}

sf_result stacks_add(joiner *batch, const char *option, stack_visitor *visit, sf_error *error)
{
    json_node at;
    sf_result result = reader_option_parse("stack", option, NULL, &at, error);
    for (void *each = json_object_iter(at.value); each && result == SF_OK;
         each = json_object_iter_next(at.value, each))
        result = add_stack(batch, cfg_member(&at, json_object_iter_key(each)), visit, error);
    json_decref(at.value);
    return result;
}
