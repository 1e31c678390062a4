#include "pack/join.h"

#include <stdlib.h>

#include "pack/compiler.h"

#define NO_ARRAY UINT32_MAX

typedef struct {
    sf_selector selector;
    const sf_side_index *index;
    sf_join_counts *counts;
    uint32_t keys, rows;
} lookup;

static sf_result look_up(const sf_selector *selector, sf_pack_task *task, sf_error *error)
{
    const lookup *self = SF_CONTAINER_OF(selector, const lookup, selector);
    sf_array *arrays = task->gathered.fields.at;
    uint64_t misses;
    if (!sf_side_index_find(self->index, &arrays[self->keys], &arrays[self->rows], &misses))
        return sf_fail_memory(error);
    atomic_fetch_add_explicit(&self->counts->lookups, sf_array_count(&arrays[self->keys]),
                              memory_order_relaxed);
    atomic_fetch_add_explicit(&self->counts->misses, misses, memory_order_relaxed);
    return SF_OK;
}

static sf_result compile_lookup(const sf_selector *selector, sf_compiler *compiler, sf_error *error)
{
    const lookup *self = SF_CONTAINER_OF(selector, const lookup, selector);
    return sf_compiler_look_up(compiler, self->keys, self->index, self->index->count, self->rows,
                               error);
}

sf_result sf_columns_add_lookup(sf_columns *columns, const sf_side_index *index, uint32_t keys,
                                sf_join_counts *counts, uint32_t *rows, sf_error *error)
{
    lookup *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *rows = sf_columns_add_array(columns);
    *self = (lookup){
        {.apply = look_up, .compile = compile_lookup, .free = free}, index, counts, keys, *rows};
    return sf_columns_add_selector(columns, &self->selector, error);
}

typedef struct {
    sf_selector selector;
    const sf_array *from;
    uint32_t rows, values, lengths;
} taker;

static sf_result take(const sf_selector *selector, sf_pack_task *task, sf_error *error)
{
    const taker *self = SF_CONTAINER_OF(selector, const taker, selector);
    sf_array *arrays = task->gathered.fields.at;
    return sf_array_take(self->from, &arrays[self->rows], &arrays[self->values],
                         self->lengths == NO_ARRAY ? NULL : &arrays[self->lengths])
               ? SF_OK
               : sf_fail_memory(error);
}

static sf_result compile_take(const sf_selector *selector, sf_compiler *compiler, sf_error *error)
{
    const taker *self = SF_CONTAINER_OF(selector, const taker, selector);
    const sf_array *from = self->from;
    sf_expression *made = &compiler->arrays[self->values];
    *made = compiler->arrays[self->rows];
    made->take.kind = SF_TAKE_VALUES;
    made->take.length = from->length;
    made->take.value_bytes = from->value_bytes;
    made->take.values_at =
        sf_compiler_add_table(compiler, from->values.at, sf_array_count(from) * from->value_bytes);
    made->take.offsets_at = from->offsets.count
                                ? sf_compiler_add_table(compiler, from->offsets.at,
                                                        from->offsets.count * sizeof(uint32_t))
                                : SF_ABSENT;
    if (self->lengths != NO_ARRAY) {
        compiler->arrays[self->lengths] = *made;
        compiler->arrays[self->lengths].take.kind = SF_TAKE_LENGTHS;
    }
    return SF_OK;
}

sf_result sf_columns_add_take(sf_columns *columns, const sf_array *from, uint32_t rows,
                              uint32_t *values, uint32_t *lengths, sf_error *error)
{
    taker *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *values = sf_columns_add_array(columns);
    if (lengths)
        *lengths = sf_columns_add_array(columns);
    *self = (taker){{.apply = take, .compile = compile_take, .free = free},
                    from,
                    rows,
                    *values,
                    lengths ? *lengths : NO_ARRAY};
    return sf_columns_add_selector(columns, &self->selector, error);
}

typedef struct {
    sf_selector selector;
    uint64_t miss;
    uint32_t rows, matches;
} matcher;

static sf_result mark_matches(const sf_selector *selector, sf_pack_task *task, sf_error *error)
{
    const matcher *self = SF_CONTAINER_OF(selector, const matcher, selector);
    sf_array *rows = &task->gathered.fields.at[self->rows],
             *matches = &task->gathered.fields.at[self->matches];
    if (!sf_array_shape_like(matches, rows, sizeof(uint64_t)))
        return sf_fail_memory(error);
    for (size_t i = 0, count = sf_array_count(rows); i < count; i++)
        sf_array_ids(matches)[i] = sf_array_ids(rows)[i] != self->miss;
    return SF_OK;
}

static sf_result compile_matches(const sf_selector *selector, sf_compiler *compiler,
                                 sf_error *error)
{
    const matcher *self = SF_CONTAINER_OF(selector, const matcher, selector);
    compiler->arrays[self->matches] = compiler->arrays[self->rows];
    compiler->arrays[self->matches].take.kind = SF_TAKE_MATCHES;
    return SF_OK;
}

sf_result sf_columns_add_matches(sf_columns *columns, const sf_side_index *index, uint32_t rows,
                                 uint32_t *matches, sf_error *error)
{
    matcher *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *matches = sf_columns_add_array(columns);
    *self = (matcher){{.apply = mark_matches, .compile = compile_matches, .free = free},
                      index->count,
                      rows,
                      *matches};
    return sf_columns_add_selector(columns, &self->selector, error);
}
