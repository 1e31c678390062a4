/* A pass's keys, found in the background once it has loaded. It serves readers meanwhile. */
#pragma once

#include "errand.h"
#include "rows/keys.h"

struct pass;

/* All zeros is one that no one has asked for. */
typedef struct {
    enum {
        KEYS_UNSOUGHT,
        KEYS_SOUGHT, /* which keeps the pass */
        KEYS_FOUND,
        KEYS_FAILED,
    } state;
    sf_key_search search;
    sf_phases phases;
    errand errand;
    uint64_t started_ns;
    double seconds;
} pass_keys;

/* SF_PENDING until they are found, or why the load or the search failed. A search that has failed
 * says so once, and is tried again at the next call. */
sf_result pass_keys_get(struct pass *source, const sf_keys **keys, sf_error *error);
