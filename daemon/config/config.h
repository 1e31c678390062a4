#pragma once

#include <netinet/in.h>

#include "daemon/config/memory.h"
#include "daemon/config/mode.h"
#include "daemon/config/users.h"
#include "keys/key_fields.h"
#include "load/load_spec.h"
#include "source/files.h"
#include "table/table.h"

#define MAX_HOSTS 4096

typedef struct dataset_config {
    char *name;
    const dataset_mode *mode;
    void *mode_config;              /* the mode's own, or NULL */
    sf_schema schema, input_schema; /* see sf_paddle_rules */
    sf_strings files;
    sf_load_spec load_spec; /* it points into the rest */
    char *download;
    sf_mapping mapping;
    sf_strings plugin; /* the command line of that, or of the Parquet reader */
    char *cache;
    sf_strings cache_depends;
    uint64_t batch_size;
    uint64_t pv_batch_size; /* 0 without page views */

    uint64_t shuffle_window, stream_buffer, max_rank_wait_ns;

    struct {
        bool is_on;           /* its loads are one host's part, and wait for an exchange to merge */
        uint32_t host, hosts; /* 0 hosts if the files are all its own */
    } share;

    sf_key_fields key_fields;
    bool prepares_keys; /* with each load, and not only when asked */
    char *table;

    users readers, admins;
    sf_strings roots;

    json_t *definition; /* all its keys, inherited ones too, that decide what a load gives */

    uint64_t loaded_signature; /* of `files`, when the daemon last loaded them; or 0 */
    bool is_staged;            /* the reload that read this has a load of it */
} dataset_config;

static inline bool dataset_can(const dataset_config *dataset, unsigned wanted)
{
    return (dataset->mode->capabilities & wanted) == wanted;
}

typedef struct {
    const char *name;
    dataset_config *dataset;
} dataset_entry;

typedef struct {
    char *name;
    sf_row_table_spec spec; /* it owns the descriptor */
    char *file;             /* absolute, or NULL */
    bool file_exists;       /* when the config was read */
    bool saves_on_stop, saves_on_commit;
    uint64_t max_rank_wait_ns;
    users readers, writers;
} table_config;

typedef union {
    struct sockaddr any; /* AF_UNSPEC for none */
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} ip_address;

/* Shared by the passes that were loaded under it. Only the loop counts references. */
typedef struct config {
    size_t references;
    char *directory; /* absolute; relative paths and commands start here */
    char *socket;
    gid_t socket_group;
    ip_address metrics;
    uint64_t threads, max_commands;
    uint64_t max_connections, max_readers, max_chunks; /* for each user */
    uint64_t idle_timeout_ns;                          /* 0 for none */
    uint64_t memory_limit, recycle_limit, resident_limit;
    uint64_t max_passes;                                /* besides chunks */
    uint64_t user_memory_limit, all_users_memory_limit; /* see budgets.h */
    bool portable_parser;
    SF_VEC(dataset_config) datasets;
    dataset_entry *by_name; /* sorted */
    SF_VEC(table_config) tables;
    config_memory memory;
} config;

/* `directory` is NULL for the file's own. `pool`, unless NULL, is charged for a large config, and
 * must outlive it. */
sf_result config_read(const char *path, const char *directory, sf_pool *pool, config **out,
                      sf_error *error);

/* How the dataset's own files are listed. */
sf_listing config_listing(const dataset_config *dataset);

/* As sf_files_expand, but it also lists what they depend on: cache_depends and the plug-in. Their
 * signature changes with those too. Slow. */
sf_result config_list_files(const dataset_config *dataset, const sf_listing *how,
                            const sf_strings *patterns, sf_files *files, sf_files *depends,
                            sf_error *error);

/* Lists the files of every dataset to set its signature. `pool` may be NULL. Slow. */
sf_result config_sign_files(config *self, sf_pool *pool, sf_error *error);

config *config_reference(config *self);
void config_unreference(config *self);

/* NULL if there is none, and then `error`, unless NULL, says which there are. */
dataset_config *config_dataset(const config *self, const char *name, sf_error *error);

/* NULL if there is none. */
table_config *config_table(const config *self, const char *name);

/* Makes a path of the config's absolute. NULL if memory ran out. */
char *config_path(const config *self, const char *path);
