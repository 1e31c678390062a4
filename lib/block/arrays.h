/* Records by column, for work that runs down one field: fitting, splitting, joining. An array holds
 * one field of some rows as Arrow lays out a list. Ids are always 64 bits wide here. */
#pragma once

#include "block/blocks.h"
#include "block/record.h"
#include "block/tile.h"

/* Rows that are best taken at once: their arrays stay in the cache. */
#define SF_ARRAY_ROWS 2048

typedef struct {
    size_t rows;
    uint32_t value_bytes;
    uint32_t length;          /* of every row, if there are no offsets */
    SF_VEC(uint32_t) offsets; /* none, or one more than the rows */
    sf_bytes values;
    bool is_view; /* `values` has a pointer to each row's. Only pack/gathered.h takes these. */
} sf_array;

/* The place of a row's first value. That of row `rows` is the count of values. */
static inline size_t sf_array_start(const sf_array *array, size_t row)
{
    return array->offsets.count ? array->offsets.at[row] : row * array->length;
}

static inline size_t sf_array_count(const sf_array *array)
{
    return sf_array_start(array, array->rows);
}

static inline uint64_t *sf_array_ids(const sf_array *array)
{
    return (uint64_t *)array->values.at;
}

static inline sf_span sf_array_row(const sf_array *array, size_t row)
{
    size_t start = sf_array_start(array, row);
    return (sf_span){array->values.at + start * array->value_bytes,
                     (uint32_t)(sf_array_start(array, row + 1) - start), array->value_bytes};
}

/* Functions that return a bool give false if memory ran out, or an array would pass 2^32 values. */

/* Gives the array room for `rows` of `length` values, which are left to the caller. */
bool sf_array_shape(sf_array *array, size_t rows, uint32_t length, uint32_t value_bytes);

/* The same with rows as long as those of `model`. */
bool sf_array_shape_like(sf_array *array, const sf_array *model, uint32_t value_bytes);

/* Lists that are made one by one: start with room for the offsets of `rows`; then for each, open
 * room for at most `most` values, which gives NULL on failure, and close it with how many it has.
 */
bool sf_array_start_lists(sf_array *array, size_t rows, uint32_t value_bytes);

static inline void *sf_array_open_row(sf_array *array, size_t most)
{
    bool has_room = array->offsets.at[array->rows] + most <= UINT32_MAX &&
                    sf_vec_reserve(&array->values, most * array->value_bytes + SF_BLOCK_SLACK);
    return has_room ? array->values.at + array->values.count : NULL;
}

static inline void sf_array_close_row(sf_array *array, size_t length)
{
    array->offsets.at[array->rows + 1] = array->offsets.at[array->rows] + (uint32_t)length;
    array->offsets.count = ++array->rows + 1;
    array->values.count += length * array->value_bytes;
}

bool sf_array_append(sf_array *array, const sf_array *more);

/* Gathers. Each row of `places` lists some rows of `from`, and gets their values end to end.
 * `lengths`, unless it is NULL, gets how many each of those gave. */
bool sf_array_take(const sf_array *from, const sf_array *places, sf_array *out, sf_array *lengths);

/* An array for each field, or for each of some other things. One thread owns them. */
typedef struct {
    SF_VEC(sf_array) fields;
    size_t rows;

    /* Scratch. */
    SF_VEC(const char *) records;
    SF_VEC(size_t) cursors;
    SF_VEC(uint32_t) counts;
    sf_tile tile;
} sf_arrays;

static inline sf_arrays sf_arrays_of(sf_growth_hook *growth_hook)
{
    return (sf_arrays){.fields.growth_hook = growth_hook,
                       .records.growth_hook = growth_hook,
                       .cursors.growth_hook = growth_hook,
                       .counts.growth_hook = growth_hook};
}

/* Adds empty arrays until there are `count`. */
bool sf_arrays_extend(sf_arrays *arrays, size_t count);
void sf_arrays_free(sf_arrays *arrays);

/* Reads the fields that are `wanted`, or with NULL all, of up to SF_ARRAY_ROWS records from `first`
 * and before `stop`. `arrays->rows` says how many. Other fields become empty. */
bool sf_arrays_read_block(sf_arrays *arrays, const sf_block *block, uint32_t first, uint64_t stop,
                          const bool *wanted);
bool sf_arrays_read(sf_arrays *arrays, const sf_blocks *blocks, uint64_t first, uint64_t stop,
                    const bool *wanted);

/* Reads one field of any records that have this layout. */
bool sf_array_read(sf_array *array, const sf_block *layout, const char *const *records, size_t rows,
                   uint32_t field);

/* Drops the rows whose label is not `wanted`. */
void sf_arrays_keep(sf_arrays *arrays, const uint8_t *labels, uint8_t wanted);

/* Appends the rows to a builder of records with these `fields`. */
bool sf_arrays_write(sf_arrays *arrays, const uint32_t fields[SF_KINDS], sf_builder *builder);
