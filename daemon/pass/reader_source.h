/* What a kind of pass hands to a reader: its order, its columns and what its positions mean. */
#pragma once

#include "daemon/config/config.h"
#include "pack/columns.h"
#include "pack/device_backend.h"
#include "pack/item_index.h"
#include "plan/plan.h"
#include "proto/reader_params.h"

SLIST_HEAD(side_passes, side_pass); /* see join.h */

/* A reader starts one with its `pool`, and frees it whether or not pass_open fails. */
typedef struct {
    sf_pool *pool;             /* the reader's user's */
    uint32_t usual_batch_size; /* the dataset's, in today's config */

    sf_plan plan;
    sf_cursor *cursor;
    sf_columns columns;  /* the slots first; the reader adds keys, page views and the index */
    bool has_page_views; /* the cursor selects them */
    sf_residency residency;
    struct side_passes sides;             /* for the reader to release */
    const struct side_passes *same_sides; /* another reader's, to take if they suit; or NULL */
    json_t *gathered;                     /* describes the slots that are in no record; or NULL */
    sf_item_index *negatives, *seen;      /* for the reader to build; or NULL */
    void *state;                          /* the kind's own, from malloc, or NULL */

    uint64_t fingerprint;  /* the pass's, with all else that decides what a position means */
    uint64_t records;      /* in an epoch, over all ranks and hosts; or SF_UNKNOWN */
    double variance_ratio; /* of a shuffle by windows, as in plan/slice_order.h; or 0 */
} reader_source;

void reader_source_free(reader_source *self);

/* On a worker, before the first batch: what was too slow for the loop. */
sf_result reader_source_prepare(reader_source *self, sf_error *error);

/* ---- Steps that most kinds take ---- */

/* Sets `has_page_views`, and with it the usual batch size, from the phase: join or update. */
sf_result reader_source_choose_phase(reader_source *self, const reader_params *params,
                                     const dataset_config *dataset, sf_error *error);
/* Sets the plan over that many positions, unchecked, and `records`. */
sf_result reader_source_plan(reader_source *self, const reader_params *params, uint64_t positions,
                             sf_error *error);
