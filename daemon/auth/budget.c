#include "daemon/auth/budget.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/auth/access.h"

struct budgets {
    SLIST_HEAD(, budget) list;
    sf_pool *shared_pool;
    uint64_t last_client_id;
};

bool budgets_open(daemon_context *daemon)
{
    daemon->budgets = calloc(1, sizeof *daemon->budgets);
    return daemon->budgets != NULL;
}

void budgets_close(daemon_context *daemon)
{
    struct budgets *all = daemon->budgets;
    if (!all)
        return;
    while (!SLIST_EMPTY(&all->list)) {
        budget *first = SLIST_FIRST(&all->list);
        SLIST_REMOVE_HEAD(&all->list, link);
        if (!first->is_owners)
            sf_pool_free(first->pool);
        free(first);
    }
    sf_pool_free(all->shared_pool);
    free(all);
}

void budgets_follow_config(daemon_context *daemon)
{
    if (daemon->budgets->shared_pool)
        sf_pool_set_limits(daemon->budgets->shared_pool, daemon->config->all_users_memory_limit, 0);
    const budget *each;
    BUDGET_FOREACH (each, daemon)
        if (!each->is_owners)
            sf_pool_set_limits(each->pool, daemon->config->user_memory_limit, 0);
}

budget *budgets_first(const daemon_context *daemon)
{
    return SLIST_FIRST(&daemon->budgets->list);
}

sf_pool *budgets_shared_pool(const daemon_context *daemon)
{
    return daemon->budgets->shared_pool;
}

uint64_t budget_used(sf_pool *pool)
{
    sf_pool_usage usage = sf_pool_get_usage(pool);
    return usage.passes + usage.rings + usage.streams + usage.tables + usage.buffers + usage.files +
           usage.decoders;
}

static sf_pool *new_user_pool(daemon_context *daemon, uid_t uid)
{
    const config *settings = daemon->config;
    struct budgets *all = daemon->budgets;
    if (!all->shared_pool)
        all->shared_pool = sf_pool_new_budget(daemon->pool, "all_users_memory_limit",
                                              settings->all_users_memory_limit);
    if (!all->shared_pool)
        return NULL;
    char name[48];
    snprintf(name, sizeof name, "the user_memory_limit of uid %u", uid);
    return sf_pool_new_budget(all->shared_pool, name, settings->user_memory_limit);
}

/* Root shares the owner's. NULL if memory ran out. */
static budget *find_or_add(daemon_context *daemon, const peer *who)
{
    bool is_owners = peer_is_owner(who);
    uid_t uid = is_owners ? geteuid() : who->uid;
    budget *self;
    BUDGET_FOREACH (self, daemon)
        if (self->uid == uid)
            return self;
    if (!(self = malloc(sizeof *self)))
        return NULL;
    *self = (budget){.uid = uid, .is_owners = is_owners};
    self->pool = is_owners ? daemon->pool : new_user_pool(daemon, uid);
    if (!self->pool) {
        free(self);
        return NULL;
    }
    SLIST_INSERT_HEAD(&daemon->budgets->list, self, link);
    return self;
}

sf_result client_admit(daemon_context *daemon, int socket, client *self, sf_error *error)
{
    SF_TRY(peer_identify(socket, &self->who, error));
    SF_TRY(access_admit(daemon->config, &self->who, error));
    budget *user = find_or_add(daemon, &self->who);
    if (!user)
        return sf_fail_memory(error);
    uint64_t count = 0;
    const client *each;
    LIST_FOREACH (each, &user->clients, link)
        count += each->who.uid == self->who.uid;
    if (count >= daemon->config->max_connections)
        return sf_fail(error, SF_LIMIT,
                       "uid %u has %" PRIu64 " connections, and max_connections is %" PRIu64,
                       self->who.uid, count, daemon->config->max_connections);
    self->id = ++daemon->budgets->last_client_id;
    self->budget = user;
    LIST_INSERT_HEAD(&user->clients, self, link);
    return SF_OK;
}

void client_leave(client *self)
{
    if (self->budget)
        LIST_REMOVE(self, link);
    free(self->who.groups.at);
}

size_t clients_count(const daemon_context *daemon)
{
    size_t count = 0;
    const budget *user;
    const client *each;
    BUDGET_FOREACH (user, daemon)
        LIST_FOREACH (each, &user->clients, link)
            count++;
    return count;
}
