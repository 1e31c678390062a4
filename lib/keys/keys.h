/* A pass's distinct ids in ascending order, with their counts. A key's index among them is its row
 * in the working set. Immutable once built. */
#pragma once

#include "keys/key_counter.h"
#include "runtime/phases.h"

#define SF_MAX_KEYS INT32_MAX

/* All zeros is an empty set of keys. */
typedef struct {
    uint64_t count;
    const uint64_t *keys, *counts;
    const uint32_t *index; /* linear probing; 2^bits entries: a row plus one, or 0 for empty */
    unsigned bits;
    sf_region memory;
} sf_keys;

/* Each id's row, or `count` for an id that is not a key. */
void sf_keys_find(const sf_keys *keys, const uint64_t *ids, size_t count, uint32_t *rows);

/* For qsort. */
static inline int sf_compare_keys(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static inline void sf_keys_free(sf_keys *keys)
{
    sf_region_free(&keys->memory);
    *keys = (sf_keys){0};
}

/* Where the ids come from. Any thread may scan any part. */
typedef struct sf_key_source {
    size_t parts;
    uint64_t ids; /* roughly */
    sf_result (*scan)(const struct sf_key_source *source, size_t part, sf_local_counter *counter,
                      sf_error *error);
    const void *of, *choice; /* for `scan`: what to scan, and which of its ids are keys */
} sf_key_source;

/* The context of sf_key_phases, which find the keys. */
typedef struct {
    sf_key_source source;
    sf_key_counter key_counter;
    sf_keys keys; /* the caller's, afterwards */

    size_t bucket_count; /* a power of two */
    sf_region splitters, offsets;
} sf_key_search;

/* Run the phases in at most the counter's number of lanes. */
static inline sf_key_search sf_key_search_of(sf_key_source source, sf_key_counter key_counter)
{
    return (sf_key_search){.source = source, .key_counter = key_counter};
}

extern const sf_phase sf_key_phases[];

/* After the phases, however they ended: frees all but the keys. */
void sf_key_search_finish(sf_key_search *search);
