#include "transform/mapping.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum {
    LEAST_INDEX = 256,
    INDEX_SPREAD = 8, /* buckets for each input column: a second probe is a missed branch */
};

static sf_lookup key_of(const char *name, uint32_t number)
{
    char head[16] = "";
    if (!name)
        return (sf_lookup){.head = {number, 1}};
    memcpy(head, name, strnlen(name, sizeof head));
    return sf_lookup_of(head, strlen(name));
}

static void add_to_index(sf_mapping *mapping, uint32_t input_column)
{
    sf_input_column column = mapping->input_columns.at[input_column];
    sf_lookup key = key_of(column.name, column.number);
    key.input_column = input_column;
    *sf_mapping_probe(mapping, key, column.name) = key;
}

static bool grow_index(sf_mapping *mapping)
{
    size_t size = sf_max(2 * mapping->index_size, LEAST_INDEX);
    sf_lookup *index = calloc(size, sizeof *index);
    if (!index)
        return false;
    for (size_t i = 0; i < size; i++)
        index[i].input_column = SF_NOWHERE;
    free(mapping->index);
    mapping->index = index;
    mapping->index_size = size;
    for (uint32_t input_column = 0; input_column < mapping->input_columns.count; input_column++)
        add_to_index(mapping, input_column);
    return true;
}

uint32_t sf_mapping_find(const sf_mapping *mapping, const char *name, uint32_t number)
{
    return sf_mapping_probe(mapping, key_of(name, number), name)->input_column;
}

sf_result sf_mapping_add(sf_mapping *mapping, const char *name, uint32_t number,
                         uint32_t *input_column, sf_error *error)
{
    if (mapping->input_columns.count * INDEX_SPREAD >= mapping->index_size && !grow_index(mapping))
        return sf_fail_memory(error);
    if ((*input_column = sf_mapping_find(mapping, name, number)) != SF_NOWHERE)
        return SF_OK;
    sf_input_column column = {.number = name ? (uint32_t)strlen(name) : number};
    if (!sf_vec_reserve(&mapping->input_columns, 1) || (name && !(column.name = strdup(name))))
        return sf_fail_memory(error);
    *input_column = (uint32_t)mapping->input_columns.count++;
    mapping->input_columns.at[*input_column] = column;
    mapping->numbered = (uint32_t)sf_max(mapping->numbered, name ? 0 : number + 1);
    add_to_index(mapping, *input_column);
    return SF_OK;
}

void sf_mapping_free(sf_mapping *mapping)
{
    for (size_t i = 0; i < mapping->input_columns.count; i++)
        free(mapping->input_columns.at[i].name);
    for (size_t i = 0; i < mapping->boundaries.count; i++)
        free(mapping->boundaries.at[i]);
    free(mapping->input_columns.at);
    free(mapping->slots.at);
    free(mapping->bindings.at);
    free(mapping->transforms.at);
    free(mapping->boundaries.at);
    free(mapping->index);
    sf_strings_free(&mapping->missing);
    *mapping = (sf_mapping){0};
}

sf_result sf_mapping_check_units(const sf_mapping *mapping, const sf_schema *input_schema,
                                 const sf_parse_stats *stats, sf_error *error)
{
    size_t slot = 0;
    for (size_t binding = 0; binding < sf_min(stats->units.count, mapping->bindings.count);
         binding++) {
        unsigned units = stats->units.at[binding] & ((2U << SF_NANOSECONDS) - 1);
        unsigned others = units & (units - 1);
        if (!others)
            continue;
        while (slot + 1 < mapping->slots.count && mapping->slots.at[slot + 1].binding <= binding)
            slot++;
        const char *coarse = sf_time_unit_names[__builtin_ctz(units)];
        const char *fine = sf_time_unit_names[__builtin_ctz(others)];
        return sf_fail(error, SF_DATA,
                       "slot '%s': the files' units of time differ (%s and %s): give the slot one, "
                       "as in \"unit\": \"%s\"",
                       input_schema->slots.at[slot].name, coarse, fine, fine);
    }
    return SF_OK;
}

sf_input_column_text sf_input_column_describe(const sf_input_column *input_column)
{
    sf_input_column_text out;
    char name[sizeof out.text - 2];
    if (input_column->name)
        snprintf(out.text, sizeof out.text, "'%s'",
                 sf_escape(name, sizeof name, input_column->name, input_column->number));
    else
        snprintf(out.text, sizeof out.text, "column %" PRIu32, input_column->number);
    return out;
}
