#include "daemon/auth/budget.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static bool open_pool(daemon_state *daemon, budget *self)
{
    const config *settings = daemon->config;
    if (!daemon->users_pool)
        daemon->users_pool = sf_pool_new_budget(daemon->pool, "all_users_memory_limit",
                                                settings->all_users_memory_limit);
    char name[48];
    snprintf(name, sizeof name, "the user_memory_limit of uid %u", self->uid);
    self->pool = daemon->users_pool
                     ? sf_pool_new_budget(daemon->users_pool, name, settings->user_memory_limit)
                     : NULL;
    return self->pool != NULL;
}

sf_result budget_find(daemon_state *daemon, const peer *who, budget **out, sf_error *error)
{
    uid_t uid = peer_is_owner(who) ? geteuid() : who->uid;
    for (*out = daemon->budgets; *out; *out = (*out)->next)
        if ((*out)->uid == uid)
            return SF_OK;
    budget *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (budget){
        .uid = uid, .is_owners = peer_is_owner(who), .pool = daemon->pool, .next = daemon->budgets};
    if (!self->is_owners && !open_pool(daemon, self)) {
        free(self);
        return sf_fail_memory(error);
    }
    daemon->budgets = *out = self;
    return SF_OK;
}

uint64_t budget_used(sf_pool *pool)
{
    sf_pool_usage usage = sf_pool_get_usage(pool);
    return usage.passes + usage.rings + usage.streams + usage.tables + usage.buffers + usage.files;
}

void budgets_follow_config(daemon_state *daemon)
{
    if (daemon->users_pool)
        sf_pool_set_limits(daemon->users_pool, daemon->config->all_users_memory_limit, 0);
    for (budget *each = daemon->budgets; each; each = each->next)
        if (!each->is_owners)
            sf_pool_set_limits(each->pool, daemon->config->user_memory_limit, 0);
}

void budgets_free(daemon_state *daemon)
{
    for (budget *each; (each = daemon->budgets);) {
        daemon->budgets = each->next;
        if (!each->is_owners)
            sf_pool_free(each->pool);
        free(each);
    }
    sf_pool_free(daemon->users_pool);
}
