#include "daemon/config/format.h"

#include <stdlib.h>

#include "daemon/config/feature/features.h"
#include "daemon/config/format/format_config.h"
#include "daemon/config/mapping.h"

static const format_config *config_of(const dataset_config *dataset)
{
    static const format_config none = {0};
    for (const format_config *const *each = format_configs; *each; each++)
        if ((*each)->format == dataset->load_spec.format_spec.format)
            return *each;
    return &none;
}

sf_result format_config_choose(const json_node *at, const sf_format_ops **format, sf_error *error)
{
    const char *names[SF_MAX_FORMATS + 1] = {0};
    for (size_t i = 0; sf_formats[i]; i++)
        names[i] = sf_formats[i]->name;
    int choice = 0;
    json_node key = cfg_member(at, "format");
    SF_TRY(cfg_choice(key, names, &choice, error));
    *format = sf_formats[choice];
    for (const format_config *const *each = format_configs; !key.value && *each; each++)
        if ((*each)->implied_by && cfg_member(at, (*each)->implied_by).value)
            *format = (*each)->format;
    return SF_OK;
}

sf_result format_config_read(const json_node *at, const config *top, dataset_config *dataset,
                             sf_error *error)
{
    sf_format_spec *spec = &dataset->load_spec.format_spec;
    spec->simd = sf_simd_select(top->portable_parser);
    const format_config *own = config_of(dataset);
    for (const format_config *const *each = format_configs; *each; each++)
        if (*each != own && (*each)->check_unused_keys)
            SF_TRY((*each)->check_unused_keys(at, error));
    if (own->read)
        SF_TRY(own->read(at, top, dataset, error));
    SF_TRY(mapping_config_read(at, dataset, error));
    if (own->finish)
        SF_TRY(own->finish(at, dataset, error));
    dataset->load_spec.plugin = dataset->plugin.at;
    return features_bind(dataset, error);
}

void format_config_free(dataset_config *dataset)
{
    sf_format_spec *spec = &dataset->load_spec.format_spec;
    if (spec->options && config_of(dataset)->free_options)
        config_of(dataset)->free_options((void *)spec->options);
    for (size_t i = 0; i < spec->stages.count; i++)
        free(spec->stages.at[i]);
    free(spec->stages.at);
}

sf_result format_config_check(const dataset_config *dataset, sf_error *error)
{
    const format_config *own = config_of(dataset);
    return own->check ? own->check(dataset, error) : SF_OK;
}

bool format_config_digest(const dataset_config *dataset, uint64_t *digest)
{
    const format_config *own = config_of(dataset);
    if (own->digest)
        *digest = own->digest(dataset);
    return own->digest != NULL;
}
