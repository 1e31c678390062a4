/* Makes blocks for every format and step. Records are staged at full width in memory that is
 * reused, and so stays in cache; sealing picks the tightest layout and writes each byte of the
 * block once. Records that come as a tile of columns (tile.h) may skip the staging. One thread owns
 * a builder. */
#pragma once

#include "block/block.h"
#include "block/tile.h"
#include "memory/arena_list.h"

typedef struct sf_builder sf_builder;

/* `growth_hook` may be NULL. */
sf_builder *sf_builder_new(const sf_schema *schema, sf_growth_hook *growth_hook);
void sf_builder_free(sf_builder *builder);

/* Makes room for `records` that hold in all at most `numbers` ids, as many floats, and
 * `text_bytes`. A reservation that is not committed leaves no trace. False if memory ran out. */
bool sf_builder_reserve(sf_builder *builder, size_t records, size_t numbers, size_t text_bytes,
                        sf_reservation *reserved);

/* Keeps the first `records` of the reservation. */
void sf_builder_commit(sf_builder *builder, size_t records);

/* Adds at least one record, and uses up the tile. False if memory ran out. */
bool sf_builder_add_tile(sf_builder *builder, sf_tile *tile);

/* The memory that the records take at full width, which their block never much exceeds. */
size_t sf_builder_bytes(const sf_builder *builder);

/* The next block's appendix, to add to. */
sf_bytes *sf_builder_appendix(sf_builder *builder);

/* Chooses the layout, and gives the size of the block: 0 if there are no records. Seal next. */
sf_result sf_builder_measure(sf_builder *builder, size_t *bytes, sf_error *error);

/* Writes the block into memory that is aligned to a cache line, or with NULL drops the records.
 * Either way the builder starts afresh. */
void sf_builder_seal(sf_builder *builder, sf_block *block);

/* Measures, allocates from `arenas` and seals. `*block` is NULL if there were no records. */
sf_result sf_builder_seal_into(sf_builder *builder, sf_arena_list *arenas, const sf_block **block,
                               sf_error *error);
