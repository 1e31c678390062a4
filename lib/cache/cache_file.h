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
 * Every byte that is used lies under an XXH3 checksum, so an entry needs no fsync: whatever a crash
 * or a power cut leaves of one is found to be damaged. */
#pragma once

#include <pthread.h>

#include "block/block.h"
#include "transform/parse_stats.h"

#define SF_CACHE_FILE_MAGIC "SFCACHE"
#define SF_CACHE_FILE_VERSION 2

/* Whose blocks they are, which gives the file its name, and of what state of the inputs. */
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
    uint64_t counts[12]; /* the tally's, and then zeros */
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
    sf_cache_file_index *index; /* a copy, with all that follows it */
    const sf_placed_block *blocks;
} sf_cache_file_reader;

/* It borrows `fd`. SF_NOT_FOUND if the entry is whole but of another key or version, and SF_DATA if
 * it is damaged. Free `index` whatever this gives. */
sf_result sf_cache_file_open(sf_cache_file_reader *reader, int fd, sf_cache_file_key key,
                             sf_error *error);

sf_result sf_cache_file_read_block(const sf_cache_file_reader *reader, size_t nth, void *into,
                                   sf_error *error);

/* Of a block that has been read or mapped, before it is used. */
sf_result sf_cache_file_check_block(const sf_cache_file_reader *reader, size_t nth,
                                    const void *block, const sf_schema *schema, sf_error *error);

sf_value_stats sf_cache_file_value_stats(const sf_cache_file_reader *reader, size_t field);

/* Adds the entry's. False if memory ran out. */
bool sf_cache_file_stats(const sf_cache_file_reader *reader, sf_parse_stats *stats);

/* ---- Writing ---- */

/* Start it as {fd, PTHREAD_MUTEX_INITIALIZER}, and free `blocks.at`. */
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

/* Leaves out the blocks whose numbers are below `first`. */
sf_result sf_cache_file_seal(sf_cache_file_writer *writer, sf_cache_file_key key, uint64_t first,
                             const sf_parse_stats *stats, sf_error *error);
