#include "daemon/config/stage/stage.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

sf_result stage_append(dataset_config *dataset, const sf_stage *stage, size_t bytes,
                       sf_error *error)
{
    sf_stages *stages = &dataset->load_spec.format_spec.stages;
    sf_stage *copy = sf_vec_reserve(stages, 1) ? malloc(bytes) : NULL;
    if (!copy)
        return sf_fail_memory(error);
    stages->at[stages->count++] = memcpy(copy, stage, bytes);
    return config_memory_add(bytes, error);
}

const char *stage_key(size_t nth)
{
    for (const stage_config *const *stage = stage_configs; *stage; stage++)
        for (const char *const *key = (*stage)->keys; key && *key; key++)
            if (nth-- == 0)
                return *key;
    return NULL;
}

/* A stored format. Keys that are absent add nothing, so a new stage changes no old fingerprint. */
static sf_result digest_keys(const json_node *at, uint64_t *sum, sf_error *error)
{
    const char *key;
    for (size_t i = 0; (key = stage_key(i)); i++) {
        const json_t *value = cfg_member(at, key).value;
        if (!value)
            continue;
        char *text = json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY);
        if (!text)
            return sf_fail_memory(error);
        *sum += XXH64(text, strlen(text), XXH64(key, strlen(key), 0));
        free(text);
    }
    return SF_OK;
}

sf_result stages_config_read(const json_node *at, dataset_config *dataset, sf_error *error)
{
    for (const stage_config *const *stage = stage_configs; *stage; stage++)
        SF_TRY((*stage)->read(at, dataset, error));
    return digest_keys(at, &dataset->load_spec.format_spec.stages_digest, error);
}
