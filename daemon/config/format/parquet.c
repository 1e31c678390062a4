/* The key "python", which runs the Parquet reader. */
#include "format/parquet/parquet.h"

#include "daemon/config/format/format_config.h"
#include "daemon/config/parquet_command.h"

static sf_result check_unused_keys(const json_node *at, sf_error *error)
{
    const char *python;
    return cfg_string(cfg_member(at, "python"), &python, error);
}

static sf_result read_command(const json_node *at, dataset_config *dataset, sf_error *error)
{
    const sf_mapping *mapping = &dataset->mapping;
    const char *python = NULL;
    SF_TRY(cfg_string(cfg_member(at, "python"), &python, error));
    bool made = parquet_command(python, mapping->input_columns.at, mapping->input_columns.count,
                                &dataset->plugin);
    return made ? SF_OK : sf_fail_memory(error);
}

const format_config parquet_format_config = {
    .format = &sf_format_parquet,
    .check_unused_keys = check_unused_keys,
    .finish = read_command,
};
