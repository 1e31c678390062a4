/* A GPU: its contexts, streams and copies. Any thread may call; none keeps a current context. */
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

/* The ordinal of the GPU that a stream is on, or -1. */
int sf_driver_find_stream(const sf_driver *driver, void *stream);

/* Whether anything in this process has a context on that GPU. -1 past the last GPU. */
int sf_driver_is_in_use(const sf_driver *driver, int ordinal);

/* Finds the GPU with `uuid` or, if that is NULL, with `ordinal`. It gets no context. */
sf_result sf_device_find(const sf_uuid *uuid, int ordinal, sf_device *device, sf_error *error);

/* The same with a context. */
sf_result sf_device_open(const sf_uuid *uuid, int ordinal, sf_device **device, sf_error *error);
void sf_device_close(sf_device *device);

/* 0 if the driver does not know the attribute. */
int sf_device_attribute(const sf_device *device, int attribute);

/* Calls a driver function in the device's context, and gives its status. The thread's capture mode
 * is relaxed meanwhile, or the call would break a CUDA graph that any other thread is capturing. */
#define SF_CU_STATUS(device, function, ...)                                                        \
    __extension__({                                                                                \
        int mode_, status_ = sf_device_enter(device, &mode_);                                      \
        status_ ? status_                                                                          \
                : sf_device_leave(device, mode_, (device)->driver.function(__VA_ARGS__));          \
    })

/* The same as a result. `error` may be NULL while cleaning up. */
#define SF_CU(device, error, function, ...)                                                        \
    sf_driver_check(&(device)->driver, #function, SF_CU_STATUS(device, function, __VA_ARGS__),     \
                    error)

int sf_device_enter(const sf_device *device, int *mode);
int sf_device_leave(const sf_device *device, int mode, int status);
void sf_driver_describe(const sf_driver *driver, const char *function, int status, sf_error *error);

static inline sf_result sf_driver_check(const sf_driver *driver, const char *function, int status,
                                        sf_error *error)
{
    if (status && error)
        sf_driver_describe(driver, function, status, error);
    return status ? SF_DEVICE : SF_OK;
}

/* After such a status, nothing runs in the context any more. */
bool sf_status_is_fatal(int status);

/* A stream that waits for no other, and whose kernels go before a trainer's. */
sf_result sf_device_new_stream(const sf_device *device, void **stream, sf_error *error);

/* Queues a copy between any two kinds of memory. */
sf_result sf_device_copy(const sf_device *device, void *to, const void *from, size_t bytes,
                         void *stream, sf_error *error);

/* The same, and waits for the stream. */
sf_result sf_device_copy_now(const sf_device *device, void *to, const void *from, size_t bytes,
                             void *stream, sf_error *error);
