#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "host_driver.h"

#define GRANULARITY (64 * SF_KIB)
#define JUNK 0xA5 /* a real device does not hand out zeros */

static int allocate(void **address, size_t bytes)
{
    NEED_CONTEXT();
    if (posix_memalign(address, 256, bytes) != 0)
        return OUT_OF_MEMORY;
    memset(*address, JUNK, bytes);
    return 0;
}

int cuMemAlloc_v2(void **address, size_t bytes)
{
    return bytes > setting("HOST_DRIVER_LARGEST") ? OUT_OF_MEMORY : allocate(address, bytes);
}

int cuMemHostAlloc(void **address, size_t bytes, unsigned flags)
{
    return allocate(address, bytes);
}

int cuMemFree_v2(void *address)
{
    free(address);
    return 0;
}

int cuMemFreeHost(void *address)
{
    return cuMemFree_v2(address);
}

int cuMemHostRegister_v2(void *address, size_t bytes, unsigned flags)
{
    NEED_CONTEXT();
    return 0;
}

int cuMemHostUnregister(void *address)
{
    return 0;
}

int cuMemGetAllocationGranularity(size_t *unit, const sf_cu_allocation *how, int option)
{
    *unit = GRANULARITY;
    return 0;
}

/* A handle is a descriptor. */
int cuMemCreate(void **handle, size_t bytes, const sf_cu_allocation *how, uint64_t flags)
{
    if (bytes % GRANULARITY)
        return INVALID_VALUE;
    if (bytes > setting("HOST_DRIVER_LARGEST"))
        return OUT_OF_MEMORY;
    int fd = memfd_create("device-memory", MFD_CLOEXEC);
    int status = ftruncate(fd, (off_t)bytes) == 0
                     ? cuMemImportFromShareableHandle(handle, fd, SF_CU_HANDLE_FD)
                     : OUT_OF_MEMORY;
    close(fd);
    return status;
}

int cuMemRelease(void *handle)
{
    close(*(int *)handle);
    free(handle);
    return 0;
}

int cuMemExportToShareableHandle(int *fd, void *handle, int type, uint64_t flags)
{
    *fd = fcntl(*(int *)handle, F_DUPFD_CLOEXEC, 0);
    return 0;
}

int cuMemImportFromShareableHandle(void **handle, intptr_t fd, int type)
{
    int status = allocate(handle, sizeof(int));
    return status ? status : cuMemExportToShareableHandle(*handle, &(int){(int)fd}, type, 0);
}

int cuMemAddressReserve(void **address, size_t bytes, size_t align, void *near, uint64_t flags)
{
    *address = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return *address == MAP_FAILED ? OUT_OF_MEMORY : 0;
}

int cuMemAddressFree(void *address, size_t bytes)
{
    return munmap(address, bytes) == 0 ? 0 : INVALID_VALUE;
}

/* As on a GPU, it cannot be touched until cuMemSetAccess. */
int cuMemMap(void *address, size_t bytes, size_t offset, void *handle, uint64_t flags)
{
    void *mapped = mmap(address, bytes, PROT_NONE, MAP_SHARED | MAP_FIXED, *(int *)handle, 0);
    return mapped == address && bytes % GRANULARITY == 0 ? 0 : INVALID_VALUE;
}

int cuMemUnmap(void *address, size_t bytes)
{
    return mprotect(address, bytes, PROT_NONE) == 0 ? 0 : INVALID_VALUE;
}

int cuMemSetAccess(void *address, size_t bytes, const sf_cu_access *access, size_t count)
{
    return mprotect(address, bytes, PROT_READ | PROT_WRITE) == 0 ? 0 : INVALID_VALUE;
}

static void copy(const step *self)
{
    memcpy(self->target, self->source, self->amount);
}

int cuMemcpyAsync(void *to, const void *from, size_t bytes, void *stream)
{
    return enqueue(stream, (step){.run = copy, .target = to, .source = from, .amount = bytes});
}
