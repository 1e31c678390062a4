/* The life of each pass, from the load that was asked for until its memory is back. Nothing frees
 * a pass directly: what needs it marks it, and passes_sweep frees those with no mark. */
#pragma once

#include "daemon.h"
#include "pass/loader.h"

typedef enum {
    PASS_LISTING, /* a worker is expanding its files */
    PASS_LOADING,
    PASS_READY,
    PASS_FAILED,
    PASS_FREEING,
} pass_state;

typedef struct pass {
    uint64_t id;
    daemon_state *daemon;
    config *config;
    dataset_config *dataset;
    pass_state state;
    sf_pass contents; /* the loop may look only when it is ready or failed */
    sf_error error;
    double load_seconds;

    /* The marks. */
    bool listed; /* its dataset's name can lead to it */
    bool staged; /* a reload will list it, if all goes well */
    size_t holds, readers;
    bool released; /* no one can hold it any more */

    bool tolerant, cancelled;
    char *directory; /* with `files`, if a client named them */
    SF_VEC(char *) files;
    uint64_t started_ns;
    sf_loader *loader;
    sf_progress progress; /* once the loader has gone */
    errand errand;
    struct pass *next;
} pass;

typedef struct {
    config *config;
    dataset_config *dataset;
    const char *directory;
    char *const *files; /* none means the dataset's own */
    size_t file_count;
    bool listed, tolerant;
} load_order;

/* Unless it is listed, mark the pass before the next sweep. */
sf_result pass_load(daemon_state *daemon, const load_order *order, pass **out, sf_error *error);

sf_result pass_by_id(daemon_state *daemon, uint64_t id, pass **out, sf_error *error);

/* The newest that is ready, or else loading, or else failed. */
sf_result pass_by_name(daemon_state *daemon, const char *dataset, pass **out, sf_error *error);

/* SF_OK, SF_PENDING, or why the load failed. */
sf_result pass_outcome(const pass *self, sf_error *error);
sf_progress pass_progress(const pass *self);

void pass_cancel(pass *self);
void pass_release(pass *self);
void pass_drop_hold(daemon_state *daemon, uint64_t id);
void passes_sweep(daemon_state *daemon);
