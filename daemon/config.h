#pragma once

#include <jansson.h>

#include "schema/schema.h"

typedef struct {
    char *name;
    sf_schema schema;
    SF_VEC(char *) files; /* these and `command` point into `definition` */
    const char *command;
    uint64_t batch_size, max_bad_lines;
    json_t *definition; /* all its keys, inherited ones too, that decide what a load gives */

    uint64_t loaded_signature; /* of `files`, when the daemon last set out to load them; or 0 */
} dataset_config;

/* Shared by the passes that were loaded under it. Only the loop counts references. */
typedef struct {
    size_t references;
    char *directory; /* absolute; relative paths and commands start here */
    char *socket;
    uint64_t threads, max_commands;
    uint64_t memory_limit, recycle_limit, resident_limit;
    bool portable_parser;
    SF_VEC(dataset_config) datasets;
} config;

/* `directory` is NULL for the file's own. */
sf_result config_read(const char *path, const char *directory, config **out, sf_error *error);

/* Lists the files of every dataset to set its signature. Slow. */
sf_result config_sign_files(config *self, sf_error *error);

config *config_reference(config *self);
void config_unreference(config *self);

/* NULL if there is none, and then `error`, unless NULL, says which there are. */
dataset_config *config_dataset(const config *self, const char *name, sf_error *error);
