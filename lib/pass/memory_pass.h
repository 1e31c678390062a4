/* One complete load of a dataset: blocks in file order. Immutable once it has loaded. */
#pragma once

#include "load/loader.h"
#include "pass/merge.h"

#define SF_FINGERPRINT_VERSION 1

/* Start it as {.lock = PTHREAD_MUTEX_INITIALIZER}. */
typedef struct {
    pthread_mutex_t lock; /* for `sink.ledger` */
    sf_sink sink;

    /* Once it has loaded. A failure leaves only the ledger. */
    sf_error outcome;
    sf_blocks blocks;
    sf_grouping grouping;       /* its `groups`, if the recipe has a group key */
    sf_merge merge;             /* its `counts` */
    uint64_t steps_ns;          /* that merging and grouping took */
    sf_arena_list *arena_lists; /* by lane, and then as many for merging into */
    size_t arena_list_count;
    pthread_mutex_t arena_lists_lock; /* while it loads */
    bool is_tight;                    /* so all lanes fill the first shard */
    SF_VEC(sf_mapped_file *) maps;    /* of cache entries */

    sf_load_spec load_spec;
    sf_phases steps;
    sf_workers *workers;
    sf_task *done;
    sf_loader *loader;
    SF_VEC(const sf_block *) arrived;
} sf_memory_pass;

/* Submits `done` when the load has ended. `files` are borrowed for the pass's life. */
sf_result sf_memory_pass_start(sf_memory_pass *pass, const sf_resources *shared,
                               const sf_load_spec *load_spec, const sf_files *files, sf_task *done,
                               sf_error *error);

/* In place of that, for records that come from no file: the caller fills the sink in between. */
sf_result sf_memory_pass_open(sf_memory_pass *pass, const sf_resources *shared,
                              const sf_load_spec *load_spec, sf_error *error);
void sf_memory_pass_close(sf_memory_pass *pass, sf_task *done);

/* How many its sink has. */
size_t sf_memory_pass_lanes(const sf_memory_pass *pass);

/* Does nothing unless it is loading. */
void sf_memory_pass_stop(sf_memory_pass *pass);

/* Depends on the records and their order, and on nothing else. A stored format. */
uint64_t sf_memory_pass_fingerprint(const sf_memory_pass *pass);

/* Once it has loaded: frees its records, and takes over these and the shard that they lie in. */
sf_result sf_memory_pass_replace(sf_memory_pass *pass, const sf_block *const *blocks, size_t count,
                                 sf_arena_list *arena_list, sf_error *error);
void sf_memory_pass_drop_records(sf_memory_pass *pass);

/* Fails if it has lost a cache entry that it maps, and so must be loaded again. */
sf_result sf_memory_pass_check_maps(const sf_memory_pass *pass, sf_error *error);

/* What its blocks take. */
uint64_t sf_memory_pass_bytes(const sf_memory_pass *pass);

/* It gives memory back to the system, which is slow: call it on a worker. */
void sf_memory_pass_free(sf_memory_pass *pass);
