#include "memory/region.h"

#include <stdlib.h>
#include <sys/mman.h>

#define SMALLEST_PAGE (4 * SF_KIB)

sf_result sf_region_reserve(sf_region *region, sf_pool *pool, sf_account account, size_t bytes,
                            sf_error *error)
{
    bool small = bytes < SF_HUGE_PAGE;
    bytes = small ? sf_max(bytes, 1) : sf_round_up(bytes, SF_HUGE_PAGE);
    void *at = small ? calloc(bytes, 1) : sf_pages_map(bytes);
    if (!at)
        return sf_fail_memory(error);
    *region = (sf_region){.at = at, .bytes = bytes, .pool = pool, .account = account};
    return SF_OK;
}

sf_result sf_region_use(sf_region *region, size_t first_bytes, sf_error *error)
{
    size_t resident = sf_min(sf_round_up(first_bytes, SF_HUGE_PAGE), region->bytes);
    if (resident <= region->charged)
        return SF_OK;
    SF_TRY(sf_pool_charge(region->pool, region->account, resident - region->charged, error));
    region->charged = resident;
    return SF_OK;
}

sf_result sf_region_allocate(sf_region *region, sf_pool *pool, sf_account account, size_t bytes,
                             sf_error *error)
{
    SF_TRY(sf_region_reserve(region, pool, account, bytes, error));
    sf_result result = sf_region_use(region, bytes, error);
    if (result != SF_OK)
        sf_region_free(region);
    return result;
}

void sf_region_touch(const sf_region *region)
{
    for (size_t at = 0; at < region->bytes; at += SMALLEST_PAGE)
        ((volatile char *)region->at)[at] = 0;
}

void sf_region_free(sf_region *region)
{
    if (region->bytes < SF_HUGE_PAGE)
        free(region->at);
    else
        munmap(region->at, region->bytes);
    if (region->charged)
        sf_pool_refund(region->pool, region->account, region->charged);
    *region = (sf_region){0};
}
