#include "daemon/cmd/exchange/shuffle.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/clock.h"
#include "daemon/cmd/exchange/alltoall.h"

#define STEP(name) SFP__EXCHANGE__STEP__##name

enum {
    HEARTBEAT_MS = 250 /* a host that is still loading or merging says so this often */
};

/* What each host tells the others of its pass: control.proto's Standing. */
typedef struct {
    char versions[64];
    uint64_t slots, origin, unfinished, route_digest, list, host, hosts, records, groups,
        fingerprint;
} host_state;

typedef struct {
    comm hosts;
    sf_client *daemon;
    Sfp__Exchange request;
    sf_answer answer;
    host_state *all;
} shuffler;

/* Takes a step on all hosts, and gathers every host's state after it. */
static sf_result take_step(shuffler *self, Sfp__Exchange__Step step, sf_error *error)
{
    Sfp__Request request = SF_REQUEST(EXCHANGE, .exchange = &self->request);
    sf_result own = SF_PENDING, result;
    self->request.step = step;
    do {
        if (own == SF_PENDING)
            own = sf_ask_until(self->daemon, &request, &self->request.pass,
                               sf_deadline(HEARTBEAT_MS), &self->answer, error);
        if (own == SF_OK || own == SF_PENDING)
            self->request.pass = self->answer.reply->id;
    } while ((result = allreduce_status(&self->hosts, own, error)) == SF_PENDING);
    SF_TRY(result);
    const Sfp__Standing *reply = self->answer.reply->standing;
    host_state ours = {.slots = reply->slots,
                       .origin = reply->origin,
                       .unfinished = reply->unfinished,
                       .route_digest = reply->recipe,
                       .list = reply->list,
                       .host = reply->host,
                       .hosts = reply->hosts,
                       .records = reply->records,
                       .groups = reply->groups,
                       .fingerprint = reply->fingerprint};
    snprintf(ours.versions, sizeof ours.versions, "slotfeedd %s and slotfeed-exchange " SF_VERSION,
             reply->version);
    MPI_Allgather(&ours, sizeof ours, MPI_BYTE, self->all, sizeof ours, MPI_BYTE, self->hosts.all);
    return SF_OK;
}

static uint64_t records_before(const shuffler *self, int host)
{
    uint64_t count = 0;
    while (host-- > 0)
        count += self->all[host].records;
    return count;
}

/* ---- Agreeing. Every host has all the states, so each comes to the same verdict. ---- */

static bool have_one_origin(const shuffler *self)
{
    bool same = true;
    for (int host = 0; host < self->hosts.count; host++)
        same &= self->all[host].origin == self->all->origin;
    return same;
}

static sf_result compare(const shuffler *self, int host, sf_error *error)
{
    const host_state *first = self->all, *other = first + host;
    if (strcmp(other->versions, first->versions) != 0)
        return sf_fail(error, SF_INVALID, "rank %d has %s, and rank 0 %s", host, other->versions,
                       first->versions);
    if (other->hosts && other->hosts != (uint64_t)self->hosts.count)
        return sf_fail(error, SF_INVALID,
                       "rank %d has a share of %" PRIu64 " hosts, and %d are here", host,
                       other->hosts, self->hosts.count);
    for (int before = 0; other->hosts && before < host; before++)
        if (first[before].host == other->host)
            return sf_fail(error, SF_INVALID,
                           "ranks %d and %d both have the share of host %" PRIu64, before, host,
                           other->host);
    const char *difference = other->slots != first->slots ? "slots, or rules for them"
                             : other->route_digest != first->route_digest ? "options"
                             : other->origin != first->origin
                                 ? "passes to start from: load the dataset on all hosts"
                             : other->list != first->list || other->hosts != first->hosts
                                 ? "lists of files to share: load the same on all hosts"
                                 : NULL;
    return difference
               ? sf_fail(error, SF_INVALID, "ranks 0 and %d have different %s", host, difference)
               : SF_OK;
}

/* If only some hosts committed the last exchange, those roll back to that exchange's source. */
static sf_result agree_on_source(shuffler *self, sf_error *error)
{
    SF_TRY(take_step(self, STEP(OFFER), error));
    if (!have_one_origin(self)) {
        self->request.pass = 0;
        self->request.retreat = true;
        SF_TRY(take_step(self, STEP(OFFER), error));
    }
    for (int host = 0; host < self->hosts.count; host++)
        SF_TRY(compare(self, host, error));
    return records_before(self, self->hosts.count)
               ? SF_OK
               : sf_fail(error, SF_DATA, "no host has any records");
}

/* Whether all hosts committed this very exchange in an earlier run that died before FINISH. */
static bool only_finish_is_missing(const shuffler *self)
{
    bool found = false;
    for (int host = 0; host < self->hosts.count; host++)
        found |= self->all[host].unfinished == self->all->route_digest;
    return found && !self->request.retreat;
}

/* Renumbers the ranks by their shares' host numbers, whatever order the launcher chose. */
static void order_by_share(shuffler *self)
{
    host_state ours = self->all[self->hosts.rank];
    MPI_Comm_split(self->hosts.all, 0, ours.hosts ? (int)ours.host : self->hosts.rank,
                   &self->hosts.all);
    MPI_Comm_rank(self->hosts.all, &self->hosts.rank);
    MPI_Allgather(&ours, sizeof ours, MPI_BYTE, self->all, sizeof ours, MPI_BYTE, self->hosts.all);
}

/* ---- Making the new pass ---- */

/* Hashes all that the new pass depends on: the route and each source. A stored format. */
static uint64_t fingerprint(const shuffler *self)
{
    uint64_t sum = self->all->route_digest;
    for (const host_state *each = self->all; each < self->all + self->hosts.count; each++)
        sum = XXH64(&(uint64_t){each->records ? each->fingerprint : 0}, sizeof(uint64_t), sum);
    return sum;
}

static sf_result open_pass(shuffler *self, sf_error *error)
{
    uint64_t id = 0;
    sf_result drawn = getrandom(&id, sizeof id, 0) == sizeof id
                          ? SF_OK
                          : sf_fail_errno(error, "cannot draw an id");
    SF_TRY(allreduce_status(&self->hosts, drawn, error));
    MPI_Bcast(&id, 1, MPI_UINT64_T, 0, self->hosts.all);
    self->request.id = id >> 12 | 1ULL << 52;
    self->request.host = (uint32_t)self->hosts.rank;
    self->request.hosts = (uint32_t)self->hosts.count;
    self->request.fingerprint = fingerprint(self);
    self->request.first_index = records_before(self, self->hosts.rank);
    return take_step(self, STEP(OPEN), error);
}

/* After the seal: all of this host's records went out, and what came is what the others sent. */
static sf_result check_traffic(const shuffler *self, uint64_t had, sf_error *error)
{
    const Sfp__Standing *reply = self->answer.reply->standing;
    uint64_t *expected = comm_allocate(reply->n_sent, sizeof *expected), sent = 0;
    sf_result result = SF_OK;
    MPI_Alltoall(reply->sent, 2, MPI_UINT64_T, expected, 2, MPI_UINT64_T, self->hosts.all);
    for (size_t i = 0; i < reply->n_sent; i += 2) {
        sent += reply->sent[i];
        if (expected[i] != reply->received[i] || expected[i + 1] != reply->received[i + 1])
            result = sf_fail(error, SF_DATA,
                             "the count or checksum of what host %zu sent is not that of what came",
                             i / 2);
    }
    free(expected);
    if (sent != had)
        result = sf_fail(error, SF_DATA, "%" PRIu64 " of %" PRIu64 " records were sent", sent, had);
    return allreduce_status(&self->hosts, result, error);
}

static sf_result commit(shuffler *self, sf_error *error)
{
    size_t count = (size_t)self->hosts.count;
    Sfp__Exchange *request = &self->request;
    if (!records_before(self, self->hosts.count))
        return sf_fail(error, SF_DATA, "no records: merge_by_ins_id dropped every group");
    request->n_records = request->n_groups = count;
    request->records = comm_allocate(count, sizeof(uint64_t));
    request->groups = comm_allocate(count, sizeof(uint64_t));
    for (size_t host = 0; host < count; host++) {
        const host_state *each = &self->all[host];
        request->records[host] = each->records;
        request->groups[host] = each->groups;
    }
    const Sfp__Standing *own =
        self->answer.reply->standing; /* all have as many, as their slots agree */
    request->n_units = count * own->n_units;
    request->units = comm_allocate(request->n_units + 1, sizeof(uint64_t));
    MPI_Allgather(own->units, (int)own->n_units, MPI_UINT64_T, request->units, (int)own->n_units,
                  MPI_UINT64_T, self->hosts.all);
    return take_step(self, STEP(COMMIT), error);
}

static sf_result make_pass(shuffler *self, shuffle_report *report, sf_error *error)
{
    uint64_t had = self->all[self->hosts.rank].records;
    SF_TRY(open_pass(self, error));
    uint64_t start = sf_now_ns();
    SF_TRY(exchange_all(&self->hosts, self->daemon, self->request.pass, &report->bytes, error));
    report->exchange_seconds = sf_seconds_since(start);
    MPI_Allreduce(MPI_IN_PLACE, &report->bytes, 1, MPI_UINT64_T, MPI_SUM, self->hosts.all);
    SF_TRY(take_step(self, STEP(SEAL), error));
    SF_TRY(check_traffic(self, had, error));
    report->records = records_before(self, self->hosts.count);
    return commit(self, error);
}

static sf_result run(shuffler *self, shuffle_report *report, sf_error *error)
{
    SF_TRY(agree_on_source(self, error));
    report->records = report->records_before = records_before(self, self->hosts.count);
    if (!only_finish_is_missing(self)) {
        order_by_share(self);
        sf_result result = make_pass(self, report, error);
        MPI_Comm_free(&self->hosts.all);
        self->hosts.all = MPI_COMM_WORLD;
        MPI_Comm_rank(self->hosts.all, &self->hosts.rank);
        SF_TRY(result);
    }
    report->pass = self->request.pass;
    return take_step(self, STEP(FINISH), error);
}

sf_result shuffle(const comm *hosts, const shuffle_params *params, shuffle_report *report,
                  sf_error *error)
{
    uint64_t start = sf_now_ns();
    shuffler self = {.hosts = *hosts,
                     .request = SFP__EXCHANGE__INIT,
                     .answer = SF_NO_ANSWER,
                     .all = comm_allocate((size_t)hosts->count, sizeof(host_state))};
    self.request.dataset = (char *)params->dataset;
    self.request.by = (char *)params->by;
    self.request.seed = params->seed;
    *report = (shuffle_report){0};
    /* The daemon may still be starting. */
    sf_client_options options = {.struct_size = sizeof options, .wait_ms = hosts->timeout_s * 250L};
    sf_result result = sf_connect(params->socket, &options, &self.daemon, error);
    result = allreduce_status(hosts, result, error);
    if (result == SF_OK)
        result = run(&self, report, error);
    report->seconds = sf_seconds_since(start);
    sf_answer_free(&self.answer);
    sf_disconnect(self.daemon);
    free(self.request.records);
    free(self.request.groups);
    free(self.request.units);
    free(self.all);
    return result;
}
