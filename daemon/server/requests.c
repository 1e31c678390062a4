#include "daemon/server/requests.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/auth/access.h"
#include "daemon/cluster/steps.h"
#include "daemon/kind/graph.h"
#include "daemon/pass/pass.h"
#include "daemon/pass/rendezvous.h"
#include "daemon/reader/reader.h"
#include "daemon/server/description.h"
#include "daemon/service/reload.h"
#include "daemon/status/status.h"
#include "daemon/table/request.h"

#define MAX_HOLDS 65536 /* of one connection */

/* One request and its reply. */
typedef struct {
    connection *from;
    daemon_state *daemon;
    Sfp__Reply reply;
    Sfp__Progress progress;
    Sfp__Opened opened;
    Sfp__Counts counts;
    Sfp__Standing standing;
    uint64_t *traffic;
    int *fd;
    bool changed; /* something that others may be waiting on */
    sf_error error;
} dialogue;

static sf_result hello(dialogue *x, const Sfp__Hello *request)
{
    if (request->version < 1)
        return sf_fail(&x->error, SF_PROTOCOL, "slotfeedd speaks protocol versions 1 to %d",
                       SF_PROTOCOL_VERSION);
    x->from->greeted = true;
    x->reply.id = sf_min(request->version, SF_PROTOCOL_VERSION);
    return SF_OK;
}

static sf_result require(dialogue *x, const char *dataset, right needed)
{
    return access_require(x->daemon->config, &x->from->who, dataset, needed, &x->error);
}

static sf_result reach(dialogue *x, uint64_t id, right needed, pass **wanted)
{
    SF_TRY(pass_by_id(x->daemon, id, wanted, &x->error));
    return require(x, (*wanted)->dataset->name, needed);
}

static sf_result make_room_to_hold(dialogue *x)
{
    if (x->from->holds.count >= MAX_HOLDS)
        return sf_fail(&x->error, SF_LIMIT,
                       "this connection has %d holds on passes, which is the limit", MAX_HOLDS);
    return sf_vec_reserve(&x->from->holds, 1) ? SF_OK : sf_fail_memory(&x->error);
}

static sf_result hold(dialogue *x, pass *held)
{
    held->holds += !held->released;
    x->reply.id = x->from->holds.at[x->from->holds.count++] = held->id;
    return SF_OK;
}

static sf_result load(dialogue *x, const Sfp__Load *request)
{
    SF_TRY(require(x, request->dataset, MAY_ADMINISTER));
    SF_TRY(make_room_to_hold(x));
    load_params order = {.config = x->daemon->config,
                         .dataset = config_dataset(x->daemon->config, request->dataset, &x->error),
                         .directory = request->directory,
                         .files = request->files,
                         .file_count = request->n_files,
                         .confined = !peer_is_owner(&x->from->who),
                         .listed = !request->unlisted && !request->tolerant,
                         .uncached = request->uncached,
                         .tolerant = request->tolerant};
    if (!order.dataset)
        return SF_NOT_FOUND;
    pass *loading;
    SF_TRY(pass_load(x->daemon, &order, &loading, &x->error));
    return hold(x, loading);
}

static sf_result find(dialogue *x, const Sfp__Find *request)
{
    pass *found;
    SF_TRY(require(x, request->dataset, MAY_READ));
    SF_TRY(make_room_to_hold(x));
    SF_TRY(request->job ? rendezvous_join(x->from, request, &found, &x->error)
                        : pass_by_name(x->daemon, request->dataset, &found, &x->error));
    return hold(x, found);
}

static sf_result chunk(dialogue *x, const Sfp__Chunk *request)
{
    pass *whole, *part;
    SF_TRY(reach(x, request->options->pass, MAY_READ, &whole));
    SF_TRY(make_room_to_hold(x));
    SF_TRY(
        graph_chunk(whole, request->options, request->number, x->from->budget, &part, &x->error));
    return hold(x, part);
}

static sf_result exchange(dialogue *x, const Sfp__Exchange *request)
{
    pass *held = NULL;
    SF_TRY(make_room_to_hold(x));
    sf_result result = exchange_step(x->from, request, &held, &x->standing, &x->traffic, &x->error);
    x->reply.id = request->pass;
    if (held)
        hold(x, held);
    x->reply.standing = result == SF_OK ? &x->standing : NULL;
    x->changed = result != SF_PENDING;
    return result;
}

static sf_result drop(dialogue *x, uint64_t id)
{
    for (size_t i = 0; i < x->from->holds.count; i++) {
        if (x->from->holds.at[i] == id) {
            x->from->holds.at[i] = x->from->holds.at[--x->from->holds.count];
            pass_drop_hold(x->daemon, id);
            x->changed = true;
            return SF_OK;
        }
    }
    return sf_fail(&x->error, SF_NOT_FOUND, "this client does not hold pass %" PRIu64, id);
}

static sf_result wait_for_pass(dialogue *x, uint64_t id)
{
    pass *wanted;
    SF_TRY(reach(x, id, MAY_READ, &wanted));
    sf_progress now = pass_progress(wanted);
    x->progress = (Sfp__Progress){x->progress.base, now.records, now.bytes,
                                  now.total_bytes,  now.files,   now.total_files};
    x->reply.progress = &x->progress;
    return pass_outcome(wanted, &x->error);
}

static sf_result cancel(dialogue *x, uint64_t id)
{
    pass *wanted;
    SF_TRY(reach(x, id, MAY_ADMINISTER, &wanted));
    pass_cancel(wanted);
    return SF_OK;
}

static sf_result release(dialogue *x, const Sfp__Release *request)
{
    daemon_state *daemon = x->daemon;
    if (request->dataset)
        SF_TRY(require(x, request->dataset, MAY_ADMINISTER));
    if (request->dataset && !request->up_to &&
        !config_dataset(daemon->config, request->dataset, &x->error))
        return SF_NOT_FOUND;
    x->reply.id = request->up_to ? request->up_to : daemon->last_pass;
    bool any_left = false;
    for (pass *each = daemon->passes; each; each = each->next) {
        if (request->dataset
                ? each->serial <= x->reply.id && strcmp(each->dataset->name, request->dataset) == 0
                : each->id == request->pass) {
            SF_TRY(require(x, each->dataset->name, MAY_ADMINISTER));
            x->changed |= !each->released;
            pass_release(each);
            any_left = true;
        }
    }
    if (request->wait && !any_left && sf_pool_get_usage(daemon->pool).recycled)
        daemon_trim(daemon, true);
    if (request->wait && (any_left || daemon->trimming))
        return sf_fail(&x->error, SF_PENDING, "readers still have the pass");
    return SF_OK;
}

static sf_result open_reader(dialogue *x, const Sfp__Open *request)
{
    pass *source;
    SF_TRY(reach(x, request->pass, MAY_READ, &source));
    sf_result result = reader_open(x->from, source, request, &x->opened, x->fd, &x->error);
    if (result == SF_OK)
        x->reply.opened = &x->opened;
    else if (result != SF_PENDING)
        rendezvous_withdraw(x->from, request);
    return result;
}

static sf_result work(dialogue *x, const Sfp__Work *request)
{
    async_op *on = async_op_find(x->daemon, x->from->id, request->tray);
    if (!request->again) {
        SF_TRY(table_request_submit(x->from, request, &on, &x->error));
        async_ops_advance(x->daemon);
        x->changed = request->kind == SFP__WORK__KIND__END;
    }
    if (!on)
        return sf_fail(&x->error, SF_PROTOCOL, "there is no such tray");
    x->reply.id = 1;
    if (on->state != ASYNC_OP_IDLE)
        return sf_fail(&x->error, SF_PENDING, "the work is under way");
    sf_shm_counts held = on->operation.counts;
    x->counts =
        (Sfp__Counts){x->counts.base, held.keys, held.numbers, held.weights, held.rows, held.width};
    x->reply.counts = &x->counts;
    x->reply.id = on->set != SET_NONE;
    x->reply.has_state_width = true;
    x->reply.state_width = on->state_width;
    *x->fd = on->fd;
    on->fd = -1;
    x->error = on->outcome;
    return x->error.result;
}

static sf_result discard(dialogue *x, uint32_t number)
{
    async_op *unwanted = async_op_find(x->daemon, x->from->id, number);
    if ((x->changed = unwanted))
        async_op_discard(unwanted);
    return SF_OK;
}

/* Takes over `json`. */
static sf_result reply_with(dialogue *x, json_t *json)
{
    x->reply.json = status_text(json);
    return x->reply.json ? SF_OK : sf_fail_memory(&x->error);
}

static sf_result describe(dialogue *x, uint64_t id, bool without_files)
{
    pass *wanted;
    SF_TRY(reach(x, id, MAY_READ, &wanted));
    if (without_files)
        return reply_with(x, status_of_pass(wanted));
    return description_start(wanted, &x->from->description, &x->error);
}

static sf_result reload(dialogue *x, uint64_t number)
{
    if (!peer_is_owner(&x->from->who))
        return sf_fail(&x->error, SF_DENIED, "only the daemon's own user and root may reload");
    x->changed = number == 0;
    x->reply.id = number ? number : reload_ask(x->daemon);
    if (x->daemon->reloads_ended < x->reply.id)
        return sf_fail(&x->error, SF_PENDING, "the reload is under way");
    x->error = x->daemon->reload_outcome;
    return x->error.result;
}

static sf_result carry_out(dialogue *x, const Sfp__Request *request)
{
    if (!x->from->greeted && request->kind_case != SFP__REQUEST__KIND_HELLO)
        return sf_fail(&x->error, SF_PROTOCOL, "the first request must be a Hello");
    switch (request->kind_case) {
    case SFP__REQUEST__KIND_HELLO: return hello(x, request->hello);
    case SFP__REQUEST__KIND_LOAD: return load(x, request->load);
    case SFP__REQUEST__KIND_FIND: return find(x, request->find);
    case SFP__REQUEST__KIND_WAIT: return wait_for_pass(x, request->wait);
    case SFP__REQUEST__KIND_DESCRIBE: return describe(x, request->describe, request->without_files);
    case SFP__REQUEST__KIND_CANCEL: return cancel(x, request->cancel);
    case SFP__REQUEST__KIND_DROP: return drop(x, request->drop);
    case SFP__REQUEST__KIND_RELEASE: return release(x, request->release);
    case SFP__REQUEST__KIND_OPEN: return open_reader(x, request->open);
    case SFP__REQUEST__KIND_STATUS:
        return reply_with(x, status_of_daemon(x->daemon, &x->from->who));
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

sf_result request_answer(connection *from, const Sfp__Request *request, sf_bytes *frame, int *fd,
                         sf_error *error)
{
    dialogue x = {from,
                  from->daemon,
                  SFP__REPLY__INIT,
                  SFP__PROGRESS__INIT,
                  SFP__OPENED__INIT,
                  SFP__COUNTS__INIT,
                  SFP__STANDING__INIT,
                  .fd = fd};
    x.reply.result = carry_out(&x, request);
    if (from->description) /* which is the reply */
        return SF_OK;
    /* The notice comes first, so that it hangs up if settling brings the awaited change. */
    if (x.reply.result == SF_PENDING && daemon_change_fd(x.daemon, fd, &x.error) != SF_OK)
        x.reply.result = SF_SYSTEM;
    if (x.changed)
        daemon_update(x.daemon);
    if (x.reply.result != SF_OK)
        x.reply.message = x.error.message;
    sf_result result = sf_frame_pack(&x.reply.base, SF_MAX_REPLY_BYTES, frame, error);
    free(x.reply.json);
    free(x.traffic);
    return result;
}
