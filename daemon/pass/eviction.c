#include "daemon/pass/eviction.h"

#include <inttypes.h>

#include "daemon/auth/access.h"
#include "daemon/core/log.h"
#include "daemon/pass/pass_internal.h"

/* ---- Who keeps a pass ---- */

static pass *part_of(const pass_ref *ref)
{
    return ref->role == PASS_PART ? SF_CONTAINER_OF(ref, pass, parent) : NULL;
}

/* By a reference to the pass, or to a part of it. */
static bool keeps(const budget *user, const pass *old)
{
    const pass_ref *each;
    LIST_FOREACH (each, &old->refs, link)
        if (each->user == user || (part_of(each) && keeps(user, part_of(each))))
            return true;
    return false;
}

static bool is_pinned(const pass *old)
{
    const pass_ref *each;
    LIST_FOREACH (each, &old->refs, link)
        if (each->role == PASS_PIN || (part_of(each) && is_pinned(part_of(each))))
            return true;
    return false;
}

static bool administers(const budget *user, const pass *old)
{
    const client *newest = LIST_FIRST(&user->clients);
    return user->is_owners || (newest && access_to(old->daemon->config, &newest->who,
                                                   old->dataset->name) >= MAY_ADMINISTER);
}

static bool can_evict(const pass *self)
{
    bool has_ended = self->state == PASS_READY || self->state == PASS_FAILED;
    if (!has_ended || self->published || self->standby || self->evicted_for || pass_whole(self) ||
        LIST_EMPTY(&self->refs) || is_pinned(self))
        return false;
    const budget *each;
    BUDGET_FOREACH (each, self->daemon)
        if (administers(each, self) && keeps(each, self))
            return false;
    return true;
}

/* ---- Budgets ---- */

/* What is not in its readers' budgets already. */
static uint64_t own_bytes(pass *old)
{
    return pass_can(old, REREADS_FILES) ? 0 : pass_bytes(old);
}

uint64_t eviction_kept_bytes(daemon_context *daemon, const budget *user)
{
    uint64_t bytes = 0;
    pass *each;
    PASS_FOREACH (each, daemon)
        if (can_evict(each) && (!user || keeps(user, each)))
            bytes += own_bytes(each);
    return bytes;
}

static bool is_over(daemon_context *daemon, const budget *user)
{
    sf_pool *pool = user ? user->pool : budgets_shared_pool(daemon);
    return pool &&
           budget_used(pool) + eviction_kept_bytes(daemon, user) > sf_pool_get_usage(pool).limit;
}

static bool is_anyone_over(daemon_context *daemon)
{
    const budget *each;
    BUDGET_FOREACH (each, daemon)
        if (!each->is_owners && is_over(daemon, each))
            return true;
    return is_over(daemon, NULL);
}

/* The key of the limit that keeping the pass exceeds, or NULL. One user with room may keep it. */
static const char *exceeded_limit(pass *old)
{
    daemon_context *daemon = old->daemon;
    const budget *each;
    BUDGET_FOREACH (each, daemon)
        if (keeps(each, old) && !is_over(daemon, each))
            return is_over(daemon, NULL) ? "all_users_memory_limit" : NULL;
    return "user_memory_limit";
}

/* ---- Evicting ---- */

static void take_away(pass *old, const char *limit)
{
    old->evicted_for = limit;
    pass_release(old);
    pass_ref *each;
    LIST_FOREACH (each, &old->refs, link) {
        if (part_of(each))
            take_away(part_of(each), limit);
        else if (each->evicted)
            each->evicted(each);
    }
}

static void evict(pass *old, const char *limit)
{
    const budget *each;
    BUDGET_FOREACH (each, old->daemon)
        if (keeps(each, old))
            log_warning("dataset '%s': a load needs room, so the old pass %" PRIu64
                        " is taken from uid %u, who kept it beyond %s",
                        old->dataset->name, old->id, each->uid, limit);
    take_away(old, limit);
}

bool eviction_make_room(daemon_context *daemon)
{
    pass *old;
    TAILQ_FOREACH_REVERSE (old, &daemon->passes->list, pass_list, link) {
        if (!can_evict(old))
            continue;
        if (!is_anyone_over(daemon))
            break;
        const char *limit = own_bytes(old) ? exceeded_limit(old) : NULL;
        if (limit)
            evict(old, limit);
    }
    return eviction_is_under_way(daemon);
}

bool eviction_make_place(daemon_context *daemon)
{
    pass *old;
    TAILQ_FOREACH_REVERSE (old, &daemon->passes->list, pass_list, link) {
        if (can_evict(old)) {
            evict(old, "max_passes");
            return true;
        }
    }
    return false;
}

bool eviction_is_under_way(const daemon_context *daemon)
{
    const pass *each;
    PASS_FOREACH (each, daemon)
        if (each->evicted_for)
            return true;
    return false;
}
