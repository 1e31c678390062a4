#include <stdlib.h>
#include <string.h>

#include "host_driver.h"

_Thread_local int context_depth;
_Atomic int fault;

uint64_t setting(const char *variable)
{
    const char *text = getenv(variable);
    return text ? strtoull(text, NULL, 10) : UINT64_MAX;
}

static const char *visible(void)
{
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    return list ? list : "0,1";
}

int cuInit(unsigned flags)
{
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
    *device = ordinal;
    return 0;
}

int cuDeviceGetUuid_v2(void *uuid, int device)
{
    memset(uuid, visible()[(size_t)device * 2], 16);
    return 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    *context = &fault;
    return 0;
}

int cuDevicePrimaryCtxRelease_v2(int device)
{
    return 0;
}

int cuCtxPushCurrent_v2(void *context)
{
    context_depth++;
    return 0;
}

int cuCtxPopCurrent_v2(void **context)
{
    context_depth--;
    return 0;
}
