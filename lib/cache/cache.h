/* One input file's use of its dataset's cache: the cache file is read on a hit, and written on a
 * miss. Only a cache file that is damaged after it was checked fails a load. Any other trouble is a
 * warning, and costs at most that cache file. Messages and the manual call it a "cache entry". */
#pragma once

#include "cache/cache_dir.h"
#include "cache/cache_file.h"
#include "cache/cache_spec.h"
#include "cache/mapped_file.h"
#include "format/format.h"

typedef struct sf_cache_handle sf_cache_handle;

/* A handle borrows all of these. */
typedef struct {
    const sf_cache_spec *spec;
    sf_cache_dir *dir;
    sf_mapped_files *maps; /* or NULL, to map nothing */
    const sf_schema *schema;
    const sf_format_spec *format_spec; /* for misread.h */
    bool is_sampled;                   /* so the blocks depend on the file's place in its list */
} sf_cache_params;

/* `status` is the open file's, or NULL for a remote file. NULL if the file is not to be cached. */
sf_cache_handle *sf_cache_handle_new(const sf_cache_params *params, const sf_file *file,
                                     const struct stat *status);

/* Removes a cache file that was being written and has not been published. */
void sf_cache_handle_close(sf_cache_handle *cached);

/* ---- Reading ---- */

/* Whether there is a cache file that has not been found to be damaged. */
bool sf_cache_handle_is_hit(const sf_cache_handle *cached);

typedef struct {
    size_t nth;
    uint32_t bytes;         /* 0 while the cache file is being checked */
    const sf_block *mapped; /* if this is NULL, sf_cache_handle_copy reads it */

    /* Set once. Blocks are mapped only if the caller takes the map over, leaving NULL. */
    sf_mapped_file **offer;
} sf_cache_block;

/* One turn's work on a hit. The file's statistics come before the first block, and SF_END after the
 * last. `scratch` may refuse to grow, as in source/chunk.h. */
sf_result sf_cache_handle_read(sf_cache_handle *cached, sf_chunk_buffer *scratch,
                               sf_cache_block *out, sf_parse_stats *stats, sf_error *error);

/* Thread-safe. */
sf_result sf_cache_handle_copy(const sf_cache_handle *cached, size_t nth, void *into,
                               sf_error *error);

/* ---- Writing. These do nothing on a hit, or with NULL. ---- */

/* Thread-safe. */
void sf_cache_handle_put(sf_cache_handle *cached, uint64_t number, const sf_block *block);

/* Completes the cache file with the blocks from number `first` on. True if it is now in place. */
bool sf_cache_handle_publish(sf_cache_handle *cached, uint64_t first, const sf_parse_stats *stats);

/* Thread-safe. Fails if the cache file is required, and writing it has failed. */
sf_result sf_cache_handle_check(sf_cache_handle *cached, sf_error *error);

/* The last warning, or SF_OK. */
sf_error sf_cache_handle_warning(const sf_cache_handle *cached);

/* ---- For a pass that stays in the cache ---- */

typedef struct {
    sf_cache_file_key key;
    sf_cache_file_reader reader; /* which owns its `fd` and `index`; a closed one has no index */
} sf_cache_entry;

/* Opens and pins a file's entry, and reads no block. SF_NOT_FOUND if the file must be parsed, and
 * SF_PENDING if another load is doing so. */
sf_result sf_cache_entry_open(const sf_cache_params *params, const sf_file *file,
                              const struct stat *status, sf_cache_entry *entry, sf_error *error);
void sf_cache_entry_close(sf_cache_entry *entry);
