/* A pass of any kind, from the request for it until its memory is back:
 *
 *     listing ─► loading ─► ready ──┬─► freeing
 *        └──────────┴─────► failed ─┘
 *
 * Nothing frees a pass directly. It lives while its dataset's name leads to it (it is *published*),
 * a reload has it on standby, or a pass_ref points to it; passes_collect frees the rest. */
#pragma once

#include "daemon/auth/budget.h"
#include "daemon/pass/reader_source.h"
#include "keys/keys.h"
#include "load/load_stats.h"

typedef struct pass pass;

sf_result passes_open(daemon_context *daemon, sf_error *error);
/* After the workers have stopped. */
void passes_close(daemon_context *daemon);
/* Unpublishes the passes that newer ones have replaced, and frees those that nothing needs. */
void passes_collect(daemon_context *daemon);

/* Newest first, with those that are being freed. */
pass *passes_first(const daemon_context *daemon);
pass *pass_next(const pass *self);
#define PASS_FOREACH(each, daemon)                                                                 \
    for ((each) = passes_first(daemon); (each); (each) = pass_next(each))

sf_result pass_by_id(const daemon_context *daemon, uint64_t id, pass **out, sf_error *error);
/* The dataset's newest published pass that is ready, or else loading, or else failed. */
sf_result pass_by_name(const daemon_context *daemon, const char *dataset, pass **out,
                       sf_error *error);

/* ---- References ---- */

typedef enum {
    PASS_HOLD,   /* a client's handle; releasing the pass drops it */
    PASS_READER, /* an open reader */
    PASS_PART,   /* a pass that is a part of this one, and is evicted with it */
    PASS_USE,    /* work under way */
    PASS_PIN,    /* work that eviction must not disturb */
} pass_role;

/* Lives inside its owner, which sets all but `pass` and `link`. All zeros refers to nothing. */
typedef struct pass_ref {
    pass *pass;
    pass_role role;
    const budget *user; /* who answers for keeping an old pass, or NULL; see eviction.h */
    LIST_ENTRY(pass_ref) link;

    /* Only a reader's. */
    pid_t pid;
    uint64_t (*ring_bytes)(const struct pass_ref *ref);
    void (*evicted)(struct pass_ref *ref);
} pass_ref;

/* A PASS_HOLD on a pass that has been released refers to nothing. */
void pass_ref_take(pass_ref *ref, pass *target);
/* Does nothing to a reference to nothing. */
void pass_ref_drop(pass_ref *ref);

/* ---- Any pass ---- */

uint64_t pass_id(const pass *self);
/* Rises with each new pass. */
uint64_t pass_serial(const pass *self);
uint64_t passes_last_serial(const daemon_context *daemon);
/* As the config was when the load began. */
const dataset_config *pass_dataset(const pass *self);
/* How many hosts an exchange has spread it over, or 0. */
uint32_t pass_hosts(const pass *self);
/* NULL, or the key of the limit for which it was evicted. */
const char *pass_evicted_for(const pass *self);
sf_result pass_require(const pass *self, capability needed, sf_error *error);

/* SF_OK, SF_PENDING, or why the pass cannot be read. */
sf_result pass_outcome(const pass *self, sf_error *error);
sf_progress pass_progress(pass *self);
/* The load's statistics so far. The load stands still until they are unlocked. */
const sf_load_stats *pass_lock_stats(pass *self);
void pass_unlock_stats(pass *self);
/* Of its records and keys. */
uint64_t pass_bytes(pass *self);

/* Stops a load. */
void pass_cancel(pass *self);
/* Also unpublishes it and drops its holds, so that it goes with its last reader. Returns false if
 * that had been done. */
bool pass_release(pass *self);

/* ---- A ready pass ---- */

uint64_t pass_fingerprint(const pass *self);
/* NULL if it has none. */
const sf_fit_header *pass_fit_image(const pass *self);
/* A descriptor of its fit's sealed image, for the caller to close. */
sf_result pass_share_fit(const pass *self, int *fd, sf_error *error);
/* Has its kind fill `source`, and then adds the columns that any kind may have. */
sf_result pass_open(pass *self, const reader_params *params, reader_source *source,
                    sf_error *error);
/* SF_PENDING until the keys are found, or why the load or the search failed. A search that this
 * starts is charged to `pool`. A failed search is reported once to a caller with that pool, and is
 * tried again at any other call. */
sf_result pass_keys_get(pass *self, sf_pool *pool, const sf_keys **keys, sf_error *error);
