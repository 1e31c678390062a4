/* The config side of stages (see lib/transform/stage.h). A stage is one file with a stage_config,
 * and its line in registry.def, whose order is the stages'. tests/extension/stage.c is a small
 * example. */
#pragma once

#include "daemon/config/config.h"

typedef struct {
    /* The dataset keys that the stage adds, NULL-ended. Their values count in the cache's identity
     * and in a stream's fingerprint. */
    const char *const *keys;

    /* Called for every dataset of records, once its schemas are known. If the dataset wants the
     * stage, this calls stage_append. `at` is the dataset's object. */
    sf_result (*read)(const json_node *at, dataset_config *dataset, sf_error *error);
} stage_config;

/* NULL-ended. */
extern const stage_config *const stage_configs[];

/* Gives the dataset a copy of the `bytes` of settings that start with `stage`. They own nothing,
 * but may point into the dataset. */
sf_result stage_append(dataset_config *dataset, const sf_stage *stage, size_t bytes,
                       sf_error *error);

sf_result stages_config_read(const json_node *at, dataset_config *dataset, sf_error *error);

/* The keys of all stages in turn, and then NULL. */
const char *stage_key(size_t nth);
