/* The mode disk: the records stay in the cache, and readers have a window of them in memory. */
#pragma once

#include "daemon/kind/pass_features.h"
#include "disk/cursor.h"
#include "disk/fill.h"
#include "disk/steps.h"

typedef struct {
    pass base;
    sf_disk disk;
    pass_features features;

    /* While it loads. */
    sf_disk_fill fill;
    sf_memory_pass *steps;       /* holds only what they must sort */
    sf_memory_pass *ended_steps; /* for a worker to free */
    bool *sorted_fields;
    sf_projection_step projection;
    sf_index_step index;
    bool lacks_indexes;

    /* Once it is ready. */
    sf_blocks outline; /* no blocks, but their count of records and their layout as served */
    sf_block_list parsed;
    sf_slicing slicing;
    SF_VEC(size_t) part_files;
    sf_window_cache *windows;
} disk_pass;

static inline disk_pass *disk_of(const pass *base)
{
    return SF_CONTAINER_OF(base, disk_pass, base);
}
