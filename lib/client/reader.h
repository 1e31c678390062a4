/* Inside libslotfeed: the client's end of a ring, and the loans that come out of it. */
#pragma once

#include "client/client.h"
#include "ring/ring.h"

typedef struct sf_loan {
    sf_batch batch;
    _Atomic unsigned references;
    sf_reader *reader; /* NULL in a copy in host memory, which needs nothing of it */
    int entry;         /* -1 in a copy */
    sf_buffer copy;

    sf_buffer shm;           /* its memory, if it came from one; a device has the `copy` */
    const sf_client *lender; /* while it holds a pass open */
    uint32_t shm_number, state_width;
    bool commits;

    SF_VEC(void *) streams; /* once it is released, a fence for each */
    struct sf_loan *next;
    sf_column columns[]; /* a copy's */
} sf_loan;

/* It lasts until it is closed and all its loans have ended. */
struct sf_reader {
    pid_t owner;
    int channel;
    sf_client_options options;
    sf_reader_info info;
    sf_memory memory;
    sf_device *device;
    sf_ring ring;
    sf_silence silence; /* only the thread that reads uses it */

    pthread_mutex_t lock; /* releases come from any thread */
    struct {
        sf_buffer buffer;
        uint32_t buffer_number;
        uint64_t seq; /* the last that we have dealt with */
        bool lent;
    } entries[SF_MAX_ENTRIES];
    uint64_t wanted; /* the next batch's ticket */
    bool at_end;
    bool untouched; /* nothing has been taken since the seek to `epoch` and `position` */
    uint64_t epoch, position;
    uint32_t lent;        /* entries that the trainer holds */
    uint32_t unannounced; /* entries given back since the daemon was last woken */
    sf_loan *fenced;      /* released, but a stream may still be reading; the oldest first */
    size_t references;
    bool closed;
    sf_error failure; /* lasting */
};

/* Under the lock. */
void sf_reader_give_back(sf_reader *reader, uint32_t entry);
void sf_reader_announce(sf_reader *reader);

/* Drops a reference, and unlocks. */
void sf_reader_unreference(sf_reader *reader);

/* Under the lock: the batch in an entry, as a loan of the entry or as a copy. */
sf_result sf_loan_take(sf_reader *reader, uint32_t entry, bool copy, const sf_batch **batch,
                       sf_error *error);

/* Under the lock: ends the released loans whose fences have passed. */
void sf_loans_reap(sf_reader *reader);

/* Under the lock, which it drops meanwhile: waits for the oldest released loan, and ends it. */
void sf_loans_wait_for_oldest(sf_reader *reader);

/* Sets its `memory` and `device` from a name such as "cuda:1". */
sf_result sf_reader_open_device(sf_reader *reader, const char *name, sf_error *error);

static inline sf_loan *sf_loan_of(const sf_batch *batch)
{
    return SF_CONTAINER_OF(batch, sf_loan, batch);
}
