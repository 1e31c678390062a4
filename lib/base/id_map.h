/* Gives keys dense numbers from 0, in order of first appearance: a hash table with linear probing.
 * One thread owns a map, and clearing it keeps its memory. All zeros is an empty map. */
#pragma once

#include "base/vec.h"

#define SF_ID_MAP_CAPACITY INT32_MAX

typedef struct {
    SF_VEC(uint64_t) keys;  /* by number */
    SF_VEC(uint32_t) slots; /* a number plus one, or 0 */
    unsigned bits;
} sf_id_map;

void sf_id_map_clear(sf_id_map *map);

/* Sets each key's number, reading each key only once. False if memory or numbers ran out. */
bool sf_id_map_add(sf_id_map *map, const uint64_t *keys, size_t count, uint32_t *numbers);

void sf_id_map_free(sf_id_map *map);
