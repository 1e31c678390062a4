#include "daemon/config/keys.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/config/stage/stage.h"

#define MAX_STAGE_KEYS 64

/* Registered stages add their own keys, which have no flags. */
static const struct {
    const char *name;
    unsigned flags;
} keys[] = {
    {"files", NOT_IN_BLOCKS},
    {"like", ANY_MODE | NOT_IN_BLOCKS | NO_RELOAD},
    {"batch_size", ANY_MODE | NOT_IN_BLOCKS | NO_RELOAD},

    /* Reading the files */
    {"pipe_command", ANY_MODE},
    {"download_command", ANY_MODE},
    {"python", ANY_MODE | NOT_IN_BLOCKS},
    {"timeout", ANY_MODE | NOT_IN_BLOCKS | WHILE_READING},
    {"retries", ANY_MODE | NOT_IN_BLOCKS | WHILE_READING},
    {"max_bad_lines", ANY_MODE | NOT_IN_BLOCKS},

    /* Formats */
    {"format", IN_EXPORT},
    {"plugin", 0},
    {"plugin_options", 0},
    {"delimiter", IN_MAPPING},
    {"header", IN_MAPPING},
    {"columns", ANY_MODE | IN_MAPPING},
    {"quoting", IN_MAPPING},
    {"decimal", IN_MAPPING},
    {"missing", IN_MAPPING},

    /* Records */
    {"slots", IN_MAPPING},
    {"prefix", IN_MAPPING},
    {"dialect", IN_EXPORT},
    {"uid_slot", 0},
    {"input_type", IN_EXPORT},
    {"sample_rate", 0},
    {"sample_seed", 0},
    {"merge_by_ins_id", NOT_IN_BLOCKS},
    {"page_views", NOT_IN_BLOCKS},

    /* After the blocks. The hidden slots that they add are counted apart. */
    {"splits", NOT_IN_BLOCKS},
    {"downsample", NOT_IN_BLOCKS},
    {"fit", NOT_IN_BLOCKS},
    {"join", NOT_IN_BLOCKS | IN_EXPORT},
    {"histories", NOT_IN_BLOCKS | IN_EXPORT},
    {"groups", NOT_IN_BLOCKS},

    /* Kinds of pass */
    {"mode", NOT_IN_BLOCKS},
    {"shuffle_window", NOT_IN_BLOCKS},
    {"shuffle_slice", NOT_IN_BLOCKS},
    {"shuffle_within", NOT_IN_BLOCKS},
    {"shuffle_files", NOT_IN_BLOCKS},
    {"follow", NOT_IN_BLOCKS},
    {"stream_buffer", NOT_IN_BLOCKS},
    {"max_rank_wait", NOT_IN_BLOCKS},
    {"graph", ANY_MODE},
    {"mix", ANY_MODE},
    {"epoch_records", ANY_MODE},
    {"share", ONCE_IN_BLOCKS},

    /* The cache */
    {"cache", NOT_IN_BLOCKS},
    {"cache_limit", NOT_IN_BLOCKS},
    {"cache_depends", NOT_IN_BLOCKS},
    {"cache_remote", NOT_IN_BLOCKS},

    /* Tables */
    {"keys", ANY_MODE | ONCE_IN_BLOCKS},
    {"table", ANY_MODE | ONCE_IN_BLOCKS | NO_RELOAD},

    /* Access */
    {"readers", ANY_MODE | NOT_IN_BLOCKS | NO_RELOAD},
    {"admins", ANY_MODE | NOT_IN_BLOCKS | NO_RELOAD},
    {"roots", ANY_MODE | NOT_IN_BLOCKS | NO_RELOAD},
};

unsigned key_flags(const char *name)
{
    for (size_t i = 0; i < SF_COUNT(keys); i++)
        if (strcmp(keys[i].name, name) == 0)
            return keys[i].flags;
    return 0;
}

sf_result keys_check(const json_node *dataset, const dataset_mode *mode, sf_error *error)
{
    bool has_slots = !mode || mode->capabilities & HAS_SLOTS;
    const char *allowed[SF_COUNT(keys) + MAX_STAGE_KEYS + 1] = {NULL};
    size_t count = 0;
    for (size_t i = 0; i < SF_COUNT(keys); i++)
        if (has_slots || keys[i].flags & ANY_MODE)
            allowed[count++] = keys[i].name;
    for (size_t i = 0; has_slots && i < MAX_STAGE_KEYS && stage_key(i); i++)
        allowed[count++] = stage_key(i);
    return cfg_object(dataset, allowed, error);
}
