/* The keys "plugin" and "plugin_options". */
#include "format/plugin/plugin.h"

#include <unistd.h>

#include "daemon/config/format/format_config.h"
#include "daemon/config/plugin_command.h"

static sf_result read_keys(const json_node *at, bool is_used, const char **library,
                           const char **options, sf_error *error)
{
    json_node plugin = cfg_member(at, "plugin");
    *library = NULL;
    *options = "";
    SF_TRY(cfg_string(plugin, library, error));
    SF_TRY(cfg_string(cfg_member(at, "plugin_options"), options, error));
    if (is_used && !*library)
        return cfg_fail(&plugin, error, "is required: the path of a library");
    if (!is_used && *library)
        return cfg_fail(&plugin, error, "goes only with the format plugin");
    return SF_OK;
}

static sf_result check_unused_keys(const json_node *at, sf_error *error)
{
    const char *library, *options;
    return read_keys(at, false, &library, &options, error);
}

static sf_result read_command(const json_node *at, const config *top, dataset_config *dataset,
                              sf_error *error)
{
    const char *library, *options;
    SF_TRY(read_keys(at, true, &library, &options, error));
    if (!plugin_command(top->directory, library, options, &dataset->input_schema,
                        &dataset->plugin) ||
        !sf_strings_add(&dataset->cache_depends, plugin_library(&dataset->plugin)))
        return sf_fail_memory(error);
    return SF_OK;
}

static sf_result check_library(const dataset_config *dataset, sf_error *error)
{
    const char *library = plugin_library(&dataset->plugin);
    return access(library, F_OK) == 0 ? SF_OK
                                      : sf_fail_errno(error, "cannot find the plug-in %s", library);
}

static uint64_t digest(const dataset_config *dataset)
{
    return plugin_digest_of(&dataset->plugin);
}

const format_config plugin_format_config = {
    .format = &sf_format_plugin,
    .implied_by = "plugin",
    .check_unused_keys = check_unused_keys,
    .read = read_command,
    .check = check_library,
    .digest = digest,
};
