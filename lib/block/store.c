#include "block/store.h"

#include <stdlib.h>

typedef struct {
    sf_block_store store;
    sf_block_view whole;
} memory_store;

static sf_result pin(sf_block_store *store, sf_pin_request *request, sf_block_view **view,
                     sf_error *error)
{
    sf_block_view *whole = &SF_CONTAINER_OF(store, memory_store, store)->whole;
    request->stop = sf_min(request->stop, whole->blocks.records);
    *view = request->first < request->stop ? whole : NULL;
    return SF_OK;
}

static void release(sf_block_view *view)
{
}

static void free_store(sf_block_store *store)
{
    free(SF_CONTAINER_OF(store, memory_store, store));
}

sf_result sf_memory_store_new(const sf_blocks *blocks, sf_block_store **store, sf_error *error)
{
    static const sf_block_store_ops ops = {.pin = pin, .release = release, .free = free_store};
    memory_store *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (memory_store){.store = {.ops = &ops, .timer = -1},
                           .whole = {.store = &self->store, .blocks = *blocks}};
    *store = &self->store;
    return SF_OK;
}
