/* The daemon's side of slotfeed-exchange, which alone talks to other hosts: a two-phase commit.
 *
 * The new pass is held by that client, and so goes if it dies before the commit. From the commit
 * it serves, and keeps its source until the client says that all hosts have committed. So after a
 * kill at any moment, either all hosts have the new pass or all still have the old. */
#pragma once

#include "daemon/pass/pass.h"

/* In their order. */
typedef enum {
    STEP_OFFER,  /* finds the pass to start from */
    STEP_OPEN,   /* makes the pass `id`, which rounds then fill */
    STEP_SEAL,   /* merges and groups; SF_PENDING until it has */
    STEP_COMMIT, /* publishes it */
    STEP_FINISH, /* lets go of its source */
} exchange_step;

typedef struct {
    exchange_step step;
    const char *dataset;
    uint64_t pass;   /* the source, and from STEP_SEAL on the new one; or 0 */
    bool rolls_back; /* to the source of an exchange that did not finish */
    const char *by;  /* or NULL */
    uint64_t seed;
    uint64_t id, first_index;
    uint32_t host, hosts;
    uint64_t fingerprint;
    const uint64_t *records, *groups; /* by host */
    size_t count_length;              /* of both; SIZE_MAX if they differ */
    const uint64_t *units;            /* each host's, end to end */
    size_t unit_count;
} exchange_params;

/* What hosts compare before they go on. Numbers that do not apply are 0. */
typedef struct {
    uint64_t slots_digest; /* of all that gives records their meaning */
    uint64_t route_digest; /* of the `by` and seed that are asked for */
    uint64_t origin;       /* the id of the exchange that made the pass */
    uint64_t unfinished;   /* if that did not finish, its route_digest */
    uint64_t list_digest;  /* of the files that hosts share */
    uint32_t host, hosts;
    uint64_t records, groups, fingerprint;
    uint64_t units[MAX_UNITS]; /* see pass_features_count_units */
    size_t unit_count;
    /* After STEP_SEAL: records and a checksum for each host, as sent and then as received. The
     * caller frees it. */
    uint64_t *traffic;
    size_t traffic_length; /* of each half */
} host_state;

/* `*held` is a pass for the client to hold from now on, or NULL; it may be set whatever the result.
 * `state` starts as zeros. */
sf_result exchange_run_step(daemon_context *daemon, const client *from,
                            const exchange_params *params, pass **held, host_state *state,
                            sf_error *error);
