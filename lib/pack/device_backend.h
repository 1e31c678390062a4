/* The seam between the daemon and a device: a backend makes the packers that put batches on a GPU.
 * gpu/ implements it, and the daemon's main program hands it to the rest. */
#pragma once

#include "pack/packer.h"

typedef enum {
    SF_DEVICE_AUTO,     /* resident if the pass fits, else staged; copy with no kernels built */
    SF_DEVICE_RESIDENT, /* kernels shuffle and pack a copy of the pass on the device */
    SF_DEVICE_STAGED,   /* workers gather whole records, and kernels lay them out */
    SF_DEVICE_COPY,     /* workers pack, and the GPU only copies: the daemon takes no time slice */
} sf_device_mode;

/* Indexed by sf_device_mode, and ended by NULL. */
extern const char *const sf_device_mode_names[];

/* What a reader allows to become resident on the device: blocks, a graph, or (all zeros) nothing.
 * All of it is borrowed until the packer is freed. */
typedef struct {
    const sf_blocks *blocks; /* only if every batch is of these records, unchanged */
    const struct sf_graph *graph;

    /* If the graph becomes resident, make_packer stores here a sampler that runs on the device and
     * lasts as long as the packer. */
    const struct sf_sampler **sampler;
} sf_residency;

typedef struct {
    sf_uuid uuid;
    sf_device_mode mode;
    sf_workers *workers;
    sf_residency residency;
    uint64_t resident_limit; /* bytes, for all readers' copies on that device together */
} sf_device_packer_spec;

typedef struct sf_device_backend sf_device_backend;
struct sf_device_backend {
    /* Thread-safe. Slow, as is freeing the packer: call both on a worker. */
    sf_result (*make_packer)(sf_device_backend *backend, const sf_device_packer_spec *spec,
                             sf_packer **packer, sf_error *error);
    /* Only after all of its packers have been freed. */
    void (*free)(sf_device_backend *backend);
    bool has_kernels;
};
