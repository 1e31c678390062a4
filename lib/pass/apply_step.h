/* The step that rewrites a pass's records with a fit. It goes in waves, and after each frees the
 * arenas that have been read, so the new blocks take the old ones' memory while that is warm. */
#pragma once

#include "feature/rewrite.h"
#include "pass/scratch.h"

typedef struct {
    sf_pass_step step;
    const sf_fit_applier *applier; /* which need only be open once the step begins */
    const bool *kept;              /* by field: it is still needed afterwards */

    sf_pass_data *data;
    sf_step_scratch scratch;
    const sf_block **blocks; /* the new ones before the wave, and the old ones from there on */
    sf_slice wave;
} sf_apply_step;

sf_apply_step sf_apply_step_of(const sf_fit_applier *applier, const bool *kept);
