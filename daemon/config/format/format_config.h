/* The config side of a format that has keys or checks of its own, listed in registry.def. Other
 * formats need none. */
#pragma once

#include "daemon/config/config.h"

/* All but `format` may be NULL. `at` is the dataset's object. */
typedef struct {
    const sf_format_ops *format;
    const char *implied_by; /* a key that makes this format the default */

    /* For a dataset of another format: refuses this one's keys, or checks their types. */
    sf_result (*check_unused_keys)(const json_node *at, sf_error *error);

    /* Before the mapping is read, and after. They may set the spec's `options`, and the command
     * line of the format's child process in `dataset->plugin`. */
    sf_result (*read)(const json_node *at, const config *top, dataset_config *dataset,
                      sf_error *error);
    sf_result (*finish)(const json_node *at, dataset_config *dataset, sf_error *error);
    void (*free_options)(void *options);

    /* See format_config_check and format_config_digest. */
    sf_result (*check)(const dataset_config *dataset, sf_error *error);
    uint64_t (*digest)(const dataset_config *dataset);
} format_config;

/* NULL-ended. */
extern const format_config *const format_configs[];
