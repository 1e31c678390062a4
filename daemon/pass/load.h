/* Loading a pass: list its files on a worker, let its kind read them, and log how that went. */
#pragma once

#include "daemon/pass/pass.h"

typedef struct {
    config *config;
    dataset_config *dataset;
    const char *directory;
    char *const *files; /* none means the dataset's own */
    size_t file_count;
    bool from_frame; /* and from no files; see pass_take_frame_pipe */
    bool confined;   /* to the dataset's roots */
    bool published, unlisted, tolerant, uncached;
    bool fits_again, extends_fit;
    bool for_exchange; /* as with the key `share` */
} load_params;

/* The pass is of the dataset's kind. Unless it is published, refer to it before the next
 * passes_collect. */
sf_result pass_load(daemon_context *daemon, const load_params *params, pass **out, sf_error *error);

/* Of a pass that is loaded from a frame: the end of the pipe that the client writes to, for the
 * caller to close, and frame_input_columns. */
json_t *pass_take_frame_pipe(pass *self, int *pipe);

/* ---- For the kinds ---- */

/* Fails if one more pass would exceed max_passes, and none can be evicted. */
sf_result passes_check_count(daemon_context *daemon, sf_error *error);
/* Makes the pass ready or, if its `error` says so, failed. */
void pass_end_load(pass *self);
/* Logs the retries, bad lines and cache warnings that it has not logged before. */
void pass_log_incidents(pass *self);
