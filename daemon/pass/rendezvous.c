#include "daemon/pass/rendezvous.h"

#include <stdlib.h>
#include <string.h>

#define ROUND_NS (30 * 60 * SF_SECOND)
#define MAX_ROUNDS 4096 /* for each user */

typedef struct {
    uint32_t rank;
    uint64_t connection; /* 0 once it has closed */
} member;

/* It holds its pass. */
typedef struct rendezvous {
    char *job, *dataset;
    uid_t uid;
    uint32_t world;
    uint64_t pass, started_ns;
    SF_VEC(member) members;
    struct rendezvous *next;
} rendezvous;

static void end_round(daemon_state *daemon, rendezvous **link)
{
    rendezvous *round = *link;
    *link = round->next;
    pass_drop_hold(daemon, round->pass);
    free(round->job);
    free(round->dataset);
    free(round->members.at);
    free(round);
}

static bool awaits(const rendezvous *round, const Sfp__Find *request)
{
    for (size_t i = 0; i < round->members.count; i++)
        if (round->members.at[i].rank == request->rank)
            return false;
    return round->world == request->world && strcmp(round->job, request->job) == 0 &&
           strcmp(round->dataset, request->dataset) == 0;
}

static sf_result start_round(daemon_state *daemon, uid_t uid, const Sfp__Find *request,
                             rendezvous **link, sf_error *error)
{
    pass *newest;
    SF_TRY(pass_by_name(daemon, request->dataset, &newest, error));
    if (!(*link = malloc(sizeof **link)))
        return sf_fail_memory(error);
    **link = (rendezvous){
        strdup(request->job), strdup(request->dataset), uid, request->world, newest->id,
        sf_now_ns()};
    newest->holds++;
    if ((*link)->job && (*link)->dataset)
        return SF_OK;
    end_round(daemon, link);
    return sf_fail_memory(error);
}

sf_result rendezvous_join(const connection *from, const Sfp__Find *request, pass **out,
                          sf_error *error)
{
    if (request->rank >= request->world)
        return sf_fail(error, SF_INVALID, "rank %u is not below world %u", request->rank,
                       request->world);
    daemon_state *daemon = from->daemon;
    rendezvous **link = &daemon->rounds;
    size_t waiting = 0;
    for (; *link && ((*link)->uid != from->who.uid || !awaits(*link, request));
         link = &(*link)->next)
        waiting += (*link)->uid == from->who.uid;
    if (!*link && waiting >= MAX_ROUNDS)
        return sf_fail(
            error, SF_LIMIT,
            "%d of this user's readers wait for the other ranks of their jobs, which is the limit",
            MAX_ROUNDS);
    if (!*link)
        SF_TRY(start_round(daemon, from->who.uid, request, link, error));

    rendezvous *round = *link;
    bool joined = sf_vec_push(&round->members, ((member){request->rank, from->id}));
    sf_result result = joined ? pass_by_id(daemon, round->pass, out, error) : sf_fail_memory(error);
    if (round->members.count == round->world || round->members.count == 0)
        end_round(daemon, link);
    return result;
}

void rendezvous_withdraw(const connection *from, const Sfp__Open *request)
{
    for (rendezvous **link = &from->daemon->rounds; request->job && *link; link = &(*link)->next) {
        rendezvous *round = *link;
        for (size_t i = 0; i < round->members.count; i++) {
            member *each = &round->members.at[i];
            if (each->connection != from->id || each->rank != request->rank ||
                round->pass != request->pass || strcmp(round->job, request->job) != 0)
                continue;
            *each = round->members.at[--round->members.count];
            if (round->members.count == 0)
                end_round(from->daemon, link);
            return;
        }
    }
}

bool rendezvous_hold(const connection *from, uint64_t pass_id)
{
    for (const rendezvous *round = from->daemon->rounds; round; round = round->next)
        if (round->uid == from->who.uid && round->pass == pass_id)
            return true;
    return false;
}

void rendezvous_forget(daemon_state *daemon, uint64_t connection_id)
{
    for (rendezvous **link = &daemon->rounds; *link;) {
        bool anyone_left = false;
        for (size_t i = 0; i < (*link)->members.count; i++) {
            member *each = &(*link)->members.at[i];
            if (each->connection == connection_id)
                each->connection = 0;
            anyone_left |= each->connection != 0;
        }
        if (anyone_left)
            link = &(*link)->next;
        else
            end_round(daemon, link);
    }
}

void rendezvous_expire(daemon_state *daemon)
{
    while (daemon->rounds && sf_now_ns() - daemon->rounds->started_ns > ROUND_NS)
        end_round(daemon, &daemon->rounds);
}
