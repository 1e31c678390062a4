/* Rows of floats by key. Rows lie in the order in which they were added and never move; a hash
 * table for each `key mod shards` finds them, and its lock guards their values. */
#pragma once

#include <stdatomic.h>
#include <sys/stat.h>

#include "keys/key_counter.h"

#define SF_MAX_ROWS INT32_MAX

/* All but the first three may differ from call to call. */
typedef struct {
    uint32_t width, state_width; /* a row is its values, then an optimizer's */
    uint32_t shards;

    /* A new row's values are row `key` of `source` or, if that is -1, a pure function of the seed
     * and the key, within the range. */
    int source;
    const char *source_path;
    struct stat source_status; /* when it was opened: all rows come from that version */
    uint64_t seed;
    float init_range, init_state;

    uint64_t height;    /* keys are below it; 0 for any key */
    uint64_t capacity;  /* of rows */
    uint64_t min_count; /* in one pass, for a key to get a row */
    bool frozen;
    float learning_rate, l1, l2;
} sf_row_table_spec;

static inline uint32_t sf_row_floats(const sf_row_table_spec *spec)
{
    return spec->width + spec->state_width;
}

/* As it is saved, too. */
typedef struct __attribute__((packed, aligned(4))) {
    uint64_t key;
    uint32_t decayed_to; /* it has had the decay of the steps before this one */
} sf_row;

static inline float *sf_row_values(const sf_row *row)
{
    return (float *)(row + 1);
}

/* The last pass that was written back. As it is saved, too. */
typedef struct {
    uint64_t number; /* of all that the table has had, from 1; 0 for none */
    uint64_t fingerprint;
    char dataset[SF_MAX_NAME];
} sf_commit;

typedef struct {
    sf_pool *pool;
    size_t row_bytes;
    sf_divisor by_shards;
    _Atomic uint32_t rows;
    _Atomic uint32_t steps; /* pushes so far */
    _Atomic uint64_t bytes;
    sf_commit commit;

    pthread_mutex_t growth;
    sf_region chunks[32]; /* each twice the size of the one before */
    struct sf_row_table_shard {
        _Alignas(SF_CACHE_LINE) pthread_mutex_t lock;
        sf_region slots; /* 2^bits of a position plus one, or 0 */
        unsigned bits;
        uint32_t count;
    } shards[];
} sf_row_table;

/* NULL if memory ran out. */
sf_row_table *sf_row_table_new(sf_pool *pool, const sf_row_table_spec *spec);
void sf_row_table_free(sf_row_table *table);

sf_row *sf_row_table_row(const sf_row_table *table, uint32_t position);

/* These need the key's lock, or the table to themselves. Several threads may find without. */
void sf_row_table_lock(sf_row_table *table, uint64_t key);
void sf_row_table_unlock(sf_row_table *table, uint64_t key);

/* The key's position, or -1. */
int64_t sf_row_table_find(const sf_row_table *table, uint64_t key);

/* The same, but adds a key that is missing: with its initial values, or with `blank` zeros. */
sf_result sf_row_table_admit(sf_row_table *table, const sf_row_table_spec *spec, uint64_t key,
                             bool blank, int64_t *position, sf_error *error);

sf_result sf_check_height(const sf_row_table_spec *spec, uint64_t key, sf_error *error);
sf_result sf_check_capacity(const sf_row_table_spec *spec, uint64_t rows, sf_error *error);

/* Writes what the key's row would start as. The seeded values are a stored format. */
sf_result sf_initial_row(const sf_row_table_spec *spec, uint64_t key, float *values,
                         sf_error *error);
