/* How often each key comes, in bounded memory. Up to `limit` distinct keys it is exact. Beyond, it
 * is a Misra-Gries summary, whose counts are short by at most `error`, with a HyperLogLog for the
 * number of keys. */
#pragma once

#include "feature/key_table.h"

#define FREQUENCIES_LIMIT 16000

/* An empty one is {.counts.pool = pool, .limit = limit}. */
typedef struct {
    sf_key_table counts;
    uint64_t limit, total, error;
    uint8_t *registers; /* of the keys that have been dropped; NULL while it is exact */
} frequencies;

sf_result frequencies_add(frequencies *self, uint64_t key, uint64_t count, sf_error *error);
uint64_t frequencies_of(const frequencies *self, uint64_t key);
uint64_t frequencies_distinct(const frequencies *self);

/* The commonest first, and among ties the least key. It leaves out those whose count says little,
 * since it is within the error. Returns how many it wrote. */
size_t frequencies_top(const frequencies *self, sf_key_entry *top, size_t most);

void frequencies_free(frequencies *self);
