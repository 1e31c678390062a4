#include "daemon/config/file.h"

#include <libgen.h>
#include <limits.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#include "daemon/config/dataset.h"
#include "daemon/config/format.h"
#include "daemon/config/table.h"
#include "daemon/core/machine.h"

#define DEFAULT_SOCKET "slotfeed.sock"
#define DEFAULT_RECYCLE_LIMIT SF_GIB
#define DEFAULT_PER_USER 1024
#define DEFAULT_PASSES 4096
#define MOST_PER_USER 1000000
#define MAX_TABLES 1024

static const char *const top_keys[] = {"datasets",
                                       "socket",
                                       "socket_group",
                                       "metrics",
                                       "threads",
                                       "max_commands",
                                       "max_connections",
                                       "max_readers",
                                       "idle_timeout",
                                       "memory_limit",
                                       "recycle_limit",
                                       "resident_limit",
                                       "portable_parser",
                                       "tables",
                                       "max_chunks",
                                       "max_passes",
                                       "user_memory_limit",
                                       "all_users_memory_limit",
                                       NULL};

static void set_defaults(config *self)
{
    machine offered = machine_get();
    self->threads = sf_min(offered.cpus, SF_MAX_THREADS);
    self->memory_limit = offered.memory;
    self->recycle_limit = DEFAULT_RECYCLE_LIMIT;
    self->max_connections = self->max_readers = DEFAULT_PER_USER;
    self->socket_group = NO_GROUP;
}

static sf_result read_socket(config *self, const json_node *root, sf_error *error)
{
    const char *path = DEFAULT_SOCKET;
    SF_TRY(cfg_string(cfg_member(root, "socket"), &path, error));
    self->socket = path[0] == '@' ? strdup(path) : config_path(self, path);
    return self->socket ? SF_OK : sf_fail_memory(error);
}

static sf_result read_address(json_node at, ip_address *address, sf_error *error)
{
    const char *text = NULL;
    SF_TRY(cfg_string(at, &text, error));
    if (!text)
        return SF_OK;
    char host[INET6_ADDRSTRLEN] = "", digits[6] = "";
    int used = 0;
    bool is_v6 = sscanf(text, "[%45[^]]]:%5[0-9]%n", host, digits, &used) == 2;
    bool parsed = is_v6 || sscanf(text, "%45[^:]:%5[0-9]%n", host, digits, &used) == 2;
    int port = (int)strtol(digits, NULL, 10);
    if (parsed && !text[used] && port <= UINT16_MAX &&
        (is_v6 ? uv_ip6_addr(host, port, &address->v6) : uv_ip4_addr(host, port, &address->v4)) ==
            0)
        return SF_OK;
    return cfg_fail(&at, error, "'%s' is not an IP address and a port, such as \"127.0.0.1:9464\"",
                    text);
}

static sf_result read_limits(config *self, const json_node *root, sf_error *error)
{
    SF_TRY(cfg_integer(cfg_member(root, "threads"), 1, SF_MAX_THREADS, &self->threads, error));
    self->max_commands = self->threads;
    SF_TRY(cfg_integer(cfg_member(root, "max_commands"), 1, SF_MAX_THREADS, &self->max_commands,
                       error));
    SF_TRY(cfg_size(cfg_member(root, "memory_limit"), &self->memory_limit, error));
    SF_TRY(cfg_size(cfg_member(root, "recycle_limit"), &self->recycle_limit, error));
    SF_TRY(cfg_size(cfg_member(root, "resident_limit"), &self->resident_limit, error));
    SF_TRY(cfg_integer(cfg_member(root, "max_connections"), 1, MOST_PER_USER,
                       &self->max_connections, error));
    SF_TRY(
        cfg_integer(cfg_member(root, "max_readers"), 1, MOST_PER_USER, &self->max_readers, error));
    return cfg_duration(cfg_member(root, "idle_timeout"), &self->idle_timeout_ns, error);
}

static sf_result read_budgets(config *self, const json_node *root, sf_error *error)
{
    self->max_passes = self->max_chunks = DEFAULT_PASSES;
    SF_TRY(cfg_integer(cfg_member(root, "max_passes"), 2, MOST_PER_USER, &self->max_passes, error));
    SF_TRY(cfg_integer(cfg_member(root, "max_chunks"), 1, MOST_PER_USER, &self->max_chunks, error));
    self->user_memory_limit = self->memory_limit / 4;
    SF_TRY(cfg_size(cfg_member(root, "user_memory_limit"), &self->user_memory_limit, error));
    self->all_users_memory_limit = sf_max(self->memory_limit / 2, self->user_memory_limit);
    return cfg_size(cfg_member(root, "all_users_memory_limit"), &self->all_users_memory_limit,
                    error);
}

static sf_result read_keys(config *self, const json_node *root, sf_error *error)
{
    set_defaults(self);
    SF_TRY(cfg_object(root, top_keys, error));
    SF_TRY(read_socket(self, root, error));
    SF_TRY(users_read_group(cfg_member(root, "socket_group"), &self->socket_group, error));
    SF_TRY(read_address(cfg_member(root, "metrics"), &self->metrics, error));
    SF_TRY(read_limits(self, root, error));
    SF_TRY(read_budgets(self, root, error));
    SF_TRY(cfg_boolean(cfg_member(root, "portable_parser"), &self->portable_parser, error));
    self->memory.limit = self->memory_limit;
    json_node tables = cfg_member(root, "tables");
    if (json_object_size(tables.value) > MAX_TABLES)
        return cfg_fail(&tables, error, "a config has at most %d", MAX_TABLES);
    SF_TRY(tables_config_read(tables, self, error));
    json_node datasets = cfg_member(root, "datasets");
    SF_TRY(datasets_config_inherit(&datasets, error));
    return datasets_config_read(self, datasets, error);
}

sf_result config_read(const char *path, const char *directory, sf_pool *pool, config **out,
                      sf_error *error)
{
    config *self = calloc(1, sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    self->references = 1;

    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    json_node root = {0};
    config_memory_count_json();
    config_memory_open(&self->memory, pool);
    sf_result result = cfg_read_file(path, &root.value, error);
    if (result == SF_OK &&
        !(self->directory = realpath(directory ? directory : dirname(copy), NULL)))
        result = sf_fail_errno(error, "cannot find its folder");
    if (result == SF_OK)
        result = read_keys(self, &root, error);
    config_memory_close();
    json_decref(root.value);
    if (result == SF_OK) {
        *out = self;
        return SF_OK;
    }
    if (!directory) /* otherwise the path is a descriptor's, and tells the user nothing */
        sf_error_within(error, "%s", path);
    config_unreference(self);
    return result;
}

sf_list_options config_list_options(const dataset_config *dataset)
{
    const sf_load_spec *spec = &dataset->load_spec;
    bool uses_python = spec->python || sf_format_of(&spec->format_spec)->flags & SF_FORMAT_DECODED;
    return (sf_list_options){.directory = spec->directory,
                             .can_download = dataset->download != NULL,
                             .lists_hdfs_globs = uses_python,
                             .store = {.python = spec->python,
                                       .directory = spec->directory,
                                       .timeout_ns = spec->timeout_ns},
                             .cache = dataset->cache,
                             .skips_markers = true,
                             .is_live = dataset->follow.journal};
}

sf_result config_list_files(const dataset_config *dataset, const sf_list_options *how,
                            const sf_strings *patterns, sf_files *files, sf_files *depends,
                            sf_error *error)
{
    const sf_strings *wanted = &dataset->cache_depends;
    sf_list_options own = {.directory = dataset->load_spec.directory, .store = how->store};
    *files = *depends = (sf_files){0};
    SF_TRY(format_config_check(dataset, error));
    if (wanted->count &&
        sf_files_expand(&own, wanted->at, wanted->count, depends, error) != SF_OK) {
        sf_error_within(error, "cache_depends");
        return error->result;
    }
    SF_TRY(sf_files_expand(how, patterns->at, patterns->count, files, error));
    files->signature += depends->signature;
    return SF_OK;
}

sf_result config_sign_files(config *self, sf_pool *pool, sf_error *error)
{
    for (size_t i = 0; i < self->datasets.count; i++) {
        dataset_config *dataset = &self->datasets.at[i];
        sf_files files, depends;
        sf_list_options how = config_list_options(dataset);
        how.pool = pool;
        how.account = SF_BUFFERS;
        sf_result result =
            config_list_files(dataset, &how, &dataset->files, &files, &depends, error);
        sf_files_free(&depends);
        if (result != SF_OK) {
            sf_error_within(error, "datasets.%s.files", dataset->name);
            return result;
        }
        dataset->loaded_signature = files.signature;
        sf_files_free(&files);
    }
    return SF_OK;
}

config *config_reference(config *self)
{
    self->references++;
    return self;
}

void config_unreference(config *self)
{
    if (!self || --self->references)
        return;
    datasets_config_free(self);
    tables_config_free(self);
    free(self->directory);
    free(self->socket);
#ifndef SF_SANITIZED /* there, glibc's heap has never been set up */
    if (self->memory.charged)
        malloc_trim(0);
#endif
    config_memory_refund(&self->memory);
    free(self);
}
