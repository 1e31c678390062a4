/* What each lane of a step needs to read records by column, and to write new ones. */
#pragma once

#include "block/arrays.h"
#include "memory/tracker.h"
#include "pass/step.h"

typedef struct {
    _Alignas(SF_CACHE_LINE) sf_tracker tracker;
    sf_arrays arrays;
    sf_builder *builder;
} sf_lane_scratch;

/* All zeros is one that is closed. */
typedef struct {
    sf_lane_scratch *lanes;
    size_t count; /* as many of the pass's as the pool's headroom holds */
    bool *wanted; /* by field, for the step to set */
} sf_step_scratch;

/* Close it even on failure. */
sf_result sf_step_scratch_open(sf_step_scratch *scratch, const sf_pass_data *data, sf_error *error);
void sf_step_scratch_close(sf_step_scratch *scratch);

/* Reads the wanted fields into the lane's arrays; see sf_arrays_read. */
sf_result sf_step_scratch_read(sf_step_scratch *scratch, size_t lane, const sf_blocks *blocks,
                               uint64_t first, uint64_t stop, sf_error *error);

/* A stripe is a run of records that one lane takes at a time. */
#define SF_STRIPE_RECORDS 65536

static inline size_t sf_count_stripes(const sf_pass_data *data)
{
    return sf_ceil_div(data->blocks.records, SF_STRIPE_RECORDS);
}

static inline sf_slice sf_stripe_of(const sf_pass_data *data, size_t stripe)
{
    return sf_slice_of(stripe, SF_STRIPE_RECORDS, data->blocks.records);
}

/* Fails unless the records can be numbered in 32 bits. */
sf_result sf_check_record_numbers(const sf_pass_data *data, sf_error *error);
