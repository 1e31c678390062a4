/* What a pass in memory does for splits, fitted transforms and joins. */
#pragma once

#include "daemon/pass/pass_internal.h"
#include "pack/subset.h"
#include "pass/apply_step.h"

typedef struct {
    sf_split_step splits;
    sf_apply_step apply;
    sf_side_step side;
} memory_features;

/* Before each attempt at a load from files. */
sf_result memory_features_add_steps(memory_features *self, pass *base, sf_memory_pass *records,
                                    sf_error *error);
void memory_features_free(memory_features *self);

/* ---- Of a ready pass ---- */

uint64_t memory_features_bytes(const memory_features *self);
json_t *memory_features_describe(const memory_features *self);

/* The records that a reader of this split gets. Its members are NULL if that is simply all. */
sf_result memory_features_subset(const memory_features *self, const pass *base,
                                 const sf_blocks *blocks, const char *split, sf_subset *subset,
                                 sf_error *error);
