#include "load/input_file.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/socket.h"

#define FILE_STRIDE 0x9E3779B97F4A7C15ULL /* keeps one seed's keys for its files from another's */

bool sf_input_needs_command(const sf_file *file, const sf_recipe *recipe)
{
    return file->remote || recipe->command || recipe->plugin;
}

static sf_result open_in_order(sf_input *input, sf_error *error)
{
    const sf_origin *origin = &input->origin;
    if (origin->fd < 0 || origin->command || origin->plugin)
        return sf_pipeline_open(origin, input->recipe, input->eager, &input->pipeline, error);
    return sf_source_open(origin, &input->source, error);
}

static uint64_t size_of(const sf_input *input)
{
    return (uint64_t)input->opened.st_size;
}

static sf_result open_local(sf_input *input, const sf_files *files, size_t index, sf_error *error)
{
    const sf_file *listed = &files->list.at[index];
    SF_TRY(sf_files_open(files, index, &input->origin.fd, &input->opened, error));
    if (sf_file_stamp(&input->opened) == listed->stamp)
        return SF_OK;
    if (input->eager)
        return sf_fail(error, SF_DATA,
                       "the file has changed since the stream listed it: load the dataset again");
    return input->opened.st_ino == listed->inode ? sf_fail_changed(error) : SF_OK;
}

sf_result sf_input_open(sf_input *input, const sf_input_spec *spec, size_t index, sf_error *error)
{
    const sf_recipe *recipe = spec->recipe;
    const sf_file *file = &spec->files->list.at[index];
    sf_framing framing = sf_parser_framing(recipe->schema, &recipe->grammar);
    *input = (sf_input){
        .recipe = recipe,
        .origin = {.path = file->path,
                   .fd = -1,
                   .download = recipe->download,
                   .command = recipe->command,
                   .directory = recipe->directory,
                   .plugin = recipe->plugin,
                   .role = recipe->grammar.format == SF_PARQUET ? "Parquet reader" : "plug-in",
                   .is_binary = framing.is_binary,
                   .meter = &input->meter},
        .pattern = file->pattern,
        .eager = spec->eager,
        .meter = sf_meter_of(spec->pool, SF_BUFFERS),
        .sample = {recipe->sample_rate, recipe->sample_seed * FILE_STRIDE + file->place},
        .is_afresh = true,
        .held.meter = &input->meter,
    };
    if (!file->remote)
        SF_TRY(open_local(input, spec->files, index, error));
    const struct stat *status = file->remote ? NULL : &input->opened;
    input->cached = sf_cached_open(spec->shelf, spec->maps, recipe, spec->files, index, status);
    if (sf_cached_is_hit(input->cached))
        return SF_OK;
    if (sf_input_needs_command(file, recipe) || size_of(input) <= recipe->chunk_bytes ||
        framing.whole || recipe->sample_rate > 0 || sf_origin_codec(&input->origin) != SF_PLAIN)
        return open_in_order(input, error);
    input->ranges = sf_ceil_div(size_of(input), recipe->chunk_bytes);
    return SF_OK;
}

/* A chunk cannot be put back, so this memory is never optional. */
static sf_result read_heading(sf_input *input, bool is_last, sf_passage *passage, sf_error *error)
{
    input->meter.is_optional = false;
    if (input->is_afresh) {
        sf_heading *fresh = calloc(1, sizeof *fresh);
        if (!fresh)
            return sf_fail_memory(error);
        fresh->header.payer = &input->meter.payer;
        fresh->next = input->headings;
        input->headings = fresh;
    }
    sf_heading *heading = input->headings;
    if (!heading->width)
        SF_TRY(sf_heading_read(heading, input->recipe->grammar.mapping, passage->chunk, is_last,
                               &passage->preface, error));
    passage->heading = heading->width ? heading : NULL;
    return SF_OK;
}

static sf_result read_in_order(sf_input *input, sf_text *text, sf_reading *reading, sf_error *error)
{
    const sf_recipe *recipe = input->recipe;
    sf_passage *passage = &reading->passage;
    if (!input->pipeline && !input->source) /* its entry has turned out to be damaged */
        SF_TRY(open_in_order(input, error));
    sf_result result =
        input->pipeline
            ? sf_pipeline_read(input->pipeline, text, &passage->chunk, &reading->retrying, error)
            : sf_chunk_of_source(input->source, sf_parser_framing(recipe->schema, &recipe->grammar),
                                 recipe->chunk_bytes, &input->held, text, &passage->chunk, error);
    input->is_afresh |= reading->retrying && !input->eager;
    if (result != SF_OK && result != SF_END)
        return result;
    if (recipe->grammar.format == SF_CSV)
        SF_TRY(read_heading(input, result == SF_END, passage, error));
    input->sample.place = input->is_afresh ? 0 : input->sample.place;
    passage->is_first = input->is_afresh;
    input->is_afresh = false;
    passage->sample = input->sample;
    if (input->sample.rate > 0)
        input->sample.place += sf_parser_count(recipe->schema, &recipe->grammar, passage);
    return result;
}

/* A command shares our offset in the file, so that shows its progress too. */
static void note_progress(sf_input *input, sf_result result, sf_reading *reading)
{
    int fd = input->origin.fd;
    uint64_t position =
        result == SF_END || fd < 0 ? size_of(input) : (uint64_t)lseek(fd, 0, SEEK_CUR);
    position = sf_max(sf_min(position, size_of(input)), input->position);
    reading->stored = position - input->position;
    input->position = position;
    if (result == SF_OK || result == SF_END) {
        reading->share = position - input->credited;
        input->credited = position;
    }
}

static sf_result read_range(const sf_input *input, uint64_t number, sf_text *text,
                            sf_reading *reading, sf_error *error)
{
    uint64_t start = number * input->recipe->chunk_bytes;
    uint64_t stop = sf_min(start + input->recipe->chunk_bytes, size_of(input));
    SF_TRY(sf_chunk_of_range(input->origin.fd, size_of(input), start, stop, text,
                             &reading->passage.chunk, error));
    reading->stored = stop - start;
    reading->share = reading->passage.chunk.bytes;
    return SF_OK;
}

static sf_result read_next(sf_input *input, sf_text *text, sf_reading *reading, sf_error *error)
{
    input->meter.is_optional = text->meter->is_optional;
    sf_result result = reading->is_cached ? sf_cached_read(input->cached, text, &reading->cached,
                                                           &reading->tally, error)
                                          : read_in_order(input, text, reading, error);
    note_progress(input, result, reading);
    return sf_meter_explain(&input->meter, result, error);
}

sf_result sf_input_read(sf_input *input, uint64_t number, sf_text *text, sf_reading *reading,
                        sf_error *error)
{
    const sf_origin *origin = &input->origin;
    *reading = (sf_reading){.passage = {.is_first = number == 0, .pattern = input->pattern},
                            .is_cached = sf_cached_is_hit(input->cached)};
    sf_result result = input->ranges ? read_range(input, number, text, reading, error)
                                     : read_next(input, text, reading, error);
    if (result != SF_PENDING && !reading->is_cached && origin->fd >= 0)
        SF_TRY(sf_file_check_unchanged(origin->fd, origin->path, &input->opened, error));
    const sf_meter *meter = input->ranges ? text->meter : &input->meter; /* see read_heading */
    reading->can_wait = result == SF_LIMIT && meter->is_optional;
    return result;
}

void sf_input_close(sf_input *input)
{
    sf_pipeline_close(input->pipeline);
    sf_source_close(&input->source);
    sf_cached_close(input->cached);
    for (sf_heading *heading; (heading = input->headings); free(heading)) {
        input->headings = heading->next;
        sf_heading_free(heading);
    }
    sf_text_free(&input->held);
    sf_meter_clear(&input->meter);
    sf_close(&input->origin.fd);
}
