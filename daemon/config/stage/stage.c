#include "daemon/config/stage/stage.h"

#include <stdlib.h>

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

sf_result stages_config_prepare(const json_node *at, dataset_config *dataset, sf_error *error)
{
    for (const stage_config *const *stage = stage_configs; *stage; stage++)
        if ((*stage)->prepare)
            SF_TRY((*stage)->prepare(at, dataset, error));
    return SF_OK;
}

sf_result stages_config_read(const json_node *at, dataset_config *dataset, sf_error *error)
{
    for (const stage_config *const *stage = stage_configs; *stage; stage++)
        if ((*stage)->read)
            SF_TRY((*stage)->read(at, dataset, error));
    /* Keys that are absent add nothing, so a new stage changes no old fingerprint. */
    uint64_t *digest = &dataset->load_spec.format_spec.stages_digest;
    for (size_t i = 0; stage_key(i); i++)
        SF_TRY(cfg_add_to_digest(cfg_member(at, stage_key(i)), digest, error));
    return SF_OK;
}
