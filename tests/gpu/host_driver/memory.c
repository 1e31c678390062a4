/* Device memory is mappings that have no access rights but during a step. A shareable handle is a
 * memfd. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host_driver.h"

#define GRANULARITY (2 * SF_MIB)
#define JUNK 0xA5 /* a real device does not hand out zeros */

typedef enum {
    ALLOCATED,
    MAPPED,
    PINNED,     /* by cuMemHostAlloc */
    REGISTERED, /* likewise host memory, which any context can reach */
} range_kind;

typedef struct range {
    range_kind kind;
    context *owner;
    char *start;
    size_t bytes;
    int rights; /* of the device */
    LIST_ENTRY(range) link;
} range;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, range) ranges;

/* ---- Under the lock ---- */

static range *find(uintptr_t address)
{
    range *each;
    LIST_FOREACH (each, &ranges, link)
        if (address - (uintptr_t)each->start < each->bytes)
            break;
    return each;
}

static void protect(bool is_open)
{
    range *each;
    LIST_FOREACH (each, &ranges, link)
        if (each->kind <= MAPPED)
            mprotect(each->start, each->bytes, is_open ? each->rights : PROT_NONE);
}

void open_memory(void)
{
    pthread_mutex_lock(&lock);
    protect(true);
}

void close_memory(void)
{
    protect(false);
    pthread_mutex_unlock(&lock);
}

int check_access(const context *owner, uintptr_t address, size_t bytes, bool writes)
{
    range *in = find(address);
    if (!in || address + bytes > (uintptr_t)in->start + in->bytes ||
        !(in->rights & (writes ? PROT_WRITE : PROT_READ)) ||
        (in->kind <= MAPPED && owner && in->owner != owner))
        return ILLEGAL_ADDRESS;
    if (in != LIST_FIRST(&ranges)) { /* move to front */
        LIST_REMOVE(in, link);
        LIST_INSERT_HEAD(&ranges, in, link);
    }
    return 0;
}

static void forget(range *old)
{
    if (old->kind == ALLOCATED || old->kind == PINNED)
        munmap(old->start, old->bytes);
    if (old->kind == MAPPED)
        mprotect(old->start, old->bytes, PROT_NONE);
    LIST_REMOVE(old, link);
    free(old);
}

/* ---- Ranges ---- */

static int add(range_kind kind, void *start, size_t bytes)
{
    range *made = malloc(sizeof *made);
    if (!made)
        abort();
    *made = (range){
        kind, current(), start, bytes, kind == MAPPED ? PROT_NONE : PROT_READ | PROT_WRITE, {0}};
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&ranges, made, link);
    pthread_mutex_unlock(&lock);
    return 0;
}

/* For the calls that may wait for all of a context's work. */
static int synchronize(void)
{
    TRY(refuse_in_capture());
    wait_for_context(current());
    return 0;
}

/* It works on a context that has failed, so that no test leaks. */
static int remove_range(range_kind kind, void *start, const char *function)
{
    enter(function);
    TRY(synchronize());
    pthread_mutex_lock(&lock);
    range *old = find((uintptr_t)start);
    bool is_known = old && old->start == start && old->kind == kind;
    if (is_known)
        forget(old);
    pthread_mutex_unlock(&lock);
    return is_known ? 0 : INVALID_VALUE;
}

void free_memory(context *owner)
{
    pthread_mutex_lock(&lock);
    for (range *each = LIST_FIRST(&ranges), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        if (each->owner == owner)
            forget(each);
    }
    pthread_mutex_unlock(&lock);
}

int cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes)
{
    *free_bytes = *total_bytes = setting("HOST_DRIVER_MEMORY", 8 * SF_GIB);
    pthread_mutex_lock(&lock);
    const range *each;
    LIST_FOREACH (each, &ranges, link)
        *free_bytes -= each->kind <= MAPPED ? sf_min(each->bytes, *free_bytes) : 0;
    pthread_mutex_unlock(&lock);
    return 0;
}

static int check_room(size_t bytes)
{
    size_t free_bytes;
    cuMemGetInfo_v2(&free_bytes, &(size_t){0});
    return !bytes ? INVALID_VALUE : bytes > free_bytes ? OUT_OF_MEMORY : 0;
}

/* ---- Private memory ---- */

static int allocate(range_kind kind, void **address, size_t bytes)
{
    TRY(refuse_in_capture());
    *address = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (*address == MAP_FAILED)
        return OUT_OF_MEMORY;
    memset(*address, JUNK, sf_min(bytes, GRANULARITY));
    if (kind == ALLOCATED)
        mprotect(*address, bytes, PROT_NONE);
    return add(kind, *address, bytes);
}

int cuMemAlloc_v2(void **address, size_t bytes)
{
    ENTER();
    TRY(check_room(bytes));
    return allocate(ALLOCATED, address, bytes);
}

int cuMemHostAlloc(void **address, size_t bytes, unsigned flags)
{
    ENTER();
    return allocate(PINNED, address, bytes);
}

int cuMemFree_v2(void *address)
{
    return remove_range(ALLOCATED, address, __func__);
}

int cuMemFreeHost(void *address)
{
    return remove_range(PINNED, address, __func__);
}

int cuMemHostRegister_v2(void *address, size_t bytes, unsigned flags)
{
    ENTER();
    TRY(synchronize());
    return host_driver_is_pinned(address) ? INVALID_VALUE : add(REGISTERED, address, bytes);
}

int cuMemHostUnregister(void *address)
{
    return remove_range(REGISTERED, address, __func__);
}

/* The range's kind, or -1 for pageable memory. */
static int kind_at(const void *address)
{
    pthread_mutex_lock(&lock);
    const range *in = find((uintptr_t)address);
    int kind = in ? (int)in->kind : -1;
    pthread_mutex_unlock(&lock);
    return kind;
}

int host_driver_is_pinned(const void *address)
{
    return kind_at(address) >= PINNED;
}

/* ---- Shared memory ---- */

int cuMemGetAllocationGranularity(size_t *unit, const sf_cu_allocation *how, int option)
{
    *unit = GRANULARITY;
    return 0;
}

static int new_handle(void **handle, int fd)
{
    if (!(*handle = malloc(sizeof fd)))
        abort();
    *(int *)*handle = fd;
    return 0;
}

int cuMemCreate(void **handle, size_t bytes, const sf_cu_allocation *how, uint64_t flags)
{
    char junk[64 * SF_KIB];
    ENTER();
    TRY(bytes % GRANULARITY ? INVALID_VALUE : check_room(bytes));
    int fd = memfd_create("device-memory", MFD_CLOEXEC);
    memset(junk, JUNK, sizeof junk);
    if (ftruncate(fd, (off_t)bytes) == 0 && pwrite(fd, junk, sizeof junk, 0) > 0 &&
        pwrite(fd, junk, sizeof junk, (off_t)(bytes - sizeof junk)) > 0)
        return new_handle(handle, fd);
    close(fd);
    return OUT_OF_MEMORY;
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
    return *fd < 0 ? OUT_OF_MEMORY : 0;
}

/* A ring's memfd, which is sealed, is no device's memory. */
int cuMemImportFromShareableHandle(void **handle, intptr_t fd, int type)
{
    ENTER();
    if (fcntl((int)fd, F_GET_SEALS) != F_SEAL_SEAL)
        return INVALID_VALUE;
    return new_handle(handle, fcntl((int)fd, F_DUPFD_CLOEXEC, 0));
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

/* It maps only a whole allocation, which cannot be touched until cuMemSetAccess. */
int cuMemMap(void *address, size_t bytes, size_t offset, void *handle, uint64_t flags)
{
    struct stat file;
    ENTER();
    if (fstat(*(int *)handle, &file) != 0 || (size_t)file.st_size != bytes ||
        mmap(address, bytes, PROT_NONE, MAP_SHARED | MAP_FIXED, *(int *)handle, 0) != address)
        return INVALID_VALUE;
    return add(MAPPED, address, bytes);
}

int cuMemUnmap(void *address, size_t bytes)
{
    return remove_range(MAPPED, address, __func__);
}

int cuMemSetAccess(void *address, size_t bytes, const sf_cu_access *access, size_t count)
{
    ENTER();
    TRY(synchronize());
    pthread_mutex_lock(&lock);
    range *own = find((uintptr_t)address);
    if (own)
        own->rights = access->flags == SF_CU_ACCESS_READ ? PROT_READ : PROT_READ | PROT_WRITE;
    pthread_mutex_unlock(&lock);
    return own ? 0 : INVALID_VALUE;
}

/* ---- Copies ---- */

/* `owned` is a pageable source's copy. A pageable target's caller is waiting. */
static void copy(const step *self)
{
    uintptr_t to = (uintptr_t)self->target, from = (uintptr_t)self->source;
    open_memory();
    int fault = self->is_to_pageable ? 0 : check_access(NULL, to, self->amount, true);
    if (!fault && !self->owned)
        fault = check_access(NULL, from, self->amount, false);
    if (fault)
        self->owner->fault = fault;
    else
        memcpy(self->target, self->owned ? self->owned : self->source, self->amount);
    close_memory();
}

/* Pageable memory is read, or has been written, by the time that the call returns. */
int cuMemcpyAsync(void *to, const void *from, size_t bytes, void *stream)
{
    ENTER();
    step work = {.run = copy,
                 .target = to,
                 .source = from,
                 .amount = bytes,
                 .is_to_pageable = kind_at(to) < 0};
    if (kind_at(from) < 0) {
        if (!(work.owned = malloc(bytes + 1)))
            abort();
        memcpy(work.owned, from, bytes);
    }
    TRY(enqueue(stream, work));
    return work.is_to_pageable ? cuStreamSynchronize(stream) : 0;
}
