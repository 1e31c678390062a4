#include "load/workspace.h"

#include <stdlib.h>

#define LEAST_CHUNK_BYTES (64 * SF_KIB)
#define GROUP_BYTES (512 * SF_KIB) /* of tokens and values, for the lines parsed at once */

/* Bytes of memory for each byte of text. */
enum {
    BLOCK_GROWTH = 4,      /* a digit and a space become 8 bytes */
    LONG_LINE_GROWTH = 16, /* and on their way are a token, an item and a value */
    LONG_FRAME_GROWTH = 4,
};

/* Every block has a header of 12 bytes for each slot, which should stay a small part of it. */
size_t sf_load_spec_block_bytes(const sf_load_spec *spec)
{
    return sf_max(BLOCK_GROWTH * spec->chunk_bytes, (size_t)spec->schema->field_count * 512);
}

/* Only an estimate: the tracker charges what is really taken. */
static size_t usual_bytes(const sf_load_spec *spec)
{
    const sf_schema *schema = spec->schema;
    size_t blocks = sf_load_spec_block_bytes(spec) * (spec->rewriter ? 10 : 5) / 4;
    return spec->chunk_bytes + blocks + GROUP_BYTES + sf_parser_bytes(schema, &spec->format_spec) +
           schema->total_width * 3 * sizeof(uint64_t);
}

size_t sf_workspaces_fit(sf_load_spec *spec, sf_pool *pool, size_t lanes)
{
    uint64_t room = sf_pool_headroom(pool) / 2;
    while (lanes * usual_bytes(spec) > room && spec->chunk_bytes > LEAST_CHUNK_BYTES)
        spec->chunk_bytes /= 2;
    return sf_max(sf_min(lanes, room / usual_bytes(spec)), 1);
}

void sf_workspace_init(sf_workspace *self, const sf_load_spec *spec, sf_pool *pool)
{
    *self = (sf_workspace){.spec = spec,
                           .tracker = sf_tracker_of(pool, SF_BUFFERS),
                           .text.tracker = &self->tracker,
                           .block.growth_hook = &self->tracker.growth_hook,
                           .arrays = sf_arrays_of(&self->tracker.growth_hook)};
}

static bool reserve(sf_workspace *self, uint64_t more)
{
    self->tracker.is_optional = true;
    return sf_tracker_reserve(&self->tracker, usual_bytes(self->spec) + more);
}

bool sf_workspace_reserve(sf_workspace *self)
{
    return reserve(self, 0);
}

bool sf_workspace_reserve_for(sf_workspace *self, sf_chunk chunk)
{
    const sf_load_spec *spec = self->spec;
    size_t usual = spec->chunk_bytes + spec->chunk_bytes / 2;
    bool is_binary = sf_parser_framing(spec->schema, &spec->format_spec).is_binary;
    size_t growth = is_binary ? LONG_FRAME_GROWTH : LONG_LINE_GROWTH;
    return chunk.bytes <= usual || reserve(self, growth * chunk.bytes);
}

bool sf_workspace_is_oversized(const sf_workspace *self)
{
    return self->tracker.used > 2 * usual_bytes(self->spec);
}

static sf_result parse(sf_workspace *self, sf_file_split *split, sf_parse_stats *stats,
                       size_t *bytes, sf_error *error)
{
    const sf_load_spec *spec = self->spec;
    if (!self->parser)
        self->parser = sf_parser_new(spec->schema, &spec->format_spec, &self->tracker.growth_hook);
    if (!self->builder)
        self->builder = sf_builder_new(spec->schema, &self->tracker.growth_hook);
    if (!self->parser || !self->builder)
        return sf_fail_memory(error);
    size_t block_bytes = sf_load_spec_block_bytes(spec);
    SF_TRY(sf_parser_run(self->parser, split, block_bytes, self->builder, stats, error));
    if (!split->chunk.bytes && sf_workspace_is_oversized(self)) {
        sf_chunk_buffer_free(&self->text); /* to make room for the block */
        sf_tracker_trim(&self->tracker, 0);
    }
    return sf_builder_measure(self->builder, bytes, error);
}

sf_result sf_workspace_parse(sf_workspace *self, sf_file_split *split, sf_parse_stats *stats,
                             size_t *bytes, sf_error *error)
{
    *bytes = 0;
    self->tracker.is_optional = false; /* a parser may have written to the text: no second try */
    return sf_tracker_explain(&self->tracker, parse(self, split, stats, bytes, error), error);
}

static sf_result rewrite(sf_workspace *self, const sf_block *block, size_t *bytes, sf_error *error)
{
    const sf_rewriter *rewriter = self->spec->rewriter;
    if (!self->builder &&
        !(self->builder = sf_builder_new(self->spec->schema, &self->tracker.growth_hook)))
        return sf_fail_memory(error);
    SF_TRY(rewriter->run(rewriter, block, &self->arrays, self->builder, error));
    return sf_builder_measure(self->builder, bytes, error);
}

sf_result sf_workspace_rewrite(sf_workspace *self, const sf_block *block, size_t *bytes,
                               sf_error *error)
{
    *bytes = 0;
    self->tracker.is_optional = false;
    return sf_tracker_explain(&self->tracker, rewrite(self, block, bytes, error), error);
}

sf_result sf_workspace_allocate(sf_workspace *self, size_t bytes, void **memory, sf_error *error)
{
    self->tracker.is_optional = false;
    if (!sf_vec_reserve(&self->block, bytes))
        return sf_tracker_explain(&self->tracker, sf_fail_memory(error), error);
    *memory = self->block.at;
    return SF_OK;
}

void sf_workspace_seal(sf_workspace *self, sf_block *block)
{
    if (self->builder)
        sf_builder_seal(self->builder, block);
}

static void drop_buffers(sf_workspace *self)
{
    sf_parser_free(self->parser);
    sf_builder_free(self->builder);
    sf_chunk_buffer_free(&self->text);
    sf_arrays_free(&self->arrays);
    free(self->block.at);
    self->block = (sf_bytes){.growth_hook = self->block.growth_hook};
    self->parser = NULL;
    self->builder = NULL;
    self->tracker.used = 0;
}

void sf_workspace_shrink(sf_workspace *self)
{
    if (sf_workspace_is_oversized(self))
        drop_buffers(self);
    sf_tracker_trim(&self->tracker, usual_bytes(self->spec));
}

void sf_workspace_free(sf_workspace *self)
{
    drop_buffers(self);
    sf_tracker_clear(&self->tracker);
}
