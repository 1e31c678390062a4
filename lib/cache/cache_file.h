/* One input file's blocks, as a file in a cache. A stored format.
 *
 *     sf_cache_file_header
 *     blocks                 each at a multiple of 64 bytes, in any order
 *     sf_cache_file_index
 *     sf_placed_block[]      in the input's order
 *     sf_bad_line[], sf_value_stats[], uint8 units[]
 *
 * Version 1 has no units, and only `filled` and `cut` of each sf_value_stats.
 *
 * Every byte that is used lies under an XXH3 checksum, so the file needs no fsync: whatever a crash
 * or a power cut leaves of it is found to be damaged. */
#pragma once

#include <pthread.h>

#include "block/block.h"
#include "transform/parse_stats.h"

#define SF_CACHE_FILE_MAGIC "SFCACHE"
#define SF_CACHE_FILE_VERSION 2

/* `name` hashes the input's path and settings, and names the file; `stamp` hashes its state. */
typedef struct {
    uint64_t name[2];
    uint64_t stamp;
} sf_cache_file_key;

typedef struct {
    char magic[8];
    uint64_t version;
    sf_cache_file_key key;
    uint64_t index_at;
    uint64_t index_checksum; /* to the file's end */
    uint64_t checksum;       /* of the members above */
} sf_cache_file_header;

typedef struct {
    uint64_t blocks, bad_lines, value_stats;
    uint64_t counts[12]; /* those of sf_parse_stats, and then zeros */
    uint64_t units;
} sf_cache_file_index;

typedef struct {
    uint64_t number; /* rising */
    uint64_t at, bytes, checksum;
} sf_placed_block;

_Static_assert(sizeof(sf_cache_file_header) == 64 && sizeof(sf_cache_file_index) == 128 &&
                   sizeof(sf_bad_line) == 512 && sizeof(sf_value_stats) == 32 &&
                   SF_PARSE_STATS_COUNTS <= 12,
               "a stored format");

/* ---- Reading ---- */

typedef struct {
    int fd;
    uint64_t bytes, version;
    uint64_t checksum;          /* of the index, and so of all contents */
    sf_cache_file_index *index; /* a copy, with all that follows it */
    const sf_placed_block *blocks;
} sf_cache_file_reader;

/* Borrows `fd`. SF_NOT_FOUND if the file is whole but of another key or version, and SF_DATA if
 * it is damaged. Free `index` whatever the result. */
sf_result sf_cache_file_open(sf_cache_file_reader *reader, int fd, sf_cache_file_key key,
                             sf_error *error);

sf_result sf_cache_file_read_block(const sf_cache_file_reader *reader, size_t nth, void *into,
                                   sf_error *error);

/* Verifies a block that has been read or mapped, before it is used. */
sf_result sf_cache_file_check_block(const sf_cache_file_reader *reader, size_t nth,
                                    const void *block, const sf_schema *schema, sf_error *error);

sf_value_stats sf_cache_file_value_stats(const sf_cache_file_reader *reader, size_t field);

/* Adds the stored statistics to `stats`. False if memory ran out. */
bool sf_cache_file_stats(const sf_cache_file_reader *reader, sf_parse_stats *stats);

/* ---- Writing ---- */

/* A new writer is {.fd = fd, .lock = PTHREAD_MUTEX_INITIALIZER}. Free `blocks.at` afterwards. */
typedef struct {
    int fd;
    pthread_mutex_t lock;
    uint64_t block_bytes;
    SF_VEC(sf_placed_block) blocks;
} sf_cache_file_writer;

/* Thread-safe. */
sf_result sf_cache_file_put(sf_cache_file_writer *writer, uint64_t number, const sf_block *block,
                            sf_error *error);

/* The most that sealing adds. */
uint64_t sf_cache_file_seal_bytes(const sf_cache_file_writer *writer, const sf_parse_stats *stats);

/* Writes the index and then the header. Leaves out the blocks whose numbers are below `first`. */
sf_result sf_cache_file_seal(sf_cache_file_writer *writer, sf_cache_file_key key, uint64_t first,
                             const sf_parse_stats *stats, sf_error *error);
