#include "client/reader.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/socket.h"

#define NO_PROGRAM "only packer trainer packs into the caller's memory"

/* Entries that are never lent, so that a trainer who keeps every batch still gets the next. */
enum {
    RESERVED_ENTRIES = 2,
    SIZED_AHEAD = 2, /* steps of a program */
};

/* ---- Under the lock ---- */

/* The entry that holds `next_seq`, or -1. Entries packed before a seek are returned on the way. */
static int find_next(sf_reader *reader)
{
    int found = -1;
    for (uint32_t i = 0; i < reader->ring.entries; i++) {
        uint64_t seq = sf_ring_seq(&reader->ring, i);
        if (seq == reader->next_seq) {
            found = (int)i;
        } else if (seq < reader->next_seq && seq != reader->entries[i].seq) {
            reader->entries[i].seq = seq;
            sf_reader_return_entry(reader, i);
        }
    }
    return found;
}

static sf_result replace_buffer(sf_reader *reader, const sf_ring_msg *msg, int fd, sf_error *error)
{
    uint64_t entry = msg->buffer.entry;
    if (entry >= reader->ring.entries || reader->entries[entry].lent)
        return sf_fail(error, SF_PROTOCOL, "slotfeedd replaced a buffer that it does not hold");
    sf_buffer_free(&reader->entries[entry].buffer);
    SF_TRY(sf_buffer_import(&reader->entries[entry].buffer, reader->entry_memory,
                            reader->gpu ? reader->gpu->device : NULL, fd, msg->buffer.bytes,
                            error));
    reader->entries[entry].buffer_number++;
    return SF_OK;
}

static void read_messages(sf_reader *reader)
{
    while (reader->failure.result == SF_OK) {
        sf_ring_msg msg;
        int fd = -1;
        sf_result result = sf_ring_msg_receive(reader->channel, &msg, &fd, &reader->failure);
        if (result == SF_PENDING)
            return;
        if (result == SF_OK && msg.kind == SF_RING_MSG_BUFFER)
            replace_buffer(reader, &msg, fd, &reader->failure);
        sf_close(&fd);
    }
}

/* A new buffer's message is sent before its batch is published. */
static sf_result find_buffer(sf_reader *reader, uint32_t index, sf_error *error)
{
    uint32_t wanted = sf_ring_entry_at(&reader->ring, index)->buffer_number;
    if (wanted != reader->entries[index].buffer_number)
        read_messages(reader);
    if (wanted == reader->entries[index].buffer_number)
        return SF_OK;
    *error = reader->failure;
    return error->result ? error->result : sf_fail(error, SF_PROTOCOL, "a buffer is lost");
}

static sf_batch batch_in(const sf_reader *reader, uint32_t index)
{
    const sf_ring_entry *entry = sf_ring_entry_at(&reader->ring, index);
    return (sf_batch){
        .size = entry->size,
        .real = entry->real,
        .epoch = entry->epoch,
        .position = entry->position,
        .columns = entry->columns,
        .column_count = reader->ring.columns,
        .memory = reader->entry_memory,
        .device = reader->gpu ? reader->gpu->device->ordinal : 0,
        .data = reader->entries[index].buffer.address,
        .data_bytes = entry->data_bytes,
        .bookmark = entry->bookmark,
    };
}

static void advance(sf_reader *reader, uint32_t index)
{
    reader->entries[index].seq = reader->next_seq++;
    reader->at_seek_target = false;
    if (!reader->entries[index].lent)
        sf_reader_return_entry(reader, index);
}

static sf_result take(sf_reader *reader, uint32_t index, sf_loan **loan, sf_error *error)
{
    sf_batch model = batch_in(reader, index);
    bool is_lendable = reader->entry_memory == reader->memory;
    if (is_lendable && reader->lent + RESERVED_ENTRIES < reader->ring.entries) {
        SF_TRY(sf_loan_lend(reader, index, &model, loan, error));
    } else {
        SF_TRY(sf_loan_copy(reader, &model, loan, error));
        reader->info.copies += is_lendable;
    }
    advance(reader, index);
    return SF_OK;
}

/* ---- With a program ---- */

static sf_step step_in(const sf_reader *reader, uint32_t index)
{
    sf_batch input = batch_in(reader, index);
    return (sf_step){index, input.size, sf_ring_seq(&reader->ring, index), input.data,
                     (uint64_t)input.columns->shape[0]};
}

/* A step that fails here fails again when it is due. */
static void size_ahead(sf_reader *reader)
{
    sf_error ignored;
    for (uint32_t i = 0; i < reader->ring.entries; i++)
        if (sf_ring_seq(&reader->ring, i) - reader->next_seq < SIZED_AHEAD &&
            !sf_ring_entry_at(&reader->ring, i)->ends_epoch &&
            find_buffer(reader, i, &ignored) == SF_OK)
            sf_runner_prepare(reader->runner, step_in(reader, i), &ignored);
}

/* The entry is lent to the stream, and so goes back when that has passed. */
static sf_result pack(sf_reader *reader, uint32_t index, void *data, void *stream, sf_error *error)
{
    sf_batch input = batch_in(reader, index);
    sf_loan *lent;
    SF_TRY(sf_loan_lend(reader, index, &input, &lent, error));
    sf_result result =
        sf_client_gpu_add_fence(reader->gpu, input.device, stream, &lent->fences, error);
    if (result == SF_OK)
        result = sf_runner_pack(reader->runner, step_in(reader, index), data, stream, error);
    advance(reader, index);
    sf_loan_release_locked(lent);
    return result;
}

/* With `data` NULL, into memory of the library's, and the batch is complete. A failure after the
 * entry has gone is sticky, or the next call would skip a batch. */
static sf_result take_packed(sf_reader *reader, uint32_t index, void *data, uint64_t room,
                             void *stream, sf_loan **loan, sf_error *error)
{
    sf_batch model = batch_in(reader, index);
    SF_TRY(sf_runner_lay_out(reader->runner, step_in(reader, index), &model, error));
    if (data && (model.data_bytes > room || (uintptr_t)data % SF_CACHE_LINE))
        return sf_fail(error, SF_INVALID, "the batch needs %" PRIu64 " bytes, aligned to 64",
                       model.data_bytes);
    SF_TRY(sf_loan_blank(reader, &model, data, loan, error));
    sf_client_gpu *gpu = reader->gpu;
    sf_result result = pack(reader, index, (*loan)->batch.data, data ? stream : gpu->stream, error);
    if (result == SF_OK)
        result = data ? sf_client_gpu_add_fence(gpu, model.device, stream, &(*loan)->fences, error)
                      : SF_CU(gpu->device, error, cuStreamSynchronize, gpu->stream);
    if (result == SF_OK) {
        size_ahead(reader);
        return SF_OK;
    }
    sf_loan_release_locked(*loan);
    reader->failure = *error;
    reader->has_lost_batch = true;
    return result;
}

/* The entries that are being sized may then go back. */
static void finish_sizing(const sf_reader *reader)
{
    if (reader->runner)
        SF_CU(reader->gpu->device, NULL, cuStreamSynchronize, reader->gpu->stream);
}

/* ---- Waiting ---- */

static bool has_entry_to_pack(const sf_reader *reader)
{
    for (uint32_t i = 0; i < reader->ring.entries; i++)
        if (!reader->entries[i].lent)
            return true;
    return false;
}

/* Finds the entry of the next batch, and leaves it untaken. */
static sf_result await_batch(sf_reader *reader, int64_t timeout_ms, uint32_t *index,
                             sf_error *error)
{
    for (uint64_t deadline = 0;;) {
        if (reader->closed)
            return sf_fail(error, SF_DISCONNECTED, "the reader is closed");
        if (reader->at_end)
            return SF_END;
        sf_loans_reap(reader);
        int entry = find_next(reader);
        if (entry < 0) {
            read_messages(reader);
            sf_ring_announce_wait(&reader->ring);
            entry = find_next(reader);
        }
        if (entry >= 0 && !reader->has_lost_batch) {
            *index = (uint32_t)entry;
            if (!(reader->at_end = sf_ring_entry_at(&reader->ring, *index)->ends_epoch))
                return find_buffer(reader, *index, error);
            advance(reader, *index);
            return SF_END;
        }
        if (reader->failure.result != SF_OK) {
            *error = reader->failure;
            return error->result;
        }
        if (!has_entry_to_pack(reader) && !TAILQ_EMPTY(&reader->fenced)) {
            SF_TRY(sf_loans_wait_for_oldest(reader, error));
            continue;
        }
        sf_reader_wake_daemon(reader);
        deadline = deadline ? deadline : sf_deadline(timeout_ms);
        pthread_mutex_unlock(&reader->lock);
        sf_ring_record_sleep(&reader->ring, true);
        sf_result result =
            sf_await_ring_msg(reader->channel, deadline, &reader->silence, &reader->options, error);
        sf_ring_record_sleep(&reader->ring, false);
        pthread_mutex_lock(&reader->lock);
        SF_TRY(result);
    }
}

static bool is_full(const sf_reader *reader)
{
    uint32_t published = 0;
    for (uint32_t i = 0; i < reader->ring.entries; i++) {
        if (sf_ring_seq(&reader->ring, i) && sf_ring_entry_at(&reader->ring, i)->ends_epoch)
            return true;
        published += sf_ring_seq(&reader->ring, i) > 0;
    }
    return published == reader->ring.entries;
}

/* Nothing else has the reader yet. Its failure is left for the batch that it concerns. */
sf_result sf_reader_map_entries(sf_reader *reader, sf_error *error)
{
    for (;;) {
        read_messages(reader);
        sf_ring_announce_wait(&reader->ring);
        if (is_full(reader) || reader->failure.result != SF_OK)
            break;
        SF_TRY(sf_await_ring_msg(reader->channel, SF_NEVER, &reader->silence, &reader->options,
                                 error));
    }
    read_messages(reader);
    return SF_OK;
}

/* If the daemon has gone, the next read reports the cause. */
static sf_result send_msg(const sf_reader *reader, sf_ring_msg msg, sf_error *error)
{
    sf_result result;
    while ((result = sf_ring_msg_send(reader->channel, msg, -1, error)) == SF_PENDING)
        SF_TRY(sf_sleep_on(reader->channel, POLLOUT, SF_NEVER, &(sf_client_options){0}, error));
    return result == SF_DISCONNECTED ? SF_OK : result;
}

static sf_result seek_locked(sf_reader *reader, uint64_t epoch, uint64_t position,
                             sf_bookmark bookmark, sf_error *error)
{
    if (reader->at_seek_target && epoch == reader->epoch && position == reader->position)
        return SF_OK;
    /* Until the daemon reads the seek, it refills returned entries from the old position. So the
     * sequence numbers jump by far more than a ring's worth, to where the old ones cannot get. */
    uint64_t seq = reader->next_seq + (1ULL << 32);
    finish_sizing(reader);
    read_messages(reader);
    if (bookmark.files)
        SF_TRY(send_msg(reader, (sf_ring_msg){.kind = SF_RING_MSG_BOOKMARK, .bookmark = bookmark},
                        error));
    sf_ring_msg msg = {.kind = SF_RING_MSG_SEEK,
                       .seek = {.epoch = epoch, .position = position, .seq = seq}};
    SF_TRY(send_msg(reader, msg, error));
    reader->next_seq = seq;
    reader->epoch = epoch;
    reader->position = position;
    reader->at_seek_target = true;
    reader->at_end = false;
    find_next(reader);
    sf_reader_wake_daemon(reader);
    return SF_OK;
}

/* ---- Public ---- */

const sf_reader_info *sf_reader_get_info(const sf_reader *reader)
{
    return &reader->info;
}

static sf_result next(sf_reader *reader, int64_t timeout_ms, void *data, uint64_t room,
                      void *stream, const sf_batch **batch, sf_error *error)
{
    SF_TRY(sf_refuse_forked(reader->owner, error));
    uint32_t index = 0;
    sf_loan *loan = NULL;
    pthread_mutex_lock(&reader->lock);
    sf_ring_count_call(&reader->ring);
    sf_result result = await_batch(reader, timeout_ms, &index, error);
    if (result == SF_OK)
        result = reader->runner ? take_packed(reader, index, data, room, stream, &loan, error)
                                : take(reader, index, &loan, error);
    pthread_mutex_unlock(&reader->lock);
    if (result == SF_OK)
        *batch = &loan->batch;
    return result == SF_END ? sf_fail(error, SF_END, "the epoch is over") : result;
}

sf_result sf_reader_next(sf_reader *reader, int64_t timeout_ms, const sf_batch **batch,
                         sf_error *error)
{
    return next(reader, timeout_ms, NULL, 0, NULL, batch, error);
}

sf_result sf_reader_peek(sf_reader *reader, int64_t timeout_ms, uint64_t *data_bytes,
                         sf_error *error)
{
    SF_TRY(sf_refuse_forked(reader->owner, error));
    if (!reader->has_program)
        return sf_fail(error, SF_INVALID, NO_PROGRAM);
    uint32_t index = 0;
    sf_batch model = {0};
    pthread_mutex_lock(&reader->lock);
    sf_result result = await_batch(reader, timeout_ms, &index, error);
    if (result == SF_OK)
        result = sf_runner_lay_out(reader->runner, step_in(reader, index), &model, error);
    pthread_mutex_unlock(&reader->lock);
    *data_bytes = sf_max(model.data_bytes, 1);
    return result == SF_END ? sf_fail(error, SF_END, "the epoch is over") : result;
}

sf_result sf_reader_next_into(sf_reader *reader, void *data, uint64_t data_bytes, void *stream,
                              const sf_batch **batch, sf_error *error)
{
    if (!data || !reader->has_program)
        return sf_fail(error, SF_INVALID, data ? NO_PROGRAM : "data is NULL");
    return next(reader, SF_FOREVER, data, data_bytes, stream, batch, error);
}

sf_result sf_reader_seek(sf_reader *reader, uint64_t epoch, uint64_t position, sf_error *error)
{
    return sf_reader_resume(reader, epoch, position, (sf_bookmark){0}, error);
}

sf_result sf_reader_resume(sf_reader *reader, uint64_t epoch, uint64_t position,
                           sf_bookmark bookmark, sf_error *error)
{
    SF_TRY(sf_refuse_forked(reader->owner, error));
    if (position > reader->info.records)
        return sf_fail(error, SF_INVALID,
                       "position %" PRIu64 " is past the epoch's %" PRIu64 " records", position,
                       reader->info.records);
    pthread_mutex_lock(&reader->lock);
    sf_result result = seek_locked(reader, epoch, position, bookmark, error);
    pthread_mutex_unlock(&reader->lock);
    return result;
}

static bool has_lent_entry(const sf_reader *reader)
{
    bool found = false;
    for (uint32_t i = 0; i < reader->ring.entries; i++)
        found |= reader->entries[i].lent;
    return found;
}

/* A program's kernels may run for as long as an entry is lent. */
void sf_reader_abort(sf_reader *reader)
{
    sf_hang_up(&reader->channel, reader->owner);
    if (getpid() != reader->owner)
        return;
    pthread_mutex_lock(&reader->lock);
    reader->closed = true;
    while (!TAILQ_EMPTY(&reader->fenced))
        sf_loans_wait_for_oldest(reader, NULL);
    finish_sizing(reader);
    if (!has_lent_entry(reader)) {
        sf_runner_free(reader->runner);
        reader->runner = NULL;
    }
    for (uint32_t i = 0; i < reader->ring.entries; i++)
        if (!reader->entries[i].lent)
            sf_buffer_free(&reader->entries[i].buffer);
    pthread_mutex_unlock(&reader->lock);
}

/* A forked child frees nothing: a thread of its parent may have held the lock at the fork. */
void sf_reader_close(sf_reader *reader)
{
    if (!reader)
        return;
    sf_reader_abort(reader);
    if (getpid() != reader->owner)
        return;
    pthread_mutex_lock(&reader->lock);
    sf_close(&reader->channel);
    sf_reader_unref_and_unlock(reader);
}
