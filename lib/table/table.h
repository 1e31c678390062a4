/* An embedding table: rows of floats by 64-bit key. Rows are stored in insertion order and never
 * move. Each shard, `key mod shards`, has a linear-probing index and a lock that guards its rows.
 *
 * The operations on a table are in lookups.h, sweeps.h, working_set.h and file_op.h. Each is a list
 * of phases that runs on the workers in slices; no result depends on the number of workers. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "memory/region.h"

#define SF_MAX_ROWS INT32_MAX
#define SF_SLICE_ROWS 16384 /* the rows or keys in one item of a phase */

/* The widths and `shards` are fixed for a table's life. A reload may change the rest. */
typedef struct {
    uint32_t width, state_width; /* a row is its values, then an optimizer's state */
    uint32_t shards;

    /* A new row's values are row `key` of the open file `source` or, if that is -1, uniform within
     * +-init_range: Philox of the seed and the key. */
    int source;
    const char *source_path;
    struct stat source_status; /* when it was opened: all rows come from that version */
    uint64_t seed;
    float init_range, init_state;

    uint64_t height;    /* keys are below it; 0 for any key */
    uint64_t capacity;  /* of rows */
    uint64_t min_count; /* occurrences in one pass that earn a key a row */
    bool frozen;
    float learning_rate, l1, l2;
} sf_row_table_spec;

static inline uint32_t sf_row_floats(const sf_row_table_spec *spec)
{
    return spec->width + spec->state_width;
}

/* The header before a row's floats. A stored format. */
typedef struct __attribute__((packed, aligned(4))) {
    uint64_t key;
    uint32_t decayed_to; /* weight decay is lazy: all steps before this have been applied */
} sf_row;

static inline float *sf_row_values(const sf_row *row)
{
    return (float *)(row + 1);
}

/* The last pass that was written back. A stored format. */
typedef struct {
    uint64_t number; /* counts the table's commits from 1; 0 for none */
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

    pthread_mutex_t growth; /* taken after a shard's lock */
    sf_region chunks[32];   /* each twice the size of the one before */
    struct sf_row_table_shard {
        _Alignas(SF_CACHE_LINE) pthread_mutex_t lock;
        sf_region index; /* 2^bits entries: a position plus one, or 0 for empty */
        unsigned bits;
        uint32_t count;
    } shards[];
} sf_row_table;

/* NULL if memory ran out. */
sf_row_table *sf_row_table_new(sf_pool *pool, const sf_row_table_spec *spec);
void sf_row_table_free(sf_row_table *table);

sf_row *sf_row_table_row(const sf_row_table *table, uint32_t position);

/* Find and admit need the key's lock, or exclusive use of the table. While no thread admits, many
 * may find without the lock. */
void sf_row_table_lock(sf_row_table *table, uint64_t key);
void sf_row_table_unlock(sf_row_table *table, uint64_t key);

/* The key's position, or -1. */
int64_t sf_row_table_find(const sf_row_table *table, uint64_t key);

/* Finds the key, or adds a row for it: zeros if `blank`, or else its initial values. */
sf_result sf_row_table_admit(sf_row_table *table, const sf_row_table_spec *spec, uint64_t key,
                             bool blank, int64_t *position, sf_error *error);

sf_result sf_check_height(const sf_row_table_spec *spec, uint64_t key, sf_error *error);
sf_result sf_check_capacity(const sf_row_table_spec *spec, uint64_t rows, sf_error *error);

/* Writes the key's initial row. The seeded values are a stored format. */
sf_result sf_initial_row(const sf_row_table_spec *spec, uint64_t key, float *values,
                         sf_error *error);
