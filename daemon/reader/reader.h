/* Starts each reader's batch producer, and cleans up after it. In between, the loop has no part. */
#pragma once

#include <jansson.h>

#include "daemon/pass/pass.h"

/* What a client is told of its new reader. */
typedef struct {
    uint64_t fingerprint, records, steps;
    uint32_t batch_size;
    bool awaits_seek;
    int channel; /* the client's end. What fails later, such as a GPU, is reported there. */
    uint64_t id;
    char *gathered; /* JSON that describes those slots, for the caller to free; or NULL */
} opened_reader;

/* False if memory ran out. */
bool readers_open(daemon_context *daemon);
/* Ends all readers, which takes a turn of the loop or more. */
void readers_stop(daemon_context *daemon);
bool readers_have_ended(const daemon_context *daemon);
/* After the loop has ended. */
void readers_close(daemon_context *daemon);
/* Starts or stops looking for readers that have been idle for the config's `idle_timeout`. */
void readers_watch_idle(daemon_context *daemon);
/* The members "readers", "failed_readers", "gpu_kernels" and "gpu_error" of the daemon's status. */
json_t *readers_describe(daemon_context *daemon, const peer *who);

sf_result reader_open(daemon_context *daemon, const client *from, pass *source,
                      const reader_params *params, opened_reader *opened, sf_error *error);
