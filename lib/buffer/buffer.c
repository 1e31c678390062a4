#include "buffer/buffer.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/socket.h"

#define PAGE (4 * SF_KIB)

sf_result sf_buffer_allocate(sf_buffer *buffer, sf_memory memory, const sf_device *device,
                             size_t bytes, sf_error *error)
{
    void *address = NULL;
    bytes = sf_round_up(sf_max(bytes, 1), SF_CACHE_LINE);
    sf_result result = SF_OK;
    if (memory == SF_CUDA)
        result = SF_CU(device, error, cuMemAlloc_v2, &address, bytes);
    else if (memory == SF_PINNED)
        result = SF_CU(device, error, cuMemHostAlloc, &address, bytes, SF_CU_HOST_PORTABLE);
    else if (!(address = aligned_alloc(SF_CACHE_LINE, bytes)))
        result = sf_fail_memory(error);
    if (result == SF_OK)
        *buffer =
            (sf_buffer){.address = address, .bytes = bytes, .memory = memory, .device = device};
    else
        sf_error_within(error, "cannot allocate %zu bytes", bytes);
    return result;
}

/* ---- Shared host memory ---- */

static sf_result map_host(sf_buffer *buffer, int fd, size_t bytes, sf_error *error)
{
    struct stat file;
    if (fstat(fd, &file) != 0 || (uint64_t)file.st_size < bytes)
        return sf_fail(error, SF_PROTOCOL, "shared memory is smaller than the %zu bytes promised",
                       bytes);
    void *address = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);
    if (address == MAP_FAILED)
        return sf_fail_errno(error, "cannot map %zu bytes of shared memory", bytes);
    *buffer = (sf_buffer){.address = address, .bytes = bytes, .memory = SF_HOST, .shared = true};
    return SF_OK;
}

static sf_result export_host(sf_buffer *buffer, size_t bytes, int *fd, sf_error *error)
{
    bytes = sf_round_up(bytes, PAGE);
    *fd = memfd_create("slotfeed-ring", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (*fd < 0 || fallocate(*fd, 0, 0, (off_t)bytes) != 0 ||
        fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        return sf_fail_errno(error, "cannot reserve %zu bytes of shared memory", bytes);
    return map_host(buffer, *fd, bytes, error);
}

static sf_result pin(sf_buffer *buffer, const sf_device *device, sf_error *error)
{
    sf_result result = SF_CU(device, error, cuMemHostRegister_v2, buffer->address, buffer->bytes,
                             SF_CU_HOST_PORTABLE);
    if (result != SF_OK) {
        sf_buffer_free(buffer);
        return result;
    }
    buffer->memory = SF_PINNED;
    buffer->device = device;
    return SF_OK;
}

/* ---- Shared device memory ---- */

static sf_result map_device(sf_buffer *buffer, const sf_device *device, void *handle, size_t bytes,
                            int flags, sf_error *error)
{
    const sf_cu_access access = {
        .location_type = SF_CU_LOCATION_DEVICE, .location_id = device->handle, .flags = flags};
    void *address;
    SF_TRY(SF_CU(device, error, cuMemAddressReserve, &address, bytes, 0, NULL, 0));
    sf_result result = SF_CU(device, error, cuMemMap, address, bytes, 0, handle, 0);
    if (result != SF_OK) {
        SF_CU(device, NULL, cuMemAddressFree, address, bytes);
        return result;
    }
    *buffer = (sf_buffer){
        .address = address, .bytes = bytes, .memory = SF_CUDA, .shared = true, .device = device};
    result = SF_CU(device, error, cuMemSetAccess, address, bytes, &access, 1);
    if (result != SF_OK)
        sf_buffer_free(buffer);
    return result;
}

static sf_result export_device(sf_buffer *buffer, const sf_device *device, size_t bytes, int *fd,
                               sf_error *error)
{
    const sf_cu_allocation how = {.type = SF_CU_ALLOCATION_PINNED,
                                  .handle_types = SF_CU_HANDLE_FD,
                                  .location_type = SF_CU_LOCATION_DEVICE,
                                  .location_id = device->handle};
    size_t unit;
    void *handle;
    SF_TRY(SF_CU(device, error, cuMemGetAllocationGranularity, &unit, &how,
                 SF_CU_GRANULARITY_MINIMUM));
    bytes = sf_ceil_div(bytes, unit) * unit;
    if (SF_CU(device, error, cuMemCreate, &handle, bytes, &how, 0) != SF_OK) {
        sf_error_within(error, "cannot allocate %zu bytes on the GPU", bytes);
        return SF_DEVICE;
    }
    sf_result result =
        SF_CU(device, error, cuMemExportToShareableHandle, fd, handle, SF_CU_HANDLE_FD, 0);
    if (result == SF_OK)
        result = map_device(buffer, device, handle, bytes, SF_CU_ACCESS_READ_WRITE, error);
    SF_CU(device, NULL, cuMemRelease, handle); /* the mapping and the descriptor keep the memory */
    return result;
}

sf_result sf_buffer_export(sf_buffer *buffer, const sf_device *device, size_t bytes, int *fd,
                           sf_error *error)
{
    *fd = -1;
    bytes = sf_max(bytes, 1);
    sf_result result = device ? export_device(buffer, device, bytes, fd, error)
                              : export_host(buffer, bytes, fd, error);
    if (result != SF_OK)
        sf_close(fd);
    return result;
}

static sf_result import_device(sf_buffer *buffer, const sf_device *device, int fd, size_t bytes,
                               int flags, sf_error *error)
{
    void *handle;
    SF_TRY(SF_CU(device, error, cuMemImportFromShareableHandle, &handle, fd, SF_CU_HANDLE_FD));
    sf_result result = map_device(buffer, device, handle, bytes, flags, error);
    SF_CU(device, NULL, cuMemRelease, handle);
    return result;
}

sf_result sf_buffer_import(sf_buffer *buffer, sf_memory memory, const sf_device *device, int fd,
                           size_t bytes, sf_error *error)
{
    if (memory == SF_CUDA)
        return import_device(buffer, device, fd, bytes, SF_CU_ACCESS_READ_WRITE, error);
    SF_TRY(map_host(buffer, fd, bytes, error));
    return memory == SF_PINNED ? pin(buffer, device, error) : SF_OK;
}

sf_result sf_buffer_import_read_only(sf_buffer *buffer, const sf_device *device, int fd,
                                     size_t bytes, sf_error *error)
{
    return import_device(buffer, device, fd, bytes, SF_CU_ACCESS_READ, error);
}

static void unmap(const sf_buffer *buffer)
{
    if (buffer->memory == SF_CUDA) {
        SF_CU(buffer->device, NULL, cuMemUnmap, buffer->address, buffer->bytes);
        SF_CU(buffer->device, NULL, cuMemAddressFree, buffer->address, buffer->bytes);
        return;
    }
    if (buffer->memory == SF_PINNED)
        SF_CU(buffer->device, NULL, cuMemHostUnregister, buffer->address);
    munmap(buffer->address, buffer->bytes);
}

void sf_buffer_free(sf_buffer *buffer)
{
    if (buffer->shared)
        unmap(buffer);
    else if (buffer->memory == SF_CUDA)
        SF_CU(buffer->device, NULL, cuMemFree_v2, buffer->address);
    else if (buffer->memory == SF_PINNED)
        SF_CU(buffer->device, NULL, cuMemFreeHost, buffer->address);
    else
        free(buffer->address);
    *buffer = (sf_buffer){0};
}
