#include "daemon/pass/rendezvous.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/pass/join.h"

#define LIFETIME_NS (30 * 60 * SF_SECOND)
#define MAX_PER_USER 4096

typedef struct {
    uint32_t rank;
    uint64_t client; /* 0 once it has gone */
} member;

typedef struct rendezvous {
    char *job, *dataset; /* no dataset in a second meeting, which goes by the pass */
    uid_t uid;
    uint32_t world;
    uint64_t pass_id, started_ns;
    pass_ref hold;
    struct side_passes sides;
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
    side_passes_release(&self->sides);
    free(self->job);
    free(self->dataset);
    free(self->members.at);
    free(self);
}

static bool awaits(const rendezvous *self, const char *dataset, uint64_t id, job_rank who)
{
    for (size_t i = 0; i < self->members.count; i++)
        if (self->members.at[i].rank == who.rank)
            return false;
    return self->world == who.world && strcmp(self->job, who.job) == 0 &&
           (dataset ? self->dataset && strcmp(self->dataset, dataset) == 0
                    : !self->dataset && self->pass_id == id);
}

/* By the dataset or, if that is NULL, by the pass. */
static rendezvous *find(const daemon_context *daemon, const client *from, const char *dataset,
                        uint64_t id, job_rank who)
{
    rendezvous *each;
    TAILQ_FOREACH (each, daemon->rendezvous, link)
        if (each->uid == from->who.uid && awaits(each, dataset, id, who))
            break;
    return each;
}

static sf_result start(daemon_context *daemon, const client *from, const char *dataset,
                       pass *chosen, job_rank who, rendezvous **out, sf_error *error)
{
    size_t count = 0;
    rendezvous *self;
    TAILQ_FOREACH (self, daemon->rendezvous, link)
        count += self->uid == from->who.uid;
    if (count >= MAX_PER_USER)
        return sf_fail(
            error, SF_LIMIT,
            "%d of this user's readers wait for the other ranks of their jobs, which is the limit",
            MAX_PER_USER);
    if (!(self = *out = malloc(sizeof *self)))
        return sf_fail_memory(error);
    *self = (rendezvous){.job = strdup(who.job),
                         .dataset = dataset ? strdup(dataset) : NULL,
                         .uid = from->who.uid,
                         .world = who.world,
                         .pass_id = pass_id(chosen),
                         .started_ns = sf_now_ns(),
                         .hold = {.role = PASS_HOLD, .user = from->budget}};
    pass_ref_take(&self->hold, chosen);
    TAILQ_INSERT_TAIL(daemon->rendezvous, self, link);
    if (self->job && (self->dataset || !dataset))
        return SF_OK;
    end(daemon, self);
    return sf_fail_memory(error);
}

/* It may end the rendezvous. */
static sf_result add_member(daemon_context *daemon, rendezvous *self, const client *from,
                            job_rank who, sf_error *error)
{
    member newcomer = {.rank = who.rank, .client = from->id};
    bool is_added = sf_vec_push(&self->members, newcomer);
    if (self->members.count == self->world || self->members.count == 0)
        end(daemon, self);
    return is_added ? SF_OK : sf_fail_memory(error);
}

sf_result rendezvous_join(daemon_context *daemon, const client *from, const char *dataset,
                          job_rank who, pass **out, sf_error *error)
{
    if (who.rank >= who.world)
        return sf_fail(error, SF_INVALID, "rank %u is not below world %u", who.rank, who.world);
    rendezvous *self = find(daemon, from, dataset, 0, who);
    if (!self) {
        SF_TRY(pass_by_name(daemon, dataset, out, error));
        SF_TRY(start(daemon, from, dataset, *out, who, &self, error));
    }
    sf_result result = pass_by_id(daemon, self->pass_id, out, error);
    SF_TRY(add_member(daemon, self, from, who, error));
    return result;
}

const struct side_passes *rendezvous_sides(const daemon_context *daemon, const client *from,
                                           job_rank who, uint64_t id)
{
    const rendezvous *self = find(daemon, from, NULL, id, who);
    return self ? &self->sides : NULL;
}

sf_result rendezvous_share_sides(daemon_context *daemon, const client *from, job_rank who,
                                 pass *source, const struct side_passes *sides, sf_error *error)
{
    rendezvous *self = find(daemon, from, NULL, pass_id(source), who);
    if (!self && SLIST_EMPTY(sides))
        return SF_OK;
    if (!self) {
        SF_TRY(start(daemon, from, NULL, source, who, &self, error));
        if (!side_passes_hold(&self->sides, sides, from->budget)) {
            end(daemon, self);
            return sf_fail_memory(error);
        }
    }
    return add_member(daemon, self, from, who, error);
}

void rendezvous_withdraw(daemon_context *daemon, const client *from, job_rank who, uint64_t id)
{
    rendezvous *self;
    TAILQ_FOREACH (self, daemon->rendezvous, link) {
        if (!self->dataset || self->pass_id != id || strcmp(self->job, who.job) != 0)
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
