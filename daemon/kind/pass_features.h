/* What a pass in memory or on disk does for splits, fitted transforms, joins, histories and groups.
 */
#pragma once

#include "daemon/pass/pass_internal.h"
#include "pack/subset.h"
#include "pass/apply_step.h"
#include "pass/group_step.h"

typedef struct {
    sf_split_step splits;
    sf_apply_step apply;
    sf_side_step side;
    sf_history histories[MAX_HISTORIES]; /* none in a host's share, which lacks some events */
    size_t history_count;
    sf_group_step groups;
    sf_block_list records; /* as they are served; set once the pass is ready */
    sf_item_indexes item_indexes;

    /* Of a pass that spans hosts. */
    uint32_t host;
    const sf_slot *routed_by; /* or NULL */
} pass_features;

/* Before each attempt at a load from files. */
sf_result pass_features_add_steps(pass_features *self, pass *base, sf_memory_pass *records,
                                  sf_error *error);
/* In place of that, for records that other hosts have sent, and so have fitted. */
void pass_features_add_event_steps(pass_features *self, const pass *base, sf_memory_pass *records);
void pass_features_free(pass_features *self);

/* ---- Of a ready pass ---- */

uint64_t pass_features_bytes(const pass_features *self);
json_t *pass_features_describe(const pass_features *self);

/* Counts each history's users, and then any groups. Returns how many counts that is. */
size_t pass_features_count_units(const pass_features *self, uint64_t counts[MAX_UNITS]);

#define NO_UNIT SIZE_MAX

/* What a reader's positions stand for. */
typedef struct {
    sf_subset subset; /* its members are NULL if they are simply all records */
    uint8_t split;
    const sf_history *sequences; /* whose users they are, or NULL */
    bool are_groups;
    uint64_t digest;     /* of those two, for the fingerprint */
    size_t unit;         /* their place among the counts above, or NO_UNIT */
    bool are_page_views; /* or the lines of input_type 1 */
} reader_rows;

sf_result pass_features_rows(const pass_features *self, const pass *base, const sf_blocks *blocks,
                             const reader_params *params, reader_rows *rows, sf_error *error);

/* Fails for a host's share. */
sf_result pass_features_history(const pass_features *self, const pass *base,
                                const history_config *wanted, const sf_history **history,
                                sf_error *error);
