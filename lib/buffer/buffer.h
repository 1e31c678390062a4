/* Host, pinned and device memory, private or shared by descriptor. Shared memory has no name and
 * lasts until its last mapping goes, so a killed process leaves nothing and harms no one. */
#pragma once

#include "buffer/device.h"

/* All zeros is an empty one. */
typedef struct {
    char *address;
    size_t bytes;
    sf_memory memory;
    bool shared;
    const sf_device *device; /* borrowed; NULL for SF_HOST */
} sf_buffer;

/* Private memory. */
sf_result sf_buffer_allocate(sf_buffer *buffer, sf_memory memory, const sf_device *device,
                             size_t bytes, sf_error *error);

/* At least `bytes` of shared memory, on `device` unless that is NULL, with a descriptor that the
 * caller closes. The pages are reserved now and the size is sealed: no access can raise SIGBUS. */
sf_result sf_buffer_export(sf_buffer *buffer, const sf_device *device, size_t bytes, int *fd,
                           sf_error *error);

/* Maps what another process exported. A host export may be imported as SF_PINNED. */
sf_result sf_buffer_import(sf_buffer *buffer, sf_memory memory, const sf_device *device, int fd,
                           size_t bytes, sf_error *error);

sf_result sf_buffer_import_read_only(sf_buffer *buffer, const sf_device *device, int fd,
                                     size_t bytes, sf_error *error);

/* No CUDA stream may still be using the buffer. */
void sf_buffer_free(sf_buffer *buffer);
