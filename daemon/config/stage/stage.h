/* The config side of stages (see lib/transform/stage.h). A stage is one file with a stage_config,
 * and its line in registry.def, whose order is the stages'. tests/extension/stage.c is a small
 * example. */
#pragma once

#include "daemon/config/config.h"

typedef struct {
    /* The dataset keys that the stage adds, NULL-ended. Their values count in the cache's identity
     * and in a stream's fingerprint. */
    const char *const *keys;

    /* A stage has one of these, which is called for every dataset of records, and calls
     * stage_append if the dataset wants the stage. `at` is the dataset's object. `prepare` comes
     * before the schemas are finished, and may add hidden slots; `read` comes after. */
    sf_result (*prepare)(const json_node *at, dataset_config *dataset, sf_error *error);
    sf_result (*read)(const json_node *at, dataset_config *dataset, sf_error *error);
} stage_config;

/* NULL-ended. */
extern const stage_config *const stage_configs[];

/* Gives the dataset a copy of the `bytes` of settings that start with `stage`. They own nothing,
 * but may point into the dataset. */
sf_result stage_append(dataset_config *dataset, const sf_stage *stage, size_t bytes,
                       sf_error *error);

sf_result stages_config_prepare(const json_node *at, dataset_config *dataset, sf_error *error);
sf_result stages_config_read(const json_node *at, dataset_config *dataset, sf_error *error);

/* The keys of all stages in turn, and then NULL. */
const char *stage_key(size_t nth);
