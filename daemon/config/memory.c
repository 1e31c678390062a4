#include "daemon/config/memory.h"

#include <jansson.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define MAX_BYTES (256 * SF_MIB)
#define FREE_BYTES (8 * SF_MIB) /* so an ordinary config can be read when the pool is full */
#define MALLOC_OVERHEAD 16
#define ADVICE "have fewer datasets or slots, or name folders in place of their files"

static _Thread_local config_memory *current;

/* It never refuses, because jansson's lexer can abort when an allocation fails. */
static void *counting_malloc(size_t bytes)
{
    if (current)
        current->used += bytes + MALLOC_OVERHEAD;
    return malloc(bytes);
}

static void install_allocator(void)
{
    json_set_alloc_funcs(counting_malloc, free);
}

void config_memory_count_json(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_allocator);
}

void config_memory_open(config_memory *self, sf_pool *pool)
{
    *self = (config_memory){.pool = pool, .limit = UINT64_MAX};
    current = self;
}

void config_memory_close(void)
{
    current = NULL;
}

static uint64_t chargeable(const config_memory *self)
{
    return self->used - sf_min(self->used, FREE_BYTES);
}

sf_result config_memory_charge(config_memory *self, sf_pool *pool, sf_error *error)
{
    uint64_t more = chargeable(self) - self->charged;
    self->pool = pool;
    if (more && sf_pool_charge(pool, SF_PASSES, more, error) != SF_OK)
        return sf_fail(error, SF_LIMIT,
                       "the config takes more than the %s that memory_limit has room for: release "
                       "a pass, " ADVICE,
                       sf_format_size(self->charged + FREE_BYTES).text);
    self->charged += more;
    return SF_OK;
}

sf_result config_memory_add(uint64_t bytes, sf_error *error)
{
    current->used += bytes;
    if (current->used > MAX_BYTES)
        return sf_fail(error, SF_LIMIT, "the config takes more than %zu MiB of memory: " ADVICE,
                       MAX_BYTES / SF_MIB);
    if (chargeable(current) > current->limit)
        return sf_fail(error, SF_LIMIT,
                       "the config takes more memory than its memory_limit: raise that, " ADVICE);
    return current->pool ? config_memory_charge(current, current->pool, error) : SF_OK;
}

sf_result config_memory_add_string(const char *text, sf_error *error)
{
    return config_memory_add(sizeof text + strlen(text) + MALLOC_OVERHEAD, error);
}

void config_memory_refund(config_memory *self)
{
    if (self->charged)
        sf_pool_refund(self->pool, SF_PASSES, self->charged);
    self->charged = 0;
}
