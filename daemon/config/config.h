/* A config once it has been read. The other files here each read some of its keys. */
#pragma once

#include <netinet/in.h>

#include "daemon/config/feature_config.h"
#include "daemon/config/memory.h"
#include "daemon/config/mode.h"
#include "daemon/config/users.h"
#include "keys/key_fields.h"
#include "load/load_spec.h"
#include "source/files.h"
#include "stream/follower.h"
#include "table/table.h"

#define MAX_HOSTS 4096

typedef struct dataset_config {
    char *name;
    const dataset_mode *mode;
    void *mode_config;              /* the mode's own, or NULL */
    sf_schema schema, input_schema; /* see sf_paddle_rules */
    sf_strings files;
    bool is_like_another;
    sf_load_spec load_spec; /* it points into the rest */
    char *download;
    sf_mapping mapping;
    feature_config features;
    sf_strings plugin; /* the command line of the format's child process, if it has one */
    char *cache;
    sf_strings cache_depends;
    uint64_t batch_size;
    uint64_t pv_batch_size; /* 0 without page views */

    /* See order.h. A window or a slice of 0 is for the pass to choose. */
    uint64_t shuffle_window, shuffle_slice, stream_buffer, max_rank_wait_ns;
    const char *shuffle_within; /* or NULL */
    uint32_t files_at_once;     /* with "shuffle_files"; or 0 */
    struct {
        char *journal; /* absolute; NULL unless it follows */
        uint64_t settle_ns, rescan_ns;
        SF_VEC(sf_file_stop) stops;
    } follow;

    struct {
        bool is_on;           /* its loads are one host's part, and wait for an exchange to merge */
        uint32_t host, hosts; /* 0 hosts if the files are all its own */
    } share;

    sf_key_fields key_fields;
    bool prepares_keys; /* with each load, and not only when asked */
    char *table;

    users readers, admins;
    sf_strings roots;

    json_t *definition; /* the keys whose change calls for a new load, inherited ones too */

    uint64_t loaded_signature; /* of `files`, when the daemon last loaded them; or 0 */
    bool was_released;         /* so only a `load` may give it a pass again */
    bool has_standby;          /* the reload that read this has a load of it */
} dataset_config;

static inline bool dataset_can(const dataset_config *dataset, unsigned wanted)
{
    return (dataset->mode->capabilities & wanted) == wanted;
}

/* Whether it can be loaded without a client's files. */
static inline bool dataset_has_input(const dataset_config *dataset)
{
    return dataset->files.count || dataset_can(dataset, HAS_SOURCES);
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
    uint64_t user_memory_limit, all_users_memory_limit; /* see daemon/auth/budget.h */
    bool portable_parser;
    SF_VEC(dataset_config) datasets;
    dataset_entry *by_name; /* sorted */
    SF_VEC(table_config) tables;
    json_t *join_keys; /* while it is read: by side dataset, the keys that it is joined by */
    config_memory memory;
} config;

/* Once `by_name` has an entry for each dataset. */
void config_sort_datasets(config *self);

/* NULL if there is none, and then `error`, unless NULL, says which there are. */
dataset_config *config_dataset(const config *self, const char *name, sf_error *error);

/* NULL if there is none. */
table_config *config_table(const config *self, const char *name);

/* Makes a path of the config's absolute. NULL if memory ran out. */
char *config_path(const config *self, const char *path);
