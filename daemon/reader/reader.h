/* Sets each reader's feed going, and clears up after it. In between, the loop has no part. */
#pragma once

#include "daemon/pass/pass.h"
#include "daemon/server/connection.h"
#include "gpu/packer.h"
#include "pack/batch_producer.h"
#include "plan/plan.h"

/* How a reader's time has been spent since it opened. */
typedef struct {
    uint64_t trainer_ns; /* not waiting for a batch */
    uint64_t pack_ns;    /* waiting for packing */
    uint64_t source_ns;  /* waiting for a stream's records */
} reader_times;

typedef struct reader {
    uint64_t id;
    pid_t pid;
    uid_t uid;
    budget *budget;
    pass *pass;
    sf_plan plan;
    bool by_groups;               /* the plan counts page views or lines, not records */
    sf_graph_reader graph_reader; /* of a graph, whose positions the plan counts */
    const char *packer_name;
    sf_batch_producer *producer; /* NULL until its packer is ready */

    uint64_t opened_ns;
    reader_times samples[2];   /* taken by status, the older first */
    uint64_t calls, active_ns; /* at the last sign of life */

    sf_batch_producer_spec spec;
    sf_columns columns;
    bool on_gpu;
    sf_gpu_spec gpu;
    sf_error error;
    async_work async_work;
    struct reader *next;
} reader;

/* `*channel` is the client's end. What fails later, such as a GPU, is reported on that. */
sf_result reader_open(const connection *from, pass *source, const Sfp__Open *request,
                      Sfp__Opened *opened, int *channel, sf_error *error);
sf_batch_producer_counts reader_counts(const reader *self);
void reader_stop_if_evicted(reader *self);
void readers_stop(daemon_state *daemon);

/* Starts or stops looking for readers that have been idle for the config's `idle_timeout`. */
void readers_watch_idle(daemon_state *daemon);
