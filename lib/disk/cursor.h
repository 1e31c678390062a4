/* The cursor of a pass on disk. It takes a plan's steps, in a slice order. */
#pragma once

#include "disk/window_cache.h"
#include "plan/plan.h"

typedef struct {
    sf_window_cache *cache;
    sf_disk_rows rows;
    sf_slicing slicing;
    const size_t *part_files; /* with a shuffle: the first file of each part that keeps its place */
    size_t part_count;
    bool is_numbered;
    sf_pool *pool;
} sf_disk_cursor_spec;

/* The plan counts the rows' members. `*variance_ratio` is that of a step; see plan/slice_order.h.
 */
sf_result sf_disk_cursor_new(const sf_disk_cursor_spec *spec, const sf_plan *plan,
                             sf_cursor **cursor, double *variance_ratio, sf_error *error);
