#include "schema/schema.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "schema/brace_expand.h"

static sf_result append(sf_schema *schema, const char *name, sf_slot *slot, sf_error *error)
{
    if (!name[0] || snprintf(slot->name, sizeof slot->name, "%s", name) >= SF_MAX_NAME)
        return sf_fail(error, SF_INVALID, "a slot's name takes 1 to %d bytes", SF_MAX_NAME - 1);
    if (slot->name[0] == '@' && !slot->hidden)
        return sf_fail(error, SF_INVALID, "names that start with '@' are slotfeed's own");
    if (schema->slots.count == SF_MAX_SLOTS)
        return sf_fail(error, SF_LIMIT, "a dataset has at most %d slots", SF_MAX_SLOTS);
    return sf_vec_push(&schema->slots, *slot) ? SF_OK : sf_fail_memory(error);
}

sf_result sf_schema_add(sf_schema *schema, const char *name, sf_slot slot, sf_error *error)
{
    uint64_t width = 1;
    slot.inferred = false;
    for (uint32_t i = 0; i < slot.rank && width <= SF_MAX_DENSE_WIDTH; i++) {
        if (slot.shape[i] == 0 && slot.inferred)
            return sf_fail(
                error, SF_INVALID,
                "a shape is one record's, and has one -1 at most: leave out the batch's");
        slot.inferred |= slot.shape[i] == 0;
        width *= sf_max(slot.shape[i], 1);
    }
    if (width > SF_MAX_DENSE_WIDTH)
        return sf_fail(error, SF_LIMIT, "a shape holds at most %d values", SF_MAX_DENSE_WIDTH);
    slot.width = (uint32_t)width;

    if (slot.hidden)
        return append(schema, name, &slot, error);

    sf_strings names = {0};
    sf_result result = sf_brace_expand(name, &names, error);
    for (size_t i = 0; result == SF_OK && i < names.count; i++)
        result = append(schema, names.at[i], &slot, error);
    sf_strings_free(&names);
    return result;
}

static int compare_slots(const void *a, const void *b)
{
    return strcmp((*(const sf_slot *const *)a)->name, (*(const sf_slot *const *)b)->name);
}

static int compare_name_to_slot(const void *name, const void *slot)
{
    return strcmp(name, (*(const sf_slot *const *)slot)->name);
}

sf_result sf_schema_finish(sf_schema *schema, sf_error *error)
{
    size_t count = schema->slots.count;
    for (sf_kind kind = 0; kind < SF_KINDS; kind++) {
        for (size_t i = 0; i < count; i++) {
            sf_slot *slot = &schema->slots.at[i];
            if (slot->used && slot->kind == kind) {
                slot->field = schema->field_count++;
                schema->fields[kind]++;
            }
        }
    }
    for (size_t i = count, lists = 0; i-- > 0;) {
        sf_slot *slot = &schema->slots.at[i];
        lists = slot->used && slot->kind == SF_IDS && !slot->dense ? lists + 1 : 0;
        slot->id_lists = (uint32_t)lists;
        schema->total_width += slot->used ? slot->width : 0;
        schema->has_inferred |= slot->used && slot->inferred;
    }
    if (count == 0 || schema->field_count == 0)
        return sf_fail(error, SF_INVALID, "needs at least one slot that is used");

    schema->by_name = calloc(count, sizeof(sf_slot *));
    schema->by_field = calloc(schema->field_count, sizeof(sf_slot *));
    if (!schema->by_name || !schema->by_field)
        return sf_fail_memory(error);
    for (size_t i = 0; i < count; i++) {
        const sf_slot *slot = schema->by_name[i] = &schema->slots.at[i];
        if (slot->used)
            schema->by_field[slot->field] = slot;
    }
    qsort(schema->by_name, count, sizeof(sf_slot *), compare_slots);
    for (size_t i = 1; i < count; i++)
        if (compare_slots(&schema->by_name[i - 1], &schema->by_name[i]) == 0)
            return sf_fail(error, SF_INVALID, "two slots are named '%s'", schema->by_name[i]->name);
    return SF_OK;
}

void sf_schema_free(sf_schema *schema)
{
    free(schema->slots.at);
    free(schema->by_name);
    free(schema->by_field);
    *schema = (sf_schema){0};
}

const sf_slot *sf_schema_find(const sf_schema *schema, const char *name)
{
    const sf_slot **found = bsearch(name, schema->by_name, schema->slots.count, sizeof(sf_slot *),
                                    compare_name_to_slot);
    return found ? *found : NULL;
}

const char *sf_slot_label(const sf_slot *slot)
{
    const char *space = slot->name[0] == '@' ? strchr(slot->name, ' ') : NULL;
    return space ? space + 1 : slot->name;
}

const char *sf_kind_name(sf_kind kind)
{
    static const char *const names[SF_KINDS] = {"uint64", "float", "string"};
    return names[kind];
}
