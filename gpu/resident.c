#include "gpu/resident.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "graph/graph.h"
#include "runtime/sigbus.h"

/* A copy of blocks is the index's refs, its cells and the blocks, each cache-line aligned. */
static size_t refs_bytes(const sf_blocks *blocks)
{
    return sf_round_up((blocks->count + 1) * sizeof(sf_block_ref), SF_CACHE_LINE);
}

static size_t index_bytes(const sf_blocks *blocks)
{
    return refs_bytes(blocks) + sf_round_up(blocks->cell_count * sizeof(uint32_t), SF_CACHE_LINE);
}

typedef struct {
    const sf_blocks *blocks;
    uint64_t bytes;
} measurement;

static sf_result measure(void *context, sf_error *error)
{
    measurement *copy = context;
    copy->bytes = index_bytes(copy->blocks);
    for (size_t i = 0; i < copy->blocks->count; i++)
        copy->bytes += sf_round_up(copy->blocks->index.refs[i].block->bytes, SF_CACHE_LINE);
    return SF_OK;
}

static sf_result upload(void *context, sf_error *error)
{
    sf_resident *resident = context;
    const sf_blocks *blocks = resident->original;
    char *base = resident->memory.address, *at = base + index_bytes(blocks);
    char *index = calloc(1, index_bytes(blocks));
    if (!index)
        return sf_fail_memory(error);
    sf_block_ref *refs = memcpy(index, blocks->index.refs, (blocks->count + 1) * sizeof *refs);
    memcpy(index + refs_bytes(blocks), blocks->index.cells, blocks->cell_count * sizeof(uint32_t));

    sf_result result = SF_OK;
    for (size_t i = 0; result == SF_OK && i < blocks->count; i++) {
        const sf_block *block = refs[i].block;
        result = sf_device_copy(resident->device, at, block, block->bytes, NULL, error);
        refs[i].block = (const sf_block *)at;
        at += sf_round_up(block->bytes, SF_CACHE_LINE);
    }
    if (result == SF_OK)
        result = sf_device_copy_now(resident->device, base, index, index_bytes(blocks), error);
    free(index);
    resident->index = (sf_block_index){.refs = (const sf_block_ref *)base,
                                       .cells = (const uint32_t *)(base + refs_bytes(blocks)),
                                       .shift = blocks->index.shift};
    return result;
}

static void free_resident(sf_resident *resident)
{
    sf_buffer_free(&resident->memory);
    sf_device_close(resident->device);
    free(resident);
}

static sf_result make_resident(const sf_device_packer_spec *spec, const void *original,
                               uint64_t bytes, sf_resident **out, sf_error *error)
{
    sf_resident *resident = calloc(1, sizeof *resident);
    if (!resident)
        return sf_fail_memory(error);
    resident->original = original;
    sf_result result = sf_device_open(&spec->uuid, 0, &resident->device, error);
    if (result == SF_OK)
        result = sf_buffer_allocate(&resident->memory, SF_CUDA, resident->device, bytes, error);
    if (result == SF_OK && spec->residency.graph)
        result =
            sf_device_copy_now(resident->device, resident->memory.address, original, bytes, error);
    else if (result == SF_OK)
        result = sf_sigbus_guard(upload, resident, error);
    if (result == SF_OK)
        *out = resident;
    else
        free_resident(resident);
    return result;
}

static sf_result find_or_make(sf_resident_set *set, const sf_device_packer_spec *spec,
                              sf_resident **out, sf_error *error)
{
    const sf_graph *graph = spec->residency.graph;
    measurement copy = {.blocks = spec->residency.blocks, .bytes = graph ? graph->bytes : 0};
    const void *original = graph ? (const void *)graph : copy.blocks;
    if (!graph)
        SF_TRY(sf_sigbus_guard(measure, &copy, error));
    uint64_t taken = 0;
    sf_resident *each;
    LIST_FOREACH (each, &set->list, link) {
        if (memcmp(&each->device->uuid, &spec->uuid, sizeof spec->uuid) != 0)
            continue;
        if (each->original == original) {
            *out = each;
            return SF_OK;
        }
        taken += each->memory.bytes;
    }
    if (taken + copy.bytes > spec->resident_limit)
        return sf_fail(
            error, SF_LIMIT,
            "the pass needs %s on the GPU, where others hold %s and resident_limit is %s",
            sf_format_size(copy.bytes).text, sf_format_size(taken).text,
            sf_format_size(spec->resident_limit).text);
    SF_TRY(make_resident(spec, original, copy.bytes, out, error));
    LIST_INSERT_HEAD(&set->list, *out, link);
    return SF_OK;
}

sf_result sf_resident_acquire(sf_resident_set *set, const sf_device_packer_spec *spec,
                              sf_resident **resident, sf_error *error)
{
    pthread_mutex_lock(&set->lock);
    sf_result result = find_or_make(set, spec, resident, error);
    if (result == SF_OK)
        (*resident)->references++;
    pthread_mutex_unlock(&set->lock);
    return result;
}

void sf_resident_release(sf_resident_set *set, sf_resident *resident)
{
    pthread_mutex_lock(&set->lock);
    if (--resident->references == 0) {
        LIST_REMOVE(resident, link);
        free_resident(resident);
    }
    pthread_mutex_unlock(&set->lock);
}
