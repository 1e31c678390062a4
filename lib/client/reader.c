#include "client/reader.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/socket.h"

/* Entries that are never lent, so that a trainer who keeps every batch still gets the next. */
enum {
    RESERVED_ENTRIES = 2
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
    SF_TRY(sf_buffer_import(&reader->entries[entry].buffer, reader->memory, reader->device, fd,
                            msg->buffer.bytes, error));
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

static sf_result take(sf_reader *reader, uint32_t index, const sf_batch **batch, sf_error *error)
{
    const sf_ring_entry *entry = sf_ring_entry_at(&reader->ring, index);
    bool lend = !entry->ends_epoch && reader->lent + RESERVED_ENTRIES < reader->ring.entries;
    if (!entry->ends_epoch) {
        /* A new buffer's message is sent before its batch is published. */
        if (entry->buffer_number != reader->entries[index].buffer_number)
            read_messages(reader);
        if (entry->buffer_number != reader->entries[index].buffer_number) {
            *error = reader->failure;
            return error->result ? error->result : sf_fail(error, SF_PROTOCOL, "a buffer is lost");
        }
        SF_TRY(sf_loan_take(reader, index, !lend, batch, error));
        reader->info.copies += !lend;
    }
    reader->entries[index].seq = reader->next_seq++;
    reader->at_end = entry->ends_epoch;
    reader->at_seek_target = false;
    if (!lend)
        sf_reader_return_entry(reader, index);
    return reader->at_end ? SF_END : SF_OK;
}

static bool has_entry_to_pack(const sf_reader *reader)
{
    for (uint32_t i = 0; i < reader->ring.entries; i++)
        if (!reader->entries[i].lent)
            return true;
    return false;
}

static sf_result next_locked(sf_reader *reader, int64_t timeout_ms, const sf_batch **batch,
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
        if (entry >= 0)
            return take(reader, (uint32_t)entry, batch, error);
        if (reader->failure.result != SF_OK) {
            *error = reader->failure;
            return error->result;
        }
        if (!has_entry_to_pack(reader) && !TAILQ_EMPTY(&reader->fenced)) {
            sf_loans_wait_for_oldest(reader);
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

sf_result sf_reader_next(sf_reader *reader, int64_t timeout_ms, const sf_batch **batch,
                         sf_error *error)
{
    SF_TRY(sf_refuse_forked(reader->owner, error));
    pthread_mutex_lock(&reader->lock);
    sf_ring_count_call(&reader->ring);
    sf_result result = next_locked(reader, timeout_ms, batch, error);
    pthread_mutex_unlock(&reader->lock);
    return result == SF_END ? sf_fail(error, SF_END, "the epoch is over") : result;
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

void sf_reader_abort(sf_reader *reader)
{
    sf_hang_up(&reader->channel, reader->owner);
    if (getpid() != reader->owner)
        return;
    pthread_mutex_lock(&reader->lock);
    reader->closed = true;
    while (!TAILQ_EMPTY(&reader->fenced))
        sf_loans_wait_for_oldest(reader);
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
