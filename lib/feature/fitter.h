/* Makes a fit in one pass over some records, which any threads may add in any order. The result
 * depends only on the set of records. */
#pragma once

#include "block/arrays.h"
#include "feature/fit.h"

typedef struct sf_fitter sf_fitter;

/* With `earlier`, all that it has is kept: vocabularies only gain tokens and counts. Both are
 * borrowed. Free the fitter even on failure. */
sf_result sf_fitter_new(const sf_fitted_slots *fitted, const sf_fit *earlier, sf_pool *pool,
                        size_t lanes, sf_fitter **fitter, sf_error *error);
void sf_fitter_free(sf_fitter *fitter);

/* ---- From any thread ---- */

/* The block is any in which the records that are added lay. */
sf_result sf_fitter_add_texts(sf_fitter *fitter, const sf_block *block, sf_error *error);

/* `arrays` needs only the fitted slots' fields. */
sf_result sf_fitter_add(sf_fitter *fitter, const sf_arrays *arrays, sf_error *error);

/* ---- Once all have been added ---- */

uint64_t sf_fitter_records(const sf_fitter *fitter);

/* Call it for each fitted slot, on any threads. */
sf_result sf_fitter_finish_slot(sf_fitter *fitter, size_t nth, sf_error *error);

/* And then: writes the image into zeroed memory, and returns its size. With NULL it only measures.
 */
size_t sf_fitter_write(const sf_fitter *fitter, void *image);
