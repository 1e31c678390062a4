#include "buffer/device.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

/* cuda.h says of these faults that the process must be relaunched. */
bool sf_status_is_fatal(int status)
{
    static const int fatal[] = {4,   214, 226, 700, 702, 710, 714, 715,
                                716, 717, 718, 719, 721, 810, 911};
    bool is_fatal = false;
    for (size_t i = 0; i < SF_COUNT(fatal); i++)
        is_fatal |= status == fatal[i];
    return is_fatal;
}

static const char *remedy(int status)
{
    if (sf_status_is_fatal(status))
        return "; the process that met it must be restarted before it can use this GPU again";
    return status == SF_CU_OUT_OF_MEMORY
               ? "; free memory on the GPU, or lower resident_limit, entries or batch_size"
               : "";
}

void sf_driver_describe(const sf_driver *driver, const char *function, int status, sf_error *error)
{
    const char *reason = NULL;
    driver->cuGetErrorString(status, &reason);
    sf_error_set(error, SF_DEVICE, "CUDA failed in %s: %s (error %d)%s", function,
                 reason ? reason : "unknown", status, remedy(status));
}

int sf_device_enter(const sf_device *device, int *mode)
{
    int status = device->driver.cuCtxPushCurrent_v2(device->context);
    *mode = SF_CU_CAPTURE_RELAXED;
    if (status == 0)
        device->driver.cuThreadExchangeStreamCaptureMode(mode);
    return status;
}

int sf_device_leave(const sf_device *device, int mode, int status)
{
    device->driver.cuThreadExchangeStreamCaptureMode(&mode);
    device->driver.cuCtxPopCurrent_v2(&(void *){NULL});
    return status;
}

/* The library stays loaded: it has threads of its own. */
static sf_result open_driver(sf_driver *driver, sf_error *error)
{
#define SF_CU_SYMBOL(name, ...) {#name, offsetof(sf_driver, name)},
    static const struct {
        const char *name;
        size_t offset;
    } symbols[] = {SF_CU_FUNCTIONS(SF_CU_SYMBOL)};

    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library)
        return sf_fail(error, SF_DEVICE,
                       "CUDA is not available: there is no NVIDIA driver (%s); use device \"cpu\"",
                       dlerror());
    for (size_t i = 0; i < SF_COUNT(symbols); i++) {
        void *function = dlsym(library, symbols[i].name);
        if (!function)
            return sf_fail(error, SF_DEVICE, "the CUDA driver is too old: it lacks %s",
                           symbols[i].name);
        memcpy((char *)driver + symbols[i].offset, &function, sizeof function);
    }
    return sf_driver_check(driver, "cuInit", driver->cuInit(0), error);
}

/* A device's handle is its ordinal in every driver so far, but nothing promises that. */
static int ordinal_of(const sf_driver *driver, int handle)
{
    int ordinal = 0;
    for (int other; driver->cuDeviceGet(&other, ordinal) == 0; ordinal++)
        if (other == handle)
            return ordinal;
    return -1;
}

int sf_driver_find_stream(const sf_driver *driver, void *stream)
{
    void *context;
    int handle;
    if (driver->cuStreamGetCtx(stream, &context) != 0 || driver->cuCtxPushCurrent_v2(context) != 0)
        return -1;
    int status = driver->cuCtxGetDevice(&handle);
    driver->cuCtxPopCurrent_v2(&context);
    return status ? -1 : ordinal_of(driver, handle);
}

int sf_driver_is_in_use(const sf_driver *driver, int ordinal)
{
    int handle, is_active = 0;
    if (driver->cuDeviceGet(&handle, ordinal) != 0)
        return -1;
    driver->cuDevicePrimaryCtxGetState(handle, &(unsigned){0}, &is_active);
    return is_active;
}

sf_result sf_device_find(const sf_uuid *uuid, int ordinal, sf_device *device, sf_error *error)
{
    SF_TRY(open_driver(&device->driver, error));
    const sf_driver *cu = &device->driver;
    int count = 0;
    SF_TRY(sf_driver_check(cu, "cuDeviceGetCount", cu->cuDeviceGetCount(&count), error));
    for (device->ordinal = 0; device->ordinal < count; device->ordinal++) {
        int status = cu->cuDeviceGet(&device->handle, device->ordinal);
        if (status == 0)
            status = cu->cuDeviceGetUuid_v2(&device->uuid, device->handle);
        SF_TRY(sf_driver_check(cu, "cuDeviceGetUuid", status, error));
        if (uuid ? memcmp(uuid, &device->uuid, sizeof *uuid) == 0 : device->ordinal == ordinal)
            return SF_OK;
    }
    if (uuid)
        return sf_fail(error, SF_DEVICE,
                       "the trainer's GPU is not among the %d that slotfeedd sees: check the "
                       "daemon's CUDA_VISIBLE_DEVICES",
                       count);
    return sf_fail(error, SF_DEVICE, "there is no cuda:%d: this process sees %d", ordinal, count);
}

sf_result sf_device_open(const sf_uuid *uuid, int ordinal, sf_device **out, sf_error *error)
{
    sf_device device = {0};
    SF_TRY(sf_device_find(uuid, ordinal, &device, error));
    int status = device.driver.cuDevicePrimaryCtxRetain(&device.context, device.handle);
    SF_TRY(sf_driver_check(&device.driver, "cuDevicePrimaryCtxRetain", status, error));
    *out = malloc(sizeof device);
    if (!*out) {
        device.driver.cuDevicePrimaryCtxRelease_v2(device.handle);
        return sf_fail_memory(error);
    }
    **out = device;
    return SF_OK;
}

void sf_device_close(sf_device *device)
{
    if (device)
        device->driver.cuDevicePrimaryCtxRelease_v2(device->handle);
    free(device);
}

int sf_device_attribute(const sf_device *device, int attribute)
{
    int value = 0;
    return device->driver.cuDeviceGetAttribute(&value, attribute, device->handle) == 0 ? value : 0;
}

sf_result sf_device_new_stream(const sf_device *device, void **stream, sf_error *error)
{
    const int highest = -100; /* the driver clamps it */
    return SF_CU(device, error, cuStreamCreateWithPriority, stream, SF_CU_STREAM_NON_BLOCKING,
                 highest);
}

sf_result sf_device_copy(const sf_device *device, void *to, const void *from, size_t bytes,
                         void *stream, sf_error *error)
{
    return bytes ? SF_CU(device, error, cuMemcpyAsync, to, from, bytes, stream) : SF_OK;
}

sf_result sf_device_copy_now(const sf_device *device, void *to, const void *from, size_t bytes,
                             void *stream, sf_error *error)
{
    SF_TRY(sf_device_copy(device, to, from, bytes, stream, error));
    return SF_CU(device, error, cuStreamSynchronize, stream);
}
