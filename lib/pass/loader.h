/* Reads the files of a pass on all workers. */
#pragma once

#include "base/workers.h"
#include "pass/pass.h"
#include "pass/recipe.h"

typedef struct sf_loader sf_loader;

/* `pass` has only its files, at least one, and is the loader's until it submits `done`. */
sf_result sf_loader_start(sf_workers *workers, sf_pool *pool, const sf_recipe *recipe,
                          sf_pass *pass, sf_task *done, sf_loader **loader, sf_error *error);

/* From any thread. */
sf_progress sf_loader_progress(sf_loader *loader);
void sf_loader_cancel(sf_loader *loader);

/* After `done`: frees the loader and says how the load went. */
sf_result sf_loader_finish(sf_loader *loader, sf_error *error);
