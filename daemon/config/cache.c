/* The digests here are stored formats: one is in cache entries' names, the other
 * in streams' fingerprints. */
#include "daemon/config/cache.h"

#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "daemon/config/feature/hidden.h"
#include "daemon/config/keys.h"

#define DEFAULT_CACHE_LIMIT (64 * SF_GIB)

/* Adds up the keys whose flags, masked, are `wanted`. */
static sf_result digest(const json_node *dataset, unsigned mask, unsigned wanted, uint64_t *sum,
                        sf_error *error)
{
    const char *name;
    json_t *value;
    json_object_foreach (dataset->value, name, value)
        if ((key_flags(name) & mask) == wanted)
            SF_TRY(cfg_add_to_digest(cfg_member(dataset, name), sum, error));
    return SF_OK;
}

sf_result cache_config_read(const json_node *at, dataset_config *dataset, sf_error *error)
{
    sf_load_spec *load_spec = &dataset->load_spec;
    sf_cache_spec *cache = &load_spec->cache;
    const char *folder = "";
    cache->limit = DEFAULT_CACHE_LIMIT;
    SF_TRY(cfg_string(cfg_member(at, "cache"), &folder, error));
    SF_TRY(cfg_size(cfg_member(at, "cache_limit"), &cache->limit, error));
    SF_TRY(cfg_boolean(cfg_member(at, "cache_remote"), &cache->remote, error));
    SF_TRY(cfg_strings(cfg_member(at, "cache_depends"), &dataset->cache_depends, error));
    if (load_spec->format_spec.mapping)
        SF_TRY(digest(at, IN_MAPPING, IN_MAPPING, &load_spec->mapping_digest, error));
    if (!folder[0])
        return SF_OK;
    bool is_relative = folder[0] != '/';
    if (asprintf(&dataset->cache, "%s%s%s", is_relative ? load_spec->directory : "",
                 is_relative ? "/" : "", folder) < 0) {
        dataset->cache = NULL;
        return sf_fail_memory(error);
    }
    cache->folder = dataset->cache;
    if (load_spec->command) /* the same words may be another program in another folder */
        cache->identity = XXH64(load_spec->directory, strlen(load_spec->directory), 0);
    uint64_t needless = 0;
    cache->identity += hidden_slots_digest(dataset);
    SF_TRY(digest(at, NOT_IN_BLOCKS, 0, &cache->identity, error));
    SF_TRY(digest(at, ONCE_IN_BLOCKS, ONCE_IN_BLOCKS, &needless, error));
    cache->former_identity = cache->identity;
    cache->identity -= needless;
    return SF_OK;
}
