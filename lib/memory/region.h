/* A zeroed array that counts against the memory limit and, unlike an arena's, is freed singly. */
#pragma once

#include "memory/pages.h"
#include "memory/pool.h"

/* All zeros is an empty region. */
typedef struct {
    void *at;
    size_t bytes, charged;
    sf_pool *pool;
    sf_account account;
} sf_region;

sf_result sf_region_allocate(sf_region *region, sf_pool *pool, sf_account account, size_t bytes,
                             sf_error *error);

/* Reserves address space only. sf_region_use charges a prefix, which may then be touched. */
sf_result sf_region_reserve(sf_region *region, sf_pool *pool, sf_account account, size_t bytes,
                            sf_error *error);
sf_result sf_region_use(sf_region *region, size_t first_bytes, sf_error *error);

/* For a new region that is read before it is written, as a hash table is. A read would map the
 * kernel's zero page, and replacing that interrupts every thread to flush its TLB. */
void sf_region_touch(const sf_region *region);

void sf_region_free(sf_region *region);
