/* A decoder: a long-lived child process in which Arrow's libraries turn one job after another into
 * frames, in shared memory. It decodes the next frame while we parse the last. It asks before it
 * grows, and its death fails only its job. One thread at a time uses it, and never blocks on it. */
#pragma once

#include <sys/queue.h>

#include "runtime/workers.h"
#include "source/chunk.h"

#define SF_DECODER_BYTES (96 * SF_MIB) /* of a new one: Python, NumPy and pyarrow */

typedef struct {
    char *at;
    size_t bytes;
} sf_decoder_buffer;

typedef struct sf_decoder {
    char *python, *directory; /* see sf_python; `python` may be NULL */
    sf_pool *pool;            /* that `charged` is in */
    uint64_t charged;
    bool is_busy;

    /* For the list of idle decoders. */
    TAILQ_ENTRY(sf_decoder) link;
    uint64_t idle_since;

    /* Private. */
    sf_source *process;
    int socket, timer;
    int ready; /* an epoll set of those three */
    sf_decoder_buffer buffers[2];
    bool holds_frame;
    uint64_t asked; /* a total of memory that has not been granted yet, or 0 */
} sf_decoder;

typedef struct {
    int input;                       /* a file with the words, each NUL-terminated, then the text */
    uint64_t word_bytes, text_bytes; /* see _decoder/jobs.py for the words */
    int file;                        /* or -1 */
} sf_decoder_job;

typedef struct {
    sf_chunk chunk; /* the whole frame; it holds until the next read */
    uint64_t rows;
} sf_decoded_frame;

/* Close it even if this fails. */
sf_result sf_decoder_start(const char *python, const char *directory, sf_pool *pool,
                           sf_decoder **decoder, sf_error *error);

/* Kills the process, and waits for that. Takes NULL. */
void sf_decoder_close(sf_decoder *decoder);

bool sf_decoder_is_alive(sf_decoder *decoder);

/* Moves its charge. After a failure it has none, and must be closed. */
sf_result sf_decoder_move(sf_decoder *decoder, sf_pool *pool, sf_error *error);

/* Whether so many more bytes leave decoders a quarter of the limit at most, and a quarter free. */
bool sf_decoder_is_affordable(sf_pool *pool, uint64_t bytes);

/* The descriptors are borrowed for the call. */
sf_result sf_decoder_submit(sf_decoder *decoder, sf_decoder_job job, sf_error *error);

/* SF_OK with the job's next frame; SF_END after the last; SF_PENDING; or SF_LIMIT, after which it
 * may be read again. Unless it `is_needed`, it grows only as far as is affordable. After any other
 * failure it is still busy only if the fault is the process's, and not the file's. */
sf_result sf_decoder_read(sf_decoder *decoder, bool is_needed, sf_decoded_frame *frame,
                          sf_error *error);

/* After SF_PENDING, runs `task` when there is reason to read again, or at the deadline. */
sf_result sf_decoder_watch(sf_decoder *decoder, uint64_t deadline, sf_workers *workers,
                           sf_task *task, sf_error *error);

/* Ends a watch early. */
void sf_decoder_wake(sf_decoder *decoder);
