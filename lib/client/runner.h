/* Private to libslotfeed: runs a program (ring/program.h) for the steps in a ring's entries. Each
 * entry has scratch memory on the GPU. One thread at a time uses a runner. */
#pragma once

#include "client/gpu.h"
#include "ring/program.h"

typedef struct sf_runner sf_runner;

/* A ring's entry, as the daemon has published it. */
typedef struct {
    uint32_t entry, rows;
    uint64_t seq;
    char *input; /* pinned */
    uint64_t input_bytes;
} sf_step;

/* Each takes a message from the daemon, with its descriptor. Free the runner even on failure. */
sf_result sf_runner_new(sf_client_gpu *gpu, const sf_ring_msg *msg, int fd, sf_runner **runner,
                        sf_error *error);
sf_result sf_runner_map(sf_runner *runner, const sf_ring_msg *msg, int fd, sf_error *error);

/* No stream may still be packing. */
void sf_runner_free(sf_runner *runner);

/* Begins to find the step's sizes, on the client's own stream, unless it has begun. Wait for that
 * stream before the entry goes back unpacked. */
sf_result sf_runner_prepare(sf_runner *runner, sf_step step, sf_error *error);

/* Waits for the sizes. Sets the batch's `columns`, which last until the next call, and
 * `data_bytes`. */
sf_result sf_runner_lay_out(sf_runner *runner, sf_step step, sf_batch *batch, sf_error *error);

/* Queues the packing of a step that has been laid out. The stream reads the entry until then. */
sf_result sf_runner_pack(sf_runner *runner, sf_step step, void *data, void *stream,
                         sf_error *error);
