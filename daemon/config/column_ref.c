#include "daemon/config/column_ref.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "daemon/config/memory.h"
#include "schema/brace_expand.h"

#define MOST_COLUMNS (1 << 24)

typedef struct {
    dataset_config *dataset;
    const json_node *at; /* that an error is about */
    sf_column_ref ref;
    input_column_list *out;
    sf_error *error;
} resolver;

static sf_result expand(const json_node *at, const char *pattern, sf_strings *names,
                        sf_error *error)
{
    if (sf_brace_expand(pattern, names, error) == SF_OK)
        return SF_OK;
    cfg_prefix_path(at, error);
    return error->result;
}

sf_result column_names_read(json_node at, sf_strings *names, sf_error *error)
{
    sf_strings patterns = {0};
    sf_result result = cfg_strings(at, &patterns, error);
    for (size_t i = 0; result == SF_OK && i < patterns.count; i++)
        result = expand(&at, patterns.at[i], names, error);
    sf_strings_free(&patterns);
    return result;
}

sf_result column_names_take_rest(const json_node *at, sf_strings *names, bool *has_rest,
                                 sf_error *error)
{
    *has_rest = false;
    for (size_t i = 0; i < names->count; i++) {
        if (*has_rest)
            return cfg_fail(at, error, "only the last name may end in ...");
        *has_rest = sf_ends_with(names->at[i], "...");
        if (*has_rest)
            names->at[i][strlen(names->at[i]) - strlen("...")] = '\0';
    }
    return SF_OK;
}

/* Every reference counts against the config's memory, as that also bounds the time to read it. */
static sf_result count_memory(const sf_mapping *mapping, size_t former_index_size, uint32_t column,
                              sf_error *error)
{
    const char *name = mapping->input_columns.at[column].name;
    size_t growth = (mapping->index_size - former_index_size) * sizeof(sf_lookup);
    SF_TRY(config_memory_add(growth + sizeof(sf_input_column), error));
    return name ? config_memory_add_string(name, error) : SF_OK;
}

static sf_result resolve(const resolver *self)
{
    const sf_format_spec *spec = &self->dataset->load_spec.format_spec;
    sf_mapping *mapping = &self->dataset->mapping;
    if (self->ref.name && !self->ref.name[0])
        return cfg_fail(self->at, self->error,
                        "a name cannot be empty; give a nameless column's number");
    size_t index_size = mapping->index_size;
    uint32_t column;
    sf_result result =
        spec->format->resolve_column(spec->options, mapping, self->ref, &column, self->error);
    if (result == SF_INVALID)
        cfg_prefix_path(self->at, self->error);
    if (result != SF_OK)
        return result;
    if (column != SF_NOWHERE)
        SF_TRY(count_memory(mapping, index_size, column, self->error));
    return sf_vec_push(self->out, column) ? SF_OK : sf_fail_memory(self->error);
}

static sf_result read_item(resolver self, const json_node *at)
{
    const char *pattern = json_string_value(at->value);
    self.at = at;
    if (!pattern && !json_is_number(at->value))
        return cfg_fail(at, self.error,
                        "must be a name, a number, a run such as \"C{1..26}\", or a list");
    if (!pattern) {
        SF_TRY(cfg_count(*at, 0, MOST_COLUMNS, &self.ref.number, self.error));
        return resolve(&self);
    }
    sf_strings names = {0};
    sf_result result = expand(at, pattern, &names, self.error);
    self.ref.is_in_run = pattern[0] == '{';
    for (size_t i = 0; result == SF_OK && i < names.count; i++) {
        self.ref.name = names.at[i];
        result = resolve(&self);
    }
    sf_strings_free(&names);
    return result;
}

sf_result column_ref_resolve(dataset_config *dataset, const json_node *at, const sf_slot *slot,
                             const char *name, uint32_t *column, sf_error *error)
{
    input_column_list found = {0};
    sf_column_ref ref = {.schema = &dataset->input_schema, .slot = slot, .name = name};
    sf_result result = resolve(&(resolver){dataset, at, ref, &found, error});
    *column = found.count ? found.at[0] : SF_NOWHERE;
    free(found.at);
    return result;
}

sf_result column_refs_read(dataset_config *dataset, const json_node *element, const sf_slot *slots,
                           size_t count, input_column_list *out, sf_error *error)
{
    const sf_format_ops *format = dataset->load_spec.format_spec.format;
    json_node from = cfg_member(element, "from");
    sf_column_ref ref = {
        .schema = &dataset->input_schema,
        .slot = slots,
        .is_implicit = !from.value,
        .wants_floats = slots->kind == SF_FLOATS || cfg_member(element, "buckets").value,
    };
    resolver self = {.dataset = dataset, .at = element, .ref = ref, .out = out, .error = error};
    if (from.value && format->flags & SF_FORMAT_IN_ORDER)
        return cfg_fail(&from, error, "needs a \"format\" other than %s, whose slots are in order",
                        format->name);
    for (size_t i = 0; !from.value && i < count; i++) {
        self.ref.name = slots[i].name;
        self.ref.number = (uint32_t)(dataset->mapping.slots.count + i);
        SF_TRY(resolve(&self));
    }
    if (from.value && !json_is_array(from.value))
        return read_item(self, &from);
    for (size_t i = 0; i < json_array_size(from.value); i++) {
        json_node item = cfg_element(&from, i);
        SF_TRY(read_item(self, &item));
        if (out->count > SF_MAX_SLOTS)
            return cfg_fail(&from, error, "has at most %d items", SF_MAX_SLOTS);
    }
    return out->count ? SF_OK : cfg_fail(&from, error, "is empty");
}
