/* Finds a pass's keys on the workers, and keeps them. */
#pragma once

#include "daemon/core/context.h"
#include "keys/key_fields.h"

typedef struct {
    sf_key_source source;
    /* Each lane takes memory that nothing tells beforehand, so a search that meets the limit is
     * tried again in one lane. */
    bool lanes_take_memory;
} key_scan;

/* All zeros is a search that no one has asked for. */
typedef struct key_search {
    enum {
        KEYS_UNKNOWN,
        KEYS_SEARCHING,
        KEYS_FOUND,
        KEYS_FAILED, /* see `phases.outcome` */
    } state;
    sf_pool *pool; /* that the keys are charged to */
    double seconds;
    sf_error last_failure; /* its owner's to set; it outlasts further searches */

    daemon_context *daemon;
    key_scan scan;
    const sf_key_fields *fields;
    void (*done)(struct key_search *self);
    uint64_t started_ns;
    size_t lanes;
    sf_key_search search;
    sf_phases phases;
    async_work work;
} key_search;

/* Calls `done` on the loop. */
void key_search_start(key_search *self, daemon_context *daemon, key_scan scan,
                      const sf_key_fields *fields, sf_pool *pool, void (*done)(key_search *));
void key_search_cancel(key_search *self);
/* NULL until they are found. */
const sf_keys *key_search_result(const key_search *self);
/* Slow. */
void key_search_free(key_search *self);
