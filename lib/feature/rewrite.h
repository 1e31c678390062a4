/* From a parsed block to the records that are served, or to the fitter. */
#pragma once

#include "feature/apply.h"
#include "feature/fitter.h"
#include "feature/split.h"

/* Which records are wanted: all, unless one of these is set. */
typedef struct {
    const sf_splits *splits; /* each is tried on the spot; see sf_split_keep */
    const uint8_t *labels;   /* the block's, which have been found before */
    uint8_t split;
} sf_record_choice;

/* `applier` may be NULL. A pass gives `kept`, which marks the fields that keep their values, and
 * then also keeps its unknown keys; a stream and serving give NULL. */
sf_result sf_block_finish(const sf_block *block, sf_record_choice choice,
                          const sf_fit_applier *applier, const bool *kept, sf_arrays *scratch,
                          sf_builder *out, sf_error *error);

/* `wanted` marks the fields that the choice and the fitter need; NULL is all. */
sf_result sf_block_fit(const sf_block *block, sf_record_choice choice, const bool *wanted,
                       sf_arrays *scratch, sf_fitter *fitter, sf_error *error);
