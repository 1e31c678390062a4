/* The buffers with which one lane of a load turns splits into blocks. They are reused from split to
 * split, and so stay in the CPU's cache. */
#pragma once

#include "load/load_spec.h"

/* Shrinks chunks and then drops lanes until a load's workspaces fit in half of the pool's headroom.
 * The rest is for its open files. Sets `spec->chunk_bytes`, and returns the count of lanes. */
size_t sf_workspaces_fit(sf_load_spec *spec, sf_pool *pool, size_t lanes);

/* About the most that a chunk's block takes; the rest of the chunk then goes into another. */
size_t sf_load_spec_block_bytes(const sf_load_spec *spec);

typedef struct {
    const sf_load_spec *spec;
    sf_tracker tracker;
    sf_chunk_buffer text;
    sf_parser *parser;
    sf_builder *builder;
    sf_bytes block;   /* for a rewriter: its input, */
    sf_arrays arrays; /* and its scratch */
} sf_workspace;

/* The workspace must not be moved after this. */
void sf_workspace_init(sf_workspace *workspace, const sf_load_spec *spec, sf_pool *pool);

/* Reserves the memory that ordinary chunks need, if the pool has it to spare. */
bool sf_workspace_reserve(sf_workspace *workspace);

/* The same for a chunk that a long line has made larger. */
bool sf_workspace_reserve_for(sf_workspace *workspace, sf_chunk chunk);

/* Parses as much of the split as fills a block, and gives that block's size: 0 if there are no
 * records. Seal next, whatever the result. */
sf_result sf_workspace_parse(sf_workspace *workspace, sf_file_split *split, sf_parse_stats *stats,
                             size_t *bytes, sf_error *error);

/* Has the spec's rewriter fill the builder from `block`, and gives the size as above. */
sf_result sf_workspace_rewrite(sf_workspace *workspace, const sf_block *block, size_t *bytes,
                               sf_error *error);

/* Room for a block that is to be rewritten, until the next call. */
sf_result sf_workspace_allocate(sf_workspace *workspace, size_t bytes, void **memory,
                                sf_error *error);

/* As sf_builder_seal. */
void sf_workspace_seal(sf_workspace *workspace, sf_block *block);

/* Whether a long line has made the workspace take far more than it reserves. */
bool sf_workspace_is_oversized(const sf_workspace *workspace);

/* Between chunks: frees the buffers if they are oversized. */
void sf_workspace_shrink(sf_workspace *workspace);

void sf_workspace_free(sf_workspace *workspace);
