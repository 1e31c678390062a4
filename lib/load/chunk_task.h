/* One chunk on its way from its file to blocks. It may leave a lane before it is wholly parsed,
 * because a block is full or memory is short, and go on later in any lane. */
#pragma once

#include "load/input_file.h"
#include "load/reorder_buffer.h"
#include "load/workspace.h"

typedef struct {
    uint64_t number; /* within its file */
    uint32_t pieces; /* so far */
    bool is_read;    /* and so has text in a workspace, or with it while it is suspended */
    sf_reading reading;
} sf_chunk_job;

/* In a cache entry, blocks are numbered by chunk and then by piece. */
static inline uint64_t sf_first_block_of(uint64_t chunk)
{
    return chunk << 32;
}

/* What one turn of a job made. */
typedef struct {
    sf_piece piece;
    uint64_t stored_bytes; /* of the file that it stands for */
    bool lacked_buffers;   /* see sf_ledger */
} sf_job_output;

/* Makes the next block of a job that is read, in memory from that `lane` of the sink, and writes it
 * to the file's cache entry; on a hit it takes the block from there. Without the sink's lock. The
 * piece is the caller's whatever the result. */
sf_result sf_chunk_job_run(sf_chunk_job *job, const sf_input *input, sf_workspace *workspace,
                           sf_sink *sink, size_t lane, sf_job_output *out, sf_error *error);

/* A file's suspended jobs, the earliest first. NULL is an empty list. */
typedef struct sf_suspended_job {
    sf_chunk_job job;
    sf_text text;
    sf_meter meter;
    struct sf_suspended_job *next;
} sf_suspended_job;

/* Takes the job's text from the workspace. False if memory ran out. */
bool sf_chunk_job_suspend(sf_suspended_job **list, const sf_chunk_job *job,
                          sf_workspace *workspace);

/* Takes the earliest, and gives its text to the workspace. */
sf_chunk_job sf_chunk_job_resume(sf_suspended_job **list, sf_workspace *workspace);

void sf_chunk_jobs_free(sf_suspended_job **list);
