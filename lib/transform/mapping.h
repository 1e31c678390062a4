/* A dataset's mapping: which input columns each slot's values come from, and how they are
 * transformed. It is built with the config, and then only read. */
#pragma once

#include "transform/condition.h"
#include "transform/parse_stats.h"
#include "transform/time_unit.h"
#include "transform/transform.h"

#define SF_NOWHERE UINT32_MAX
#define SF_MAX_SEPARATOR 8 /* bytes, with the NUL */

/* An input column: a token's name, a table's column, or a bare field. Any number of slots may read
 * it. */
typedef struct {
    char *name;      /* NULL if the column goes by number */
    uint32_t number; /* or, if it has a name, that name's length */
    bool is_run;     /* the number was written as in "{1..13}", which could be meant as a name */
} sf_input_column;

/* Binds one input column to one slot. */
typedef struct {
    uint32_t input_column;
    uint32_t transform, transform_count; /* one, or one for each value of a record */
    uint32_t fills;                      /* how many values stand in if it is missing */
} sf_binding;

/* What a slot takes of each item. */
typedef enum {
    SF_WHOLE_ITEM,
    SF_PAIR_KEY, /* of key:value */
    SF_PAIR_VALUE,
} sf_pair_side;

/* Where one slot's values come from: its bindings' values, end to end. */
typedef struct {
    uint32_t binding, binding_count;
    bool one_each;     /* the slot is dense, and has an input column for each value */
    bool fills_all;    /* if all are missing, one binding fills the slot; else each its own */
    bool has_fill;     /* which a gap within a list gets too */
    sf_time_unit unit; /* that times are converted to, if any */
    sf_pair_side pair;
    uint32_t max_length;
    bool keeps_last;              /* max_length cuts from the front */
    char split[SF_MAX_SEPARATOR]; /* of a list within a cell, or "" */
} sf_slot_mapping;

/* A slot's bindings in the order in which they get its room. */
static inline uint32_t sf_nth_binding(const sf_slot_mapping *slot_mapping, uint32_t nth)
{
    return slot_mapping->binding +
           (slot_mapping->keeps_last ? slot_mapping->binding_count - 1 - nth : nth);
}

/* All zeros is empty. */
typedef struct {
    SF_VEC(sf_input_column) input_columns;
    SF_VEC(sf_slot_mapping) slots; /* by slot of the input schema */
    SF_VEC(sf_binding) bindings;
    SF_VEC(sf_transform) transforms;
    SF_VEC(double *) boundaries; /* that the transforms borrow */
    sf_strings missing;          /* words that stand for an empty cell */
    sf_conditions where;         /* a row that fails them is no bad line, whatever else it has */
    bool decimal_comma;
    bool suggests_header; /* a header is possible but not expected, so errors suggest one */
    bool is_in_order;     /* the input columns are the slots' own numbers */
    uint32_t numbered;    /* one more than the highest number of an input column */

    struct sf_lookup *index; /* a hash table of the input columns, with linear probing */
    size_t index_size;
} sf_mapping;

/* Finds or adds an input column, by number if `name` is NULL. */
sf_result sf_mapping_add(sf_mapping *mapping, const char *name, uint32_t number,
                         uint32_t *input_column, sf_error *error);
void sf_mapping_free(sf_mapping *mapping);

/* Fails if the stats have seen one column's times in two units. */
sf_result sf_mapping_check_units(const sf_mapping *mapping, const sf_schema *input_schema,
                                 const sf_parse_stats *stats, sf_error *error);

/* "column 3" or "'C1'" */
typedef struct {
    char text[160];
} sf_input_column_text;
sf_input_column_text sf_input_column_describe(const sf_input_column *input_column);

/* ---- Lookup, which a parser does for every token. Each gives SF_NOWHERE if there is none. ---- */

/* A bucket of the index. The key is a name's length and first 16 bytes, or else a number. */
typedef struct sf_lookup {
    uint64_t head[2];
    uint32_t length, input_column;
} sf_lookup;

SF_ALWAYS_INLINE sf_lookup *sf_mapping_probe(const sf_mapping *mapping, sf_lookup key,
                                             const char *name)
{
    uint64_t last = 0;
    if (key.length > sizeof key.head)
        __builtin_memcpy(&last, name + key.length - sizeof last, sizeof last);
    uint64_t hash = key.head[0] + (key.head[1] + last * 31) * 0xBF58476D1CE4E5B9ULL;
    for (size_t at = (hash ^ hash >> 29) * 0x9E3779B97F4A7C15ULL >> 40;; at++) {
        sf_lookup *bucket = &mapping->index[at & (mapping->index_size - 1)];
        if (SF_LIKELY(!((bucket->head[0] ^ key.head[0]) | (bucket->head[1] ^ key.head[1]) |
                        (bucket->length ^ key.length))) &&
            (SF_LIKELY(key.length <= sizeof key.head) ||
             __builtin_memcmp(mapping->input_columns.at[bucket->input_column].name, name,
                              key.length) == 0))
            return bucket;
        if (bucket->input_column == SF_NOWHERE)
            return bucket;
    }
}

/* Reads 16 bytes at `name`. */
SF_ALWAYS_INLINE sf_lookup sf_lookup_of(const char *name, size_t bytes)
{
    static const int64_t window[] = {-1, -1, 0, 0};
    sf_lookup key = {.length = (uint32_t)bytes};
    uint64_t inside[2];
    __builtin_memcpy(key.head, name, sizeof key.head);
    __builtin_memcpy(inside, (const char *)window + 16 - sf_min(bytes, 16), sizeof inside);
    key.head[0] &= inside[0];
    key.head[1] &= inside[1];
    return key;
}

/* Looks up a name in a chunk. The name is not empty. */
SF_ALWAYS_INLINE uint32_t sf_mapping_find_token(const sf_mapping *mapping, const char *name,
                                                size_t bytes)
{
    return sf_mapping_probe(mapping, sf_lookup_of(name, bytes), name)->input_column;
}

uint32_t sf_mapping_find(const sf_mapping *mapping, const char *name, uint32_t number);
