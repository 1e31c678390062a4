/* A reader's options `negatives` and `seen`, and the indexes of items that they need. */
#pragma once

#include "daemon/kind/pass_features.h"
#include "pack/negatives.h"

typedef struct {
    uint32_t item, seen;     /* slots; SF_NO_SLOT without the option */
    sf_negatives_spec draws; /* but for its positions */
} item_options;

/* Gives the source its indexes. */
sf_result item_options_read(pass_features *features, const pass *base, const reader_params *params,
                            const reader_rows *rows, reader_source *source, item_options *options,
                            sf_error *error);
