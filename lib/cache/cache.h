/* One input file's dealings with its dataset's cache: its entry is read, or else written. Nothing
 * here fails a load, but for an entry that is damaged after it has been checked. Other trouble is a
 * warning, and costs at most the entry. */
#pragma once

#include "cache/cache_dir.h"
#include "cache/cache_file.h"
#include "cache/mapped_file.h"
#include "load/load_spec.h"

typedef struct sf_cache_handle sf_cache_handle;

/* `status` is a snapshot, or NULL for a remote file. With `maps` NULL no entry is mapped. Gives
 * NULL if the file is not to be cached. */
sf_cache_handle *sf_cache_handle_open(sf_cache_dir *cache_dir, sf_mapped_files *maps,
                                      const sf_load_spec *load_spec, const sf_files *files,
                                      size_t index, const struct stat *status);

/* An entry that has not been published goes with it. */
void sf_cache_handle_close(sf_cache_handle *cached);

/* ---- Reading ---- */

/* Whether there is an entry, and it has not been found to be damaged. */
bool sf_cache_handle_is_hit(const sf_cache_handle *cached);

typedef struct {
    size_t nth;
    uint32_t bytes;         /* 0 while the entry is being checked */
    const sf_block *mapped; /* if this is NULL, sf_cache_handle_copy reads it */
    sf_mapped_file *
        *offer; /* once: blocks are mapped only if the caller takes this over, leaving NULL */
} sf_cache_block;

/* One turn's work on a hit. The file's tally comes before the first block, and SF_END after the
 * last. `scratch` may refuse to grow, as in source/chunk.h. */
sf_result sf_cache_handle_read(sf_cache_handle *cached, sf_text *scratch, sf_cache_block *out,
                               sf_parse_stats *stats, sf_error *error);

/* Thread-safe. */
sf_result sf_cache_handle_copy(const sf_cache_handle *cached, size_t nth, void *into,
                               sf_error *error);

/* ---- Writing. These do nothing on a hit, or with NULL. ---- */

/* Thread-safe. */
void sf_cache_handle_put(sf_cache_handle *cached, uint64_t number, const sf_block *block);

/* With the blocks from number `first` on. Returns whether there now is a new entry. */
bool sf_cache_handle_publish(sf_cache_handle *cached, uint64_t first, const sf_parse_stats *stats);

/* The last, or SF_OK. */
sf_error sf_cache_handle_warning(const sf_cache_handle *cached);
