/* A kind of pass in one file: with "mode": "recent", readers get only the last 100 records. It
 * loads as the mode memory does, and has its own way to open a reader. It needs the line
 *
 *     daemon/kind/registry.def: KIND(recent)
 */
#include "daemon/kind/memory.h"

#define RECENT 100

static uint64_t count_old(pass *base)
{
    const memory_pass *self = SF_CONTAINER_OF(base, memory_pass, base);
    uint64_t records = sf_memory_pass_blocks(self->records)->records;
    return records - sf_min(records, RECENT);
}

static sf_result open_reader(pass *base, const reader_params *params, reader_source *source,
                             sf_error *error)
{
    if (params->start || params->stop)
        return sf_fail(error, SF_INVALID, "the mode recent chooses its own start and stop");
    reader_params recent = *params;
    recent.start = count_old(base);
    SF_TRY(memory_open(base, &recent, source, error));
    source->fingerprint += RECENT; /* positions mean other records than in the mode memory */
    return SF_OK;
}

static json_t *describe(pass *base)
{
    if (base->state != PASS_READY)
        return json_object();
    return json_merged(memory_describe(base), OBJECT({"old", count_to_json(count_old(base))}));
}

/* What it has no capability for, the config and the readers refuse. */
const pass_kind kind_recent = {
    .mode = {.name = "recent", .noun = "the mode recent", .capabilities = HAS_SLOTS | HAS_INDEX},
    .size = sizeof(memory_pass),
    .start = memory_start,
    .cancel = memory_cancel,
    .update = memory_update,
    .lock_stats = memory_lock_stats,
    .unlock_stats = memory_unlock_stats,
    .describe = describe,
    .check = memory_check,
    .open = open_reader,
    .free_records = memory_free_records,
};
