/* What negatives and seen items are taken from. It depends on a reader's options, so it is built
 * when a reader starts; readers that are open at once, and agree, share it. */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "feature/exclusion.h"

typedef struct {
    sf_pool *pool;
    uint32_t field; /* of the items */

    bool has_sampler;
    double power;
    const sf_fit *fit;
    const sf_fit_entry *vocabulary; /* which has the counts; if NULL, they are those in: */
    sf_record_set counted;

    bool has_users;
    sf_user_field by;
    sf_record_set seen;
} sf_item_index_spec;

typedef struct sf_item_index {
    sf_item_index_spec spec;
    sf_item_sampler sampler;
    sf_seen seen; /* with a sampler, only its users are kept */
    sf_exclusion exclusion;

    LIST_ENTRY(sf_item_index) link;
    size_t references;
    pthread_mutex_t lock;
    bool is_built;
} sf_item_index;

/* A pass's. One thread takes from them and releases. */
typedef LIST_HEAD(, sf_item_index) sf_item_indexes;

/* NULL if memory ran out. */
sf_item_index *sf_item_index_take(sf_item_indexes *all, const sf_item_index_spec *spec);
void sf_item_index_release(sf_item_index *index);

/* On a worker, before the reader's first batch. It waits if another is building the index. */
sf_result sf_item_index_build(sf_item_index *index, sf_error *error);
