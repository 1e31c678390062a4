#include "pack/ring_writer.h"

#include <string.h>

#include "base/socket.h"

static sf_result charge(sf_ring_writer *ring_writer, uint64_t bytes, sf_error *error)
{
    SF_TRY(sf_pool_charge(ring_writer->pool, SF_RINGS, bytes, error));
    ring_writer->charged += bytes;
    return SF_OK;
}

static void refund(sf_ring_writer *ring_writer, uint64_t bytes)
{
    sf_pool_refund(ring_writer->pool, SF_RINGS, bytes);
    ring_writer->charged -= bytes;
}

static sf_result hand_over(const sf_ring_writer *ring_writer, sf_ring_msg msg, int fd,
                           sf_error *error)
{
    sf_result result = sf_ring_msg_send(ring_writer->channel, msg, fd, error);
    sf_close(&fd);
    if (result == SF_PENDING)
        return sf_fail(error, SF_PROTOCOL, "the client does not read its channel");
    return result;
}

sf_result sf_ring_writer_open(sf_ring_writer *ring_writer, uint32_t entries,
                              const sf_columns *columns, sf_error *error)
{
    uint32_t count = (uint32_t)columns->table.count;
    int fd;
    SF_TRY(charge(ring_writer, sf_ring_bytes(entries, count), error));
    SF_TRY(sf_ring_create(&ring_writer->ring, entries, count, &fd, error));
    for (uint32_t i = 0; i < entries; i++)
        memcpy(sf_ring_entry_at(&ring_writer->ring, i)->columns, columns->table.at,
               count * sizeof(sf_column));
    return hand_over(ring_writer, (sf_ring_msg){SF_RING_MSG_RING, .ring = {entries, count}}, fd,
                     error);
}

void sf_ring_writer_close(sf_ring_writer *ring_writer)
{
    for (uint32_t i = 0; i < SF_MAX_ENTRIES; i++)
        sf_buffer_free(&ring_writer->data[i].buffer);
    sf_buffer_free(&ring_writer->ring.memory);
    refund(ring_writer, ring_writer->charged);
}

/* Batches that vary get room to spare, and more each time that it was not enough. */
static uint64_t roomy(const sf_pack_task *task, uint64_t outgrown)
{
    bool varies = task->selector_state || task->selection.blocks->layout->varying;
    uint64_t bytes = task->bytes + (varies ? task->bytes / 8 : 0);
    return sf_round_up(sf_max(sf_max(bytes, 1), outgrown + outgrown / 4), 4 * SF_KIB);
}

sf_result sf_ring_writer_fit(sf_ring_writer *ring_writer, uint32_t entry, sf_pack_task *task,
                             sf_error *error)
{
    sf_buffer *buffer = &ring_writer->data[entry].buffer;
    if (!buffer->address || buffer->bytes < task->bytes) {
        uint64_t outgrown = buffer->bytes, bytes = roomy(task, outgrown);
        int fd;
        sf_buffer_free(buffer);
        if (!ring_writer->device) {
            refund(ring_writer, outgrown);
            SF_TRY(charge(ring_writer, bytes, error));
        }
        SF_TRY(sf_buffer_export(buffer, ring_writer->device, bytes, &fd, error));
        ring_writer->data[entry].number++;
        SF_TRY(hand_over(ring_writer,
                         (sf_ring_msg){SF_RING_MSG_BUFFER, .buffer = {entry, buffer->bytes}}, fd,
                         error));
    }
    task->data = buffer->address;
    return SF_OK;
}

void sf_ring_writer_publish(sf_ring_writer *ring_writer, uint32_t entry, uint64_t seq,
                            const sf_pack_task *task, sf_cursor_state after)
{
    sf_ring_entry *shared = sf_ring_entry_at(&ring_writer->ring, entry);
    shared->ends_epoch = !task;
    if (task) {
        shared->size = task->selection.count;
        shared->real = task->selection.real;
        shared->buffer_number = ring_writer->data[entry].number;
        shared->epoch = after.epoch;
        shared->position = after.position;
        shared->data_bytes = task->bytes;
        /* Names and types were written once. */
        const size_t fixed = offsetof(sf_column, shape);
        for (size_t i = 0; i < task->table.count; i++)
            memcpy((char *)&shared->columns[i] + fixed, (const char *)&task->table.at[i] + fixed,
                   sizeof(sf_column) - fixed);
    }
    if (sf_ring_publish(&ring_writer->ring, entry, seq))
        sf_ring_msg_wake(ring_writer->channel);
}
