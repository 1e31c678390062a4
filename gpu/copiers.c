#include "gpu/copiers.h"

#include "graph/graph.h"

/* ---- Blocks: the index's refs, its cells and the blocks, each cache-line aligned ---- */

static size_t refs_bytes(const sf_blocks *blocks)
{
    return sf_round_up((blocks->count + 1) * sizeof(sf_block_ref), SF_CACHE_LINE);
}

static size_t index_bytes(const sf_blocks *blocks)
{
    return refs_bytes(blocks) + sf_round_up(blocks->cell_count * sizeof(uint32_t), SF_CACHE_LINE);
}

static sf_result measure_blocks(sf_copier *copier, uint64_t *bytes, sf_error *error)
{
    const sf_blocks *blocks = copier->original;
    *bytes = index_bytes(blocks);
    for (size_t i = 0; i < blocks->count; i++)
        *bytes += sf_round_up(blocks->index.refs[i].block->bytes, SF_CACHE_LINE);
    return SF_OK;
}

static sf_result write_blocks(sf_copier *copier, sf_upload *upload, sf_error *error)
{
    const sf_blocks *blocks = copier->original;
    const char *at = upload->to->address + index_bytes(blocks);
    for (size_t i = 0; i <= blocks->count; i++) {
        sf_block_ref ref = blocks->index.refs[i];
        size_t bytes = i < blocks->count ? ref.block->bytes : 0;
        ref.block = (const sf_block *)at;
        at += sf_round_up(bytes, SF_CACHE_LINE);
        SF_TRY(sf_upload_write(upload, &ref, sizeof ref, error));
    }
    SF_TRY(sf_upload_skip_to(upload, refs_bytes(blocks), error));
    SF_TRY(
        sf_upload_write(upload, blocks->index.cells, blocks->cell_count * sizeof(uint32_t), error));
    for (size_t i = 0; i < blocks->count; i++) {
        const sf_block *block = blocks->index.refs[i].block;
        SF_TRY(sf_upload_skip_to(upload, sf_round_up(upload->at, SF_CACHE_LINE), error));
        SF_TRY(sf_upload_write(upload, block, block->bytes, error));
    }
    return SF_OK;
}

sf_copier sf_blocks_copier(const sf_blocks *blocks)
{
    return (sf_copier){.measure = measure_blocks, .write = write_blocks, .original = blocks};
}

sf_block_index sf_resident_index(const sf_resident *resident)
{
    const sf_blocks *blocks = resident->original;
    const char *base = resident->memory.address;
    return (sf_block_index){.refs = (const sf_block_ref *)base,
                            .cells = (const uint32_t *)(base + refs_bytes(blocks)),
                            .shift = blocks->index.shift};
}

/* ---- A graph ---- */

static sf_result measure_graph(sf_copier *copier, uint64_t *bytes, sf_error *error)
{
    *bytes = ((const sf_graph *)copier->original)->bytes;
    return SF_OK;
}

static sf_result write_graph(sf_copier *copier, sf_upload *upload, sf_error *error)
{
    const sf_graph *graph = copier->original;
    return sf_upload_write(upload, graph, graph->bytes, error);
}

sf_copier sf_graph_copier(const sf_graph *graph)
{
    return (sf_copier){.measure = measure_graph, .write = write_graph, .original = graph};
}

/* ---- Records ---- */

static sf_records_copier *records_of(sf_copier *copier)
{
    return SF_CONTAINER_OF(copier, sf_records_copier, copier);
}

static size_t header_bytes(const sf_records_copier *self)
{
    const sf_block *layout = ((const sf_blocks *)self->copier.original)->layout;
    return self->pitch ? 0 : sf_round_up((sf_block_fields(layout) + 1ULL) * self->offset_bytes, 8);
}

/* A record's values in the common layout, with their padding. */
static size_t value_bytes(const sf_blocks *blocks, uint64_t record)
{
    const sf_block_ref *ref = sf_blocks_find(blocks->index, record);
    const char *start = sf_block_ref_record(ref, record);
    size_t bytes = ref->common ? (size_t)(sf_block_ref_record(ref, record + 1) - start)
                               : sf_record_convert(ref->block, start, blocks->layout, NULL);
    return bytes - blocks->layout->values_at;
}

static size_t record_bytes(const sf_records_copier *self, uint64_t record)
{
    return self->pitch
               ? self->pitch
               : header_bytes(self) + sf_round_up(value_bytes(self->copier.original, record), 8);
}

static sf_result measure_records(sf_copier *copier, uint64_t *bytes, sf_error *error)
{
    sf_records_copier *self = records_of(copier);
    uint64_t records = ((const sf_blocks *)copier->original)->records;
    *bytes = records * (self->pitch ? self->pitch : sizeof(uint64_t));
    for (uint64_t record = 0; !self->pitch && record < records; record++) {
        size_t own = record_bytes(self, record);
        if (own > UINT16_MAX && self->offset_bytes < sizeof(uint32_t)) {
            self->offset_bytes = sizeof(uint32_t);
            return measure_records(copier, bytes, error);
        }
        *bytes += own;
    }
    copier->note = self->offset_bytes;
    return SF_OK;
}

static sf_result write_record(sf_records_copier *self, uint64_t record, sf_upload *upload,
                              sf_error *error)
{
    const sf_blocks *blocks = self->copier.original;
    const sf_block *layout = blocks->layout;
    const sf_block_ref *ref = sf_blocks_find(blocks->index, record);
    const char *from = sf_block_ref_record(ref, record);
    size_t header = header_bytes(self), values = value_bytes(blocks, record);
    uint64_t end = upload->at + record_bytes(self, record);
    if (!sf_vec_reserve(&self->converted, header + layout->values_at + values + 1))
        return sf_fail_memory(error);
    char *offsets = memset(self->converted.at, 0, header);
    if (!ref->common) {
        char *converted = memset(offsets + header, 0, layout->values_at + values);
        sf_record_convert(ref->block, from, layout, converted);
        from = converted;
    }
    for (uint32_t field = 0, fields = sf_block_fields(layout), at = (uint32_t)header;
         header && field <= fields; field++) {
        if (self->offset_bytes == sizeof at)
            ((uint32_t *)offsets)[field] = at;
        else
            ((uint16_t *)offsets)[field] = (uint16_t)at;
        if (field < fields)
            at += sf_block_length(layout, from, field) * sf_block_value_bytes(layout, field);
    }
    SF_TRY(sf_upload_write(upload, offsets, header, error));
    SF_TRY(sf_upload_write(upload, from + layout->values_at, values, error));
    return sf_upload_skip_to(upload, end, error);
}

static sf_result write_records(sf_copier *copier, sf_upload *upload, sf_error *error)
{
    sf_records_copier *self = records_of(copier);
    uint64_t records = ((const sf_blocks *)copier->original)->records;
    for (uint64_t record = 0, at = records * sizeof at; !self->pitch && record < records;
         record++) {
        SF_TRY(sf_upload_write(upload, &at, sizeof at, error));
        at += record_bytes(self, record);
    }
    for (uint64_t record = 0; record < records; record++)
        SF_TRY(write_record(self, record, upload, error));
    return SF_OK;
}

sf_records_copier sf_records_copier_of(const sf_blocks *blocks, uint32_t pitch)
{
    return (sf_records_copier){.copier = {.measure = measure_records,
                                          .write = write_records,
                                          .original = blocks,
                                          .is_for_trainers = true},
                               .pitch = pitch,
                               .offset_bytes = sizeof(uint16_t)};
}
