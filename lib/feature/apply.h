/* Applies a fit to parsed records. Passes, streams and serving all do it through this. */
#pragma once

#include <stdatomic.h>

#include "block/arrays.h"
#include "feature/fit.h"

/* Threads may share one. All zeros is one that is closed. */
typedef struct {
    const sf_fitted_slots *fitted;
    const sf_fit *fit;
    const sf_fit_entry **entries; /* by fitted slot */
    _Atomic uint64_t *unknown;    /* likewise: the values so far that the vocabulary lacked */
} sf_fit_applier;

/* Borrows both. Fails if they do not match. Close it even then. */
sf_result sf_fit_applier_open(sf_fit_applier *applier, const sf_fitted_slots *fitted,
                              const sf_fit *fit, sf_error *error);
void sf_fit_applier_close(sf_fit_applier *applier);

/* In place. `arrays` has one for each field of the schema. */
void sf_fit_apply(const sf_fit_applier *applier, sf_arrays *arrays);

/* The same for the nth fitted slot. Returns the count of its unknown tokens. */
uint64_t sf_fit_apply_slot(const sf_fit_applier *applier, size_t nth, sf_array *array);
