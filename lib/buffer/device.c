#include "buffer/device.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

/* cuda.h says of these faults that the process must be relaunched. */
static const char *remedy(int status)
{
    static const int fatal[] = {700, 702, 714, 715, 716, 717, 718, 719, 721, 810};
    for (size_t i = 0; i < SF_COUNT(fatal); i++)
        if (status == fatal[i])
            return "; the process that met it must be restarted before it can use this GPU again";
    return status == SF_CU_OUT_OF_MEMORY
               ? "; free memory on the GPU, or lower resident_limit, entries or batch_size"
               : "";
}

sf_result sf_device_check(const sf_device *device, const char *function, int status,
                          sf_error *error)
{
    if (status == 0)
        return SF_OK;
    const char *reason = NULL;
    device->driver.cuGetErrorString(status, &reason);
    if (error)
        sf_error_set(error, SF_DEVICE, "CUDA failed in %s: %s (error %d)%s", function,
                     reason ? reason : "unknown", status, remedy(status));
    return status == SF_CU_NOT_READY ? SF_PENDING : SF_DEVICE;
}

sf_result sf_device_leave(const sf_device *device, const char *function, int status,
                          sf_error *error)
{
    void *context;
    device->driver.cuCtxPopCurrent_v2(&context);
    return sf_device_check(device, function, status, error);
}

/* The library stays loaded: it has threads of its own. */
static sf_result load_driver(sf_driver *driver, sf_error *error)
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
    return SF_OK;
}

static sf_result find_device(sf_device *device, const sf_uuid *uuid, int ordinal, sf_error *error)
{
    const sf_driver *cu = &device->driver;
    int count = 0;
    SF_TRY(sf_device_check(device, "cuInit", cu->cuInit(0), error));
    SF_TRY(sf_device_check(device, "cuDeviceGetCount", cu->cuDeviceGetCount(&count), error));
    for (device->ordinal = 0; device->ordinal < count; device->ordinal++) {
        int status = cu->cuDeviceGet(&device->handle, device->ordinal);
        if (status == 0)
            status = cu->cuDeviceGetUuid_v2(&device->uuid, device->handle);
        SF_TRY(sf_device_check(device, "cuDeviceGetUuid", status, error));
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
    SF_TRY(load_driver(&device.driver, error));
    SF_TRY(find_device(&device, uuid, ordinal, error));
    int status = device.driver.cuDevicePrimaryCtxRetain(&device.context, device.handle);
    SF_TRY(sf_device_check(&device, "cuDevicePrimaryCtxRetain", status, error));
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

sf_result sf_device_copy(const sf_device *device, void *to, const void *from, size_t bytes,
                         void *stream, sf_error *error)
{
    return bytes ? SF_CU(device, error, cuMemcpyAsync, to, from, bytes, stream) : SF_OK;
}

sf_result sf_device_copy_now(const sf_device *device, void *to, const void *from, size_t bytes,
                             sf_error *error)
{
    SF_TRY(sf_device_copy(device, to, from, bytes, NULL, error));
    return SF_CU(device, error, cuStreamSynchronize, NULL);
}

sf_result sf_fence_place(const sf_device *device, void *stream, void **fence, sf_error *error)
{
    SF_TRY(SF_CU(device, error, cuEventCreate, fence,
                 SF_CU_EVENT_BLOCKING_SYNC | SF_CU_EVENT_DISABLE_TIMING));
    sf_result result = SF_CU(device, error, cuEventRecord, *fence, stream);
    if (result != SF_OK)
        SF_CU(device, NULL, cuEventDestroy_v2, *fence);
    return result;
}

bool sf_fence_passed(const sf_device *device, void *fence)
{
    return SF_CU(device, NULL, cuEventQuery, fence) != SF_PENDING;
}

void sf_fence_wait_and_free(const sf_device *device, void *fence)
{
    SF_CU(device, NULL, cuEventSynchronize, fence);
    SF_CU(device, NULL, cuEventDestroy_v2, fence);
}
