/* Reads a list of files on all workers, into a sink. */
#pragma once

#include "load/load_spec.h"
#include "load/sink.h"

typedef struct sf_loader sf_loader;

/* The caller holds the sink's lock for all of these but sf_loader_free. */

/* Needs at least one file. Opens the sink's statistics, for the caller to free even on failure. */
sf_result sf_loader_start(const sf_resources *shared, const sf_load_spec *spec,
                          const sf_files *files, size_t lanes, sf_sink *sink, sf_loader **loader,
                          sf_error *error);

/* Says that the sink may have room again. */
void sf_loader_resume(sf_loader *loader);
void sf_loader_cancel(sf_loader *loader);

/* In the sink's `end`, or after it. */
void sf_loader_free(sf_loader *loader);
