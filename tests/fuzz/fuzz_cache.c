/* The input is offsets of two bytes, each with a byte for it, which damage a good cache file. With
 * an odd size its checksums are then made to fit, so that the checks behind them are reached.
 * Without that, a file that passes must hold the block that was put in. */
#include <string.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "cache/cache_file.h"
#include "support.h"

static const sf_cache_file_key key = {{1, 2}, 3};

static void forge_checksums(char *file, size_t bytes, size_t index_at)
{
    sf_cache_file_header *header = (sf_cache_file_header *)file;
    sf_placed_block *placed = (sf_placed_block *)(file + index_at + sizeof(sf_cache_file_index));
    if (placed->at <= bytes && placed->bytes <= bytes - placed->at)
        placed->checksum = XXH3_64bits(file + placed->at, placed->bytes);
    if (header->index_at <= bytes)
        header->index_checksum = XXH3_64bits(file + header->index_at, bytes - header->index_at);
    header->checksum = XXH3_64bits(header, offsetof(sf_cache_file_header, checksum));
}

static void damage(int fd, const uint8_t *data, size_t size)
{
    _Alignas(sf_cache_file_header) char file[4096];
    size_t bytes = (size_t)pread(fd, file, sizeof file, 0);
    size_t index_at = ((sf_cache_file_header *)file)->index_at;
    for (size_t i = 0; i + 2 < size; i += 3)
        file[(data[i] | (size_t)data[i + 1] << 8) % bytes] = (char)data[i + 2];
    if (size % 2)
        forge_checksums(file, bytes, index_at);
    CHECK(pwrite(fd, file, bytes, 0) == (ssize_t)bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char text[] = "1 id 1 7 0\nbad\n1 other 1 99999999999 3 1 2 3";
    sf_schema schema = schema_from((5 | 2 << 3) << 1);
    sf_parse_stats stats = {0};
    sf_error error;
    sf_block *block = parse_block(&schema, text, strlen(text), &(sf_format_spec){0}, &stats);
    sf_cache_file_writer writer = {.fd = file_of("", 0).fd, .lock = PTHREAD_MUTEX_INITIALIZER};
    CHECK(sf_cache_file_put(&writer, 0, block, &error) == SF_OK);
    CHECK(sf_cache_file_seal(&writer, key, 0, &stats, &error) == SF_OK);
    damage(writer.fd, data, size);

    sf_cache_file_reader reader;
    bool passes = sf_cache_file_open(&reader, writer.fd, key, &error) == SF_OK;
    for (size_t i = 0; passes && i < reader.index->blocks; i++) {
        size_t bytes = reader.blocks[i].bytes;
        sf_block *found = malloc(bytes);
        passes = sf_cache_file_read_block(&reader, i, found, &error) == SF_OK &&
                 sf_cache_file_check_block(&reader, i, found, &schema, &error) == SF_OK;
        if (passes) {
            const char *last = sf_block_record(found, found->records - 1);
            CHECK(last + sf_record_convert(found, last, found, NULL) <= (char *)found + bytes);
            CHECK(size % 2 || memcmp(found, block, block->bytes) == 0);
        }
        free(found);
    }
    CHECK(passes || size >= 3);
    CHECK(!passes || sf_cache_file_stats(&reader, &stats));
    free(reader.index);
    close(writer.fd);
    free(writer.blocks.at);
    free(block);
    sf_parse_stats_free(&stats);
    sf_schema_free(&schema);
    return 0;
}
