#include "pass/input.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/socket.h"

sf_result sf_input_open(sf_input *input, const char *path, const sf_recipe *recipe, int interrupt,
                        sf_error *error)
{
    *input = (sf_input){.fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    if (input->fd < 0 || fstat(input->fd, &input->opened) != 0)
        return sf_fail_errno(error, "cannot open");

    /* A command may expect the archive itself, so for it only the name counts, as in Paddle. */
    sf_codec codec = sf_codec_of(path, input->fd, !recipe->command);
    if (recipe->command) {
        sf_command command = {recipe->command, recipe->directory, path, input->fd,
                              codec,           interrupt};
        return sf_source_command(&command, &input->source, error);
    }
    uint64_t size = (uint64_t)input->opened.st_size;
    if (codec != SF_PLAIN || size <= recipe->chunk_bytes)
        return sf_source_file(input->fd, codec, &input->source, error);
    input->ranges = sf_ceil_div(size, recipe->chunk_bytes);
    return SF_OK;
}

sf_result sf_input_read(sf_input *input, const sf_recipe *recipe, uint64_t number, sf_text *text,
                        sf_chunk *chunk, uint64_t *stored, sf_error *error)
{
    uint64_t size = (uint64_t)input->opened.st_size;
    if (input->ranges) {
        uint64_t start = number * recipe->chunk_bytes;
        *stored = sf_min(recipe->chunk_bytes, size - start);
        return sf_chunk_of_range(input->fd, size, start, start + *stored, text, chunk, error);
    }
    sf_result result =
        sf_chunk_of_source(input->source, recipe->chunk_bytes, &input->held, text, chunk, error);

    /* A command shares our offset in the file, so this shows its progress too. */
    uint64_t position = result == SF_END ? size : (uint64_t)lseek(input->fd, 0, SEEK_CUR);
    position = sf_max(sf_min(position, size), input->position);
    *stored = position - input->position;
    input->position = position;
    if (result != SF_OK && result != SF_PENDING) {
        input->source->close(input->source);
        input->source = NULL;
    }
    return result;
}

sf_result sf_input_verify(const sf_input *input, sf_error *error)
{
    struct stat now;
    if (input->ranges && (fstat(input->fd, &now) != 0 || now.st_size != input->opened.st_size ||
                          now.st_mtim.tv_sec != input->opened.st_mtim.tv_sec ||
                          now.st_mtim.tv_nsec != input->opened.st_mtim.tv_nsec))
        return sf_fail(error, SF_DATA, "the file changed while it was being read");
    return SF_OK;
}

void sf_input_close(sf_input *input)
{
    if (input->source)
        input->source->close(input->source);
    sf_text_free(&input->held);
    sf_close(&input->fd);
}
