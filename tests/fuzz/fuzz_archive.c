/* A file that may be gzip or zstd, cut into chunks. Reading must end, and in whole lines. */
#include <unistd.h>

#include "support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    memory_file file = file_of(data, size);
    sf_chunk_buffer held = {0}, text = {0};
    sf_source *source;
    sf_error error;
    sf_result result =
        sf_source_open(&(sf_source_spec){.path = file.path, .fd = file.fd}, &source, &error);
    for (int chunks = 0; result == SF_OK && chunks < 1000; chunks++) {
        sf_chunk chunk = {0};
        result = sf_chunk_of_source(source, (sf_framing){0}, 1 + size % 256, &held, &text, &chunk,
                                    &error);
        CHECK(result != SF_PENDING && (chunk.bytes == 0 || chunk.text[chunk.bytes - 1] == '\n'));
    }
    sf_source_close(&source);
    sf_chunk_buffer_free(&held);
    sf_chunk_buffer_free(&text);
    close(file.fd);
    return 0;
}
