#include "daemon/config/format/frame.h"

#include "daemon/config/feature/features.h"
#include "daemon/config/mapping.h"
#include "format/arrow/piped.h"

sf_result frame_mapping_read(const dataset_config *dataset, sf_mapping *mapping, sf_error *error)
{
    dataset_config as_arrow = *dataset;
    as_arrow.mapping = (sf_mapping){0};
    as_arrow.load_spec.format_spec = (sf_format_spec){.format = &sf_format_arrow};
    json_node at = {.value = dataset->definition, .name = dataset->name};
    config_memory unlimited; /* it is no larger than the config, which was admitted */
    config_memory_open(&unlimited, NULL);
    sf_result result = mapping_config_read(&at, &as_arrow, error);
    if (result == SF_OK)
        result = features_bind(&as_arrow, error);
    config_memory_close();
    *mapping = as_arrow.mapping;
    return result;
}
