/* The keys "mix" and "epoch_records". */
#pragma once

#include "daemon/config/config.h"
#include "plan/mix_pattern.h"

#define SOURCE_COLUMN "source"

/* A mixture's `mode_config`. */
typedef struct {
    const char *names[SF_MAX_MIX_SOURCES];
    sf_mix_pattern pattern;
    uint64_t epoch_records; /* 0 for as many as the sources have */
} mix_config;

/* Those of its mode. */
sf_result mix_config_read(const json_node *at, dataset_config *dataset, sf_error *error);
sf_result mix_config_link(const json_node *at, const config *top, dataset_config *dataset,
                          sf_error *error);
void mix_config_free(void *mode_config);

/* Fails unless `other` can be a source beside `first`, whose slots and joins the mixture has. */
sf_result mix_check_source(const dataset_config *first, const dataset_config *other,
                           sf_error *error);
