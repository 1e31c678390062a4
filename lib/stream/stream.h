/* Files that are read again for every epoch, and never held whole. All of it is thread-safe.
 *
 * A *run* is one reading of the files into a bounded backlog. Each reader has a *tap*, and the taps
 * of a job's ranks share a run, so that the text is parsed once. A run stays a buffer ahead of its
 * slowest tap. A tap that holds the others up for too long is cast off: when it next asks, it gets
 * a run of its own, which skips to its place. So no rank waits for ever, and none loses a record.
 */
#pragma once

#include "block/blocks.h"
#include "load/loader.h"

typedef struct sf_stream sf_stream;
typedef struct sf_consumer sf_consumer;

/* What it points to is borrowed until the stream has ended. */
typedef struct {
    sf_workers *workers;
    const sf_files *files;
    sf_load_spec load_spec;
    uint64_t max_commands; /* of each run: they last as long as training, so they share no quota */
    uint64_t buffer_bytes;
    uint64_t max_wait_ns;
    void (*announce)(void *context); /* that the ledger has news; from any thread, under the lock */
    void *context;
} sf_stream_spec;

/* NULL if memory ran out. */
sf_stream *sf_stream_new(const sf_stream_spec *spec);

/* Once its taps are closed: frees it, and submits `done` when no run is left. */
void sf_stream_end(sf_stream *stream, sf_task *done);

/* For the runs to come; the buffer's size also holds at once. */
void sf_stream_set_limits(sf_stream *stream, uint64_t max_commands, uint64_t buffer_bytes);

/* Valid until it is unlocked: the counts of the run that has got furthest, the times of the newest,
 * the outcome of the last to end, and the incidents of all. `bytes` is what the runs hold. */
const sf_load_stats *sf_stream_lock_load_stats(sf_stream *stream, uint64_t *bytes);
void sf_stream_unlock(sf_stream *stream);

/* Blocks that stay in memory until the view is released. */
typedef struct sf_block_view {
    sf_blocks blocks;
    uint64_t first; /* the index in the stream of their first record */

    struct sf_scan *run;
    size_t references;
    struct sf_block_view *next;
} sf_block_view;

/* The tap borrows `alarm`, and rings it when there is reason to ask again. The runs that it starts
 * are charged to `pool`, and shared only with taps of that pool. */
sf_result sf_consumer_open(sf_stream *stream, sf_pool *pool, uint32_t rank, uint32_t world,
                           int timer, sf_consumer **consumer, sf_error *error);
void sf_consumer_close(sf_consumer *consumer);

typedef struct {
    uint64_t scan_group;  /* only taps of one cohort share a run */
    uint64_t first, stop; /* of the records */
    bool awaited;         /* a trainer is waiting; reading ahead casts no one off */
} sf_demand;

/* Asks for those records, and gives up all before them. If the stream ends sooner, `stop` becomes
 * its length, and if that leaves none there is no view. The result may be SF_PENDING, or the
 * failure that came before `stop`. */
sf_result sf_consumer_reach(sf_consumer *consumer, sf_demand *demand, sf_block_view **view,
                            sf_error *error);
void sf_block_view_release(sf_block_view *view);
