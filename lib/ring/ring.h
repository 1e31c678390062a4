/* What a reader shares with the daemon: a ring of entries in one memfd, a buffer of column data
 * for each entry, and a channel for rare messages. This is part of the protocol.
 *
 * Each batch has a sequence number. The daemon packs a batch into any free entry and then stores
 * its number in `seq`; the client looks for the number that it wants, and gives the entry back, in
 * any order, by storing that number in `returned`. Each hand-over is one store, so either side may
 * die at any point. The client can write anywhere in the ring, so the daemon keeps its own copy of
 * all that it relies on, and reads back only `returned` and the header: wrong values there harm
 * only that client. */
#pragma once

#include <stdatomic.h>

#include "buffer/buffer.h"

#define SF_MIN_ENTRIES 4
#define SF_MAX_ENTRIES 64
#define SF_MAX_BATCH_BYTES (2 * SF_GIB) /* so that a batch's ids can be counted in an int32 */
#define SF_RING_ALIGN 128               /* two cache lines, which some CPUs fetch together */

typedef struct {
    _Atomic uint32_t waiting; /* the client is asleep on the channel, or about to be */

    /* The client's own statistics, for status and the idle timeout. */
    _Atomic uint64_t calls;        /* for a batch */
    _Atomic uint64_t waited_ns;    /* in its sleeps that have ended */
    _Atomic uint64_t asleep_since; /* or 0 */
} sf_ring_header;

typedef struct {
    _Alignas(SF_RING_ALIGN) _Atomic uint64_t returned;
    sf_bookmark bookmark; /* the daemon's, in what was padding: the first release leaves zeros */
    _Alignas(SF_RING_ALIGN) _Atomic uint64_t seq; /* 0 until first used */
    uint32_t ends_epoch; /* a marker, not a batch: the other fields are stale */
    uint32_t size, real;
    uint32_t buffer_number; /* how many SF_RING_MSG_BUFFERs this entry has had */
    uint64_t epoch, position;
    uint64_t data_bytes;
    sf_column columns[];
} sf_ring_entry;

/* One process's handle. */
typedef struct {
    sf_buffer memory;
    uint32_t entries, columns;
} sf_ring;

sf_result sf_ring_create(sf_ring *ring, uint32_t entries, uint32_t columns, int *fd,
                         sf_error *error);
sf_result sf_ring_attach(sf_ring *ring, uint32_t entries, uint32_t columns, int fd,
                         sf_error *error);
size_t sf_ring_bytes(uint32_t entries, uint32_t columns);
sf_ring_entry *sf_ring_entry_at(const sf_ring *ring, uint32_t index);

/* The daemon's side. Publishing returns whether the client must be woken. */
bool sf_ring_publish(const sf_ring *ring, uint32_t index, uint64_t seq);
bool sf_ring_is_returned(const sf_ring *ring, uint32_t index, uint64_t seq);
bool sf_ring_is_awaited(const sf_ring *ring); /* and nothing has been published since */
uint64_t sf_ring_calls(const sf_ring *ring);
uint64_t sf_ring_waited_ns(const sf_ring *ring);

/* The client's side. After announcing a wait, look once more before sleeping. */
uint64_t sf_ring_seq(const sf_ring *ring, uint32_t index);
void sf_ring_give_back(const sf_ring *ring, uint32_t index, uint64_t seq);
void sf_ring_announce_wait(const sf_ring *ring);
void sf_ring_count_call(const sf_ring *ring);
void sf_ring_record_sleep(const sf_ring *ring, bool begins);

/* Whether another process can work on a client's GPU. The client says so as it opens a reader. */
typedef enum {
    SF_SHARING_UNKNOWN, /* a client of the first release, which also lacks SF_RING_MSG_ON_HOST */
    SF_SHARING_OPEN,
    SF_SHARING_EXCLUSIVE, /* the compute mode allows one process */
    SF_SHARING_MPS,       /* another user's process would wait for all of this user's to end */
} sf_sharing;

/* ---- The channel: a SOCK_SEQPACKET pair. Closing either end ends the reader. ---- */

typedef enum {
    SF_RING_MSG_WAKE = 1,     /* either way: look at the ring */
    SF_RING_MSG_RING = 2,     /* the daemon's first, with the ring's descriptor */
    SF_RING_MSG_BUFFER = 3,   /* with the descriptor of an entry's first or larger buffer */
    SF_RING_MSG_FAILED = 4,   /* the daemon's last; an sf_error follows */
    SF_RING_MSG_SEEK = 5,     /* from the client; sequence numbers go on from a higher one */
    SF_RING_MSG_BOOKMARK = 6, /* from the client, for the seek that follows */

    /* To a reader on a GPU, before the ring. After either of the first two, entries are on the
     * host. */
    SF_RING_MSG_ON_HOST = 7, /* the client copies each batch to the GPU */
    SF_RING_MSG_PROGRAM = 8, /* with a descriptor of what ring/program.h describes */
    SF_RING_MSG_MEMORY = 9,  /* with one of that program's buffers on the GPU */
} sf_ring_msg_kind;

typedef struct {
    uint64_t kind;
    union {
        struct {
            uint64_t entries, columns;
        } ring;
        struct {
            uint64_t entry, bytes;
        } buffer;
        struct {
            uint64_t epoch, position, seq;
        } seek;
        sf_bookmark bookmark;
    };
} sf_ring_msg;

typedef struct {
    sf_ring_msg msg;
    sf_error error;
} sf_ring_failure_msg;

/* SF_PENDING if the channel is full. */
sf_result sf_ring_msg_send(int channel, sf_ring_msg msg, int fd, sf_error *error);

/* A full channel already holds a reason to wake, and a closed one is noticed elsewhere. */
void sf_ring_msg_wake(int channel);
void sf_ring_msg_failure(int channel, const sf_error *error);

/* Never blocks: SF_PENDING if no message waits. SF_RING_MSG_FAILED is returned as its error. `fd`
 * is as in sf_receive. */
sf_result sf_ring_msg_receive(int channel, sf_ring_msg *msg, int *fd, sf_error *error);
