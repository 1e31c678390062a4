/* The index of a cache entry, with which any run of its records can be read and checked by itself.
 * A stored format, in a file beside the entry.
 *
 *     sf_index_header
 *     for each block, in any order:
 *         uint8 labels[records]                  only with splits
 *         sf_index_range[]                       for each page: zeros, and then its ranges
 *     sf_index_summary
 *     sf_index_page[pages]                       in the entry's order
 *     uint32 members[pages][splits]
 *     layouts                                    each a block without records
 *
 * A *page* is a block or, with splits, a part of one. A *range* is about a kilobyte of a page's
 * records. The header and all from the summary on are checked when the index is opened, and the
 * rest as it is used: a damaged range's end shows as records that fail its checksum. */
#pragma once

#include <pthread.h>

#include "block/block.h"
#include "memory/tracker.h"

#define SF_INDEX_MAGIC "SFINDEX"
#define SF_INDEX_VERSION 1

typedef struct {
    char magic[8];
    uint64_t version;
    uint64_t key; /* a hash of the entry's contents and of the splits */
    uint64_t summary_at;
    uint64_t summary_checksum; /* to the file's end */
    uint64_t checksum;         /* of the members above */
} sf_index_header;

typedef struct {
    uint64_t records, digest;  /* see block/digest.h */
    uint64_t ids, other_bytes; /* in all records; unlike the blocks' size, they are the same however
                                  the file was cut */
    uint64_t pages, splits, layouts;
} sf_index_summary;

typedef struct {
    uint64_t records_at,
        offsets_at; /* in the entry: its first record, and the block's offset of that */
    uint64_t ranges_at, labels_at; /* in the index */
    uint32_t bytes, records;
    uint32_t range_records; /* in each range but the last */
    uint32_t layout;
    uint32_t first_row; /* in its block */
    uint32_t labels_checksum;
} sf_index_page;

typedef struct {
    uint32_t end; /* bytes into the page */
    uint32_t checksum;
} sf_index_range;

_Static_assert(sizeof(sf_index_header) == 48 && sizeof(sf_index_summary) == 56 &&
                   sizeof(sf_index_page) == 56,
               "a stored format");

/* `at` is where the bytes belong in their file, so that they pass nowhere else. */
uint32_t sf_index_checksum(const void *data, size_t bytes, uint64_t at);

/* ---- Reading ---- */

/* All zeros is a closed one. */
typedef struct {
    int fd;
    sf_index_summary *summary; /* a copy, with all that follows it */
    const sf_index_page *pages;
    const uint32_t *members;
    const char *layouts;
    size_t layout_bytes;
} sf_index;

typedef struct {
    uint64_t key;
    const sf_schema *schema;
    size_t splits;
} sf_index_spec;

/* Takes over `fd`. SF_NOT_FOUND if the file is whole but of another key or version, and SF_DATA if
 * it is damaged. Its memory stays charged to `tracker`. */
sf_result sf_index_open(sf_index *index, int fd, sf_index_spec spec, sf_tracker *tracker,
                        sf_error *error);
void sf_index_close(sf_index *index);

static inline const sf_block *sf_index_layout(const sf_index *index, size_t nth)
{
    return (const sf_block *)(index->layouts + nth * index->layout_bytes);
}

/* A page's, checked. False if they are damaged. */
bool sf_index_read_labels(const sf_index *index, const sf_index_page *page, uint8_t *labels);

/* ---- Writing ---- */

/* How many pages a block becomes. */
uint64_t sf_index_count_pages(uint64_t records, size_t splits);

typedef struct {
    int fd;
    sf_index_spec spec;
    sf_index_page *pages;
    uint32_t *members;

    pthread_mutex_t lock; /* guards the rest */
    sf_index_summary summary;
    uint64_t end;
    sf_bytes layouts;
} sf_index_writer;

/* Borrows `fd`. Close it even on failure. */
sf_result sf_index_writer_open(sf_index_writer *writer, int fd, sf_index_spec spec, uint64_t pages,
                               sf_error *error);
void sf_index_writer_close(sf_index_writer *writer);

typedef struct {
    const sf_block *block;
    const uint8_t *labels; /* by row, with splits */
    uint64_t at;           /* in the entry */
    uint64_t first_page, records_after;
} sf_indexed_block;

/* Thread-safe. `scratch` is the caller's. */
sf_result sf_index_writer_add(sf_index_writer *writer, const sf_indexed_block *added,
                              sf_bytes *scratch, sf_error *error);

/* The size that the file will have. */
uint64_t sf_index_writer_bytes(const sf_index_writer *writer);

/* Writes the summary and then the header. */
sf_result sf_index_writer_seal(sf_index_writer *writer, sf_error *error);
