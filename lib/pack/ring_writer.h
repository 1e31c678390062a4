/* The daemon's end of a ring: its memory, and what goes into an entry. The batch producer assigns
 * each entry to one lane at a time, so calls for an entry need no lock. */
#pragma once

#include "memory/pool.h"
#include "pack/columns.h"
#include "ring/ring.h"

typedef struct {
    sf_pool *pool;
    const sf_device *device; /* or NULL */
    int channel;             /* borrowed */
    sf_ring ring;
    struct {
        sf_buffer buffer;
        uint32_t number; /* counts the buffers that the entry has had */
        uint64_t charged;
    } data[SF_MAX_ENTRIES];
    _Atomic uint64_t charged; /* in the pool's account, even for entries on a device */
} sf_ring_writer;

/* `device` is where the entries' data goes, or NULL for the host. */
void sf_ring_writer_init(sf_ring_writer *writer, sf_pool *pool, const sf_device *device,
                         int channel);

/* Makes the ring and sends it to the client. Close the writer even if this fails. */
sf_result sf_ring_writer_open(sf_ring_writer *writer, uint32_t entries, const sf_columns *columns,
                              sf_error *error);
void sf_ring_writer_close(sf_ring_writer *writer);

/* Points a measured task at the entry's buffer, which it first replaces if that is too small. */
sf_result sf_ring_writer_reserve(sf_ring_writer *writer, uint32_t entry, sf_pack_task *task,
                                 sf_error *error);

/* With `task` NULL, publishes the end of the epoch. Returns whether the client sleeps, and then the
 * caller must wake it. */
bool sf_ring_writer_publish(sf_ring_writer *writer, uint32_t entry, uint64_t seq,
                            const sf_pack_task *task, sf_cursor_state after);
