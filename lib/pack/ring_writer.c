#include "pack/ring_writer.h"

#include <string.h>

#include "base/socket.h"

static sf_result charge(sf_ring_writer *self, uint64_t bytes, sf_error *error)
{
    SF_TRY(sf_pool_charge(self->pool, SF_RINGS, bytes, error));
    self->charged += bytes;
    return SF_OK;
}

static void refund(sf_ring_writer *self, uint64_t bytes)
{
    sf_pool_refund(self->pool, SF_RINGS, bytes);
    self->charged -= bytes;
}

static sf_result send_descriptor(const sf_ring_writer *self, sf_ring_msg msg, int fd,
                                 sf_error *error)
{
    sf_result result = sf_ring_msg_send(self->channel, msg, fd, error);
    sf_close(&fd);
    if (result == SF_PENDING)
        return sf_fail(error, SF_PROTOCOL, "the client does not read its channel");
    return result;
}

void sf_ring_writer_init(sf_ring_writer *self, sf_pool *pool, const sf_device *device, int channel)
{
    *self = (sf_ring_writer){.pool = pool, .device = device, .channel = channel};
}

sf_result sf_ring_writer_open(sf_ring_writer *self, uint32_t entries, const sf_columns *columns,
                              sf_error *error)
{
    uint32_t count = (uint32_t)columns->table.count;
    int fd;
    SF_TRY(charge(self, sf_ring_bytes(entries, count), error));
    SF_TRY(sf_ring_create(&self->ring, entries, count, &fd, error));
    for (uint32_t i = 0; i < entries; i++)
        memcpy(sf_ring_entry_at(&self->ring, i)->columns, columns->table.at,
               count * sizeof(sf_column));
    sf_ring_msg msg = {.kind = SF_RING_MSG_RING, .ring = {.entries = entries, .columns = count}};
    return send_descriptor(self, msg, fd, error);
}

void sf_ring_writer_close(sf_ring_writer *self)
{
    for (uint32_t i = 0; i < SF_MAX_ENTRIES; i++)
        sf_buffer_free(&self->data[i].buffer);
    sf_buffer_free(&self->ring.memory);
    refund(self, self->charged);
}

/* Batches that vary in size get an eighth to spare, and a buffer grows by at least a quarter. */
static uint64_t grown_size(const sf_pack_task *task, uint64_t outgrown)
{
    const sf_blocks *blocks = task->selection.blocks;
    bool varies = task->size_varies || (blocks && blocks->layout->varying);
    uint64_t bytes = task->bytes + (varies ? task->bytes / 8 : 0);
    return sf_round_up(sf_max(sf_max(bytes, 1), outgrown + outgrown / 4), 4 * SF_KIB);
}

sf_result sf_ring_writer_reserve(sf_ring_writer *self, uint32_t entry, sf_pack_task *task,
                                 sf_error *error)
{
    sf_buffer *buffer = &self->data[entry].buffer;
    if (!buffer->address || buffer->bytes < task->bytes) {
        uint64_t outgrown = buffer->bytes, bytes = grown_size(task, outgrown);
        int fd;
        sf_buffer_free(buffer);
        refund(self, self->data[entry].charged);
        self->data[entry].charged = 0;
        SF_TRY(charge(self, bytes, error));
        self->data[entry].charged = bytes;
        SF_TRY(sf_buffer_export(buffer, self->device, bytes, &fd, error));
        self->data[entry].number++;
        sf_ring_msg msg = {.kind = SF_RING_MSG_BUFFER,
                           .buffer = {.entry = entry, .bytes = buffer->bytes}};
        SF_TRY(send_descriptor(self, msg, fd, error));
    }
    task->data = buffer->address;
    return SF_OK;
}

bool sf_ring_writer_publish(sf_ring_writer *self, uint32_t entry, uint64_t seq,
                            const sf_pack_task *task, sf_cursor_state after)
{
    sf_ring_entry *shared = sf_ring_entry_at(&self->ring, entry);
    shared->ends_epoch = !task;
    if (task) {
        shared->size = task->selection.count;
        shared->real = task->selection.real;
        shared->buffer_number = self->data[entry].number;
        shared->epoch = after.epoch;
        shared->position = after.position;
        shared->bookmark = after.bookmark;
        shared->data_bytes = task->bytes;
        /* sf_ring_writer_open wrote the names and types. */
        const size_t fixed = offsetof(sf_column, shape);
        for (size_t i = 0; i < task->table.count; i++)
            memcpy((char *)&shared->columns[i] + fixed, (const char *)&task->table.at[i] + fixed,
                   sizeof(sf_column) - fixed);
    }
    return sf_ring_publish(&self->ring, entry, seq);
}
