/* The host's side of packing with kernels: it prepares their input, and queues them. */
#pragma once

#include "gpu/resident.h"
#include "gpu/stream.h"

typedef struct {
    void *locate, *scan, *copy; /* see kernels.h */
} sf_pack_kernels;

sf_result sf_pack_kernels_find(sf_pack_kernels *kernels, const sf_device *device, void *module,
                               sf_error *error);

/* Queues the packing of up to SF_MAX_PACK_TASKS tasks on an idle stream. The columns' device
 * writer, which must exist, runs as kernels: on the resident pass or, with none, on records
 * gathered now. The other writers, and its columns that are in no record, are filled on the host.
 */
sf_result sf_device_pack(sf_gpu_stream *stream, const sf_pack_kernels *kernels,
                         const sf_resident *resident, const sf_columns *columns,
                         sf_pack_task *tasks, uint32_t count, sf_error *error);
