/* A pass's keys. Where the config asks for them, finding them is the last step of the load.
 * Otherwise they are found on demand, while the pass serves its readers. */
#pragma once

#include "daemon/core/async_work.h"
#include "keys/keys.h"

struct pass;

/* All zeros is one that no one has asked for. */
typedef struct {
    enum {
        KEYS_UNSOUGHT,
        KEYS_SOUGHT, /* which keeps the pass */
        KEYS_FOUND,
        KEYS_FAILED,
    } state;
    sf_pool *pool; /* that pays for them */
    sf_key_search search;
    sf_phases phases;
    async_work async_work;
    uint64_t started_ns;
    double seconds;
    sf_error failure;                  /* of the last search on demand */
    void (*then)(struct pass *source); /* NULL on demand */
} pass_keys;

/* Calls `then` on the loop. A failure becomes the pass's, whose records are dropped. */
void pass_keys_load(struct pass *source, void (*then)(struct pass *source));

/* SF_PENDING until they are found, or why the load or the search failed. A search that it starts is
 * charged to `pool`. One that has failed says so once, to a caller with that pool, and is tried
 * again at any other call. */
sf_result pass_keys_get(struct pass *source, sf_pool *pool, const sf_keys **keys, sf_error *error);
