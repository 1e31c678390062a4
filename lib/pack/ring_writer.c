#include "pack/ring_writer.h"

#include <string.h>

#include "base/socket.h"

static sf_result charge(sf_outlet *outlet, uint64_t bytes, sf_error *error)
{
    SF_TRY(sf_pool_charge(outlet->pool, SF_RINGS, bytes, error));
    outlet->charged += bytes;
    return SF_OK;
}

static void refund(sf_outlet *outlet, uint64_t bytes)
{
    sf_pool_refund(outlet->pool, SF_RINGS, bytes);
    outlet->charged -= bytes;
}

static sf_result hand_over(const sf_outlet *outlet, sf_note note, int fd, sf_error *error)
{
    sf_result result = sf_note_send(outlet->channel, note, fd, error);
    sf_close(&fd);
    if (result == SF_PENDING)
        return sf_fail(error, SF_PROTOCOL, "the client does not read its channel");
    return result;
}

sf_result sf_outlet_open(sf_outlet *outlet, uint32_t entries, const sf_columns *columns,
                         sf_error *error)
{
    uint32_t count = (uint32_t)columns->table.count;
    int fd;
    SF_TRY(charge(outlet, sf_ring_bytes(entries, count), error));
    SF_TRY(sf_ring_create(&outlet->ring, entries, count, &fd, error));
    for (uint32_t i = 0; i < entries; i++)
        memcpy(sf_ring_entry(&outlet->ring, i)->columns, columns->table.at,
               count * sizeof(sf_column));
    return hand_over(outlet, (sf_note){SF_NOTE_RING, .ring = {entries, count}}, fd, error);
}

void sf_outlet_close(sf_outlet *outlet)
{
    for (uint32_t i = 0; i < SF_MAX_ENTRIES; i++)
        sf_buffer_free(&outlet->data[i].buffer);
    sf_buffer_free(&outlet->ring.memory);
    refund(outlet, outlet->charged);
}

/* Batches that vary get room to spare, and more each time that it was not enough. */
static uint64_t roomy(const sf_job *job, uint64_t outgrown)
{
    bool varies = job->drawn || job->selection.blocks->layout->varying;
    uint64_t bytes = job->bytes + (varies ? job->bytes / 8 : 0);
    return sf_round_up(sf_max(sf_max(bytes, 1), outgrown + outgrown / 4), 4 * SF_KIB);
}

sf_result sf_outlet_fit(sf_outlet *outlet, uint32_t entry, sf_job *job, sf_error *error)
{
    sf_buffer *buffer = &outlet->data[entry].buffer;
    if (!buffer->address || buffer->bytes < job->bytes) {
        uint64_t outgrown = buffer->bytes, bytes = roomy(job, outgrown);
        int fd;
        sf_buffer_free(buffer);
        if (!outlet->device) {
            refund(outlet, outgrown);
            SF_TRY(charge(outlet, bytes, error));
        }
        SF_TRY(sf_buffer_export(buffer, outlet->device, bytes, &fd, error));
        outlet->data[entry].number++;
        SF_TRY(hand_over(outlet, (sf_note){SF_NOTE_BUFFER, .buffer = {entry, buffer->bytes}}, fd,
                         error));
    }
    job->data = buffer->address;
    return SF_OK;
}

void sf_outlet_publish(sf_outlet *outlet, uint32_t entry, uint64_t ticket, const sf_job *job,
                       sf_cursor_state after)
{
    sf_entry *shared = sf_ring_entry(&outlet->ring, entry);
    shared->ends_epoch = !job;
    if (job) {
        shared->size = job->selection.count;
        shared->real = job->selection.real;
        shared->buffer_number = outlet->data[entry].number;
        shared->epoch = after.epoch;
        shared->position = after.position;
        shared->data_bytes = job->bytes;
        /* Names and types were written once. */
        const size_t fixed = offsetof(sf_column, shape);
        for (size_t i = 0; i < job->table.count; i++)
            memcpy((char *)&shared->columns[i] + fixed, (const char *)&job->table.at[i] + fixed,
                   sizeof(sf_column) - fixed);
    }
    if (sf_ring_publish(&outlet->ring, entry, ticket))
        sf_note_wake(outlet->channel);
}
