/* A lane claims free entries and the cursor's next selections, packs and publishes them, and goes
 * round again. When no entry is free it parks; the listener, which hears the client's notes,
 * starts one again. So does the sleeper, when a cursor that had nothing rings its alarm. Steps are
 * claimed in order, so the earliest always has an entry. */
#include "pack/batch_producer.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/timer.h"
#include "memory/tracker.h"
#include "pack/ring_writer.h"
#include "runtime/sigbus.h"

/* A client that floods its channel must not keep a worker. */
enum {
    NOTES_AT_ONCE = 64
};

typedef struct {
    uint32_t entry;
    uint64_t ticket;
    sf_cursor_state after;
} claim;

typedef struct lane {
    sf_task task;
    sf_feed *feed;
    void *packer_lane;
    bool under_way; /* the packer will submit `task` */
    uint32_t count;
    claim claims[SF_MAX_GROUP];
    sf_job jobs[SF_MAX_GROUP];
    sf_meter meter; /* of the jobs' arrays */
    struct lane *next_parked;
} lane;

struct sf_feed {
    sf_feed_spec spec;
    sf_task listener, sleeper;
    sf_outlet outlet;

    pthread_mutex_t lock;
    struct {
        enum {
            FREE,
            PACKING,
            LENT
        } state;
        uint64_t ticket;
    } entries[SF_MAX_ENTRIES];
    uint64_t next_ticket;
    bool at_end;
    lane *parked;
    bool sleeping;        /* the sleeper is watching */
    sf_stopwatch starved; /* in state 1 while the cursor is pending */
    size_t busy;          /* lanes that are not parked, the listener and the sleeper */
    sf_feed_counts counts;
    sf_error error; /* the first; once it is set, nothing more is claimed */

    size_t lane_count;
    lane lanes[];
};

/* ---- Under the lock ---- */

static void stop(sf_feed *feed, const sf_error *why)
{
    if (feed->error.result == SF_OK)
        feed->error = *why;
    shutdown(feed->spec.channel, SHUT_RD); /* ends the listener; we can still send the reason */
    if (feed->sleeping)
        sf_alarm_ring(feed->spec.cursor->alarm);
}

/* An entry that a step could go into, or -1. */
static int usable_entry(sf_feed *feed)
{
    if (feed->at_end || feed->error.result != SF_OK)
        return -1;
    for (uint32_t i = 0; i < feed->spec.entries; i++) {
        if (feed->entries[i].state == LENT &&
            sf_ring_is_returned(&feed->outlet.ring, i, feed->entries[i].ticket))
            feed->entries[i].state = FREE;
        if (feed->entries[i].state == FREE)
            return (int)i;
    }
    return -1;
}

static lane *unpark_if_useful(sf_feed *feed)
{
    lane *idle = feed->parked;
    if (!idle || usable_entry(feed) < 0)
        return NULL;
    feed->parked = idle->next_parked;
    feed->busy++;
    return idle;
}

static void wake_a_lane(sf_feed *feed)
{
    lane *idle = unpark_if_useful(feed);
    if (idle)
        sf_workers_submit(feed->spec.workers, &idle->task);
}

static sf_result wait_for_cursor(sf_feed *feed, sf_error *error)
{
    if (!feed->sleeping)
        SF_TRY(
            sf_workers_watch(feed->spec.workers, feed->spec.cursor->alarm, &feed->sleeper, error));
    feed->busy += !feed->sleeping;
    feed->sleeping = true;
    return SF_OK;
}

static void claim_steps(sf_feed *feed, lane *self)
{
    sf_cursor *cursor = feed->spec.cursor;
    self->count = 0;
    for (int entry; self->count < feed->spec.packer->group && (entry = usable_entry(feed)) >= 0;) {
        sf_job *job = &self->jobs[self->count];
        sf_error error;
        cursor->awaited = sf_ring_is_awaited(&feed->outlet.ring);
        sf_result result = cursor->next(cursor, &job->selection, &job->cursor_room, &error);
        sf_stopwatch_switch(&feed->starved, result == SF_PENDING);
        if (result == SF_PENDING && (result = wait_for_cursor(feed, &error)) == SF_OK)
            return;
        if (result != SF_OK && result != SF_END) {
            sf_meter_explain(&self->meter, result, &error);
            stop(feed, &error);
            return;
        }
        claim step = {(uint32_t)entry, feed->next_ticket++, cursor->save(cursor)};
        feed->entries[entry].ticket = step.ticket;
        feed->entries[entry].state = result == SF_END ? LENT : PACKING;
        feed->at_end = result == SF_END;
        if (feed->at_end)
            sf_outlet_publish(&feed->outlet, step.entry, step.ticket, NULL, step.after);
        else
            self->claims[self->count++] = step;
    }
}

static sf_result obey(sf_feed *feed, const sf_note *note, sf_error *error)
{
    if (note->kind == SF_NOTE_WAKE)
        return SF_OK;
    if (note->kind != SF_NOTE_SEEK)
        return sf_fail(error, SF_PROTOCOL, "the client sent a note of an unknown kind");
    feed->next_ticket = note->seek.ticket;
    feed->at_end = false;
    sf_cursor *cursor = feed->spec.cursor;
    return cursor->restore(cursor, (sf_cursor_state){note->seek.epoch, note->seek.position}, error);
}

/* ---- Tasks ---- */

/* Unlocks. The last to leave a stopped feed frees what it holds. */
static void leave(sf_feed *feed)
{
    bool last = --feed->busy == 0;
    pthread_mutex_unlock(&feed->lock);
    if (!last)
        return;
    for (size_t i = 0; i < feed->lane_count; i++) {
        if (feed->lanes[i].packer_lane)
            feed->spec.packer->free_lane(feed->spec.packer, feed->lanes[i].packer_lane);
        for (size_t job = 0; job < SF_MAX_GROUP; job++)
            sf_job_free(&feed->lanes[i].jobs[job]);
        sf_meter_clear(&feed->lanes[i].meter);
    }
    sf_outlet_close(&feed->outlet);
    sf_workers_submit(feed->spec.workers, feed->spec.ended);
}

static sf_result pack_claims(void *context, sf_error *error)
{
    lane *self = context;
    sf_feed *feed = self->feed;
    for (uint32_t i = 0; i < self->count; i++) {
        SF_TRY(sf_columns_bound(feed->spec.columns, &self->jobs[i], error));
        SF_TRY(sf_outlet_fit(&feed->outlet, self->claims[i].entry, &self->jobs[i], error));
    }
    sf_packer *packer = feed->spec.packer;
    return packer->pack(packer, &self->packer_lane, feed->spec.columns, self->jobs, self->count,
                        &self->task, error);
}

static void deliver(lane *self, sf_result result, const sf_error *error)
{
    sf_feed *feed = self->feed;
    for (uint32_t i = 0; result == SF_OK && i < self->count; i++) {
        const claim *step = &self->claims[i];
        sf_outlet_publish(&feed->outlet, step->entry, step->ticket, &self->jobs[i], step->after);
    }
    for (uint32_t i = 0; feed->spec.cursor->release && i < self->count; i++)
        feed->spec.cursor->release(&self->jobs[i].selection);
    pthread_mutex_lock(&feed->lock);
    if (result != SF_OK)
        stop(feed, error);
    for (uint32_t i = 0; result == SF_OK && i < self->count; i++) {
        feed->entries[self->claims[i].entry].state = LENT;
        feed->counts.batches++;
        feed->counts.records += self->jobs[i].selection.real;
        feed->counts.bytes += self->jobs[i].bytes;
    }
    pthread_mutex_unlock(&feed->lock);
    self->under_way = false;
}

static bool run_lane(sf_task *task)
{
    lane *self = SF_OWNER(task, lane, task);
    sf_feed *feed = self->feed;
    sf_error error;
    if (self->under_way)
        deliver(self, feed->spec.packer->finish(feed->spec.packer, self->packer_lane, &error),
                &error);

    pthread_mutex_lock(&feed->lock);
    claim_steps(feed, self);
    if (self->count == 0) {
        self->next_parked = feed->parked;
        feed->parked = self;
        leave(feed);
        return false;
    }
    lane *helper = unpark_if_useful(feed);
    pthread_mutex_unlock(&feed->lock);
    if (helper)
        sf_workers_submit(feed->spec.workers, &helper->task);

    self->under_way = true;
    sf_result result = sf_guarded(pack_claims, self, &error);
    if (result == SF_PENDING)
        return false; /* another worker may be running this lane already */
    deliver(self, sf_meter_explain(&self->meter, result, &error), &error);
    return true;
}

static bool run_listener(sf_task *task)
{
    sf_feed *feed = SF_OWNER(task, sf_feed, listener);
    const sf_feed_spec *spec = &feed->spec;
    sf_error error;
    sf_result result = SF_OK;
    pthread_mutex_lock(&feed->lock);
    for (int heard = 0; result == SF_OK && heard < NOTES_AT_ONCE; heard++) {
        sf_note note;
        result = sf_note_receive(spec->channel, &note, NULL, &error);
        if (result == SF_OK)
            result = obey(feed, &note, &error);
    }
    if (result == SF_OK || result == SF_PENDING)
        result = sf_workers_watch(spec->workers, spec->channel, task, &error);
    if (result != SF_OK) {
        stop(feed, &error);
        leave(feed);
        return false;
    }
    wake_a_lane(feed);
    pthread_mutex_unlock(&feed->lock);
    return false;
}

static bool run_sleeper(sf_task *task)
{
    sf_feed *feed = SF_OWNER(task, sf_feed, sleeper);
    pthread_mutex_lock(&feed->lock);
    feed->sleeping = false;
    wake_a_lane(feed);
    leave(feed);
    return false;
}

sf_result sf_feed_start(const sf_feed_spec *spec, sf_feed **out, sf_error *error)
{
    if (spec->entries < SF_MIN_ENTRIES || spec->entries > SF_MAX_ENTRIES)
        return sf_fail(error, SF_INVALID, "entries must be %d to %d", SF_MIN_ENTRIES,
                       SF_MAX_ENTRIES);
    size_t lanes =
        sf_min(sf_workers_count(spec->workers) + spec->packer->spare_lanes, spec->entries);
    sf_feed *feed = calloc(1, sizeof *feed + lanes * sizeof(lane));
    if (!feed)
        return sf_fail_memory(error);
    feed->spec = *spec;
    feed->listener = (sf_task){run_listener, SF_URGENT, NULL};
    feed->sleeper = (sf_task){run_sleeper, SF_URGENT, NULL};
    feed->outlet.pool = spec->pool;
    feed->outlet.device = spec->packer->device;
    feed->outlet.channel = spec->channel;
    pthread_mutex_init(&feed->lock, NULL);
    feed->next_ticket = feed->busy = 1;
    feed->lane_count = lanes;
    for (lane *each = feed->lanes; each < feed->lanes + lanes; each++) {
        *each = (lane){{run_lane, SF_URGENT, NULL}, feed, .next_parked = feed->parked};
        feed->parked = each;
        each->meter = sf_meter_of(spec->pool, SF_RINGS);
        for (size_t job = 0; job < SF_MAX_GROUP; job++)
            sf_job_init(&each->jobs[job], &each->meter.payer);
    }
    sf_result result = sf_outlet_open(&feed->outlet, spec->entries, spec->columns, error);
    if (result != SF_OK) {
        sf_outlet_close(&feed->outlet);
        free(feed);
        return result;
    }
    *out = feed;
    sf_workers_submit(spec->workers, &feed->listener);
    return SF_OK;
}

sf_feed_counts sf_feed_get_counts(sf_feed *feed)
{
    pthread_mutex_lock(&feed->lock);
    if (feed->busy) { /* or the ring is being freed */
        feed->counts.calls = sf_ring_calls(&feed->outlet.ring);
        feed->counts.awaited = feed->starved.state && sf_ring_is_awaited(&feed->outlet.ring);
        feed->counts.waited_ns = sf_ring_waited_ns(&feed->outlet.ring);
    }
    sf_feed_counts counts = feed->counts;
    counts.starved_ns = sf_stopwatch_read(&feed->starved, 1);
    pthread_mutex_unlock(&feed->lock);
    counts.ring_bytes = feed->outlet.charged;
    return counts;
}

void sf_feed_stop(sf_feed *feed, const sf_error *why)
{
    pthread_mutex_lock(&feed->lock);
    stop(feed, why);
    pthread_mutex_unlock(&feed->lock);
}

sf_result sf_feed_finish(sf_feed *feed, sf_error *error)
{
    *error = feed->error;
    free(feed);
    return error->result;
}
