/* Connected clients, and each user's budget: what a user other than the daemon's own may make the
 * daemon hold in rings, streams, shared buffers, keys and chunks. A user's pool lies within one for
 * all users, and that within the daemon's, so the rest of memory_limit is there for loads and
 * tables whatever users do. */
#pragma once

#include "daemon/auth/peer.h"
#include "daemon/core/context.h"

/* Lasts as long as the daemon, since keys that a user paid for outlive the user's connections. */
typedef struct budget {
    uid_t uid;
    bool is_owners; /* and so has the daemon's own pool */
    sf_pool *pool;
    size_t async_ops, chunks;
    LIST_HEAD(, client) clients; /* the newest first */
    SLIST_ENTRY(budget) link;
} budget;

/* A connection, as the modules below the server see it. */
typedef struct client {
    uint64_t id; /* from 1 */
    peer who;
    budget *budget;
    LIST_ENTRY(client) link;
} client;

/* False if memory ran out. */
bool budgets_open(daemon_context *daemon);
void budgets_close(daemon_context *daemon);
/* Applies the config's limits. A lower limit takes nothing away, and refuses more. */
void budgets_follow_config(daemon_context *daemon);

budget *budgets_first(const daemon_context *daemon);
#define BUDGET_FOREACH(each, daemon)                                                               \
    for ((each) = budgets_first(daemon); (each); (each) = SLIST_NEXT(each, link))
/* The pool of all users but the owner; NULL until one has come. */
sf_pool *budgets_shared_pool(const daemon_context *daemon);
/* What a pool is charged for now. */
uint64_t budget_used(sf_pool *pool);

/* Identifies the socket's peer, and refuses one who has no right or too many connections. `self`
 * starts as zeros, and is given to client_leave even if this fails. */
sf_result client_admit(daemon_context *daemon, int socket, client *self, sf_error *error);
void client_leave(client *self);
size_t clients_count(const daemon_context *daemon);
