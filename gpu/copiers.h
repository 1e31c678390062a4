/* The forms that a pass takes on a GPU. Each borrows what it copies. */
#pragma once

#include "gpu/resident.h"

/* For the daemon's kernels: blocks as they are, after their index; or a graph. */
sf_copier sf_blocks_copier(const sf_blocks *blocks);
sf_block_index sf_resident_index(const sf_resident *resident);
sf_copier sf_graph_copier(const struct sf_graph *graph);

/* For programs: records in one layout, as pack/expression.h has it. The note is `offset_bytes`. */
typedef struct {
    sf_copier copier;
    uint32_t pitch, offset_bytes;
    sf_bytes converted; /* for the caller to free */
} sf_records_copier;

sf_records_copier sf_records_copier_of(const sf_blocks *blocks, uint32_t pitch);
