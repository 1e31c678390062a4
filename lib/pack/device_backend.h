/* The seam between the daemon and a device: a backend makes the packers that put batches on a GPU.
 * gpu/ implements it, and the daemon's main program hands it to the rest. */
#pragma once

#include <sys/types.h>

#include "memory/pool.h"
#include "pack/packer.h"
#include "ring/ring.h"

typedef enum {
    SF_DEVICE_AUTO,     /* the first of the next four that works */
    SF_DEVICE_RESIDENT, /* kernels shuffle and pack a copy of the pass on the device */
    SF_DEVICE_STAGED,   /* workers gather whole records, and kernels lay them out */
    SF_DEVICE_COPY,     /* workers pack, and the GPU only copies: the daemon takes no time slice */
    SF_DEVICE_HOST,    /* workers pack, and the trainer's process copies: the daemon needs no GPU */
    SF_DEVICE_TRAINER, /* the trainer's process runs the kernels; see ring/program.h */
} sf_device_mode;

/* Indexed by sf_device_mode, and ended by NULL. */
extern const char *const sf_device_mode_names[];

/* What a reader allows to become resident on the device: blocks, a graph, or (all zeros) nothing.
 * All of it is borrowed until the packer is freed. */
typedef struct {
    const void *owner;       /* a copy is kept for later readers until this is forgotten */
    const sf_blocks *blocks; /* only if every batch is of these records, unchanged */
    const struct sf_graph *graph;

    /* If the graph becomes resident, make_packer stores here a sampler that runs on the device and
     * lasts as long as the packer. */
    const struct sf_sampler **sampler;
} sf_residency;

typedef struct {
    sf_uuid uuid;
    sf_device_mode mode;
    sf_sharing sharing;
    sf_workers *workers;
    sf_pool *pool; /* pays for pinned memory */
    sf_residency residency;
    uint64_t resident_limit; /* bytes, for all readers' copies on that device together */

    /* The reader's. The channel gets what its client must know before the ring. */
    const sf_columns *columns;
    int channel;
    uid_t uid;
} sf_device_packer_spec;

typedef struct sf_device_backend sf_device_backend;
struct sf_device_backend {
    /* Thread-safe. Slow, as is freeing the packer: call both on a worker. */
    sf_result (*make_packer)(sf_device_backend *backend, const sf_device_packer_spec *spec,
                             sf_packer **packer, sf_error *error);
    /* Frees the copies of an owner that has no reader. Slow too. */
    void (*forget)(sf_device_backend *backend, const void *owner);
    /* Only after all of its packers have been freed. */
    void (*free)(sf_device_backend *backend);
    bool has_kernels;
};
