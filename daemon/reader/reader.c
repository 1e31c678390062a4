#include "daemon/reader/reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/socket.h"
#include "base/text.h"
#include "daemon/auth/access.h"
#include "daemon/core/log.h"
#include "daemon/core/to_json.h"
#include "daemon/pass/describe.h"
#include "daemon/pass/join.h"
#include "daemon/pass/memory_report.h"
#include "daemon/pass/rendezvous.h"
#include "daemon/reader/bottleneck.h"
#include "ring/ring.h"

enum {
    CHECKS_PER_TIMEOUT = 4
};

typedef struct reader {
    daemon_context *daemon;
    uint64_t id;
    uid_t uid;
    pass_ref ref;
    reader_source source;
    bool on_device;
    sf_device_packer_spec device;
    const char *packer_name;
    sf_batch_producer_spec spec;
    sf_batch_producer *producer; /* NULL until its packer is ready */
    reader_clock clock;
    uint64_t calls, active_ns; /* at the last sign of life */
    sf_error error;
    async_work work;
    LIST_ENTRY(reader) link;
} reader;

struct readers {
    LIST_HEAD(, reader) list; /* the newest first */
    uint64_t last_id, failures;
    sf_error device_failure; /* the last */
    uv_timer_t idle_timer;
};

static sf_batch_producer_counts counts_of(const reader *self)
{
    return self->producer ? sf_batch_producer_get_counts(self->producer)
                          : (sf_batch_producer_counts){0};
}

static uint64_t ring_bytes(const pass_ref *ref)
{
    return counts_of(SF_CONTAINER_OF(ref, reader, ref)).ring_bytes;
}

/* ---- The end ---- */

static void free_reader(reader *self)
{
    reader_source_free(&self->source);
    side_passes_release(&self->source.sides);
    sf_close(&self->spec.channel);
    pass_ref_drop(&self->ref);
    free(self);
}

static void free_packer(async_work *work)
{
    sf_packer *packer = SF_CONTAINER_OF(work, reader, work)->spec.packer;
    if (packer)
        packer->free(packer);
}

static void on_ended(async_work *work)
{
    reader *self = SF_CONTAINER_OF(work, reader, work);
    struct readers *all = self->daemon->readers;
    if (self->producer)
        sf_batch_producer_finish(self->producer, &self->error);
    self->producer = NULL;
    if (self->error.result != SF_DISCONNECTED) {
        memory_report_append(self->ref.pass, !self->ref.user->is_owners, &self->error);
        log_error("reader %" PRIu64 " of pid %d failed: %s", self->id, (int)self->ref.pid,
                  self->error.message);
        sf_ring_msg_failure(self->spec.channel, &self->error);
        all->failures++;
    }
    if (self->error.result == SF_DEVICE)
        all->device_failure = self->error;
    LIST_REMOVE(self, link);
    free_reader(self);
}

static void stop_if_evicted(pass_ref *ref)
{
    reader *self = SF_CONTAINER_OF(ref, reader, ref);
    const char *limit = pass_evicted_for(ref->pass);
    if (!limit || !self->producer)
        return;
    sf_error why;
    sf_error_set(&why, SF_LIMIT,
                 "the reader was evicted: a load needed room, and uid %u kept the old pass %" PRIu64
                 " beyond %s; open a reader on the dataset's new one",
                 self->uid, pass_id(ref->pass), limit);
    sf_batch_producer_stop(self->producer, &why);
}

/* A reader that waits for its pass's records is not idle. */
static void evict_idle(uv_timer_t *timer)
{
    daemon_context *daemon = timer->loop->data;
    uint64_t now = sf_now_ns(), timeout = daemon->config->idle_timeout_ns;
    reader *each;
    LIST_FOREACH (each, &daemon->readers->list, link) {
        sf_batch_producer_counts counts = counts_of(each);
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

void readers_watch_idle(daemon_context *daemon)
{
    uint64_t period =
        sf_ceil_div(daemon->config->idle_timeout_ns, CHECKS_PER_TIMEOUT * SF_MILLISECOND);
    uv_timer_t *timer = &daemon->readers->idle_timer;
    if (readers_have_ended(daemon) || !period)
        uv_timer_stop(timer);
    else if (!uv_is_active((uv_handle_t *)timer) || uv_timer_get_repeat(timer) != period)
        uv_timer_start(timer, evict_idle, period, period);
}

/* ---- The start ---- */

static void make_packer(async_work *work)
{
    reader *self = SF_CONTAINER_OF(work, reader, work);
    sf_device_backend *devices = self->daemon->devices;
    if (reader_source_prepare(&self->source, &self->error) != SF_OK)
        return;
    self->device.channel = self->spec.channel;
    if (self->on_device)
        devices->make_packer(devices, &self->device, &self->spec.packer, &self->error);
    else if (!(self->spec.packer = sf_cpu_packer()))
        (void)sf_fail_memory(&self->error);
}

static void on_packer_made(async_work *work)
{
    reader *self = SF_CONTAINER_OF(work, reader, work);
    self->spec.ended = async_work_prepare(work, work->queue, free_packer, on_ended);
    const sf_packer *packer = self->spec.packer;
    if (packer) {
        self->packer_name = packer->name;
        self->spec.columns = packer->columns ? packer->columns : self->spec.columns;
    }
    if (packer && packer->warning.result != SF_OK)
        log_warning("reader %" PRIu64 " of pid %d falls back to packer %s: %s", self->id,
                    (int)self->ref.pid, packer->name, packer->warning.message);
    if (packer && sf_batch_producer_start(&self->spec, &self->producer, &self->error) == SF_OK)
        stop_if_evicted(&self->ref);
    else
        sf_workers_submit(self->spec.workers, self->spec.ended);
}

static sf_result choose_device(reader *self, const reader_params *params, sf_error *error)
{
    int mode = sf_word_index(sf_device_mode_names, params->packer);
    if (mode < 0 || (mode != SF_DEVICE_AUTO && !params->has_device))
        return sf_fail(error, SF_INVALID,
                       "packer is auto or, on a cuda device, resident, staged, copy, host or "
                       "trainer; not '%s'",
                       params->packer);
    if (!params->has_device)
        return SF_OK;
    if (params->device.len != sizeof(sf_uuid))
        return sf_fail(error, SF_PROTOCOL, "a device's UUID has %zu bytes", sizeof(sf_uuid));
    self->on_device = true;
    self->device = (sf_device_packer_spec){.mode = (sf_device_mode)mode,
                                           .sharing = (sf_sharing)params->device_sharing,
                                           .workers = self->daemon->workers,
                                           .pool = self->source.pool,
                                           .columns = &self->source.columns,
                                           .uid = self->uid,
                                           .residency = self->source.residency,
                                           .resident_limit = self->daemon->config->resident_limit};
    memcpy(&self->device.uuid, params->device.data, sizeof(sf_uuid));
    return SF_OK;
}

static const struct side_passes *sides_of(const reader *self, uint64_t id)
{
    const reader *other;
    LIST_FOREACH (other, &self->daemon->readers->list, link)
        if (other->id == id && other->uid == self->uid && other->ref.pass == self->ref.pass)
            return &other->source.sides;
    return NULL;
}

/* With the side tables and sources of the reader that it names, or else of its job. */
static sf_result open_source(reader *self, const client *from, const reader_params *params,
                             sf_error *error)
{
    pass *own = self->ref.pass;
    job_rank who = {params->same_sides_as ? NULL : params->job, params->rank, params->world};
    self->source.same_sides = who.job ? rendezvous_sides(self->daemon, from, who, pass_id(own))
                                      : sides_of(self, params->same_sides_as);
    SF_TRY(pass_open(own, params, &self->source, error));
    SF_TRY(choose_device(self, params, error));
    self->source.same_sides = NULL;
    return who.job
               ? rendezvous_share_sides(self->daemon, from, who, own, &self->source.sides, error)
               : SF_OK;
}

static sf_result prepare(reader *self, const client *from, const reader_params *params,
                         opened_reader *opened, sf_error *error)
{
    reader_source *source = &self->source;
    int ends[2];
    SF_TRY(open_source(self, from, params, error));
    char *gathered = source->gathered ? json_to_text(json_incref(source->gathered)) : NULL;
    if (source->gathered && !gathered)
        return sf_fail_memory(error);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        free(gathered);
        return sf_fail_errno(error, "cannot make a reader's channel");
    }
    self->spec = (sf_batch_producer_spec){.workers = self->daemon->workers,
                                          .pool = source->pool,
                                          .channel = ends[0],
                                          .entries = params->entries,
                                          .awaits_seek =
                                              params->awaits_seek && source->cursor->may_be_pending,
                                          .cursor = source->cursor,
                                          .columns = &source->columns};
    *opened = (opened_reader){.id = self->id,
                              .gathered = gathered,
                              .fingerprint = source->fingerprint,
                              .records = source->records,
                              .steps = source->cursor->steps,
                              .batch_size = source->plan.batch_size,
                              .awaits_seek = self->spec.awaits_seek,
                              .channel = ends[1]};
    return SF_OK;
}

static sf_result check_count(const daemon_context *daemon, uid_t uid, sf_error *error)
{
    uint64_t count = 0;
    const reader *each;
    LIST_FOREACH (each, &daemon->readers->list, link)
        count += each->uid == uid;
    if (count < daemon->config->max_readers)
        return SF_OK;
    return sf_fail(error, SF_LIMIT,
                   "uid %u has %" PRIu64 " readers open, and max_readers is %" PRIu64, uid, count,
                   daemon->config->max_readers);
}

sf_result reader_open(daemon_context *daemon, const client *from, pass *source,
                      const reader_params *params, opened_reader *opened, sf_error *error)
{
    SF_TRY(pass_outcome(source, error));
    SF_TRY(check_count(daemon, from->who.uid, error));
    reader *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (reader){.daemon = daemon,
                     .id = ++daemon->readers->last_id,
                     .uid = from->who.uid,
                     .ref = {.role = PASS_READER,
                             .user = from->budget,
                             .pid = from->who.pid,
                             .ring_bytes = ring_bytes,
                             .evicted = stop_if_evicted},
                     .source.pool = from->budget->pool,
                     .packer_name = "starting",
                     .spec.channel = -1,
                     .clock.opened_ns = sf_now_ns(),
                     .active_ns = sf_now_ns()};
    pass_ref_take(&self->ref, source);
    sf_result result = prepare(self, from, params, opened, error);
    if (result != SF_OK) {
        free_reader(self);
        return result;
    }
    LIST_INSERT_HEAD(&daemon->readers->list, self, link);
    async_work_run(&self->work, &daemon->completion_queue, make_packer, on_packer_made);
    return SF_OK;
}

/* ---- All readers ---- */

bool readers_open(daemon_context *daemon)
{
    if (!(daemon->readers = calloc(1, sizeof *daemon->readers)))
        return false;
    uv_timer_init(&daemon->loop, &daemon->readers->idle_timer);
    return true;
}

void readers_stop(daemon_context *daemon)
{
    uv_close((uv_handle_t *)&daemon->readers->idle_timer, NULL);
    const reader *each;
    LIST_FOREACH (each, &daemon->readers->list, link)
        shutdown(each->spec.channel, SHUT_RDWR);
}

bool readers_have_ended(const daemon_context *daemon)
{
    return LIST_EMPTY(&daemon->readers->list);
}

void readers_close(daemon_context *daemon)
{
    free(daemon->readers);
}

static json_t *describe(reader *self)
{
    const sf_plan *plan = &self->source.plan;
    pass *source = self->ref.pass;
    sf_batch_producer_counts counts = counts_of(self);
    reader_times times = reader_clock_read(&self->clock, counts);
    json_t *seconds = OBJECT({"source", seconds_to_json(times.source_ns)},
                             {"pack", seconds_to_json(times.pack_ns)},
                             {"trainer", seconds_to_json(times.trainer_ns)});
    return OBJECT(
        {"id", count_to_json(self->id)}, {"pid", json_integer(self->ref.pid)},
        {"uid", count_to_json(self->uid)}, {"pass", count_to_json(pass_id(source))},
        {"dataset", json_string(pass_dataset(source)->name)},
        {"packer", json_string(self->packer_name)}, {"rank", count_to_json(plan->rank)},
        {"world", count_to_json(plan->world)}, {"batch_size", count_to_json(plan->batch_size)},
        {"batches", count_to_json(counts.batches)}, {"records", count_to_json(counts.records)},
        {"bytes", count_to_json(counts.bytes)}, {"ring_bytes", count_to_json(counts.ring_bytes)},
        {"slowest", text_to_json(bottleneck_of_reader(&self->clock, times, source))},
        {"variance_ratio",
         self->source.variance_ratio > 0 ? json_real(self->source.variance_ratio) : json_null()},
        {"seconds", seconds});
}

json_t *readers_describe(daemon_context *daemon, const peer *who)
{
    struct readers *all = daemon->readers;
    json_t *list = json_array();
    reader *each;
    LIST_FOREACH (each, &all->list, link)
        if (access_to(daemon->config, who, pass_dataset(each->ref.pass)->name))
            list = json_appended(list, describe(each));
    return OBJECT({"readers", list}, {"failed_readers", count_to_json(all->failures)},
                  {"gpu_kernels", json_boolean(daemon->devices->has_kernels)},
                  {"gpu_error", error_to_json(&all->device_failure)});
}
