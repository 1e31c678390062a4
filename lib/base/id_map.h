/* Numbers keys from 0 in the order in which they first appear. One thread owns it, and its memory
 * is reused. All zeros is an empty one. */
#pragma once

#include "base/vec.h"

#define SF_ID_MAP_CAPACITY INT32_MAX

typedef struct {
    SF_VEC(uint64_t) keys;  /* by number */
    SF_VEC(uint32_t) slots; /* a number plus one, or 0 */
    unsigned bits;
} sf_id_map;

/* Forgets all keys. */
void sf_id_map_clear(sf_id_map *map);

/* Sets each key's number. It reads each key once. False if memory, or numbers, ran out. */
bool sf_id_map_add(sf_id_map *map, const uint64_t *keys, size_t count, uint32_t *numbers);

void sf_id_map_free(sf_id_map *map);
