/* The part of the CUDA driver's interface that slotfeed calls. It is declared here and opened at
 * run time, so that building needs no toolkit and starting needs no driver. gpu/abi_check.cu checks
 * it against the real header. */
#pragma once

#include "base/core.h"

enum {
    SF_CU_OUT_OF_MEMORY = 2,
    SF_CU_NOT_WHILE_CAPTURING = 900,
    SF_CU_ALLOCATION_PINNED = 1,
    SF_CU_HANDLE_FD = 1,
    SF_CU_LOCATION_DEVICE = 1,
    SF_CU_ACCESS_READ = 1,
    SF_CU_ACCESS_READ_WRITE = 3,
    SF_CU_GRANULARITY_MINIMUM = 0,
    SF_CU_STREAM_NON_BLOCKING = 1,
    SF_CU_EVENT_BLOCKING_SYNC = 1,
    SF_CU_EVENT_DISABLE_TIMING = 2,
    SF_CU_HOST_PORTABLE = 1,
    SF_CU_CAPTURE_RELAXED = 2,
    SF_CU_ATTRIBUTE_COMPUTE_MODE = 20,
    SF_CU_ATTRIBUTE_MAPS_MEMORY = 102,
    SF_CU_ATTRIBUTE_SHARES_BY_FD = 103,
    SF_CU_ATTRIBUTE_MPS = 133, /* since CUDA 12.3 */
};

typedef struct {
    int type, handle_types;
    int location_type, location_id;
    void *windows;
    uint64_t flags;
} sf_cu_allocation;

typedef struct {
    int location_type, location_id;
    int flags;
} sf_cu_access;

#define SF_CU_STREAM_LEGACY ((void *)1)
#define SF_CU_STREAM_PER_THREAD ((void *)2)

/* Each returns 0 or an error number. Device addresses and memory handles are 64-bit integers,
 * which travel in the same registers as pointers. */
/* clang-format off */
#define SF_CU_FUNCTIONS(X)                                                                         \
    X(cuInit, unsigned flags)                                                                      \
    X(cuGetErrorString, int status, const char **text)                                             \
    X(cuDeviceGetCount, int *count)                                                                \
    X(cuDeviceGet, int *device, int ordinal)                                                       \
    X(cuDeviceGetUuid_v2, void *uuid, int device)                                                  \
    X(cuDeviceGetAttribute, int *value, int attribute, int device)                                 \
    X(cuDevicePrimaryCtxGetState, int device, unsigned *flags, int *is_active)                     \
    X(cuDevicePrimaryCtxRetain, void **context, int device)                                        \
    X(cuDevicePrimaryCtxRelease_v2, int device)                                                    \
    X(cuCtxPushCurrent_v2, void *context)                                                          \
    X(cuCtxPopCurrent_v2, void **context)                                                          \
    X(cuCtxGetDevice, int *device)                                                                 \
    X(cuCtxSynchronize, void)                                                                      \
    X(cuThreadExchangeStreamCaptureMode, int *mode)                                                \
    X(cuMemAlloc_v2, void **address, size_t bytes)                                                 \
    X(cuMemFree_v2, void *address)                                                                 \
    X(cuMemHostAlloc, void **address, size_t bytes, unsigned flags)                                \
    X(cuMemFreeHost, void *address)                                                                \
    X(cuMemHostRegister_v2, void *address, size_t bytes, unsigned flags)                           \
    X(cuMemHostUnregister, void *address)                                                          \
    X(cuMemGetAllocationGranularity, size_t *unit, const sf_cu_allocation *how, int option)        \
    X(cuMemCreate, void **handle, size_t bytes, const sf_cu_allocation *how, uint64_t flags)       \
    X(cuMemRelease, void *handle)                                                                  \
    X(cuMemExportToShareableHandle, int *fd, void *handle, int type, uint64_t flags)               \
    X(cuMemImportFromShareableHandle, void **handle, intptr_t fd, int type)                        \
    X(cuMemAddressReserve, void **address, size_t bytes, size_t align, void *near, uint64_t flags) \
    X(cuMemAddressFree, void *address, size_t bytes)                                               \
    X(cuMemMap, void *address, size_t bytes, size_t offset, void *handle, uint64_t flags)          \
    X(cuMemUnmap, void *address, size_t bytes)                                                     \
    X(cuMemSetAccess, void *address, size_t bytes, const sf_cu_access *access, size_t count)       \
    X(cuMemcpyAsync, void *to, const void *from, size_t bytes, void *stream)                       \
    X(cuStreamCreateWithPriority, void **stream, unsigned flags, int priority)                     \
    X(cuStreamDestroy_v2, void *stream)                                                            \
    X(cuStreamSynchronize, void *stream)                                                           \
    X(cuStreamIsCapturing, void *stream, int *status)                                              \
    X(cuStreamGetCtx, void *stream, void **context)                                                \
    X(cuEventCreate, void **event, unsigned flags)                                                 \
    X(cuEventRecord, void *event, void *stream)                                                    \
    X(cuEventQuery, void *event)                                                                   \
    X(cuEventSynchronize, void *event)                                                             \
    X(cuEventDestroy_v2, void *event)                                                              \
    X(cuModuleLoadData, void **module, const void *image)                                          \
    X(cuModuleUnload, void *module)                                                                \
    X(cuModuleGetFunction, void **function, void *module, const char *name)                        \
    X(cuLaunchKernel, void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,           \
      unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes, void *stream,   \
      void **parameters, void **extra)
/* clang-format on */

typedef struct {
#define SF_CU_POINTER(name, ...) int (*(name))(__VA_ARGS__);
    SF_CU_FUNCTIONS(SF_CU_POINTER)
} sf_driver;
