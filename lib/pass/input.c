#include "pass/input.h"

#include <unistd.h>

#include "base/socket.h"

#define FILE_STRIDE 0x9E3779B97F4A7C15ULL /* keeps one seed's keys for its files from another's */

bool sf_input_needs_command(const sf_file *file, const sf_recipe *recipe)
{
    return file->remote || recipe->command || recipe->plugin;
}

sf_result sf_input_open(sf_input *input, const sf_files *files, size_t index,
                        const sf_recipe *recipe, bool eager, sf_error *error)
{
    const sf_file *file = &files->list.at[index];
    *input = (sf_input){recipe, .fd = -1, .eager = eager,
                        .sample = {recipe->sample_rate, recipe->sample_seed * FILE_STRIDE + index}};
    if (!file->remote) {
        struct stat status;
        SF_TRY(sf_files_open(files, index, &input->fd, &status, error));
        input->size = (uint64_t)status.st_size;
        input->stamp = sf_file_stamp(&status);
        input->must_not_change = eager;
        if (eager && input->stamp != file->stamp)
            return sf_fail(
                error, SF_DATA,
                "the file has changed since the stream listed it: load the dataset again");
    }
    sf_origin origin = {file->path,
                        input->fd,
                        recipe->download,
                        recipe->command,
                        recipe->directory,
                        recipe->plugin,
                        recipe->grammar.format != SF_MULTISLOT};
    if (sf_input_needs_command(file, recipe))
        return sf_pipeline_open(&origin, recipe, eager, &input->pipeline, error);
    if (input->size <= recipe->chunk_bytes || recipe->grammar.format != SF_MULTISLOT ||
        recipe->sample_rate > 0 || sf_origin_codec(&origin) != SF_PLAIN)
        return sf_source_open(&origin, &input->source, error);
    input->ranges = sf_ceil_div(input->size, recipe->chunk_bytes);
    input->must_not_change = true;
    return SF_OK;
}

sf_result sf_input_read(sf_input *input, uint64_t number, sf_text *text, sf_reading *reading,
                        sf_error *error)
{
    size_t bytes = input->recipe->chunk_bytes;
    sf_chunk *chunk = &reading->chunk;
    *reading = (sf_reading){0};
    if (input->ranges) {
        uint64_t start = number * bytes;
        reading->stored = sf_min(bytes, input->size - start);
        return sf_chunk_of_range(input->fd, input->size, start, start + reading->stored, text,
                                 chunk, error);
    }
    sf_framing framing = sf_parser_framing(input->recipe->schema, &input->recipe->grammar);
    sf_result result =
        input->pipeline
            ? sf_pipeline_read(input->pipeline, text, chunk, &reading->retrying, error)
            : sf_chunk_of_source(input->source, framing, bytes, &input->held, text, chunk, error);
    reading->sample = input->sample;
    if (input->sample.rate > 0 && (result == SF_OK || result == SF_END))
        input->sample.place += sf_parser_count(framing, *chunk);
    if (reading->retrying && !input->eager)
        input->sample.place = 0;

    /* A command shares our offset in the file, so this shows its progress too. */
    uint64_t position =
        result == SF_END || input->fd < 0 ? input->size : (uint64_t)lseek(input->fd, 0, SEEK_CUR);
    position = sf_max(sf_min(position, input->size), input->position);
    reading->stored = position - input->position;
    input->position = position;
    return result;
}

sf_result sf_input_verify(const sf_input *input, sf_error *error)
{
    struct stat now;
    if (input->must_not_change &&
        (fstat(input->fd, &now) != 0 || sf_file_stamp(&now) != input->stamp))
        return sf_fail(error, SF_DATA, "the file changed while it was being read");
    return SF_OK;
}

void sf_input_close(sf_input *input)
{
    sf_pipeline_close(input->pipeline);
    sf_source_close(&input->source);
    sf_text_free(&input->held);
    sf_close(&input->fd);
}
