#include "pass/scratch.h"

#include <stdlib.h>

#define LANE_BYTES (8 * SF_MIB) /* of a builder, the arrays, and the unused end of an arena */

sf_result sf_step_scratch_open(sf_step_scratch *self, const sf_pass_data *data, sf_error *error)
{
    size_t count = sf_min(data->lanes, sf_pool_headroom(data->pool) / LANE_BYTES);
    *self = (sf_step_scratch){.lanes = aligned_alloc(SF_CACHE_LINE, count * sizeof *self->lanes),
                              .wanted = calloc(data->spec->schema->field_count, sizeof(bool))};
    if (!self->lanes || !self->wanted)
        return sf_fail_memory(error);
    while (self->count < count) {
        sf_lane_scratch *lane = &self->lanes[self->count++];
        *lane = (sf_lane_scratch){.tracker = sf_tracker_of(data->pool, SF_BUFFERS),
                                  .arrays = sf_arrays_of(&lane->tracker.growth_hook)};
        if (!(lane->builder = sf_builder_new(data->spec->schema, &lane->tracker.growth_hook)))
            return sf_fail_memory(error);
    }
    return SF_OK;
}

void sf_step_scratch_close(sf_step_scratch *self)
{
    for (size_t i = 0; i < self->count; i++) {
        sf_arrays_free(&self->lanes[i].arrays);
        sf_builder_free(self->lanes[i].builder);
        sf_tracker_clear(&self->lanes[i].tracker);
    }
    free(self->lanes);
    free(self->wanted);
    *self = (sf_step_scratch){0};
}

sf_result sf_step_scratch_read(sf_step_scratch *self, size_t number, const sf_blocks *blocks,
                               uint64_t first, uint64_t stop, sf_error *error)
{
    sf_lane_scratch *lane = &self->lanes[number];
    if (sf_arrays_read(&lane->arrays, blocks, first, stop, self->wanted))
        return SF_OK;
    return sf_tracker_explain(&lane->tracker, sf_fail_memory(error), error);
}

sf_result sf_check_record_numbers(const sf_pass_data *data, sf_error *error)
{
    if (data->blocks.records < UINT32_MAX)
        return SF_OK;
    return sf_fail(error, SF_LIMIT,
                   "a pass with splits, histories or groups has fewer than 2^32 - 1 records");
}
