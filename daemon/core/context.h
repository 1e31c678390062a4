/* All of the daemon's state. It belongs to the loop's thread; workers see only their errands. */
#pragma once

#include <uv.h>

#include "daemon/config/config.h"
#include "daemon/core/async_work.h"
#include "gpu/resident.h"
#include "memory/pool.h"

typedef struct {
    const char *config_path;
    const char *directory; /* in place of the config's folder */
    const char *socket;    /* in place of the config's */
    bool is_private;       /* standard input is a connection, and its end is the daemon's */
    bool no_load;
} daemon_options;

typedef struct daemon_state {
    daemon_options options;
    config *config;
    uint64_t started_ns;
    bool stopping;
    bool has_lost_rows; /* the stop has dropped changes of a table that has a file */

    uv_loop_t loop;
    uv_signal_t signals[3];
    sf_workers *workers;
    completion_queue completion_queue;
    sf_pool *pool;
    sf_pool *users_pool; /* see budgets.h; NULL until another user comes */
    sf_semaphore commands;
    sf_mapped_files *maps;
    sf_residents residents;
    uv_timer_t idle_timer, rank_timer, watchdog;

    struct listener *listener;
    struct metrics *metrics;
    struct connection *connections;
    struct budget *budgets;
    struct pass *passes; /* the newest first */
    struct reader *readers;
    struct rendezvous *rounds;
    struct table *tables;
    size_t tables_being_freed;
    struct async_op *async_ops;
    uint64_t last_connection, last_pass, last_reader; /* ids */
    int notice[2]; /* a pipe that is closed when something changes; -1 while no one waits */
    async_work trim;
    bool trimming;

    struct reload *reload; /* the one under way */
    uint64_t reloads_asked, reloads_ended;
    sf_error reload_outcome;

    sf_error gpu_failure; /* the last */
    struct {
        uint64_t loads, failed_loads, failed_readers;
    } counts;
} daemon_state;

/* Takes over `first`. If it fails, the daemon is already stopping. */
sf_result daemon_start(daemon_state *daemon, const daemon_options *options, config *first,
                       sf_error *error);

/* Follows any start: serves until told to stop, and returns only when all is freed. */
void daemon_run(daemon_state *daemon);
void daemon_stop(daemon_state *daemon);

/* Call it after any change. It moves a reload on, frees what is no longer needed, wakes the
 * clients that wait, and ends a stop. */
void daemon_update(daemon_state *daemon);

/* A descriptor that hangs up at the next daemon_update. The caller closes it. */
sf_result daemon_change_fd(daemon_state *daemon, int *fd, sf_error *error);

/* Has a worker give recycled memory above `recycle_limit`, or with `all` all of it, back. */
void daemon_trim(daemon_state *daemon, bool all);
