#include "daemon/pass/eviction.h"

#include <inttypes.h>

#include "daemon/auth/access.h"
#include "daemon/core/log.h"
#include "daemon/op/async_op.h"
#include "daemon/pass/rendezvous.h"
#include "daemon/reader/reader.h"

static bool is_part_of(const pass *part, const pass *whole)
{
    return part && (part == whole || part->chunk.whole == whole);
}

/* ---- Who keeps a pass ---- */

static bool holds(const connection *client, const pass *old)
{
    for (size_t i = 0; i < client->holds.count; i++)
        if (client->holds.at[i] == old->id)
            return true;
    return rendezvous_hold(client, old->id);
}

static bool keeps(const budget *user, const pass *old)
{
    const daemon_state *daemon = old->daemon;
    for (const connection *each = daemon->connections; old->holds && each; each = each->next)
        if (each->budget == user && holds(each, old))
            return true;
    for (const reader *each = daemon->readers; each; each = each->next)
        if (each->budget == user && is_part_of(each->pass, old))
            return true;
    for (const pass *each = daemon->passes; old->borrowers && each; each = each->next)
        if (each->chunk.whole == old && each->chunk.budget == user)
            return true;
    return false;
}

static bool administers(const budget *user, const pass *old)
{
    const daemon_state *daemon = old->daemon;
    const connection *client = daemon->connections;
    while (client && client->budget != user)
        client = client->next;
    return user->is_owners || (client && access_to(daemon->config, &client->who,
                                                   old->dataset->name) >= MAY_ADMINISTER);
}

/* By one who may load it, by an exchange, or by a working set that is to be written back. */
static bool is_protected(const pass *old)
{
    const daemon_state *daemon = old->daemon;
    for (const budget *each = daemon->budgets; each; each = each->next)
        if (administers(each, old) && keeps(each, old))
            return true;
    for (const pass *each = daemon->passes; old->borrowers && each; each = each->next)
        if (each->cluster.source == old)
            return true;
    for (const async_op *each = daemon->async_ops; old->borrowers && each; each = each->next)
        if (each->is_changer && is_part_of(each->pass, old))
            return true;
    return false;
}

static bool can_evict(const pass *self)
{
    bool has_ended = self->state == PASS_READY || self->state == PASS_FAILED;
    return has_ended && !self->listed && !self->staged && !self->evicted && !self->chunk.whole &&
           (self->holds || self->readers || self->borrowers) && !is_protected(self);
}

/* ---- Budgets ---- */

/* A stream's memory is in its readers' budgets already. */
static uint64_t weigh(pass *old)
{
    return old->stream ? 0 : pass_bytes(old);
}

uint64_t eviction_kept_bytes(daemon_state *daemon, const budget *user)
{
    uint64_t bytes = 0;
    for (pass *each = daemon->passes; each; each = each->next)
        if (can_evict(each) && (!user || keeps(user, each)))
            bytes += weigh(each);
    return bytes;
}

static bool is_over(daemon_state *daemon, const budget *user)
{
    sf_pool *pool = user ? user->pool : daemon->users_pool;
    return pool &&
           budget_used(pool) + eviction_kept_bytes(daemon, user) > sf_pool_get_usage(pool).limit;
}

/* The key of the limit that it passes, or NULL. A pass stays for one keeper who has room for it. */
static const char *passed_limit(pass *old)
{
    daemon_state *daemon = old->daemon;
    for (const budget *each = daemon->budgets; each; each = each->next)
        if (keeps(each, old) && !is_over(daemon, each))
            return is_over(daemon, NULL) ? "all_users_memory_limit" : NULL;
    return "user_memory_limit";
}

/* ---- Evicting ---- */

static void evict(pass *old, const char *limit)
{
    daemon_state *daemon = old->daemon;
    for (const budget *each = daemon->budgets; each; each = each->next)
        if (keeps(each, old))
            log_warning("dataset '%s': a load needs room, so the old pass %" PRIu64
                        " is taken from uid %u, who kept it beyond %s",
                        old->dataset->name, old->id, each->uid, limit);
    for (pass *each = daemon->passes; each; each = each->next) {
        if (is_part_of(each, old)) {
            each->evicted = limit;
            pass_release(each);
        }
    }
    for (reader *each = daemon->readers; each; each = each->next)
        reader_stop_if_evicted(each);
}

/* The oldest that can be evicted, of those newer than `after`. */
static pass *next_oldest(daemon_state *daemon, const pass *after)
{
    pass *oldest = NULL;
    for (pass *each = daemon->passes; each != after; each = each->next)
        if (can_evict(each))
            oldest = each;
    return oldest;
}

static bool is_anyone_over(daemon_state *daemon)
{
    for (const budget *each = daemon->budgets; each; each = each->next)
        if (!each->is_owners && is_over(daemon, each))
            return true;
    return is_over(daemon, NULL);
}

bool eviction_make_room(daemon_state *daemon)
{
    for (pass *old = NULL; is_anyone_over(daemon) && (old = next_oldest(daemon, old));) {
        const char *limit = weigh(old) ? passed_limit(old) : NULL;
        if (limit)
            evict(old, limit);
    }
    return eviction_is_under_way(daemon);
}

bool eviction_make_place(daemon_state *daemon)
{
    pass *old = next_oldest(daemon, NULL);
    if (old)
        evict(old, "max_passes");
    return old != NULL;
}

bool eviction_is_under_way(const daemon_state *daemon)
{
    const pass *each = daemon->passes;
    while (each && !each->evicted)
        each = each->next;
    return each != NULL;
}
