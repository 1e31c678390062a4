/* The step that fits. It takes a pass's own records, or has them as a rewriter while they are read:
 * the pass then stays empty, and so may be of files that are larger than memory. */
#pragma once

#include "block/list.h"
#include "feature/rewrite.h"
#include "pass/scratch.h"

typedef struct sf_fit_step sf_fit_step;

/* Set the members down to `done`, and then call sf_fit_step_open. */
struct sf_fit_step {
    const sf_fitted_slots *fitted;
    const sf_fit *earlier; /* to extend, or NULL */
    const sf_splits *splits;
    uint8_t split;               /* that it sees, or SF_NO_SPLIT for all */
    const sf_region *labels;     /* of a split step that comes before; NULL for a rewriter */
    const sf_block_list *source; /* in place of the pass's own blocks and labels; or NULL */
    sf_result (*done)(sf_fit_step *step, const sf_fitter *fitter,
                      sf_error *error); /* on a worker */

    sf_pass_step step;
    sf_rewriter rewriter;
    sf_fitter *fitter;
    sf_block_list blocks;
    sf_step_scratch scratch;
};

/* Close it even on failure, once the pass has ended. */
sf_result sf_fit_step_open(sf_fit_step *step, sf_pool *pool, size_t lanes, sf_error *error);
void sf_fit_step_close(sf_fit_step *step);
