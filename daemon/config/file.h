/* Reading the config file, and listing the files that it names. */
#pragma once

#include "daemon/config/config.h"

/* `directory` is NULL for the file's own. `pool`, unless NULL, is charged for a large config, and
 * must outlive it. */
sf_result config_read(const char *path, const char *directory, sf_pool *pool, config **out,
                      sf_error *error);

/* How the dataset's own files are listed. */
sf_list_options config_list_options(const dataset_config *dataset);

/* As sf_files_expand, but it also lists what they depend on: cache_depends and the plug-in. Their
 * signature changes with those too. Slow. */
sf_result config_list_files(const dataset_config *dataset, const sf_list_options *how,
                            const sf_strings *patterns, sf_files *files, sf_files *depends,
                            sf_error *error);

/* Lists the files of every dataset to set its signature. `pool` may be NULL. Slow. */
sf_result config_sign_files(config *self, sf_pool *pool, sf_error *error);

config *config_reference(config *self);
void config_unreference(config *self);
