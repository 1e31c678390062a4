/* The inside of a pass, and the table of operations that makes a kind of pass. Only daemon/pass and
 * the kinds include this. */
#pragma once

#include "daemon/core/to_json.h"
#include "daemon/pass/frame_input.h"
#include "daemon/pass/key_search.h"
#include "daemon/pass/pass.h"
#include "daemon/pass/stored_fit.h"
#include "pack/join.h"
#include "pass/fit_step.h"
#include "pass/memory_pass.h"

/* All run on the loop unless they say otherwise. */
typedef struct {
    dataset_mode mode;
    size_t size; /* of the kind's own struct, which starts with a `pass` and is zeroed */

    /* Optional: fails if a client may not name the dataset's files. There is no pass yet. */
    sf_result (*check_named_files)(const dataset_config *dataset, sf_error *error);
    /* Optional, once the pass has its load's options. */
    void (*init)(pass *self);
    /* Optional, on a worker, once the files are listed. */
    sf_result (*prepare)(pass *self, sf_error *error);
    /* Begins the load, and calls pass_end_load now or later. Only a kind without files omits it. */
    void (*start)(pass *self);
    /* Optional, and at most once while it loads. The load still ends as above. */
    void (*cancel)(pass *self);
    /* Optional, at each passes_collect. */
    void (*update)(pass *self);
    /* Optional: a reload has kept the dataset as it was, but for its limits. */
    void (*reconfigure)(pass *self, const config *new, const dataset_config *dataset);

    /* Optional, as a pair. `*bytes` is what the records take. */
    const sf_load_stats *(*lock_stats)(pass *self, uint64_t *bytes);
    void (*unlock_stats)(pass *self);
    /* The members that it adds to the pass's status, or overrides there. Optional. */
    json_t *(*describe)(pass *self);
    /* Optional: in place of the dataset's own. */
    json_t *(*describe_slots)(pass *self);

    /* Of a ready pass. */
    sf_result (*check)(const pass *self, sf_error *error); /* optional: it can still be read */
    sf_result (*open)(pass *self, const reader_params *params, reader_source *source,
                      sf_error *error);
    /* With CAN_BE_MIXED: as `open`, but it adds no column, and its cursor can `select`. */
    sf_result (*open_rows)(pass *self, const reader_params *params, reader_source *source,
                           sf_error *error);
    key_scan (*scan_keys)(pass *self); /* with HAS_KEYS */

    /* Submits `done` once no thread uses the pass. NULL if none does by then. */
    void (*stop)(pass *self, sf_task *done);
    /* Optional, on a worker: frees what is slow to free. */
    void (*free_records)(pass *self);
    /* Optional, and last. */
    void (*destroy)(pass *self);
} pass_kind;

typedef enum {
    PASS_LISTING, /* a worker has `files`, `depends`, `fingerprint` and `error` */
    PASS_LOADING,
    PASS_READY,
    PASS_FAILED,
    PASS_FREEING, /* a worker has the files and the records */
} pass_state;

typedef enum {
    FIT_ONCE,
    FIT_AGAIN,
    FIT_EXTEND,
} fit_request;

/* See fit.h. The loop reads `stored` and `applier` only once that is ready. */
typedef struct {
    fit_request request;
    bool is_kept;   /* what it fits is for later passes too, and not only a trial's */
    bool is_cached; /* its kind has found it where an earlier load of these records left it */
    stored_fit *stored, *earlier;
    sf_fit_applier applier;

    void (*settled)(pass *self);
    sf_result (*load)(const pass *self, dataset_config *dataset, pass **out, sf_error *error);
    void (*update)(pass *self); /* at each passes_collect, while it waits for: */
    pass_ref fitter;
    sf_memory_pass *scan;
    sf_fit_step step;
} pass_fit;

struct pass {
    const pass_kind *kind;
    daemon_context *daemon;
    uint64_t serial;
    uint64_t id;    /* the serial, unless an exchange chose one id for all hosts */
    config *config; /* referenced */
    dataset_config *dataset;
    sf_load_spec load_spec; /* the dataset's, with this load's options */
    TAILQ_ENTRY(pass) link;
    async_work work; /* of the load, and then of freeing */

    /* What it is loaded from. */
    char *directory; /* with `patterns`, if a client named the files */
    sf_strings patterns;
    frame_input *frame; /* if a client sent the rows; then `patterns` has FRAME_PATH */
    bool confined;      /* to the dataset's roots */
    bool is_unlisted;   /* loaded for one client, as for a check */
    sf_files files, depends;

    pass_state state;
    sf_error error;
    uint64_t started_ns;
    double load_seconds;
    struct {
        uint64_t rejected, retries, left_behind, cache_warnings;
    } logged;

    /* The kind sets these by the time that it is ready. */
    uint64_t fingerprint;
    const sf_block *layout; /* of all its blocks; NULL if they are yet to come */
    uint64_t records;       /* with CAN_BE_MIXED */
    uint32_t hosts;
    const sf_side_step *side; /* if other datasets join it */
    key_search keys;

    pass_fit fit;
    sf_join_counts join_counts[MAX_JOINS]; /* over all batches that have been packed */

    /* What keeps it. */
    bool published, standby;
    LIST_HEAD(, pass_ref) refs; /* the newest first */
    pass_ref parent;            /* to the pass that it was made from, if any */

    bool cancelled, released;
    bool outdated; /* a reload has changed its dataset */
    const char *evicted_for;
};

/* The daemon's passes. */
struct passes {
    TAILQ_HEAD(pass_list, pass) list; /* the newest first */
    uint64_t last_serial, loads, failed_loads;
    sf_semaphore commands; /* see sf_resources */
    sf_decoders *decoders; /* likewise */
    sf_mapped_files *mapped_files;
    sf_workers *disk_workers; /* which may block; NULL until a pass needs them */
    remembered_fits fits;
};

/* A pass that is listing, with nothing under way. Refer to it before the next passes_collect. */
sf_result pass_create(daemon_context *daemon, const pass_kind *kind, config *settings,
                      dataset_config *dataset, pass **out, sf_error *error);
/* Frees at once a pass on which no work has started. */
void pass_destroy(pass *self);

static inline bool pass_is_loading(const pass *self)
{
    return self->state < PASS_READY;
}

static inline bool pass_can(const pass *self, capability wanted)
{
    return self->kind->mode.capabilities & wanted;
}

/* NULL unless it has a parent in the role PASS_PART. */
static inline pass *pass_whole(const pass *self)
{
    return self->parent.role == PASS_PART ? self->parent.pass : NULL;
}

/* What its load shares with others. */
sf_resources pass_resources(const pass *self);
/* The dataset's batch_size, which a reload may have changed. */
uint32_t pass_usual_batch_size(const pass *self);
/* Refuses the options that need a capability which it lacks. */
sf_result pass_check_params(const pass *self, const reader_params *params, sf_error *error);
/* What a reader's split, which may be NULL, adds to its fingerprint. */
uint64_t pass_split_digest(const pass *self, const char *split);
size_t pass_count_refs(const pass *self, pass_role role);
/* Starts a search for its keys on all workers; see key_search_start. */
void pass_search_keys(pass *self, sf_pool *pool, void (*done)(key_search *));
