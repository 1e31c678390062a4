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

/* A history that the records bring with them, as lists of raw events. */
typedef struct {
    const history_config *config;
    struct serving_plan *events; /* which parses those as records; owned */
    uint32_t first_array;        /* each of the spec's slots has one, which a call fills */
} served_history;

/* It must not be moved. */
typedef struct serving_plan {
    export *export; /* referenced */
    export_config config;
    bool has_all_slots;

    sf_format_spec specs[INPUT_KINDS];
    record_columns frame_columns;
    char *header; /* or NULL */

    sf_fit_applier applier;
    sf_columns columns;
    served_history histories[MAX_HISTORIES]; /* those that the slots name */
    size_t history_count;
    sf_join_counts join_counts[MAX_JOINS]; /* which nothing reads */
} serving_plan;

/* `self` is zeroed. Close it even if this fails. */
sf_result serving_plan_open(serving_plan *self, export *source,
                            const sf_transformer_options *options, sf_error *error);
void serving_plan_close(serving_plan *self);
