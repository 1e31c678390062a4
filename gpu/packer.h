/* The packer for entries on a GPU. It resolves the mode, and gives each lane a CUDA stream. */
#pragma once

#include "gpu/resident.h"

sf_result sf_gpu_packer_new(const sf_device_packer_spec *spec, sf_resident_set *residents,
                            sf_packer **packer, sf_error *error);

/* SHIM, to the end of the file: until the daemon uses sf_device_backend. */
#include "gpu/image.h"
#include "graph/sampler.h"
#define sf_gpu_mode sf_device_mode
#define sf_gpu_mode_names sf_device_mode_names
#define SF_GPU_AUTO SF_DEVICE_AUTO
typedef struct {
    sf_uuid uuid;
    sf_gpu_mode mode;
    sf_workers *workers;
    const sf_blocks *blocks;
    sf_residents *residents;
    uint64_t resident_limit;
    const sf_graph *graph;
    const sf_sampler **sampler;
} sf_gpu_spec;
static inline sf_result sf_gpu_packer(const sf_gpu_spec *old, sf_packer **packer, sf_error *error)
{
    sf_device_packer_spec spec = {old->uuid,
                                  old->mode,
                                  old->workers,
                                  {old->blocks, old->graph, old->sampler},
                                  old->resident_limit};
    return sf_gpu_packer_new(&spec, (sf_resident_set *)old->residents, packer, error);
}
