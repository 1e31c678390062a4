/* A GPU: its streams, copies and fences. Any thread may call; none keeps a current context. */
#pragma once

#include "base/error.h"
#include "buffer/driver.h"

/* Ordinals differ between processes, so devices are matched by UUID. */
typedef struct {
    uint8_t bytes[16];
} sf_uuid;

typedef struct {
    sf_driver driver;
    void *context; /* the primary context, which a framework in this process also uses */
    int handle, ordinal;
    sf_uuid uuid;
} sf_device;

/* Opens the GPU with `uuid` or, if that is NULL, with `ordinal`. No other device gets a context. */
sf_result sf_device_open(const sf_uuid *uuid, int ordinal, sf_device **device, sf_error *error);
void sf_device_close(sf_device *device);

/* Calls a driver function in the device's context. `error` may be NULL while cleaning up. */
#define SF_CU(device, error, function, ...)                                                        \
    ((device)->driver.cuCtxPushCurrent_v2((device)->context),                                      \
     sf_device_leave(device, #function, (device)->driver.function(__VA_ARGS__), error))

/* For SF_CU: pops the context, and then acts as sf_device_check. */
sf_result sf_device_leave(const sf_device *device, const char *function, int status,
                          sf_error *error);

/* Turns a driver's status into a result. */
sf_result sf_device_check(const sf_device *device, const char *function, int status,
                          sf_error *error);

/* Queues a copy between any two kinds of memory. */
sf_result sf_device_copy(const sf_device *device, void *to, const void *from, size_t bytes,
                         void *stream, sf_error *error);

/* Copies on the default stream, and waits for the copy. */
sf_result sf_device_copy_now(const sf_device *device, void *to, const void *from, size_t bytes,
                             sf_error *error);

/* A fence is a CUDA event: it passes once its stream has finished all that was queued before it. On
 * a device that has failed nothing runs any more, so there every fence has passed. */
sf_result sf_fence_place(const sf_device *device, void *stream, void **fence, sf_error *error);
bool sf_fence_passed(const sf_device *device, void *fence);
void sf_fence_wait_and_free(const sf_device *device, void *fence);
