/* The packer for entries on a GPU. */
#pragma once

#include "gpu/resident.h"
#include "graph/sampler.h"
#include "pack/packer.h"

typedef enum {
    SF_GPU_AUTO,     /* resident if the pass fits, else staged; copy in a build without kernels */
    SF_GPU_RESIDENT, /* kernels shuffle and pack a copy of the pass on the device */
    SF_GPU_STAGED,   /* workers gather whole records, and kernels lay them out */
    SF_GPU_COPY,     /* workers pack, and the GPU only copies: no time slice is the daemon's */
} sf_gpu_mode;

/* By sf_gpu_mode, and NULL. */
extern const char *const sf_gpu_mode_names[];

typedef struct {
    sf_uuid uuid;
    sf_gpu_mode mode;
    sf_workers *workers;
    const sf_blocks *blocks; /* NULL unless kernels could find the rows by themselves */
    sf_residents *residents;
    uint64_t resident_limit;

    const sf_graph *graph;      /* or NULL. It is what becomes resident, in place of the blocks, */
    const sf_sampler **sampler; /* and then this is set to one that lasts as long as the packer. */
} sf_gpu_spec;

/* Slow, as is freeing it: call both on a worker. */
sf_result sf_gpu_packer(const sf_gpu_spec *spec, sf_packer **packer, sf_error *error);

bool sf_gpu_has_kernels(void);
