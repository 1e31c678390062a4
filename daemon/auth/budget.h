/* What each user other than the daemon's own may make the daemon hold: rings, streams, trays, keys
 * and chunks. A user's pool lies within one for all users, and that within the daemon's, so the
 * rest of memory_limit is there for loads and tables whatever they do. */
#pragma once

#include "daemon/core/context.h"

/* It lasts as long as the daemon, since keys that it paid for outlive the user's connections. */
typedef struct budget {
    uid_t uid;
    bool is_owners; /* and so has the daemon's pool */
    sf_pool *pool;
    size_t async_ops, chunks;
    struct budget *next;
} budget;

/* Makes it if this is the user's first visit. */
sf_result budget_find(daemon_state *daemon, const peer *who, budget **out, sf_error *error);

/* What a pool is charged for now. */
uint64_t budget_used(sf_pool *pool);

/* Gives them the config's limits. A lower one takes nothing away, and refuses more. */
void budgets_follow_config(daemon_state *daemon);
void budgets_free(daemon_state *daemon);
