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

sf_result sf_gather_bytes(sf_pack_task *task, size_t *bytes, sf_error *error)
{
    const sf_block *layout = task->selection.blocks->layout;
    uint32_t count = task->selection.count;
    SF_TRY(sf_pack_task_locate(task, error));
    *bytes = sf_layout_bytes(layout) + (count + 1) * sizeof(uint32_t) + SF_CACHE_LINE;
    for (uint32_t row = 0; row < count; row++)
        *bytes += record_bytes(task, row);
    *bytes += SF_BLOCK_SLACK;
    if (*bytes > UINT32_MAX)
        return sf_fail(error, SF_LIMIT, "a batch's records take %zu bytes: lower batch_size",
                       *bytes);
    return SF_OK;
}

void sf_gather(const sf_pack_task *task, sf_block *block)
{
    const sf_block *layout = task->selection.blocks->layout;
    uint32_t count = task->selection.count;
    memcpy(block, layout, sf_layout_bytes(layout));
    block->records = count;
    block->digest = 0;
    sf_layout_settle(block);

    uint32_t *offsets = sf_block_offsets(block), at = 0;
    char *out = (char *)block + block->records_at;
    for (uint32_t row = 0; row < count; row++) {
        size_t bytes = record_bytes(task, row);
        sf_prefetch(task->records.at[sf_min(row + PREFETCH_AHEAD, count - 1)], bytes);
        if (layout->varying)
            offsets[row] = at;
        memcpy(out + at, task->records.at[row], bytes);
        at += (uint32_t)bytes;
    }
    if (layout->varying)
        offsets[count] = at;
    block->bytes = block->records_at + at + SF_BLOCK_SLACK;
}
