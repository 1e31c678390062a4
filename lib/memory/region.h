/* An array that is freed by itself, unlike a shard's, and counts against the memory limit. */
#pragma once

#include "memory/pool.h"

#define SF_HUGE_PAGE (2 * SF_MIB)

/* Address space of zeros, in huge pages where offered, for munmap to free. `bytes` is a multiple
 * of SF_HUGE_PAGE. NULL with errno on failure. */
void *sf_pages_map(size_t bytes);

/* All zeros is an empty one. */
typedef struct {
    void *at;
    size_t bytes, charged;
    sf_pool *pool;
    sf_account account;
} sf_region;

/* It holds zeros. */
sf_result sf_region_allocate(sf_region *region, sf_pool *pool, sf_account account, size_t bytes,
                             sf_error *error);

/* The same, but only the bytes that sf_region_use has been told of may be touched, and count. */
sf_result sf_region_reserve(sf_region *region, sf_pool *pool, sf_account account, size_t bytes,
                            sf_error *error);
sf_result sf_region_use(sf_region *region, size_t first_bytes, sf_error *error);

void sf_region_free(sf_region *region);
