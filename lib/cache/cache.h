/* One input file's dealings with its dataset's cache: its entry is read, or else written. Nothing
 * here fails a load, but for an entry that is damaged after it has been checked. Other trouble is a
 * warning, and costs at most the entry. */
#pragma once

#include "cache/cache_dir.h"
#include "cache/cache_file.h"
#include "cache/mapped_file.h"
#include "load/load_spec.h"

typedef struct sf_cached sf_cached;

/* `status` is a snapshot, or NULL for a remote file. With `maps` NULL no entry is mapped. Gives
 * NULL if the file is not to be cached. */
sf_cached *sf_cached_open(sf_shelf *shelf, sf_maps *maps, const sf_recipe *recipe,
                          const sf_files *files, size_t index, const struct stat *status);

/* An entry that has not been published goes with it. */
void sf_cached_close(sf_cached *cached);

/* ---- Reading ---- */

/* Whether there is an entry, and it has not been found to be damaged. */
bool sf_cached_is_hit(const sf_cached *cached);

typedef struct {
    size_t nth;
    uint32_t bytes;         /* 0 while the entry is being checked */
    const sf_block *mapped; /* if this is NULL, sf_cached_copy reads it */
    sf_map **offer; /* once: blocks are mapped only if the caller takes this over, leaving NULL */
} sf_cached_block;

/* One turn's work on a hit. The file's tally comes before the first block, and SF_END after the
 * last. `scratch` may refuse to grow, as in source/chunk.h. */
sf_result sf_cached_read(sf_cached *cached, sf_text *scratch, sf_cached_block *out, sf_tally *tally,
                         sf_error *error);

/* Thread-safe. */
sf_result sf_cached_copy(const sf_cached *cached, size_t nth, void *into, sf_error *error);

/* ---- Writing. These do nothing on a hit, or with NULL. ---- */

/* Thread-safe. */
void sf_cached_put(sf_cached *cached, uint64_t number, const sf_block *block);

/* With the blocks from number `first` on. Returns whether there now is a new entry. */
bool sf_cached_publish(sf_cached *cached, uint64_t first, const sf_tally *tally);

/* The last, or SF_OK. */
sf_error sf_cached_warning(const sf_cached *cached);
