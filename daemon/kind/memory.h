/* The default kind of pass: all records in memory. Graphs and exchanges build on its parts. */
#pragma once

#include "daemon/kind/memory_advice.h"
#include "daemon/kind/pass_features.h"
#include "daemon/pass/pass_internal.h"
#include "pass/memory_pass.h"

typedef struct memory_pass memory_pass;

/* How a kind that is built on this one changes its load. Each is optional. */
typedef struct {
    void (*add_steps)(memory_pass *self); /* before each attempt */
    void (*loaded)(memory_pass *self);    /* sets the fingerprint; by default the blocks' */
    const step_cost *cost;                /* of its steps */
} memory_hooks;

struct memory_pass {
    pass base;
    memory_hooks hooks;
    sf_memory_pass *records; /* NULL until a load begins */
    pass_features features;
    uint64_t list_digest; /* of the files that it took this host's share of, or 0 */
    bool awaits_room;     /* the load starts again once evicted passes have gone */
};

extern const pass_kind kind_memory;

/* The operations of kind_memory. */
void memory_start(pass *base);
void memory_cancel(pass *base);
void memory_update(pass *base);
const sf_load_stats *memory_lock_stats(pass *base, uint64_t *bytes);
void memory_unlock_stats(pass *base);
json_t *memory_describe(pass *base);
sf_result memory_check(const pass *base, sf_error *error);
sf_result memory_open(pass *base, const reader_params *params, reader_source *source,
                      sf_error *error);
key_scan memory_scan_keys(pass *base);
void memory_free_records(pass *base);

/* For records that come from no file: makes `records`, for the caller to fill. Closing it then runs
 * the steps that follow a load. */
sf_result memory_create_records(memory_pass *self, sf_error *error);
void memory_close_records(memory_pass *self);

/* memory_open in two halves, between which the plan may be changed. */
sf_result memory_plan(memory_pass *self, const reader_params *params, reader_source *source,
                      reader_rows *rows, sf_error *error);
sf_result memory_select(memory_pass *self, const reader_params *params, reader_source *source,
                        const reader_rows *rows, sf_error *error);
