/* The input of a pass that a client loads from a table in its own memory: a pipe, and a mapping
 * that takes the slots from Arrow's columns, whatever the format of the dataset's files. */
#pragma once

#include "daemon/config/config.h"

#define FRAME_PATH "the frame" /* stands for its file in errors and the status */

typedef struct {
    int pipe;       /* our end; -1 once the load has ended, so that the client's writes fail */
    int client_end; /* until the reply takes it */
    sf_mapping mapping;
} frame_input;

/* Makes `load_spec`, a copy of the dataset's, read the pipe. Free the input even if this fails. */
sf_result frame_input_new(const dataset_config *dataset, sf_load_spec *load_spec, frame_input **out,
                          sf_error *error);

/* Takes NULL. */
void frame_input_free(frame_input *self);

/* The columns to send, as a JSON list of the words of sf_decoding_name_columns. NULL if memory ran
 * out. */
json_t *frame_input_columns(const frame_input *self);
