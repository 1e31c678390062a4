#include "daemon/server/requests.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/auth/access.h"
#include "daemon/cluster/steps.h"
#include "daemon/core/to_json.h"
#include "daemon/kind/graph/chunk.h"
#include "daemon/op/async_op.h"
#include "daemon/pass/describe.h"
#include "daemon/pass/load.h"
#include "daemon/pass/rendezvous.h"
#include "daemon/reader/reader.h"
#include "daemon/server/work.h"
#include "daemon/service/reload.h"
#include "daemon/status/status.h"
#include "proto/reader_wire.h"

/* One request and its reply. */
typedef struct {
    daemon_context *daemon;
    client_state *from;
    const client *client;
    Sfp__Reply reply;
    Sfp__Progress progress;
    Sfp__Opened opened;
    Sfp__Counts counts;
    Sfp__Standing standing;
    host_state host;
    int *fd;
    bool changed; /* something that others may be waiting on */
    sf_error error;
} request_context;

static sf_result hello(request_context *x, const Sfp__Hello *request)
{
    if (request->version < 1)
        return sf_fail(&x->error, SF_PROTOCOL, "slotfeedd speaks protocol versions 1 to %d",
                       SF_PROTOCOL_VERSION);
    x->from->has_said_hello = true;
    x->reply.id = sf_min(request->version, SF_PROTOCOL_VERSION);
    return SF_OK;
}

static sf_result require(request_context *x, const char *dataset, right needed)
{
    return access_require(x->daemon->config, &x->client->who, dataset, needed, &x->error);
}

static sf_result find_pass(request_context *x, uint64_t id, right needed, pass **wanted)
{
    SF_TRY(pass_by_id(x->daemon, id, wanted, &x->error));
    return require(x, pass_dataset(*wanted)->name, needed);
}

/* Takes over `json`. */
static sf_result reply_with(request_context *x, json_t *json)
{
    x->reply.json = json_to_text(json);
    return x->reply.json ? SF_OK : sf_fail_memory(&x->error);
}

/* ---- Passes ---- */

/* After holds_reserve. */
static sf_result hold_and_reply(request_context *x, pass *held)
{
    holds_add(&x->from->holds, x->client->budget, held);
    x->reply.id = pass_id(held);
    return SF_OK;
}

static sf_result load(request_context *x, const Sfp__Load *request)
{
    SF_TRY(require(x, request->dataset, MAY_ADMINISTER));
    SF_TRY(holds_reserve(&x->from->holds, &x->error));
    dataset_config *dataset = config_dataset(x->daemon->config, request->dataset, &x->error);
    if (!dataset)
        return SF_NOT_FOUND;
    load_params params = {.config = x->daemon->config,
                          .dataset = dataset,
                          .directory = request->directory,
                          .files = request->files,
                          .file_count = request->n_files,
                          .confined = !peer_is_owner(&x->client->who),
                          .unlisted = request->unlisted,
                          .published = !request->unlisted && !request->tolerant,
                          .uncached = request->uncached,
                          .fits_again = request->fit,
                          .extends_fit = request->fit && request->extend,
                          .tolerant = request->tolerant};
    pass *loading;
    SF_TRY(pass_load(x->daemon, &params, &loading, &x->error));
    return hold_and_reply(x, loading);
}

static sf_result load_frame(request_context *x, const char *name)
{
    SF_TRY(require(x, name, MAY_ADMINISTER));
    SF_TRY(holds_reserve(&x->from->holds, &x->error));
    load_params params = {.config = x->daemon->config,
                          .dataset = config_dataset(x->daemon->config, name, &x->error),
                          .from_frame = true,
                          .confined = !peer_is_owner(&x->client->who),
                          .published = true};
    if (!params.dataset)
        return SF_NOT_FOUND;
    pass *loading;
    SF_TRY(pass_load(x->daemon, &params, &loading, &x->error));
    SF_TRY(reply_with(x, pass_take_frame_pipe(loading, x->fd)));
    return hold_and_reply(x, loading);
}

static sf_result find(request_context *x, const Sfp__Find *request)
{
    SF_TRY(require(x, request->dataset, MAY_READ));
    SF_TRY(holds_reserve(&x->from->holds, &x->error));
    job_rank rank = {.job = request->job, .rank = request->rank, .world = request->world};
    pass *found;
    if (rank.job)
        SF_TRY(rendezvous_join(x->daemon, x->client, request->dataset, rank, &found, &x->error));
    else
        SF_TRY(pass_by_name(x->daemon, request->dataset, &found, &x->error));
    return hold_and_reply(x, found);
}

static sf_result chunk(request_context *x, const Sfp__Chunk *request)
{
    reader_params params = reader_params_from_wire(request->options);
    pass *whole, *part;
    SF_TRY(find_pass(x, params.pass, MAY_READ, &whole));
    SF_TRY(holds_reserve(&x->from->holds, &x->error));
    SF_TRY(
        chunk_find_or_create(whole, &params, request->number, x->client->budget, &part, &x->error));
    return hold_and_reply(x, part);
}

static sf_result drop(request_context *x, uint64_t id)
{
    SF_TRY(holds_drop(&x->from->holds, id, &x->error));
    x->changed = true;
    return SF_OK;
}

static sf_result wait_for_pass(request_context *x, uint64_t id)
{
    pass *wanted;
    SF_TRY(find_pass(x, id, MAY_READ, &wanted));
    sf_progress now = pass_progress(wanted);
    x->progress.records = now.records;
    x->progress.bytes = now.bytes;
    x->progress.total_bytes = now.total_bytes;
    x->progress.files = now.files;
    x->progress.total_files = now.total_files;
    x->reply.progress = &x->progress;
    return pass_outcome(wanted, &x->error);
}

static sf_result share_fit(request_context *x, uint64_t id)
{
    pass *wanted;
    SF_TRY(find_pass(x, id, MAY_READ, &wanted));
    return pass_share_fit(wanted, x->fd, &x->error);
}

static sf_result cancel(request_context *x, uint64_t id)
{
    pass *wanted;
    SF_TRY(find_pass(x, id, MAY_ADMINISTER, &wanted));
    pass_cancel(wanted);
    return SF_OK;
}

static bool is_to_release(const Sfp__Release *request, uint64_t last_serial, const pass *each)
{
    if (!request->dataset)
        return pass_id(each) == request->pass;
    return pass_serial(each) <= last_serial &&
           strcmp(pass_dataset(each)->name, request->dataset) == 0;
}

static sf_result release(request_context *x, const Sfp__Release *request)
{
    daemon_context *daemon = x->daemon;
    if (request->dataset)
        SF_TRY(require(x, request->dataset, MAY_ADMINISTER));
    if (request->dataset && !request->up_to &&
        !config_dataset(daemon->config, request->dataset, &x->error))
        return SF_NOT_FOUND;
    x->reply.id = request->up_to ? request->up_to : passes_last_serial(daemon);
    bool any_left = false;
    pass *each;
    PASS_FOREACH (each, daemon) {
        if (!is_to_release(request, x->reply.id, each))
            continue;
        SF_TRY(require(x, pass_dataset(each)->name, MAY_ADMINISTER));
        dataset_config *dataset = config_dataset(daemon->config, pass_dataset(each)->name, NULL);
        if (dataset)
            dataset->was_released = true;
        x->changed |= pass_release(each);
        any_left = true;
    }
    if (request->wait && !any_left && sf_pool_get_usage(daemon->pool).recycled)
        daemon_trim(daemon, true);
    if (request->wait && (any_left || daemon_is_trimming(daemon)))
        return sf_fail(&x->error, SF_PENDING, "readers still have the pass");
    return SF_OK;
}

/* ---- Readers ---- */

static sf_result open_reader(request_context *x, const Sfp__Open *request)
{
    reader_params params = reader_params_from_wire(request);
    pass *source;
    opened_reader opened;
    SF_TRY(find_pass(x, params.pass, MAY_READ, &source));
    sf_result result = reader_open(x->daemon, x->client, source, &params, &opened, &x->error);
    if (result != SF_OK) {
        job_rank rank = {.job = params.job, .rank = params.rank, .world = params.world};
        if (result != SF_PENDING && rank.job)
            rendezvous_withdraw(x->daemon, x->client, rank, params.pass);
        return result;
    }
    x->opened.fingerprint = opened.fingerprint;
    x->opened.records = opened.records;
    x->opened.steps = opened.steps;
    x->opened.batch_size = opened.batch_size;
    x->reply.id = opened.id;
    x->reply.json = opened.gathered;
    x->opened.has_awaits_seek = x->opened.awaits_seek = opened.awaits_seek;
    x->opened.has_hosts = true;
    x->opened.hosts = pass_hosts(source);
    x->reply.opened = &x->opened;
    *x->fd = opened.channel;
    return SF_OK;
}

/* ---- Exchanges ---- */

static void reply_with_host_state(request_context *x)
{
    host_state *host = &x->host;
    Sfp__Standing *wire = x->reply.standing = &x->standing;
    wire->version = SF_VERSION;
    wire->slots = host->slots_digest;
    wire->recipe = host->route_digest;
    wire->origin = host->origin;
    wire->unfinished = host->unfinished;
    wire->list = host->list_digest;
    wire->host = host->host;
    wire->hosts = host->hosts;
    wire->records = host->records;
    wire->groups = host->groups;
    wire->n_units = host->unit_count;
    wire->units = host->units;
    wire->fingerprint = host->fingerprint;
    wire->n_sent = wire->n_received = host->traffic_length;
    wire->sent = host->traffic;
    wire->received = host->traffic ? host->traffic + host->traffic_length : NULL;
}

static sf_result exchange(request_context *x, const Sfp__Exchange *request)
{
    if (request->step < SFP__EXCHANGE__STEP__OFFER || request->step > SFP__EXCHANGE__STEP__FINISH)
        return sf_fail(&x->error, SF_PROTOCOL, "slotfeedd " SF_VERSION " does not know this step");
    SF_TRY(holds_reserve(&x->from->holds, &x->error));
    exchange_params params = {
        .step = (exchange_step)(request->step - SFP__EXCHANGE__STEP__OFFER),
        .dataset = request->dataset,
        .pass = request->pass,
        .rolls_back = request->retreat,
        .by = request->by,
        .seed = request->seed,
        .id = request->id,
        .first_index = request->first_index,
        .host = request->host,
        .hosts = request->hosts,
        .fingerprint = request->fingerprint,
        .records = request->records,
        .groups = request->groups,
        .units = request->units,
        .unit_count = request->n_units,
        .count_length = request->n_records == request->n_groups ? request->n_records : SIZE_MAX};
    pass *held = NULL;
    sf_result result = exchange_run_step(x->daemon, x->client, &params, &held, &x->host, &x->error);
    x->reply.id = request->pass;
    if (held)
        hold_and_reply(x, held);
    if (result == SF_OK)
        reply_with_host_state(x);
    x->changed = result != SF_PENDING;
    return result;
}

/* ---- Operations on shared memory ---- */

static sf_result work(request_context *x, const Sfp__Work *request)
{
    x->changed = !request->again && request->kind == SFP__WORK__KIND__END;
    return work_answer(x->daemon, x->client, request, &x->reply, &x->counts, x->fd, &x->error);
}

static sf_result discard(request_context *x, uint32_t number)
{
    async_op *unwanted = async_op_find(x->daemon, x->client, number);
    if ((x->changed = unwanted))
        async_op_discard(unwanted);
    return SF_OK;
}

/* ---- The daemon ---- */

static sf_result describe(request_context *x, uint64_t id, bool without_files)
{
    pass *wanted;
    SF_TRY(find_pass(x, id, MAY_READ, &wanted));
    if (without_files)
        return reply_with(x, pass_describe(wanted));
    return description_start(x->daemon, wanted, &x->from->description, &x->error);
}

static sf_result reload(request_context *x, uint64_t number)
{
    if (!peer_is_owner(&x->client->who))
        return sf_fail(&x->error, SF_DENIED, "only the daemon's own user and root may reload");
    x->changed = number == 0;
    x->reply.id = number ? number : reload_ask(x->daemon);
    return reload_outcome(x->daemon, x->reply.id, &x->error);
}

static sf_result dispatch(request_context *x, const Sfp__Request *request)
{
    if (!x->from->has_said_hello && request->kind_case != SFP__REQUEST__KIND_HELLO)
        return sf_fail(&x->error, SF_PROTOCOL, "the first request must be a Hello");
    switch (request->kind_case) {
    case SFP__REQUEST__KIND_HELLO: return hello(x, request->hello);
    case SFP__REQUEST__KIND_LOAD: return load(x, request->load);
    case SFP__REQUEST__KIND_LOAD_FRAME: return load_frame(x, request->load_frame);
    case SFP__REQUEST__KIND_FIND: return find(x, request->find);
    case SFP__REQUEST__KIND_WAIT: return wait_for_pass(x, request->wait);
    case SFP__REQUEST__KIND_DESCRIBE: return describe(x, request->describe, request->without_files);
    case SFP__REQUEST__KIND_FIT: return share_fit(x, request->fit);
    case SFP__REQUEST__KIND_CANCEL: return cancel(x, request->cancel);
    case SFP__REQUEST__KIND_DROP: return drop(x, request->drop);
    case SFP__REQUEST__KIND_RELEASE: return release(x, request->release);
    case SFP__REQUEST__KIND_OPEN: return open_reader(x, request->open);
    case SFP__REQUEST__KIND_STATUS:
        return reply_with(x, status_of_daemon(x->daemon, &x->client->who));
    case SFP__REQUEST__KIND_RELOAD: return reload(x, request->reload);
    case SFP__REQUEST__KIND_WORK: return work(x, request->work);
    case SFP__REQUEST__KIND_DISCARD: return discard(x, request->discard);
    case SFP__REQUEST__KIND_CHUNK: return chunk(x, request->chunk);
    case SFP__REQUEST__KIND_EXCHANGE: return exchange(x, request->exchange);
    default:
        return sf_fail(&x->error, SF_PROTOCOL,
                       "slotfeedd " SF_VERSION " does not know this request");
    }
}

sf_result request_answer(client_state *from, const Sfp__Request *request, sf_bytes *frame, int *fd,
                         sf_error *error)
{
    request_context x = {.daemon = from->daemon,
                         .from = from,
                         .client = &from->client,
                         .reply = SFP__REPLY__INIT,
                         .progress = SFP__PROGRESS__INIT,
                         .opened = SFP__OPENED__INIT,
                         .counts = SFP__COUNTS__INIT,
                         .standing = SFP__STANDING__INIT,
                         .fd = fd};
    x.reply.result = dispatch(&x, request);
    if (from->description) /* which is the reply */
        return SF_OK;
    /* The descriptor comes first, so that it hangs up if the update brings the awaited change. */
    if (x.reply.result == SF_PENDING && daemon_change_fd(x.daemon, fd, &x.error) != SF_OK)
        x.reply.result = SF_SYSTEM;
    if (x.changed)
        daemon_update(x.daemon);
    if (x.reply.result != SF_OK)
        x.reply.message = x.error.message;
    sf_result result = sf_frame_pack(&x.reply.base, SF_MAX_REPLY_BYTES, frame, error);
    free(x.reply.json);
    free(x.host.traffic);
    return result;
}
