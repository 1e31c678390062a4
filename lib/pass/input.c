#include "pass/input.h"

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

sf_result sf_input_open(sf_input *input, const sf_files *files, size_t index,
                        const sf_recipe *recipe, sf_shelf *shelf, bool eager, sf_error *error)
{
    const sf_file *file = &files->list.at[index];
    sf_framing framing = sf_parser_framing(recipe->schema, &recipe->grammar);
    *input = (sf_input){
        recipe,
        {file->path, -1, recipe->download, recipe->command, recipe->directory, recipe->plugin,
         recipe->grammar.format == SF_PARQUET ? "Parquet reader" : "plug-in", framing.is_binary},
        .eager = eager,
        .sample = {recipe->sample_rate, recipe->sample_seed * FILE_STRIDE + file->place},
        .pattern = file->pattern,
        .is_afresh = true};
    struct stat status;
    if (!file->remote) {
        SF_TRY(sf_files_open(files, index, &input->origin.fd, &status, error));
        input->size = (uint64_t)status.st_size;
        input->stamp = sf_file_stamp(&status);
        input->must_not_change = eager;
        if (eager && input->stamp != file->stamp)
            return sf_fail(
                error, SF_DATA,
                "the file has changed since the stream listed it: load the dataset again");
    }
    input->cached = sf_cached_open(shelf, recipe, files, index, file->remote ? NULL : &status);
    if (sf_cached_is_hit(input->cached))
        return SF_OK;
    if (sf_input_needs_command(file, recipe) || input->size <= recipe->chunk_bytes ||
        framing.whole || recipe->sample_rate > 0 || sf_origin_codec(&input->origin) != SF_PLAIN)
        return open_in_order(input, error);
    input->ranges = sf_ceil_div(input->size, recipe->chunk_bytes);
    input->must_not_change = true;
    return SF_OK;
}

static sf_result read_heading(sf_input *input, bool is_last, sf_passage *passage, sf_error *error)
{
    if (input->is_afresh) {
        sf_heading *fresh = calloc(1, sizeof *fresh);
        if (!fresh)
            return sf_fail_memory(error);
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

sf_result sf_input_read(sf_input *input, uint64_t number, sf_text *text, sf_reading *reading,
                        sf_error *error)
{
    int fd = input->origin.fd;
    *reading = (sf_reading){{.is_first = number == 0, input->pattern},
                            .is_cached = sf_cached_is_hit(input->cached)};
    if (input->ranges) {
        uint64_t bytes = input->recipe->chunk_bytes, start = number * bytes;
        reading->stored = sf_min(bytes, input->size - start);
        return sf_chunk_of_range(fd, input->size, start, start + reading->stored, text,
                                 &reading->passage.chunk, error);
    }
    sf_result result = reading->is_cached
                           ? sf_cached_read(input->cached, &reading->cached, &reading->tally, error)
                           : read_in_order(input, text, reading, error);

    /* A command shares our offset in the file, so this shows its progress too. */
    uint64_t position = result == SF_END || fd < 0 ? input->size : (uint64_t)lseek(fd, 0, SEEK_CUR);
    position = sf_max(sf_min(position, input->size), input->position);
    reading->stored = position - input->position;
    input->position = position;
    return result;
}

sf_result sf_input_verify(const sf_input *input, sf_error *error)
{
    struct stat now;
    if (input->must_not_change &&
        (fstat(input->origin.fd, &now) != 0 || sf_file_stamp(&now) != input->stamp))
        return sf_fail(error, SF_DATA, "the file changed while it was being read");
    return SF_OK;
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
    sf_close(&input->origin.fd);
}
