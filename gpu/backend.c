#include "gpu/backend.h"

#include <stdlib.h>

#include "gpu/image.h"
#include "gpu/packer.h"

typedef struct {
    sf_device_backend backend;
    sf_resident_set residents;
} gpu_backend;

static sf_result make_packer(sf_device_backend *backend, const sf_device_packer_spec *spec,
                             sf_packer **packer, sf_error *error)
{
    gpu_backend *self = SF_CONTAINER_OF(backend, gpu_backend, backend);
    return sf_gpu_packer_new(spec, &self->residents, packer, error);
}

static void free_backend(sf_device_backend *backend)
{
    free(SF_CONTAINER_OF(backend, gpu_backend, backend));
}

sf_device_backend *sf_gpu_backend_new(void)
{
    gpu_backend *self = malloc(sizeof *self);
    if (!self)
        return NULL;
    *self = (gpu_backend){
        .backend = {.make_packer = make_packer,
                    .free = free_backend,
                    .has_kernels = sf_gpu_has_kernels()},
        .residents = {.lock = PTHREAD_MUTEX_INITIALIZER},
    };
    return &self->backend;
}
