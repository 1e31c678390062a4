/* What all of the daemon's modules share: the event loop, the thread pool, the memory pool and the
 * current config. Each module keeps its own state behind one opaque pointer here.
 *
 * All of it belongs to the loop's thread. Workers see only what an async_work hands them. */
#pragma once

#include "daemon/core/async_work.h"
#include "memory/pool.h"

typedef struct {
    const char *config_path;
    const char *directory; /* in place of the config's folder */
    const char *socket;    /* in place of the config's */
    bool is_private;       /* standard input is a connection, and the daemon ends with it */
    bool no_load;
} daemon_options;

typedef struct daemon_context {
    daemon_options options;
    struct config *config;
    uv_loop_t loop; /* its `data` is this context */
    sf_workers *workers;
    completion_queue completion_queue;
    sf_pool *pool;
    uint64_t started_ns;
    const char *socket_address, *metrics_address; /* NULL unless the server listens there */
    bool stopping;
    bool has_lost_rows; /* the stop has dropped changes of a table that has a file */

    /* The only calls from a module to the program above it. */
    void (*advance)(struct daemon_context *daemon); /* see daemon_update */
    void (*stop)(struct daemon_context *daemon);

    struct sf_device_backend *devices;
    struct budgets *budgets;
    struct passes *passes;
    struct rendezvous_list *rendezvous;
    struct readers *readers;
    struct reloader *reloader;
    struct connections *connections;
    struct program *program;
    struct async_ops *async_ops;
    struct tables *tables;

    /* context.c's own. */
    int change_pipe[2]; /* closed to announce a change; -1 while no client waits */
    async_work trim;
    bool is_trimming;
} daemon_context;

/* Starts the workers and the loop. The caller has set `options`, `config`, `pool`, `advance` and
 * `stop`, and calls daemon_context_close even if this fails. */
sf_result daemon_context_open(daemon_context *daemon, unsigned threads, sf_error *error);
/* Runs the loop until its last handle has closed, and stops the workers. */
void daemon_context_close(daemon_context *daemon);

/* Call it after any change. It runs every module's state machine, which frees what is no longer
 * needed and ends a stop, and then wakes the clients that wait. */
void daemon_update(daemon_context *daemon);
/* A descriptor that hangs up at the next daemon_update. The caller closes it. */
sf_result daemon_change_fd(daemon_context *daemon, int *fd, sf_error *error);

/* Has a worker give recycled memory back to the system: what is above `recycle_limit`, or `all`. */
void daemon_trim(daemon_context *daemon, bool all);
bool daemon_is_trimming(const daemon_context *daemon);
