/* All of a pass's blocks in order, wherever they are kept, for work that sweeps over them. */
#pragma once

#include "block/blocks.h"

/* Valid during the visit. */
typedef struct {
    const sf_block *block;
    uint64_t first;        /* the number of its first record */
    const uint8_t *labels; /* by row: its split; NULL if there are none */
} sf_listed_block;

typedef sf_result sf_block_visitor(void *context, const sf_listed_block *listed, sf_error *error);

typedef struct sf_block_list sf_block_list;
struct sf_block_list {
    /* Thread-safe, and may wait for a disk. */
    sf_result (*visit)(const sf_block_list *list, size_t nth, sf_block_visitor *visitor,
                       void *context, sf_error *error);
    size_t count;
    uint64_t records;
    const void *of, *with; /* for `visit` */
};

/* Borrows both. `labels` is by record, or NULL. */
sf_block_list sf_block_list_of(const sf_blocks *blocks, const uint8_t *labels);

/* Visits all in order, until one fails. */
sf_result sf_block_list_sweep(const sf_block_list *list, sf_block_visitor *visitor, void *context,
                              sf_error *error);
