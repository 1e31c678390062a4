/* The daemon makes an export in shared memory, and the client, with its own rights, the file. */
#include "client/shm_call.h"
#include "runtime/atomic_file.h"

sf_result sf_pass_export(sf_client *client, uint64_t pass, const char *path, sf_error *error)
{
    sf_shm_call call = SF_SHM_CALL(client, EXPORT_PASS, .pass = pass);
    sf_result result = sf_shm_work(&call, error);
    call.must_discard = true;
    if (result != SF_OK)
        return sf_shm_finish(&call, result);
    result = sf_atomic_file_replace(path, sf_shm_of(&call)->address,
                                    call.counts.keys * sizeof(uint64_t), error);
    if (result == SF_PENDING) /* which would read as a timeout */
        result = error->result = SF_SYSTEM;
    if (result != SF_OK)
        sf_error_within(error, "%s", path);
    return sf_shm_finish(&call, result);
}
