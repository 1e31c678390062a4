#include "daemon/reader/reader.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/socket.h"
#include "daemon/core/log.h"
#include "daemon/pass/memory_report.h"
#include "daemon/reader/setup.h"
#include "ring/ring.h"

enum {
    LOOKS_PER_TIMEOUT = 4
};

static reader *reader_of(async_work *self)
{
    return SF_CONTAINER_OF(self, reader, async_work);
}

static void free_reader(reader *self)
{
    if (self->spec.cursor)
        self->spec.cursor->free(self->spec.cursor);
    sf_columns_free(&self->columns);
    sf_close(&self->spec.channel);
    free(self);
}

sf_batch_producer_counts reader_counts(const reader *self)
{
    return self->producer ? sf_batch_producer_get_counts(self->producer)
                          : (sf_batch_producer_counts){0};
}

/* ---- The end ---- */

static void free_packer(async_work *trip)
{
    sf_packer *packer = reader_of(trip)->spec.packer;
    if (packer)
        packer->free(packer);
}

static void on_ended(async_work *trip)
{
    reader *self = reader_of(trip);
    daemon_state *daemon = self->pass->daemon;
    if (self->producer)
        sf_batch_producer_finish(self->producer, &self->error);
    self->producer = NULL;
    if (self->error.result != SF_DISCONNECTED) {
        memory_report_append(self->pass, !peer_is_owner(&(peer){.uid = self->uid}), &self->error);
        log_error("reader %" PRIu64 " of pid %d failed: %s", self->id, (int)self->pid,
                  self->error.message);
        sf_ring_msg_failure(self->spec.channel, &self->error);
        daemon->counts.failed_readers++;
    }
    if (self->error.result == SF_DEVICE)
        daemon->gpu_failure = self->error;
    reader **link = &daemon->readers;
    while (*link != self)
        link = &(*link)->next;
    *link = self->next;
    self->pass->readers--;
    free_reader(self);
}

void readers_stop(daemon_state *daemon)
{
    for (reader *each = daemon->readers; each; each = each->next)
        shutdown(each->spec.channel, SHUT_RDWR);
}

void reader_stop_if_evicted(reader *self)
{
    const pass *source = self->pass;
    if (!source->evicted || !self->producer)
        return;
    sf_error why;
    sf_error_set(&why, SF_LIMIT,
                 "the reader was evicted: a load needed room, and uid %u kept the old pass %" PRIu64
                 " beyond %s; open a reader on the dataset's new one",
                 self->uid, source->id, source->evicted);
    sf_batch_producer_stop(self->producer, &why);
}

/* One that waits for a stream's records is not idle. */
static void evict_idle(uv_timer_t *timer)
{
    daemon_state *daemon = timer->loop->data;
    uint64_t now = sf_now_ns(), timeout = daemon->config->idle_timeout_ns;
    for (reader *each = daemon->readers; each; each = each->next) {
        sf_batch_producer_counts counts = reader_counts(each);
        if (!each->producer || counts.awaited || counts.calls != each->calls)
            each->active_ns = now;
        each->calls = counts.calls;
        if (now - each->active_ns < timeout)
            continue;
        sf_error why;
        sf_error_set(&why, SF_LIMIT,
                     "the reader was evicted: it asked for no batch within idle_timeout (%g s)",
                     (double)timeout / SF_SECOND);
        sf_batch_producer_stop(each->producer, &why);
    }
}

void readers_watch_idle(daemon_state *daemon)
{
    uint64_t period =
        sf_ceil_div(daemon->config->idle_timeout_ns, LOOKS_PER_TIMEOUT * SF_MILLISECOND);
    uv_timer_t *timer = &daemon->idle_timer;
    if (!daemon->readers || !period)
        uv_timer_stop(timer);
    else if (!uv_is_active((uv_handle_t *)timer) || uv_timer_get_repeat(timer) != period)
        uv_timer_start(timer, evict_idle, period, period);
}

/* ---- The start ---- */

static void make_packer(async_work *trip)
{
    reader *self = reader_of(trip);
    if (self->on_gpu)
        sf_gpu_packer(&self->gpu, &self->spec.packer, &self->error);
    else if (!(self->spec.packer = sf_cpu_packer()))
        (void)sf_fail_memory(&self->error);
}

static void on_packer_made(async_work *trip)
{
    reader *self = reader_of(trip);
    self->spec.ended = async_work_prepare(trip, trip->home, free_packer, on_ended);
    if (self->spec.packer)
        self->packer_name = self->spec.packer->name;
    if (!self->spec.packer ||
        sf_batch_producer_start(&self->spec, &self->producer, &self->error) != SF_OK)
        sf_workers_submit(self->spec.workers, self->spec.ended);
    else
        reader_stop_if_evicted(self);
}

static sf_result prepare(reader *self, const Sfp__Open *request, int *channel, sf_error *error)
{
    int ends[2];
    SF_TRY(choices_make(self, request, error));
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return sf_fail_errno(error, "cannot make a reader's channel");
    self->spec.channel = ends[0];
    *channel = ends[1];
    return SF_OK;
}

static sf_result check_count(const daemon_state *daemon, uid_t uid, sf_error *error)
{
    uint64_t count = 0;
    for (const reader *each = daemon->readers; each; each = each->next)
        count += each->uid == uid;
    if (count < daemon->config->max_readers)
        return SF_OK;
    return sf_fail(error, SF_LIMIT,
                   "uid %u has %" PRIu64 " readers open, and max_readers is %" PRIu64, uid, count,
                   daemon->config->max_readers);
}

sf_result reader_open(const connection *from, pass *source, const Sfp__Open *request,
                      Sfp__Opened *opened, int *channel, sf_error *error)
{
    daemon_state *daemon = from->daemon;
    SF_TRY(pass_outcome(source, error));
    SF_TRY(check_count(daemon, from->who.uid, error));
    reader *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (reader){
        .id = ++daemon->last_reader,
        .pid = from->who.pid,
        .uid = from->who.uid,
        .budget = from->budget,
        .pass = source,
        .packer_name = "starting",
        .opened_ns = sf_now_ns(),
        .active_ns = sf_now_ns(),
        .spec = {daemon->workers, from->budget->pool, -1, request->entries,
                 .columns = &self->columns},
        .next = daemon->readers,
    };
    sf_result result = prepare(self, request, channel, error);
    if (result != SF_OK) {
        free_reader(self);
        return result;
    }
    opened->fingerprint = choices_fingerprint(self);
    opened->records = choices_records(self);
    opened->has_hosts = true;
    opened->hosts = source->cluster.hosts;
    opened->steps = self->spec.cursor->steps;
    opened->batch_size = self->plan.batch_size;
    source->readers++;
    daemon->readers = self;
    async_work_run(&self->async_work, &daemon->completion_queue, make_packer, on_packer_made);
    return SF_OK;
}
