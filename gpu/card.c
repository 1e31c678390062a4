#include "gpu/card.h"

#include "gpu/image.h"

static sf_result open_device(sf_card *self, sf_error *error)
{
    sf_device *device;
    SF_TRY(sf_device_open(&self->uuid, 0, &device, error));
    if (sf_device_attribute(device, SF_CU_ATTRIBUTE_MAPS_MEMORY) &&
        sf_device_attribute(device, SF_CU_ATTRIBUTE_SHARES_BY_FD)) {
        self->device = device;
        return SF_OK;
    }
    sf_device_close(device);
    return sf_fail(error, SF_DEVICE, "the GPU cannot share memory between processes");
}

sf_result sf_card_open(sf_card *self, sf_error *error)
{
    pthread_mutex_lock(&self->lock);
    sf_result result = self->device ? SF_OK : open_device(self, error);
    pthread_mutex_unlock(&self->lock);
    return result;
}

sf_result sf_card_load_kernels(sf_card *self, sf_error *error)
{
    pthread_mutex_lock(&self->lock);
    void *module = self->module;
    sf_result result =
        module ? SF_OK : SF_CU(self->device, error, cuModuleLoadData, &module, sf_kernel_image);
    if (result == SF_OK)
        self->module = module;
    pthread_mutex_unlock(&self->lock);
    if (result != SF_OK)
        sf_error_within(error, "%s; packer \"copy\" needs none",
                        sf_gpu_has_kernels()
                            ? "the kernels do not load on this GPU or driver"
                            : "slotfeedd was built without nvcc, so has no kernels");
    return result;
}

void sf_card_close(sf_card *self)
{
    if (self->module)
        SF_CU(self->device, NULL, cuModuleUnload, self->module);
    sf_device_close(self->device);
}
