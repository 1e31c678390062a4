#include "daemon/pass/rendezvous.h"

#include <stdlib.h>
#include <string.h>

#define LIFETIME_NS (30 * 60 * SF_SECOND)
#define MAX_PER_USER 4096

typedef struct {
    uint32_t rank;
    uint64_t client; /* 0 once it has gone */
} member;

typedef struct rendezvous {
    char *job, *dataset;
    uid_t uid;
    uint32_t world;
    uint64_t pass_id, started_ns;
    pass_ref hold;
    SF_VEC(member) members;
    TAILQ_ENTRY(rendezvous) link;
} rendezvous;

TAILQ_HEAD(rendezvous_list, rendezvous); /* the oldest first */

bool rendezvous_open(daemon_context *daemon)
{
    daemon->rendezvous = malloc(sizeof *daemon->rendezvous);
    if (daemon->rendezvous)
        TAILQ_INIT(daemon->rendezvous);
    return daemon->rendezvous != NULL;
}

void rendezvous_close(daemon_context *daemon)
{
    free(daemon->rendezvous);
}

static void end(daemon_context *daemon, rendezvous *self)
{
    TAILQ_REMOVE(daemon->rendezvous, self, link);
    pass_ref_drop(&self->hold);
    free(self->job);
    free(self->dataset);
    free(self->members.at);
    free(self);
}

static bool awaits(const rendezvous *self, const char *dataset, job_rank who)
{
    for (size_t i = 0; i < self->members.count; i++)
        if (self->members.at[i].rank == who.rank)
            return false;
    return self->world == who.world && strcmp(self->job, who.job) == 0 &&
           strcmp(self->dataset, dataset) == 0;
}

static sf_result find_or_start(daemon_context *daemon, const client *from, const char *dataset,
                               job_rank who, rendezvous **out, sf_error *error)
{
    size_t count = 0;
    TAILQ_FOREACH (*out, daemon->rendezvous, link) {
        if ((*out)->uid != from->who.uid)
            continue;
        if (awaits(*out, dataset, who))
            return SF_OK;
        count++;
    }
    if (count >= MAX_PER_USER)
        return sf_fail(
            error, SF_LIMIT,
            "%d of this user's readers wait for the other ranks of their jobs, which is the limit",
            MAX_PER_USER);

    pass *newest;
    SF_TRY(pass_by_name(daemon, dataset, &newest, error));
    rendezvous *self = *out = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (rendezvous){.job = strdup(who.job),
                         .dataset = strdup(dataset),
                         .uid = from->who.uid,
                         .world = who.world,
                         .pass_id = pass_id(newest),
                         .started_ns = sf_now_ns(),
                         .hold = {.role = PASS_HOLD, .user = from->budget}};
    pass_ref_take(&self->hold, newest);
    TAILQ_INSERT_TAIL(daemon->rendezvous, self, link);
    if (self->job && self->dataset)
        return SF_OK;
    end(daemon, self);
    return sf_fail_memory(error);
}

sf_result rendezvous_join(daemon_context *daemon, const client *from, const char *dataset,
                          job_rank who, pass **out, sf_error *error)
{
    if (who.rank >= who.world)
        return sf_fail(error, SF_INVALID, "rank %u is not below world %u", who.rank, who.world);
    rendezvous *self;
    SF_TRY(find_or_start(daemon, from, dataset, who, &self, error));
    member newcomer = {.rank = who.rank, .client = from->id};
    sf_result result = sf_vec_push(&self->members, newcomer)
                           ? pass_by_id(daemon, self->pass_id, out, error)
                           : sf_fail_memory(error);
    if (self->members.count == self->world || self->members.count == 0)
        end(daemon, self);
    return result;
}

void rendezvous_withdraw(daemon_context *daemon, const client *from, job_rank who, uint64_t id)
{
    rendezvous *self;
    TAILQ_FOREACH (self, daemon->rendezvous, link) {
        if (self->pass_id != id || strcmp(self->job, who.job) != 0)
            continue;
        for (size_t i = 0; i < self->members.count; i++) {
            member *each = &self->members.at[i];
            if (each->client != from->id || each->rank != who.rank)
                continue;
            *each = self->members.at[--self->members.count];
            if (self->members.count == 0)
                end(daemon, self);
            return;
        }
    }
}

bool rendezvous_forget(daemon_context *daemon, const client *gone)
{
    bool any_ended = false;
    for (rendezvous *self = TAILQ_FIRST(daemon->rendezvous), *next; self; self = next) {
        next = TAILQ_NEXT(self, link);
        bool anyone_left = false;
        for (size_t i = 0; i < self->members.count; i++) {
            member *each = &self->members.at[i];
            if (each->client == gone->id)
                each->client = 0;
            anyone_left |= each->client != 0;
        }
        if (!anyone_left) {
            end(daemon, self);
            any_ended = true;
        }
    }
    return any_ended;
}

void rendezvous_expire(daemon_context *daemon)
{
    rendezvous *oldest = TAILQ_FIRST(daemon->rendezvous);
    while (oldest && sf_now_ns() - oldest->started_ns > LIFETIME_NS) {
        rendezvous *next = TAILQ_NEXT(oldest, link);
        end(daemon, oldest);
        oldest = next;
    }
}
