/* The public calls for a pass's keys, and to begin and end a working set. */
#include "client/reader.h"
#include "client/shm_call.h"
#include "slotfeed_rows.h"

static void keep_one_device(sf_loan *loan, uint32_t devices, uint32_t device)
{
    sf_batch *batch = &loan->batch;
    uint64_t *keys = sf_values(batch, &loan->columns[0]);
    uint64_t *counts = sf_values(batch, &loan->columns[1]);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < batch->size; i++) {
        keys[kept] = keys[i];
        counts[kept] = counts[i];
        kept += keys[kept] % devices == device;
    }
    loan->columns[0].shape[0] = loan->columns[1].shape[0] = batch->size = batch->real = kept;
}

sf_result sf_pass_keys(sf_client *client, uint64_t pass, uint32_t devices, uint32_t device,
                       const sf_batch **keys, sf_error *error)
{
    if (device >= devices)
        return sf_fail(error, SF_INVALID, "device is %u, and must be below devices, which is %u",
                       device, devices);
    sf_shm_call call = SF_SHM_CALL(client, KEYS, .pass = pass);
    sf_result result = sf_shm_work(&call, error);
    if (result == SF_OK)
        result = sf_shm_to_batch(&call, NULL, keys, error);
    if (result == SF_OK && devices > 1)
        keep_one_device(sf_loan_of(*keys), devices, device);
    return sf_shm_finish(&call, result);
}

sf_result sf_begin_pass(sf_client *client, const sf_begin_options *given, const sf_batch **set,
                        sf_error *error)
{
    sf_begin_options options = {0};
    SF_COPY_OPTIONS(&options, given);
    sf_shm_call call = SF_SHM_CALL(client, BEGIN, .frozen = options.frozen, .pass = options.pass,
                                   .rank = options.rank, .world = options.world ? options.world : 1,
                                   .split = options.split, .table = (char *)options.table);
    sf_result result = sf_shm_work(&call, error);
    if (result == SF_OK)
        result = sf_shm_to_batch(&call, options.device, set, error);
    if (result == SF_OK) {
        sf_loan_of(*set)->commits = options.split || options.rank == 0;
        sf_loan_of(*set)->state_width = call.state_width;
    }
    return sf_shm_finish(&call, result);
}

uint32_t sf_set_state_width(const sf_batch *set)
{
    return sf_loan_of(set)->state_width;
}

bool sf_set_commits(const sf_batch *set)
{
    return sf_loan_of(set)->pass_client && sf_loan_of(set)->commits;
}

static sf_result copy_back(sf_loan *loan, sf_error *error)
{
    if (!loan->copy.address)
        return SF_OK;
    /* An optimizer may have written the rows on any stream. */
    const sf_client_gpu *gpu = loan->reader->gpu;
    SF_TRY(sf_driver_check(&gpu->device->driver, "cuCtxSynchronize",
                           SF_CU_STATUS(gpu->device, cuCtxSynchronize, ), error));
    return sf_device_copy_now(gpu->device, loan->shm.address, loan->copy.address,
                              loan->batch.data_bytes, gpu->stream, error);
}

/* An END call on the set's own buffer. Finishing the call discards that buffer. */
static sf_shm_call end_call(sf_client *client, sf_loan *loan, bool write)
{
    sf_shm_call call = SF_SHM_CALL(client, END, .write = write);
    call.work.tray = loan->shm_number;
    call.has_buffer = call.must_discard = true;
    loan->pass_client = NULL;
    return call;
}

sf_result sf_end_pass(sf_client *client, const sf_batch *set, bool write, sf_error *error)
{
    sf_loan *loan = sf_loan_of(set);
    if (write && !sf_set_commits(set))
        return sf_fail(error, SF_DENIED, "this working set may not be written: %s",
                       loan->pass_client ? "rank 0 commits, unless the keys are split"
                                         : "it is frozen, or has ended");
    if (!loan->pass_client)
        return SF_OK;
    if (loan->pass_client != client)
        return sf_fail(error, SF_INVALID, "the working set is another client's");
    sf_shm_call call = end_call(client, loan, write);
    sf_result result = write ? copy_back(loan, error) : SF_OK;
    if (result == SF_OK)
        result = sf_shm_work(&call, error);
    return sf_shm_finish(&call, result);
}

void sf_abandon_pass(sf_client *client, const sf_batch *set)
{
    if (sf_loan_of(set)->pass_client != client)
        return;
    sf_shm_call call = end_call(client, sf_loan_of(set), false);
    sf_shm_finish(&call, SF_OK);
}
