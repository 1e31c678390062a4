/* A dataset's "format", and the keys that go with it. */
#pragma once

#include "daemon/config/config.h"

/* Call it once the schemas have been read. */
sf_result format_config_read(const json_node *at, const config *top, dataset_config *dataset,
                             sf_error *error);

/* Frees the format's options and the stages. */
void format_config_free(dataset_config *dataset);

/* Fails if something that the format needs on disk is missing. Slow. */
sf_result format_config_check(const dataset_config *dataset, sf_error *error);

/* Gives the digest of the user's code that parses the files. False if there is none. */
bool format_config_digest(const dataset_config *dataset, uint64_t *digest);

/* Which format the dataset has. It comes before the slots are read. */
sf_result format_config_choose(const json_node *at, const sf_format_ops **format, sf_error *error);
