/* The selector that turns a mixture's runs (plan/mix_cursor.h) into records. Each run goes through
 * its source's own selectors and is copied into a block, and the rows then interleave those. */
#pragma once

#include "pack/columns.h"
#include "plan/mix_cursor.h"

#define SF_NO_FIELD UINT32_MAX

typedef struct {
    sf_columns selectors;
    uint32_t
        *fields; /* by the mixture's field: the source's, or SF_NO_FIELD; NULL if they are alike */
} sf_mix_input;

typedef struct {
    const sf_mix_pattern *pattern;
    const sf_schema *schema;
    bool is_numbered; /* each record keeps its number in its source */
} sf_mix_spec;

/* It must be the first selector. It empties the inputs, unless it fails. `*sources` is the array of
 * each row's source. */
sf_result sf_columns_add_mix(sf_columns *columns, sf_mix_spec spec, sf_mix_input *inputs,
                             uint32_t *sources, sf_error *error);

void sf_mix_input_free(sf_mix_input *input);
