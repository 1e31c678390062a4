/* Keeps one reader's ring full. It runs on the workers alone, until its channel closes. */
#pragma once

#include "memory/pool.h"
#include "pack/packer.h"

typedef struct sf_batch_producer sf_batch_producer;

typedef struct {
    sf_workers *workers;
    sf_pool *pool;
    int channel; /* borrowed; shutting it down stops the producer */
    uint32_t entries;
    bool awaits_seek; /* and packs nothing until then */

    /* Borrowed until `ended`. */
    sf_cursor *cursor;
    const sf_columns *columns;
    sf_packer *packer;

    sf_task *ended; /* submitted once the producer has stopped and freed its ring */
} sf_batch_producer_spec;

typedef struct {
    uint64_t batches, records, bytes;
    uint64_t ring_bytes;
    uint64_t calls;      /* by the client, for a batch */
    uint64_t waited_ns;  /* by the client, for the producer */
    uint64_t starved_ns; /* by the producer, for the cursor */
    bool awaited;        /* the client and the producer are both waiting now */
} sf_batch_producer_counts;

/* Sequence numbers start at 1, from where the cursor stands. */
sf_result sf_batch_producer_start(const sf_batch_producer_spec *spec, sf_batch_producer **producer,
                                  sf_error *error);

/* From any thread. */
sf_batch_producer_counts sf_batch_producer_get_counts(sf_batch_producer *producer);
void sf_batch_producer_stop(sf_batch_producer *producer, const sf_error *why);

/* After `ended`: frees the producer and says why it stopped. Usually that is SF_DISCONNECTED.
 */
sf_result sf_batch_producer_finish(sf_batch_producer *producer, sf_error *error);
