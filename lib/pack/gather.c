#include "pack/gather.h"

#include <string.h>

#include "pack/values.h"

enum {
    PREFETCH_AHEAD = 16
};

/* The block's offsets give a record's size, unless the record was converted or rewritten. */
static size_t record_bytes(const sf_pack_task *task, uint32_t row)
{
    const sf_blocks *blocks = task->selection.blocks;
    if (!blocks->layout->varying)
        return blocks->layout->stride;
    uint64_t record = sf_selection_record(&task->selection, row);
    const sf_block_ref *ref = sf_blocks_find(blocks->index, record);
    if (ref->common && !task->is_rewritten)
        return (size_t)(sf_block_ref_record(ref, record + 1) - task->records.at[row]);
    return sf_record_convert(blocks->layout, task->records.at[row], blocks->layout, NULL);
}

static size_t records_at(const sf_block *layout, uint32_t count)
{
    size_t offsets_bytes = layout->varying ? (count + 1ULL) * sizeof(uint32_t) : 0;
    return sf_round_up(sf_layout_bytes(layout) + offsets_bytes, SF_CACHE_LINE);
}

sf_result sf_gather_bytes(sf_pack_task *task, size_t *bytes, sf_error *error)
{
    SF_TRY(sf_pack_task_locate(task, error));
    *bytes = records_at(task->selection.blocks->layout, task->selection.count) + SF_BLOCK_SLACK;
    for (uint32_t row = 0; row < task->selection.count; row++)
        *bytes += record_bytes(task, row);
    if (*bytes > UINT32_MAX)
        return sf_fail(error, SF_LIMIT, "a batch's records take %zu bytes: lower batch_size",
                       *bytes);
    return SF_OK;
}

void sf_gather(const sf_pack_task *task, sf_block *block)
{
    const sf_block *layout = task->selection.blocks->layout;
    sf_block header = *layout;
    uint32_t count = header.records = task->selection.count, at = 0;
    header.digest = 0;
    header.records_at = (uint32_t)records_at(layout, count);
    uint32_t *offsets = mempcpy(block, layout, sf_layout_bytes(layout));
    char *out = (char *)block + header.records_at;
    memset(offsets, 0, (size_t)(out - (char *)offsets));
    for (uint32_t row = 0; row < count; row++) {
        size_t bytes = record_bytes(task, row);
        sf_prefetch(task->records.at[sf_min(row + PREFETCH_AHEAD, count - 1)], bytes);
        memcpy(out + at, task->records.at[row], bytes);
        at += (uint32_t)bytes;
        if (layout->varying)
            offsets[row + 1] = at;
    }
    memset(out + at, 0, SF_BLOCK_SLACK);
    header.bytes = header.records_at + at + SF_BLOCK_SLACK;
    *block = header;
}
