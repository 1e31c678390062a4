#include "daemon/config/format.h"

#include "daemon/config/mapping.h"
#include "daemon/config/parquet_command.h"
#include "daemon/config/plugin_command.h"

static const char *const formats[] = {
    "multislot", "multislot-binary", "plugin", "name:value", "value:name",
    "libsvm",    "libffm",           "csv",    "parquet",    NULL};

sf_result format_config_read(const json_node *at, const config *top, dataset_config *dataset,
                             sf_error *error)
{
    json_node plugin = cfg_member(at, "plugin");
    const char *library = NULL, *options = "", *python = NULL;
    int format = plugin.value ? SF_PLUGIN : SF_MULTISLOT;
    SF_TRY(cfg_choice(cfg_member(at, "format"), formats, &format, error));
    SF_TRY(cfg_string(plugin, &library, error));
    SF_TRY(cfg_string(cfg_member(at, "plugin_options"), &options, error));
    if ((format == SF_PLUGIN) != (library != NULL))
        return cfg_fail(&plugin, error,
                        library ? "goes only with the format plugin"
                                : "is required: the path of a library");
    dataset->load_spec.format_spec.format = (sf_format)format;
    SF_TRY(mapping_config_read(at, dataset, error));
    SF_TRY(cfg_string(cfg_member(at, "python"), &python, error));
    if (library && !(plugin_command(top->directory, library, options, &dataset->input_schema,
                                    &dataset->plugin) &&
                     sf_strings_add(&dataset->cache_depends, plugin_library(&dataset->plugin))))
        return sf_fail_memory(error);
    if (format == SF_PARQUET &&
        !parquet_command(python, dataset->mapping.input_columns.at,
                         dataset->mapping.input_columns.count, &dataset->plugin))
        return sf_fail_memory(error);
    dataset->load_spec.plugin = dataset->plugin.at;
    return SF_OK;
}
