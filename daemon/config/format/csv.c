/* The keys of CSV. */
#include "format/csv/csv.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/config/column_ref.h"
#include "daemon/config/format/format_config.h"
#include "daemon/config/mapping.h"

/* A dataset that is like another may have inherited them. */
static sf_result check_unused_keys(const json_node *at, sf_error *error)
{
    static const char *const keys[] = {"delimiter", "header", "columns", "quoting", "decimal"};
    for (size_t i = 0; i < SF_COUNT(keys); i++) {
        json_node key = cfg_member(at, keys[i]);
        if (key.value && !cfg_member(at, "like").value)
            return cfg_fail(&key, error, "goes only with \"format\": \"csv\"");
    }
    return SF_OK;
}

static sf_result read_options(const json_node *at, const config *top, dataset_config *dataset,
                              sf_error *error)
{
    static const char *const decimal_marks[] = {".", ",", NULL};
    json_node columns = cfg_member(at, "columns"), quoting = cfg_member(at, "quoting");
    sf_csv *csv = malloc(sizeof *csv);
    if (!csv)
        return sf_fail_memory(error);
    *csv =
        (sf_csv){.delimiter = ",", .quoting = true, .trusts_quotes = json_is_true(quoting.value)};
    dataset->load_spec.format_spec.options = csv;
    SF_TRY(column_names_read(columns, &csv->columns, error));
    SF_TRY(column_names_take_rest(&columns, &csv->columns, &csv->has_rest, error));
    csv->width = (uint32_t)csv->columns.count;
    csv->header = !csv->width;
    int decimal_mark = 0;
    SF_TRY(separator_read(cfg_member(at, "delimiter"), csv->delimiter, error));
    SF_TRY(cfg_boolean(quoting, &csv->quoting, error));
    SF_TRY(cfg_boolean(cfg_member(at, "header"), &csv->header, error));
    SF_TRY(cfg_choice(cfg_member(at, "decimal"), decimal_marks, &decimal_mark, error));
    dataset->mapping.decimal_comma = decimal_mark;
    dataset->mapping.suggests_header = !csv->header;
    return csv->width && csv->header && !csv->has_rest
               ? cfg_fail(&columns, error, "is for files without a header")
               : SF_OK;
}

/* A slot that has room for a list reads the rest of a line as one. */
static void split_rest(const sf_csv *csv, dataset_config *dataset)
{
    sf_mapping *mapping = &dataset->mapping;
    uint32_t rest = sf_mapping_find(mapping, NULL, csv->width - 1);
    for (size_t i = 0; i < mapping->slots.count; i++) {
        const sf_slot *slot = &dataset->input_schema.slots.at[i];
        sf_slot_mapping *slot_mapping = &mapping->slots.at[i];
        if (!slot->used || slot->kind == SF_TEXT || slot_mapping->split[0] ||
            (slot_mapping->one_each && slot_mapping->max_length == UINT32_MAX))
            continue;
        for (uint32_t j = 0; j < slot_mapping->binding_count; j++)
            if (mapping->bindings.at[slot_mapping->binding + j].input_column == rest)
                memcpy(slot_mapping->split, csv->delimiter, sizeof slot_mapping->split);
    }
}

static sf_result finish(const json_node *at, dataset_config *dataset, sf_error *error)
{
    sf_csv *csv = (sf_csv *)dataset->load_spec.format_spec.options;
    if (csv->has_rest)
        split_rest(csv, dataset);
    sf_strings_free(
        &csv->columns); /* runs can make them large, and the mapping has their numbers */
    return SF_OK;
}

static void free_options(void *options)
{
    sf_csv *csv = options;
    sf_strings_free(&csv->columns);
    free(csv);
}

const format_config csv_format_config = {
    .format = &sf_format_csv,
    .check_unused_keys = check_unused_keys,
    .read = read_options,
    .finish = finish,
    .free_options = free_options,
};
