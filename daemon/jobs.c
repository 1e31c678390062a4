#include "jobs.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    uint32_t rank;
    uint64_t connection; /* 0 once it has closed */
} member;

/* It holds its pass. */
typedef struct job_round {
    char *job, *dataset;
    uint32_t world;
    uint64_t pass;
    SF_VEC(member) members;
    struct job_round *next;
} job_round;

static void end_round(daemon_state *daemon, job_round **link)
{
    job_round *round = *link;
    *link = round->next;
    pass_drop_hold(daemon, round->pass);
    free(round->job);
    free(round->dataset);
    free(round->members.at);
    free(round);
}

static bool awaits(const job_round *round, const Sfp__Find *request)
{
    for (size_t i = 0; i < round->members.count; i++)
        if (round->members.at[i].rank == request->rank)
            return false;
    return round->world == request->world && strcmp(round->job, request->job) == 0 &&
           strcmp(round->dataset, request->dataset) == 0;
}

static sf_result start_round(daemon_state *daemon, const Sfp__Find *request, job_round **link,
                             sf_error *error)
{
    pass *newest;
    SF_TRY(pass_by_name(daemon, request->dataset, &newest, error));
    if (!(*link = malloc(sizeof **link)))
        return sf_fail_memory(error);
    **link = (job_round){strdup(request->job), strdup(request->dataset), request->world,
                         .pass = newest->id};
    newest->holds++;
    if ((*link)->job && (*link)->dataset)
        return SF_OK;
    end_round(daemon, link);
    return sf_fail_memory(error);
}

sf_result jobs_join(daemon_state *daemon, uint64_t connection, const Sfp__Find *request, pass **out,
                    sf_error *error)
{
    if (request->rank >= request->world)
        return sf_fail(error, SF_INVALID, "rank %u is not below world %u", request->rank,
                       request->world);
    job_round **link = &daemon->rounds;
    while (*link && !awaits(*link, request))
        link = &(*link)->next;
    if (!*link)
        SF_TRY(start_round(daemon, request, link, error));

    job_round *round = *link;
    bool joined = sf_vec_push(&round->members, ((member){request->rank, connection}));
    sf_result result = joined ? pass_by_id(daemon, round->pass, out, error) : sf_fail_memory(error);
    if (round->members.count == round->world || round->members.count == 0)
        end_round(daemon, link);
    return result;
}

void jobs_forget(daemon_state *daemon, uint64_t connection)
{
    for (job_round **link = &daemon->rounds; *link;) {
        bool anyone_left = false;
        for (size_t i = 0; i < (*link)->members.count; i++) {
            member *each = &(*link)->members.at[i];
            if (each->connection == connection)
                each->connection = 0;
            anyone_left |= each->connection != 0;
        }
        if (anyone_left)
            link = &(*link)->next;
        else
            end_round(daemon, link);
    }
}
