/* What an export and a choice of slots come to: the same specs, fit and columns that a pass and its
 * reader have. Once it is open, threads share it. */
#pragma once

#include "daemon/serving/export.h"
#include "daemon/serving/record_frame.h"
#include "feature/apply.h"
#include "slotfeed_transform.h"

typedef enum {
    FROM_TEXT,
    FROM_FRAMES,
    INPUT_KINDS,
} input_kind;

/* It must not be moved. */
typedef struct {
    export *export; /* referenced */
    export_config config;
    bool has_all_slots;

    sf_format_spec specs[INPUT_KINDS];
    record_columns frame_columns;
    char *header; /* or NULL */

    sf_fit_applier applier;
    sf_columns columns;
    sf_join_counts join_counts[MAX_JOINS]; /* which nothing reads */
} serving_plan;

/* `self` is zeroed. Close it even if this fails. */
sf_result serving_plan_open(serving_plan *self, export *source,
                            const sf_transformer_options *options, sf_error *error);
void serving_plan_close(serving_plan *self);
