/* The digests are stored formats: one is in entries' names, the other in streams' fingerprints. */
#include "daemon/config/cache.h"

#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/text.h"
#include "daemon/config/mapping.h"

#define DEFAULT_CACHE_LIMIT (64 * SF_GIB)

/* These have no say in what blocks a file gives. A key that is not listed is taken to have one. */
static const char *const beside_blocks[] = {"files",          "like",
                                            "batch_size",     "readers",
                                            "admins",         "roots",
                                            "timeout",        "retries",
                                            "max_bad_lines",  "mode",
                                            "shuffle_window", "stream_buffer",
                                            "max_rank_wait",  "merge_by_ins_id",
                                            "page_views",     "python",
                                            CACHE_KEYS,       NULL};
/* Nor have these, but the first release counted them, and its entries must still be found. */
static const char *const once_counted[] = {"table", "keys", "share", NULL};
static const char *const of_mapping[] = {"slots", "prefix", MAPPING_KEYS, NULL};

/* Of the keys that are among `names`, or else of the others. Their order does not count. */
static sf_result digest(json_t *dataset, const char *const *names, bool among, uint64_t *sum,
                        sf_error *error)
{
    const char *name;
    json_t *value;
    json_object_foreach (dataset, name, value) {
        if ((sf_word_index(names, name) >= 0) != among)
            continue;
        char *text = json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY);
        if (!text)
            return sf_fail_memory(error);
        *sum += XXH64(text, strlen(text), XXH64(name, strlen(name), 0));
        free(text);
    }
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
        SF_TRY(digest(at->value, of_mapping, true, &load_spec->mapping_digest, error));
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
    SF_TRY(digest(at->value, beside_blocks, false, &cache->identity, error));
    SF_TRY(digest(at->value, once_counted, true, &needless, error));
    cache->former_identity = cache->identity;
    cache->identity -= needless;
    return SF_OK;
}
