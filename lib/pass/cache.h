/* One input file's dealings with its dataset's cache: its entry is read, or else written. Nothing
 * here fails a load. Trouble is a warning, and costs only the entry. */
#pragma once

#include "pass/entry.h"
#include "pass/recipe.h"
#include "pass/shelf.h"

typedef struct sf_cached sf_cached;

/* `status` is NULL for a remote file. Gives NULL if the file is not to be cached. */
sf_cached *sf_cached_open(sf_shelf *shelf, const sf_recipe *recipe, const sf_files *files,
                          size_t index, const struct stat *status);

/* An entry that has not been published goes with it. */
void sf_cached_close(sf_cached *cached);

/* ---- Reading ---- */

/* Whether there is an entry, and it has not been found to be damaged. */
bool sf_cached_is_hit(const sf_cached *cached);

typedef struct {
    const sf_block *block; /* NULL while the entry is being checked */
    bool is_lent;          /* else it lasts only until the close */
    sf_map *offer;         /* once: whoever takes this map keeps the blocks, which are then lent */
} sf_cached_block;

/* One turn's work on a hit. The file's tally comes before the first block, and SF_END after the
 * last. */
sf_result sf_cached_read(sf_cached *cached, sf_cached_block *out, sf_tally *tally, sf_error *error);

/* ---- Writing. These do nothing on a hit, or with NULL. ---- */

/* Thread-safe. */
void sf_cached_put(sf_cached *cached, uint64_t number, const sf_block *block);

/* With the blocks from number `first` on. Returns whether there now is a new entry. */
bool sf_cached_publish(sf_cached *cached, uint64_t first, const sf_tally *tally);

/* The last, or NULL. */
const sf_error *sf_cached_warning(const sf_cached *cached);
