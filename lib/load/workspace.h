/* What one lane of a load turns chunks into blocks with. Its memory is reused from chunk to chunk,
 * and so stays in cache. One thread at a time uses it. */
#pragma once

#include "load/load_spec.h"

/* Both chunks and lanes are cut down until a load's workspaces fit in half of the pool's headroom.
 * The rest is for its open files. Sets the recipe's `chunk_bytes`, and returns the lanes. */
size_t sf_workspaces_fit(sf_load_spec *load_spec, sf_pool *pool, size_t lanes);

/* About the most that a chunk's block takes; the rest of the chunk then goes into another. */
size_t sf_load_spec_block_bytes(const sf_load_spec *load_spec);

typedef struct {
    const sf_load_spec *load_spec;
    sf_tracker tracker;
    sf_text text;
    sf_parser *parser;
    sf_builder *builder;
} sf_workspace;

/* It must not be moved after this. */
void sf_workspace_init(sf_workspace *workspace, const sf_load_spec *load_spec, sf_pool *pool);

/* Takes, out of what is to spare, the memory that ordinary chunks need. */
bool sf_workspace_reserve(sf_workspace *workspace);

/* The same for a chunk that a long line has made larger. */
bool sf_workspace_reserve_for(sf_workspace *workspace, sf_chunk chunk);

/* Parses as much of the passage as fills a block, and gives that block's size: 0 if there are no
 * records. Seal next, whatever the result. */
sf_result sf_workspace_parse(sf_workspace *workspace, sf_file_split *split, sf_parse_stats *stats,
                             size_t *bytes, sf_error *error);

/* As sf_builder_seal. */
void sf_workspace_seal(sf_workspace *workspace, sf_block *block);

/* Whether a long line has made it take far more than it reserves. */
bool sf_workspace_is_swollen(const sf_workspace *workspace);

/* Between chunks: gives that back. */
void sf_workspace_shrink(sf_workspace *workspace);

void sf_workspace_free(sf_workspace *workspace);
