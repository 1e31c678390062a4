/* The account of what a config takes. A few bytes of JSON can stand for megabytes, through runs
 * such as "C{1..9999}" and through `like`, so a config is measured while it is read, and refused as
 * soon as it is too large. Each thread has at most one open account, because jansson's allocator,
 * which counts by itself, has no context argument. */
#pragma once

#include "memory/pool.h"

/* All zeros is an empty one. */
typedef struct {
    sf_pool *pool;    /* NULL before the daemon has one */
    uint64_t used;    /* never falls, so it also bounds the time that reading takes */
    uint64_t limit;   /* the config's own memory_limit, once that is known */
    uint64_t charged; /* to the pool */
} config_memory;

/* Replaces jansson's allocator for the whole process, and so is not for a library. */
void config_memory_count_json(void);

void config_memory_open(config_memory *self, sf_pool *pool);
void config_memory_close(void);

/* Counts `bytes` in this thread's open account, and fails if the total is too much. */
sf_result config_memory_add(uint64_t bytes, sf_error *error);

/* The same, for a copy of a string in a list. */
sf_result config_memory_add_string(const char *text, sf_error *error);

/* For a config that was read before there was a pool. */
sf_result config_memory_charge(config_memory *self, sf_pool *pool, sf_error *error);
void config_memory_refund(config_memory *self);
