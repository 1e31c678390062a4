/* Where a pass gets its fit. In this order, it is:
 *
 *  1. in the dataset's fit file or, if it names none, remembered from an earlier pass;
 *  2. being made by another pass, which this one waits for, and starts if it must;
 *  3. made by a scan of all the files, for a pass that will not hold them all;
 *  4. made by a step of the pass itself.
 *
 * Only a load that was asked to fit again skips the first two. */
#pragma once

#include "daemon/pass/pass.h"
#include "daemon/pass/stored_fit.h"

/* On a worker, first: reads the dataset's fit file. */
sf_result pass_fit_read(pass *self, sf_error *error);

/* Then, on the loop: calls the pass's `fit.settled` now or later, when it has failed, has its fit,
 * or is to make it by pass_fit_open_step. Its `fit.load` starts an unpublished pass of a dataset.
 */
void pass_fit_settle(pass *self);

/* `labels` is as in sf_fit_step. */
sf_result pass_fit_open_step(pass *self, const sf_region *labels, sf_error *error);

/* Makes the pass use another's fit, which may be NULL. */
sf_result pass_fit_adopt(pass *self, stored_fit *fit, sf_error *error);

/* Once the pass is ready: remembers a fit that has no file. */
void pass_fit_remember(pass *self);

/* Fails if a dataset's fit file exists and does not suit it. */
sf_result fit_files_check(const config *settings, sf_error *error);
