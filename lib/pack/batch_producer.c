/* A lane claims free entries and the cursor's next selections, packs and publishes them, and
 * repeats. When no entry is free it parks. A message on the client's channel wakes a lane, and so
 * does the timer of a cursor that was pending. Steps are claimed in order, so the earliest always
 * has an entry. */
#include "pack/batch_producer.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/timer.h"
#include "memory/tracker.h"
#include "pack/ring_writer.h"
#include "runtime/scheduler.h"
#include "runtime/sigbus.h"

/* A lane packs small batches for this long before it wakes the client, which costs as much as one.
 */
#define BURST_NS (SF_MILLISECOND / 10)

/* A client that floods its channel must not keep a worker. */
enum {
    MESSAGES_PER_TURN = 64
};

typedef struct {
    uint32_t entry;
    uint64_t seq;
    sf_cursor_state after;
} claim;

typedef struct {
    sf_lane base;
    sf_batch_producer *producer;
    void *packer_lane;
    bool is_packing; /* the packer will submit the lane's task */
    bool owes_wake;  /* it has published to a client that sleeps */
    uint32_t count;
    claim claims[SF_MAX_PACK_TASKS];
    sf_pack_task pack_tasks[SF_MAX_PACK_TASKS];
    sf_tracker tracker; /* of the pack tasks' arrays */
} lane;

struct sf_batch_producer {
    sf_batch_producer_spec spec;
    sf_task channel_task, timer_task;
    sf_ring_writer ring_writer;

    pthread_mutex_t lock;
    struct {
        enum {
            FREE,
            PACKING,
            LENT
        } state;
        uint64_t seq;
    } entries[SF_MAX_ENTRIES];
    uint64_t next_seq;
    bool at_end;
    sf_bookmark bookmark;   /* for the next seek */
    sf_scheduler scheduler; /* its waits are the channel's and the timer's */
    bool awaits_timer;
    sf_stopwatch starved; /* in state 1 while the cursor is pending */
    sf_batch_producer_counts counts;
    sf_error error; /* the first; once it is set, nothing more is claimed */

    size_t lane_count;
    lane lanes[];
};

/* ---- Under the lock ---- */

static void stop(sf_batch_producer *producer, const sf_error *why)
{
    if (producer->error.result == SF_OK)
        producer->error = *why;
    shutdown(producer->spec.channel, SHUT_RD); /* wakes `channel_task`; sending still works */
    if (producer->awaits_timer)
        sf_timer_fire(producer->spec.cursor->timer);
}

/* An entry that a step could go into, or -1. */
static int usable_entry(sf_batch_producer *producer)
{
    if (producer->at_end || producer->error.result != SF_OK)
        return -1;
    for (uint32_t i = 0; i < producer->spec.entries; i++) {
        if (producer->entries[i].state == LENT &&
            sf_ring_is_returned(&producer->ring_writer.ring, i, producer->entries[i].seq))
            producer->entries[i].state = FREE;
        if (producer->entries[i].state == FREE)
            return (int)i;
    }
    return -1;
}

static bool could_use_another_lane(sf_batch_producer *producer)
{
    return sf_scheduler_peek(&producer->scheduler) && usable_entry(producer) >= 0;
}

static void wake_a_lane(sf_batch_producer *producer)
{
    if (could_use_another_lane(producer))
        sf_scheduler_wake(&producer->scheduler);
}

static sf_result wait_for_cursor(sf_batch_producer *producer, sf_error *error)
{
    if (!producer->awaits_timer)
        SF_TRY(sf_workers_watch(producer->spec.workers, producer->spec.cursor->timer,
                                &producer->timer_task, error));
    producer->scheduler.waits += !producer->awaits_timer;
    producer->awaits_timer = true;
    return SF_OK;
}

static void claim_steps(sf_batch_producer *producer, lane *self)
{
    sf_cursor *cursor = producer->spec.cursor;
    self->count = 0;
    while (self->count < producer->spec.packer->max_tasks) {
        int entry = usable_entry(producer);
        if (entry < 0)
            return;
        sf_pack_task *pack_task = &self->pack_tasks[self->count];
        sf_error error;
        cursor->awaited = sf_ring_is_awaited(&producer->ring_writer.ring);
        sf_result result =
            cursor->next(cursor, &pack_task->selection, &pack_task->cursor_buffer, &error);
        sf_stopwatch_switch(&producer->starved, result == SF_PENDING);
        if (result == SF_PENDING) {
            result = wait_for_cursor(producer, &error);
            if (result == SF_OK)
                return;
        }
        if (result != SF_OK && result != SF_END) {
            sf_tracker_explain(&self->tracker, result, &error);
            stop(producer, &error);
            return;
        }
        claim step = {
            .entry = (uint32_t)entry, .seq = producer->next_seq++, .after = cursor->save(cursor)};
        producer->entries[entry].seq = step.seq;
        producer->entries[entry].state = result == SF_END ? LENT : PACKING;
        producer->at_end = result == SF_END;
        if (producer->at_end)
            self->owes_wake |= sf_ring_writer_publish(&producer->ring_writer, step.entry, step.seq,
                                                      NULL, step.after);
        else
            self->claims[self->count++] = step;
    }
}

static sf_result handle_message(sf_batch_producer *producer, const sf_ring_msg *msg,
                                sf_error *error)
{
    if (msg->kind == SF_RING_MSG_BOOKMARK)
        producer->bookmark = msg->bookmark;
    if (msg->kind == SF_RING_MSG_WAKE || msg->kind == SF_RING_MSG_BOOKMARK)
        return SF_OK;
    if (msg->kind != SF_RING_MSG_SEEK)
        return sf_fail(error, SF_PROTOCOL, "the client sent a message of an unknown kind");
    producer->next_seq = msg->seek.seq;
    producer->at_end = false;
    sf_cursor_state state = {msg->seek.epoch, msg->seek.position, producer->bookmark};
    producer->bookmark = (sf_bookmark){0};
    return producer->spec.cursor->restore(producer->spec.cursor, state, error);
}

/* ---- Tasks ---- */

/* The channel is watched until the producer stops, so an idle producer has stopped. */
static void unlock_and_end_if_idle(sf_batch_producer *producer)
{
    bool last = sf_scheduler_is_idle(&producer->scheduler);
    pthread_mutex_unlock(&producer->lock);
    if (!last)
        return;
    for (size_t i = 0; i < producer->lane_count; i++) {
        if (producer->lanes[i].packer_lane)
            producer->spec.packer->free_lane(producer->spec.packer, producer->lanes[i].packer_lane);
        for (size_t nth = 0; nth < SF_MAX_PACK_TASKS; nth++)
            sf_pack_task_free(&producer->lanes[i].pack_tasks[nth]);
        sf_tracker_clear(&producer->lanes[i].tracker);
    }
    sf_ring_writer_close(&producer->ring_writer);
    sf_workers_submit(producer->spec.workers, producer->spec.ended);
}

static sf_result pack_claims(void *context, sf_error *error)
{
    lane *self = context;
    sf_batch_producer *producer = self->producer;
    for (uint32_t i = 0; i < self->count; i++) {
        SF_TRY(sf_columns_measure(producer->spec.columns, &self->pack_tasks[i], error));
        SF_TRY(sf_ring_writer_reserve(&producer->ring_writer, self->claims[i].entry,
                                      &self->pack_tasks[i], error));
    }
    sf_packer *packer = producer->spec.packer;
    return packer->pack(packer, &self->packer_lane, producer->spec.columns, self->pack_tasks,
                        self->count, &self->base.task, error);
}

static void publish_claims(lane *self, sf_result result, const sf_error *error)
{
    sf_batch_producer *producer = self->producer;
    for (uint32_t i = 0; result == SF_OK && i < self->count; i++) {
        const claim *step = &self->claims[i];
        self->owes_wake |= sf_ring_writer_publish(&producer->ring_writer, step->entry, step->seq,
                                                  &self->pack_tasks[i], step->after);
    }
    for (uint32_t i = 0; producer->spec.cursor->release && i < self->count; i++)
        producer->spec.cursor->release(&self->pack_tasks[i].selection);
    pthread_mutex_lock(&producer->lock);
    if (result != SF_OK)
        stop(producer, error);
    for (uint32_t i = 0; result == SF_OK && i < self->count; i++) {
        producer->entries[self->claims[i].entry].state = LENT;
        producer->counts.batches++;
        producer->counts.records += self->pack_tasks[i].selection.real;
        producer->counts.bytes += self->pack_tasks[i].bytes;
    }
    pthread_mutex_unlock(&producer->lock);
    self->is_packing = false;
}

static void wake_client(lane *self)
{
    if (self->owes_wake)
        sf_ring_msg_wake(self->producer->spec.channel);
    self->owes_wake = false;
}

/* False if the lane has parked, or is its packer's to submit: another worker may have it already.
 */
static bool pack_next(lane *self)
{
    sf_batch_producer *producer = self->producer;
    sf_error error;
    pthread_mutex_lock(&producer->lock);
    claim_steps(producer, self);
    if (self->count == 0) {
        wake_client(self);
        sf_scheduler_park(&producer->scheduler, &self->base);
        unlock_and_end_if_idle(producer);
        return false;
    }
    sf_task *helper =
        could_use_another_lane(producer) ? sf_scheduler_unpark(&producer->scheduler) : NULL;
    pthread_mutex_unlock(&producer->lock);
    if (helper)
        sf_workers_submit(producer->spec.workers, helper);
    if (producer->spec.packer->finish)
        wake_client(self);

    self->is_packing = true;
    sf_result result = sf_sigbus_guard(pack_claims, self, &error);
    if (result == SF_PENDING)
        return false;
    result = sf_tracker_explain(&self->tracker, result, &error);
    publish_claims(self, result, &error);
    return true;
}

static bool run_lane(sf_task *task)
{
    lane *self = SF_CONTAINER_OF(task, lane, base.task);
    if (self->is_packing) {
        sf_error error;
        sf_packer *packer = self->producer->spec.packer;
        publish_claims(self, packer->finish(packer, self->packer_lane, &error), &error);
    }
    uint64_t start = sf_now_ns();
    do {
        if (!pack_next(self))
            return false;
    } while (self->owes_wake && sf_now_ns() - start < BURST_NS);
    wake_client(self);
    return true;
}

static bool on_channel_ready(sf_task *task)
{
    sf_batch_producer *producer = SF_CONTAINER_OF(task, sf_batch_producer, channel_task);
    const sf_batch_producer_spec *spec = &producer->spec;
    sf_error error;
    sf_result result = SF_OK;
    pthread_mutex_lock(&producer->lock);
    for (int received = 0; result == SF_OK && received < MESSAGES_PER_TURN; received++) {
        sf_ring_msg msg;
        result = sf_ring_msg_receive(spec->channel, &msg, NULL, &error);
        if (result == SF_OK)
            result = handle_message(producer, &msg, &error);
    }
    if (result == SF_OK || result == SF_PENDING)
        result = sf_workers_watch(spec->workers, spec->channel, task, &error);
    if (result != SF_OK) {
        stop(producer, &error);
        producer->scheduler.waits--;
        unlock_and_end_if_idle(producer);
        return false;
    }
    wake_a_lane(producer);
    pthread_mutex_unlock(&producer->lock);
    return false;
}

static bool on_timer_fired(sf_task *task)
{
    sf_batch_producer *producer = SF_CONTAINER_OF(task, sf_batch_producer, timer_task);
    pthread_mutex_lock(&producer->lock);
    producer->awaits_timer = false;
    producer->scheduler.waits--;
    wake_a_lane(producer);
    unlock_and_end_if_idle(producer);
    return false;
}

sf_result sf_batch_producer_start(const sf_batch_producer_spec *spec, sf_batch_producer **out,
                                  sf_error *error)
{
    if (spec->entries < SF_MIN_ENTRIES || spec->entries > SF_MAX_ENTRIES)
        return sf_fail(error, SF_INVALID, "entries must be %d to %d", SF_MIN_ENTRIES,
                       SF_MAX_ENTRIES);
    size_t lanes =
        sf_min(sf_workers_count(spec->workers) + spec->packer->spare_lanes, spec->entries);
    sf_batch_producer *producer = calloc(1, sizeof *producer + lanes * sizeof(lane));
    if (!producer)
        return sf_fail_memory(error);
    producer->spec = *spec;
    producer->channel_task = (sf_task){.run = on_channel_ready, .priority = SF_URGENT};
    producer->timer_task = (sf_task){.run = on_timer_fired, .priority = SF_URGENT};
    sf_ring_writer_init(&producer->ring_writer, spec->pool, spec->packer->device, spec->channel);
    pthread_mutex_init(&producer->lock, NULL);
    producer->next_seq = 1;
    producer->at_end = spec->awaits_seek;
    producer->scheduler = (sf_scheduler){.workers = spec->workers, .waits = 1};
    producer->lane_count = lanes;
    for (lane *each = producer->lanes; each < producer->lanes + lanes; each++) {
        each->producer = producer;
        sf_scheduler_add(&producer->scheduler, &each->base, run_lane, SF_URGENT);
        each->tracker = sf_tracker_of(spec->pool, SF_RINGS);
        for (size_t nth = 0; nth < SF_MAX_PACK_TASKS; nth++)
            sf_pack_task_init(&each->pack_tasks[nth], &each->tracker.growth_hook);
    }
    sf_result result =
        sf_ring_writer_open(&producer->ring_writer, spec->entries, spec->columns, error);
    if (result != SF_OK) {
        sf_ring_writer_close(&producer->ring_writer);
        free(producer);
        return result;
    }
    *out = producer;
    sf_workers_submit(spec->workers, &producer->channel_task);
    return SF_OK;
}

sf_batch_producer_counts sf_batch_producer_get_counts(sf_batch_producer *producer)
{
    pthread_mutex_lock(&producer->lock);
    if (!sf_scheduler_is_idle(&producer->scheduler)) { /* else the ring is being freed */
        producer->counts.calls = sf_ring_calls(&producer->ring_writer.ring);
        producer->counts.awaited =
            producer->starved.state && sf_ring_is_awaited(&producer->ring_writer.ring);
        producer->counts.waited_ns = sf_ring_waited_ns(&producer->ring_writer.ring);
    }
    sf_batch_producer_counts counts = producer->counts;
    counts.starved_ns = sf_stopwatch_read(&producer->starved, 1);
    pthread_mutex_unlock(&producer->lock);
    counts.ring_bytes = producer->ring_writer.charged;
    return counts;
}

void sf_batch_producer_stop(sf_batch_producer *producer, const sf_error *why)
{
    pthread_mutex_lock(&producer->lock);
    stop(producer, why);
    pthread_mutex_unlock(&producer->lock);
}

sf_result sf_batch_producer_finish(sf_batch_producer *producer, sf_error *error)
{
    *error = producer->error;
    free(producer);
    return error->result;
}
