#include "daemon/pass/frame_input.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/socket.h"
#include "daemon/config/format/frame.h"
#include "daemon/core/to_json.h"
#include "format/arrow/piped.h"
#include "load/decoding.h"

#define PIPE_BYTES (1 << 20)

static sf_result check_dataset(const dataset_config *dataset, sf_error *error)
{
    if (!dataset_can(dataset, HAS_SLOTS) ||
        dataset->mode->capabilities & (REREADS_FILES | STAYS_IN_CACHE))
        return sf_fail(error, SF_INVALID, "dataset '%s' is %s, and a frame needs the mode memory",
                       dataset->name, dataset->mode->noun);
    if (dataset->share.hosts)
        return sf_fail(error, SF_INVALID,
                       "dataset '%s' divides a list of files among hosts; for a frame that is this "
                       "host's part, set \"share\": true",
                       dataset->name);
    return SF_OK;
}

sf_result frame_input_new(const dataset_config *dataset, sf_load_spec *load_spec, frame_input **out,
                          sf_error *error)
{
    SF_TRY(check_dataset(dataset, error));
    frame_input *self = *out = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (frame_input){.pipe = -1, .client_end = -1};
    SF_TRY(frame_mapping_read(dataset, &self->mapping, error));
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return sf_fail_errno(error, "cannot make a pipe");
    self->pipe = ends[0];
    self->client_end = ends[1];
    fcntl(self->pipe, F_SETPIPE_SZ, PIPE_BYTES); /* best effort: a user's pipes share a budget */

    load_spec->pipe = &self->pipe;
    load_spec->command = NULL;
    load_spec->plugin = NULL;
    load_spec->retries = 0;
    load_spec->cache.folder = NULL;
    load_spec->format_spec.format = &sf_format_piped_frames;
    load_spec->format_spec.options = NULL;
    load_spec->format_spec.mapping = &self->mapping;
    return SF_OK;
}

void frame_input_free(frame_input *self)
{
    if (!self)
        return;
    sf_close(&self->pipe);
    sf_close(&self->client_end);
    sf_mapping_free(&self->mapping);
    free(self);
}

json_t *frame_input_columns(const frame_input *self)
{
    sf_bytes words = {0};
    json_t *list = sf_decoding_name_columns(&self->mapping, &words) ? json_array() : NULL;
    for (size_t at = 0; list && at < words.count; at += strlen(words.at + at) + 1)
        list = json_appended(list, json_string(words.at + at));
    free(words.at);
    return list;
}
