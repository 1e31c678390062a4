/* Private to libslotfeed: the client's end of a ring (ring/ring.h), and its loans. A loan is a
 * reference-counted sf_batch: an entry of the ring, a copy of one, a batch packed for one, or a
 * table call's result. */
#pragma once

#include <sys/queue.h>

#include "client/client.h"
#include "client/runner.h"

typedef struct sf_loan {
    sf_batch batch;
    _Atomic unsigned references;
    sf_reader *reader; /* NULL in a copy in host memory, which needs no reader */
    int entry;         /* of the ring, or -1 */
    sf_buffer copy;

    /* The result of a table call. On a GPU, the batch is the `copy` of `shm`. */
    sf_buffer shm;
    const sf_client *pass_client; /* through which a working set holds its pass open, or NULL */
    uint32_t shm_number, state_width;
    bool commits;

    sf_fences fences; /* of the CUDA streams that use the batch; placed at its release */
    TAILQ_ENTRY(sf_loan) fenced_link;
    sf_column columns[]; /* unless they are in the ring */
} sf_loan;

/* Freed once it is closed and all its loans have ended. */
struct sf_reader {
    pid_t owner;
    int channel;
    sf_client_options options;
    sf_reader_info info;
    sf_memory memory, entry_memory; /* of its batches, and of its ring's */
    sf_client_gpu *gpu;             /* or NULL */
    bool has_program;               /* the packer is "trainer" */
    sf_ring ring;
    sf_silence silence; /* only the thread that reads uses it */

    pthread_mutex_t lock; /* guards the rest, since any thread may release a batch */
    struct {
        sf_buffer buffer;
        uint32_t buffer_number;
        uint64_t seq; /* the last that was taken or skipped in this entry */
        bool lent;
    } entries[SF_MAX_ENTRIES];
    sf_runner *runner; /* of that program, until the reader is closed */
    uint64_t next_seq; /* of the next batch to take */
    bool at_end;
    bool at_seek_target; /* nothing has been taken since the seek to `epoch` and `position` */
    uint64_t epoch, position;
    uint32_t lent;                /* entries that the trainer holds */
    uint32_t returned_since_wake; /* entries returned since the daemon was last woken */
    TAILQ_HEAD(, sf_loan) fenced; /* released, but a stream may still read them; oldest first */
    size_t references;            /* one until it is closed, and one for each loan that needs it */
    bool closed;
    sf_error failure;    /* sticky */
    bool has_lost_batch; /* to that failure, so none after it is served */
};

/* ---- In loan.c. The caller holds the reader's lock. ---- */

/* Lets the daemon refill an entry. Wakes it once half of the entries in circulation are back. */
void sf_reader_return_entry(sf_reader *reader, uint32_t entry);

/* Wakes the daemon now, if it has entries to refill. */
void sf_reader_wake_daemon(sf_reader *reader);

void sf_reader_unref_and_unlock(sf_reader *reader);

/* Each makes a loan of the batch that `model` describes: in its entry; in a copy of that; or in new
 * memory of the reader's kind, for the caller to fill. That may be `data`, which stays the
 * caller's. */
sf_result sf_loan_lend(sf_reader *reader, uint32_t entry, const sf_batch *model, sf_loan **loan,
                       sf_error *error);
sf_result sf_loan_copy(sf_reader *reader, const sf_batch *model, sf_loan **loan, sf_error *error);
sf_result sf_loan_blank(sf_reader *reader, const sf_batch *model, void *data, sf_loan **loan,
                        sf_error *error);

/* Releases a loan whose only reference is the caller's. */
void sf_loan_release_locked(sf_loan *loan);

/* Ends the released loans whose fences have passed. */
void sf_loans_reap(sf_reader *reader);

/* Waits for the oldest released loan, without the lock, and ends that loan. If it cannot be
 * waited for, its memory is never used again. */
sf_result sf_loans_wait_for_oldest(sf_reader *reader, sf_error *error);

/* ---- In reader.c ---- */

/* Maps the first buffers of a reader on a GPU, since doing so later would wait for the trainer. */
sf_result sf_reader_map_entries(sf_reader *reader, sf_error *error);

static inline sf_loan *sf_loan_of(const sf_batch *batch)
{
    return SF_CONTAINER_OF(batch, sf_loan, batch);
}
