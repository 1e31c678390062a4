/* The life of each pass, from the load that was asked for until its memory is back. Nothing frees
 * a pass directly: what needs it marks it, and passes_collect frees those with no mark. */
#pragma once

#include "daemon/core/context.h"
#include "daemon/pass/keys.h"
#include "exchange/exchange.h"
#include "graph/build.h"
#include "graph/graph_reader.h"
#include "pass/memory_pass.h"
#include "stream/stream.h"

typedef enum {
    PASS_LISTING, /* a worker is expanding its files */
    PASS_LOADING,
    PASS_RECEIVING, /* from an exchange */
    PASS_READY,
    PASS_FAILED,
    PASS_FREEING,
} pass_state;

typedef struct {
    uint64_t total, least, most;
} host_counts;

/* Of a pass that an exchange has made, or is making. */
typedef struct {
    uint32_t host, hosts; /* 0 hosts in any other */
    sf_exchange exchange;
    bool is_trading;   /* a tray has the trade */
    bool is_committed; /* only then may it be read */

    /* Until all hosts have committed. */
    uint64_t unfinished; /* a digest of how it was routed; then 0 */
    struct pass *source; /* or NULL */

    host_counts records, groups;
} cluster_state;

typedef struct pass {
    uint64_t serial;
    uint64_t id; /* the same, unless an exchange chose it for all hosts */
    daemon_state *daemon;
    config *config;
    dataset_config *dataset;
    pass_state state;
    sf_files files;          /* the loop may not look while it is listing or freeing */
    sf_files depends;        /* the same */
    sf_memory_pass contents; /* nor at the blocks until it is ready */
    sf_stream *stream;       /* in place of the contents */
    sf_graph_build build;    /* of a graph */
    struct {
        struct pass *whole; /* NULL unless this is a chunk of that graph, with no contents */
        struct budget *budget;
        sf_graph_reader graph_reader;
        sf_plan plan;
        sf_chunk_of_graph both;
    } chunk;
    cluster_state cluster;
    uint64_t list_digest; /* of the files that it took its share of, or 0 */
    pass_keys keys;
    uint64_t fingerprint;
    sf_error error;
    double load_seconds;

    /* The marks. */
    bool listed; /* its dataset's name can lead to it */
    bool staged; /* a reload will list it, if all goes well */
    size_t holds, readers;
    size_t borrowers; /* trays, chunks and exchanges */
    bool outdated;    /* a reload has changed its dataset */
    bool released;    /* no one can hold it any more */

    const char *evicted; /* NULL, or the limit beyond which it was kept; see eviction.h */
    bool awaits_room;    /* its load starts again once the evicted passes have gone */

    bool confined, cancelled;
    sf_load_spec load_spec;
    char *directory; /* with `patterns`, if a client named the files */
    sf_strings patterns;
    uint64_t started_ns;
    uint64_t logged_rejected, logged_retries, logged_left_behind, logged_cache_warnings;
    async_work async_work;
    struct pass *next;
} pass;

typedef struct {
    config *config;
    dataset_config *dataset;
    const char *directory;
    char *const *files; /* none means the dataset's own */
    size_t file_count;
    bool confined; /* to the dataset's roots */
    bool listed, tolerant, uncached;
    bool for_exchange; /* as with the key `share` */
} load_params;

/* Unless it is listed, mark the pass before the next sweep. */
sf_result pass_load(daemon_state *daemon, const load_params *order, pass **out, sf_error *error);

/* One that is listing, with nothing under way. Mark it before the next sweep. */
sf_result pass_new(daemon_state *daemon, config *settings, dataset_config *dataset, pass **out,
                   sf_error *error);

/* The same for a chunk of a graph, which counts against the user's budget. */
sf_result pass_new_chunk(pass *whole, struct budget *user, pass **out, sf_error *error);

sf_result pass_by_id(daemon_state *daemon, uint64_t id, pass **out, sf_error *error);

/* The newest that is ready, or else loading, or else failed. */
sf_result pass_by_name(daemon_state *daemon, const char *dataset, pass **out, sf_error *error);

/* Has the steps after a load run on what it has received. */
void pass_close(pass *self);

/* Whether the dataset merges, and this pass has left that to an exchange. */
bool pass_is_unmerged(const pass *self);

/* SF_OK, SF_PENDING, or why the load failed. */
sf_result pass_outcome(const pass *self, sf_error *error);
sf_progress pass_progress(pass *self);

/* Its account so far, and the bytes of its records. Loading stands still until it is unlocked. */
const sf_load_stats *pass_lock_load_stats(pass *self, uint64_t *bytes);
void pass_unlock_load_stats(pass *self);
uint64_t pass_bytes(pass *self);

void pass_cancel(pass *self);
void pass_release(pass *self);
void pass_drop_hold(daemon_state *daemon, uint64_t id);
void passes_collect(daemon_state *daemon);
