/* One chunk on its way from its file to blocks. It may leave a lane before it is wholly parsed,
 * because a block is full or memory is short, and go on later in any lane. If its format needs a
 * decoder, the chunk gives way to each of its frames in turn. */
#pragma once

#include <sys/queue.h>

#include "load/decoding.h"
#include "load/input_file.h"
#include "load/reorder_buffer.h"
#include "load/workspace.h"

typedef struct {
    uint64_t number; /* within its file */
    uint32_t blocks; /* made so far */
    bool is_read;    /* its text is then in a workspace, or in its sf_suspended_task */
    sf_read_result read_result;
    sf_decoding *decoding; /* owned; NULL before the first frame and after the last */
    uint64_t text_bytes;   /* of the chunk that was decoded, or 0 */
} sf_chunk_task;

/* In a cache file, blocks are numbered by chunk and then within the chunk. */
static inline uint64_t sf_first_block_of(uint64_t chunk)
{
    return chunk << 32;
}

/* What one run of a task made. */
typedef struct {
    sf_chunk_result parsed;
    uint64_t stored_bytes; /* of the file that it stands for */
    bool lacked_buffers;   /* see sf_load_stats */
} sf_chunk_output;

/* Whether a task that is read has to be decoded before it is run. */
bool sf_chunk_task_needs_frame(const sf_chunk_task *task, const sf_input_file *input);

/* Gets its next frame, or finds that there is none. The results are those of sf_decoding_read,
 * without SF_END. Call it without the sink's lock. */
sf_result sf_chunk_task_decode(sf_chunk_task *task, const sf_input_file *input,
                               sf_decoding_spec spec, bool has_turn, sf_error *error);

/* Makes the next block of a task that is read, in memory from that `lane` of the sink, and writes
 * it to the cache file; on a hit it takes the block from there. Call it without the sink's lock.
 * `out->parsed` is the caller's whatever the result. */
sf_result sf_chunk_task_run(sf_chunk_task *task, const sf_input_file *input,
                            sf_workspace *workspace, sf_sink *sink, size_t lane,
                            sf_chunk_output *out, sf_error *error);

typedef struct sf_suspended_task {
    sf_chunk_task task;
    sf_chunk_buffer text;
    sf_tracker tracker;
    SLIST_ENTRY(sf_suspended_task) link;
} sf_suspended_task;

/* A file's suspended tasks, the earliest first. All zeros is an empty list. */
typedef SLIST_HEAD(, sf_suspended_task) sf_suspended_list;

/* Takes the task's text from the workspace. If memory runs out it frees the task, and
 * gives false. */
bool sf_suspended_add(sf_suspended_list *list, const sf_chunk_task *task, sf_workspace *workspace);

/* Removes the earliest task, and gives its text to the workspace. */
sf_chunk_task sf_suspended_take(sf_suspended_list *list, sf_workspace *workspace);

void sf_suspended_free(sf_suspended_list *list);
