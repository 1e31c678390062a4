/* Files that are read again for every epoch, and never held whole. All functions are thread-safe.
 *
 * A *scan* is one reading of the files into a bounded queue of blocks. Each reader has a
 * *consumer*, which is its block store, and the consumers of a job's ranks share a scan, so that
 * the text is parsed once. A scan stays a buffer ahead of its slowest consumer. A consumer that
 * holds the others up for too long is detached: its next request starts a scan of its own, which
 * skips to its position. So no rank waits for ever, and none loses a record.
 *
 * A scan starts at its consumer's bookmark, and notes one at the end of each file. */
#pragma once

#include "block/store.h"
#include "stream/rounds.h"

typedef struct sf_stream sf_stream;

/* All pointers are borrowed until the stream has ended. */
typedef struct {
    sf_workers *workers;
    sf_decoders *decoders;
    const sf_files *files;
    sf_load_spec load_spec;
    sf_follower *follower;  /* in place of the files' list; or NULL */
    uint32_t files_at_once; /* for a shuffled reader, if files are shuffled too; or 0 */
    uint64_t window;        /* of that shuffle */
    uint64_t max_commands;  /* of each scan: they last as long as training, so no limit is shared */
    uint64_t buffer_bytes;
    uint64_t max_wait_ns;
    void (*announce)(void *context); /* the statistics changed; from any thread, under the lock */
    void *context;
} sf_stream_spec;

/* NULL if memory ran out. */
sf_stream *sf_stream_new(const sf_stream_spec *spec);

/* Once its stores are freed: waits for the last scan to end, frees the stream, submits `done`. */
void sf_stream_end(sf_stream *stream, sf_task *done);

/* Says that the follower has more files. */
void sf_stream_wake(sf_stream *stream);

/* `max_commands` applies to later scans, and `buffer_bytes` at once. */
void sf_stream_set_limits(sf_stream *stream, uint64_t max_commands, uint64_t buffer_bytes);

/* Valid until sf_stream_unlock: the counts of the scan that has got furthest, the times of the
 * newest, the outcome of the last to end, and the incidents of all. `bytes` is the queues' size.
 */
const sf_load_stats *sf_stream_lock_load_stats(sf_stream *stream, uint64_t *bytes);
void sf_stream_unlock(sf_stream *stream);

/* Opens a consumer for one rank. The scans that it starts are charged to `pool`, and shared only
 * with consumers of the same pool and scan group. Pinning gives a scan's failure only for a range
 * that reaches past it, and only an awaited request detaches other consumers. */
sf_result sf_stream_open_store(sf_stream *stream, sf_pool *pool, uint32_t rank, uint32_t world,
                               sf_block_store **store, sf_error *error);
