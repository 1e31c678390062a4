#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "host_driver.h"

enum {
    FIRST_HANDLE = 10, /* so that no ordinal passes for a handle */
    MOST_DEPTH = 8,
    EXCLUSIVE_PROCESS = 3,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static context contexts[DEVICES];
static _Atomic pid_t initialized_in;
static _Thread_local context *stack[MOST_DEPTH];
static _Thread_local size_t depth;

uint64_t setting(const char *variable, uint64_t otherwise)
{
    const char *text = getenv(variable);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

static void trace(const char *what)
{
    const char *path = getenv("HOST_DRIVER_TRACE");
    FILE *file = path ? fopen(path, "ae") : NULL;
    if (file) {
        fprintf(file, "%s\n", what);
        fclose(file);
    }
}

context *current(void)
{
    return depth ? stack[depth - 1] : NULL;
}

int enter(const char *function)
{
    trace(function);
    if (initialized_in != getpid())
        return NOT_INITIALIZED;
    return current() ? current()->fault : INVALID_CONTEXT;
}

static const char *visible(void)
{
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    return list ? list : "0,1";
}

/* It does not work after a fork. */
int cuInit(unsigned flags)
{
    pid_t first = 0;
    if (!atomic_compare_exchange_strong(&initialized_in, &first, getpid()) && first != getpid())
        return NOT_INITIALIZED;
    return visible()[0] ? 0 : NO_DEVICE;
}

int cuGetErrorString(int status, const char **text)
{
    *text = status == OUT_OF_MEMORY     ? "out of memory"
            : status == ILLEGAL_ADDRESS ? "an illegal memory access was encountered"
                                        : "refused by the host driver";
    return 0;
}

int cuDeviceGetCount(int *count)
{
    *count = (int)(strlen(visible()) + 1) / 2;
    return 0;
}

int cuDeviceGet(int *device, int ordinal)
{
    int count;
    cuDeviceGetCount(&count);
    *device = FIRST_HANDLE + ordinal;
    return ordinal >= 0 && ordinal < count ? 0 : INVALID_DEVICE;
}

int cuDeviceGetUuid_v2(void *uuid, int device)
{
    memset(uuid, visible()[(size_t)(device - FIRST_HANDLE) * 2], 16);
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device)
{
    *value = attribute == SF_CU_ATTRIBUTE_COMPUTE_MODE
                 ? EXCLUSIVE_PROCESS * !!getenv("HOST_DRIVER_EXCLUSIVE")
             : attribute == SF_CU_ATTRIBUTE_MPS ? !!getenv("HOST_DRIVER_MPS")
                                                : 1;
    return 0;
}

/* The lock lasts as long as the process. */
static bool may_have_context(void)
{
    static int fd = -1;
    const char *path = getenv("HOST_DRIVER_EXCLUSIVE");
    if (path && fd < 0)
        fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    return !path || flock(fd, LOCK_EX | LOCK_NB) == 0;
}

int cuDevicePrimaryCtxRetain(void **out, int device)
{
    context *own = *out = &contexts[device - FIRST_HANDLE];
    pthread_mutex_lock(&lock);
    bool is_allowed = may_have_context();
    if (is_allowed && own->references++ == 0)
        trace("a new context");
    pthread_mutex_unlock(&lock);
    return is_allowed ? 0 : DEVICE_UNAVAILABLE;
}

int cuDevicePrimaryCtxRelease_v2(int device)
{
    context *own = &contexts[device - FIRST_HANDLE];
    pthread_mutex_lock(&lock);
    if (--own->references == 0) {
        end_streams(own);
        free_memory(own);
        own->generation++;
    }
    pthread_mutex_unlock(&lock);
    return 0;
}

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *is_active)
{
    pthread_mutex_lock(&lock);
    *is_active = contexts[device - FIRST_HANDLE].references > 0;
    pthread_mutex_unlock(&lock);
    return 0;
}

int cuCtxPushCurrent_v2(void *pushed)
{
    int is_active = 0;
    if (!pushed || depth == MOST_DEPTH)
        return INVALID_VALUE;
    cuDevicePrimaryCtxGetState(FIRST_HANDLE + (int)((context *)pushed - contexts), NULL,
                               &is_active);
    if (is_active)
        stack[depth++] = pushed;
    return is_active ? 0 : CONTEXT_IS_DESTROYED;
}

int cuCtxPopCurrent_v2(void **popped)
{
    if (!depth)
        return INVALID_CONTEXT;
    *popped = stack[--depth];
    return 0;
}

int cuCtxGetDevice(int *device)
{
    ENTER();
    *device = FIRST_HANDLE + (int)(current() - contexts);
    return 0;
}
