/* keys, save and restore. */
#include <inttypes.h>
#include <stdio.h>

#include "daemon/cmd/ctl/ctl.h"
#include "slotfeed_rows.h"

sf_result run_keys(const invocation *call, sf_error *error)
{
    uint64_t pass;
    const sf_batch *found;
    SF_TRY(find_or_load_pass(call, &pass, error));
    SF_TRY(sf_pass_keys(call->client, pass, call->devices, call->device, &found, error));
    const uint64_t *keys = sf_values(found, sf_batch_find(found, "keys"));
    const uint64_t *counts = sf_values(found, sf_batch_find(found, "counts"));
    for (uint32_t i = 0; i < found->size; i++) {
        if (call->counts)
            printf("%" PRIu64 " %" PRIu64 "\n", keys[i], counts[i]);
        else
            printf("%" PRIu64 "\n", keys[i]);
    }
    sf_batch_release(found);
    return SF_OK;
}

sf_result run_save(const invocation *call, sf_error *error)
{
    return sf_table_save(call->client, call->dataset, call->file_count ? call->files[0] : NULL,
                         call->format, error);
}

sf_result run_restore(const invocation *call, sf_error *error)
{
    return sf_table_load(call->client, call->dataset, call->file_count ? call->files[0] : NULL,
                         call->format, error);
}
