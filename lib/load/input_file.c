#include "load/input_file.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/socket.h"

#define FILE_STRIDE 0x9E3779B97F4A7C15ULL /* keeps one seed's keys for its files from another's */

/* Whether a decoder can read the object by ranges. */
static bool is_read_in_store(const sf_file *file, const sf_load_spec *load_spec)
{
    sf_source_spec by_name = {.path = file->path, .fd = -1};
    return file->version && sf_format_of(&load_spec->format_spec)->flags & SF_FORMAT_COLUMNAR &&
           sf_source_codec(&by_name) == SF_PLAIN;
}

bool sf_input_file_needs_command(const sf_file *file, const sf_load_spec *load_spec)
{
    return (file->remote && !is_read_in_store(file, load_spec)) || load_spec->command ||
           load_spec->plugin;
}

static sf_result open_in_order(sf_input_file *input, sf_error *error)
{
    const sf_source_spec *origin = &input->origin;
    if (origin->fd < 0 || origin->command || origin->plugin)
        return sf_command_reader_open(origin, input->load_spec, input->streaming,
                                      &input->command_reader, error);
    return sf_source_open(origin, &input->source, error);
}

static uint64_t size_of(const sf_input_file *input)
{
    return (uint64_t)input->opened.st_size;
}

static sf_result open_local(sf_input_file *input, const sf_files *files, size_t index,
                            sf_error *error)
{
    const sf_file *listed = &files->list.at[index];
    SF_TRY(sf_files_open(files, index, &input->origin.fd, &input->opened, error));
    if (sf_file_stamp(&input->opened) == listed->stamp)
        return SF_OK;
    if (input->streaming)
        return sf_fail(error, SF_DATA,
                       "the file has changed since the stream listed it: load the dataset again");
    return input->opened.st_ino == listed->inode ? sf_fail_changed(error) : SF_OK;
}

/* A sample goes by each record's position in its file, which only a first split can know. */
static sf_result count_ranges(sf_input_file *input, const sf_file *file, sf_error *error)
{
    const sf_format_ops *format = sf_format_of(input->file.spec);
    bool is_sampled = input->sample.rate > 0;
    if (!format->count_splits || sf_input_file_needs_command(file, input->load_spec) ||
        (is_sampled && !(format->flags & SF_FORMAT_COLUMNAR)) ||
        sf_source_codec(&input->origin) != SF_PLAIN)
        return SF_OK;
    SF_TRY(format->count_splits(&input->file, &input->file.splits, error));
    input->file.splits = is_sampled ? 1 : input->file.splits;
    return SF_OK;
}

sf_result sf_input_file_open(sf_input_file *input, const sf_input_file_spec *spec, size_t index,
                             sf_error *error)
{
    const sf_load_spec *load_spec = spec->load_spec;
    const sf_file *file = &spec->files->list.at[index];
    const sf_format_ops *format = sf_format_of(&load_spec->format_spec);
    sf_framing framing = sf_parser_framing(load_spec->schema, &load_spec->format_spec);
    *input = (sf_input_file){
        .load_spec = load_spec,
        .origin = {.path = file->path,
                   .fd = -1,
                   .version = file->version,
                   .python = load_spec->python,
                   .downloaded = &input->downloaded,
                   .pipe = load_spec->pipe,
                   .download = load_spec->download,
                   .command = load_spec->command,
                   .directory = load_spec->directory,
                   .plugin = load_spec->plugin,
                   .role = format->process_name,
                   .is_binary = framing.is_binary,
                   .is_plain = framing.is_plain,
                   .tracker = &input->tracker,
                   .workers = spec->workers},
        .opened.st_size = (off_t)file->bytes,
        .pattern = file->pattern,
        .streaming = spec->streaming,
        .tracker = sf_tracker_of(spec->pool, SF_BUFFERS),
        .sample = {.rate = load_spec->sample_rate,
                   .key = load_spec->sample_seed * FILE_STRIDE + file->place},
        .file = {.spec = &load_spec->format_spec,
                 .path = file->path,
                 .split_bytes = load_spec->chunk_bytes,
                 .growth_hook = &input->tracker.growth_hook},
        .is_at_start = true,
        .unsplit.tracker = &input->tracker,
    };
    if (!file->remote)
        SF_TRY(open_local(input, spec->files, index, error));
    const struct stat *status = file->remote ? NULL : &input->opened;
    sf_cache_params cache = {.spec = &load_spec->cache,
                             .dir = spec->cache_dir,
                             .maps = spec->maps,
                             .schema = load_spec->schema,
                             .format_spec = &load_spec->format_spec,
                             .is_sampled = load_spec->sample_rate > 0};
    input->cached = sf_cache_handle_new(&cache, file, status);
    if (sf_cache_handle_is_hit(input->cached))
        return SF_OK;
    input->file.fd = input->origin.fd;
    input->file.bytes = file->remote ? file->bytes : size_of(input);
    SF_TRY(count_ranges(input, file, error));
    return input->file.splits ? SF_OK : open_in_order(input, error);
}

static sf_result read_in_order(sf_input_file *input, sf_chunk_buffer *text, sf_read_result *out,
                               sf_error *error)
{
    const sf_load_spec *load_spec = input->load_spec;
    const sf_format_ops *format = sf_format_of(input->file.spec);
    sf_framing framing = sf_parser_framing(load_spec->schema, &load_spec->format_spec);
    sf_file_split *split = &out->split;
    if (!input->command_reader && !input->source) /* its cache file has turned out to be damaged */
        SF_TRY(open_in_order(input, error));
    sf_result result = input->command_reader
                           ? sf_command_reader_read(input->command_reader, text, &split->chunk,
                                                    &out->retrying, error)
                           : sf_chunk_of_source(input->source, framing, load_spec->chunk_bytes,
                                                &input->unsplit, text, &split->chunk, error);
    input->is_at_start |= out->retrying && !input->streaming;
    if (result != SF_OK && result != SF_END)
        return result;
    split->is_first = input->is_at_start;
    if (format->read_header) {
        input->tracker.is_optional = false; /* a chunk cannot be put back to wait for memory */
        SF_TRY(format->read_header(&input->file, split, result == SF_END, error));
    }
    if (split->is_first)
        input->sample.position = 0;
    input->is_at_start = false;
    split->sample = input->sample;
    if (input->sample.rate > 0)
        input->sample.position +=
            sf_parser_count(load_spec->schema, &load_spec->format_spec, split);
    return result;
}

/* A command shares our offset in the file, so that shows its progress too. */
static void update_progress(sf_input_file *input, sf_result result, sf_read_result *out)
{
    int fd = input->origin.fd;
    uint64_t position = fd < 0 ? input->downloaded : (uint64_t)lseek(fd, 0, SEEK_CUR);
    if (result == SF_END)
        position = size_of(input);
    position = sf_max(sf_min(position, size_of(input)), input->position);
    out->stored = position - input->position;
    input->position = position;
    if (result == SF_OK || result == SF_END) {
        out->credit = position - input->credited;
        input->credited = position;
    }
}

static sf_result read_range(const sf_input_file *input, uint64_t number, sf_chunk_buffer *text,
                            sf_read_result *out, sf_error *error)
{
    const sf_format_ops *format = sf_format_of(input->file.spec);
    SF_TRY(format->read_split(&input->file, number, text, &out->split, &out->stored, error));
    out->split.sample = input->sample;
    out->credit = out->split.chunk.bytes;
    return SF_OK;
}

static sf_result read_next(sf_input_file *input, sf_chunk_buffer *text, sf_read_result *out,
                           sf_error *error)
{
    input->tracker.is_optional = text->tracker->is_optional;
    sf_result result =
        out->is_cached ? sf_cache_handle_read(input->cached, text, &out->cached, &out->stats, error)
                       : read_in_order(input, text, out, error);
    update_progress(input, result, out);
    return sf_tracker_explain(&input->tracker, result, error);
}

sf_result sf_input_file_check(const sf_input_file *input, sf_error *error)
{
    const sf_source_spec *origin = &input->origin;
    return origin->fd < 0
               ? SF_OK
               : sf_file_check_unchanged(origin->fd, origin->path, &input->opened, error);
}

sf_result sf_input_file_read(sf_input_file *input, uint64_t number, sf_chunk_buffer *text,
                             sf_read_result *out, sf_error *error)
{
    *out = (sf_read_result){.split = {.is_first = number == 0, .pattern = input->pattern},
                            .is_cached = sf_cache_handle_is_hit(input->cached)};
    sf_result result = input->file.splits ? read_range(input, number, text, out, error)
                                          : read_next(input, text, out, error);
    if (result != SF_PENDING && !out->is_cached)
        SF_TRY(sf_input_file_check(input, error));
    const sf_tracker *tracker =
        input->file.splits ? text->tracker : &input->tracker; /* see read_in_order */
    out->can_wait = result == SF_LIMIT && tracker->is_optional;
    return result;
}

void sf_input_file_close(sf_input_file *input)
{
    sf_command_reader_close(input->command_reader);
    sf_source_close(&input->source);
    sf_cache_handle_close(input->cached);
    if (input->file.state)
        sf_format_of(input->file.spec)->close_file(&input->file);
    sf_chunk_buffer_free(&input->unsplit);
    sf_tracker_clear(&input->tracker);
    sf_close(&input->origin.fd);
}
