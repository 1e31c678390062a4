#include "client/gpu.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_SPARE = 16
};

/* Whether `text` is "name", which gives -1, or "name:N". */
static bool parse_device(const char *text, const char *name, int *ordinal)
{
    size_t length = strlen(name);
    if (strncmp(text, name, length) != 0)
        return false;
    const char *number = text + length + (text[length] == ':');
    size_t digits = strspn(number, "0123456789");
    *ordinal = digits ? (int)strtol(number, NULL, 10) : -1;
    return number[digits] == '\0' && digits <= 4 && (digits > 0) == (text[length] == ':');
}

/* Any context can pin memory for all GPUs, so one that exists is better than a new one. */
static sf_result find_gpu_in_use(int *ordinal, sf_error *error)
{
    sf_device first = {0};
    SF_TRY(sf_device_find(NULL, 0, &first, error));
    int is_in_use;
    for (*ordinal = 0; !(is_in_use = sf_driver_is_in_use(&first.driver, *ordinal));)
        ++*ordinal;
    *ordinal *= is_in_use > 0;
    return SF_OK;
}

sf_result sf_client_gpu_open(const char *name, sf_memory *memory, sf_client_gpu **out,
                             sf_error *error)
{
    int ordinal;
    if (!name || strcmp(name, "cpu") == 0)
        return SF_OK;
    if (parse_device(name, "cuda", &ordinal))
        *memory = SF_CUDA;
    else if (parse_device(name, "pinned", &ordinal))
        *memory = SF_PINNED;
    else
        return sf_fail(error, SF_INVALID, "device is cpu, cuda[:N] or pinned[:N], not '%s'", name);
    if (ordinal < 0 && *memory == SF_PINNED)
        SF_TRY(find_gpu_in_use(&ordinal, error));
    sf_client_gpu *self = *out = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (sf_client_gpu){.lock = PTHREAD_MUTEX_INITIALIZER};
    SF_TRY(sf_device_open(NULL, ordinal < 0 ? 0 : ordinal, &self->device, error));
    return sf_device_new_stream(self->device, &self->stream, error);
}

void sf_client_gpu_close(sf_client_gpu *self)
{
    if (!self)
        return;
    while (self->spare.count)
        sf_buffer_free(&self->spare.at[--self->spare.count]);
    while (self->others.count)
        sf_device_close(self->others.at[--self->others.count]);
    if (self->stream)
        SF_CU(self->device, NULL, cuStreamDestroy_v2, self->stream);
    sf_device_close(self->device);
    free(self->spare.at);
    free(self->others.at);
    free(self);
}

sf_sharing sf_client_gpu_sharing(const sf_client_gpu *self)
{
    if (sf_device_attribute(self->device, SF_CU_ATTRIBUTE_MPS))
        return SF_SHARING_MPS;
    return sf_device_attribute(self->device, SF_CU_ATTRIBUTE_COMPUTE_MODE) ? SF_SHARING_EXCLUSIVE
                                                                           : SF_SHARING_OPEN;
}

/* ---- Buffers ---- */

sf_result sf_client_gpu_take(sf_client_gpu *self, sf_memory memory, size_t bytes, sf_buffer *buffer,
                             sf_error *error)
{
    *buffer = (sf_buffer){0};
    pthread_mutex_lock(&self->lock);
    for (size_t i = 0; !buffer->address && i < self->spare.count; i++) {
        if (self->spare.at[i].bytes >= bytes) {
            *buffer = self->spare.at[i];
            self->spare.at[i] = self->spare.at[--self->spare.count];
        }
    }
    pthread_mutex_unlock(&self->lock);
    return buffer->address
               ? SF_OK
               : sf_buffer_allocate(buffer, memory, self->device, bytes + bytes / 8, error);
}

/* With too many, the smallest goes. */
void sf_client_gpu_give_back(sf_client_gpu *self, sf_buffer *buffer)
{
    pthread_mutex_lock(&self->lock);
    if (self->spare.count < MOST_SPARE && sf_vec_push(&self->spare, *buffer))
        *buffer = (sf_buffer){0};
    for (sf_buffer *each = self->spare.at;
         buffer->address && each < self->spare.at + self->spare.count; each++) {
        sf_buffer smaller = each->bytes < buffer->bytes ? *each : *buffer;
        *each = each->bytes < buffer->bytes ? *buffer : *each;
        *buffer = smaller;
    }
    pthread_mutex_unlock(&self->lock);
    sf_buffer_free(buffer);
}

/* ---- Fences ---- */

/* Under the lock. An event must be of its stream's context. */
static sf_result find_device(sf_client_gpu *self, int ordinal, const sf_device **device,
                             sf_error *error)
{
    *device = self->device;
    for (size_t i = 0; (*device)->ordinal != ordinal && i < self->others.count; i++)
        *device = self->others.at[i];
    if ((*device)->ordinal == ordinal)
        return SF_OK;
    if (!sf_vec_reserve(&self->others, 1))
        return sf_fail_memory(error);
    SF_TRY(sf_device_open(NULL, ordinal, &self->others.at[self->others.count], error));
    *device = self->others.at[self->others.count++];
    return SF_OK;
}

static sf_result add_fence(sf_client_gpu *self, int ordinal, void *stream, sf_fences *fences,
                           sf_error *error)
{
    sf_fence fence = {.stream = stream};
    SF_TRY(find_device(self, ordinal, &fence.device, error));
    for (size_t i = 0; i < fences->count; i++)
        if (fences->at[i].device == fence.device && fences->at[i].stream == stream)
            return SF_OK;
    return sf_vec_push(fences, fence) ? SF_OK : sf_fail_memory(error);
}

/* Another thread may place the fence, and has another per-thread stream. The legacy stream waits
 * for all of those. */
sf_result sf_client_gpu_add_fence(sf_client_gpu *self, int ordinal, void *stream, sf_fences *fences,
                                  sf_error *error)
{
    bool is_default = !stream || stream == SF_CU_STREAM_LEGACY || stream == SF_CU_STREAM_PER_THREAD;
    if (ordinal < 0 && !is_default)
        ordinal = sf_driver_find_stream(&self->device->driver, stream);
    pthread_mutex_lock(&self->lock);
    sf_result result = add_fence(self, ordinal < 0 ? self->device->ordinal : ordinal,
                                 is_default ? SF_CU_STREAM_LEGACY : stream, fences, error);
    pthread_mutex_unlock(&self->lock);
    return result;
}

void sf_client_gpu_add_default_fences(sf_client_gpu *self, sf_fences *fences)
{
    for (int ordinal = 0, is_in_use;
         (is_in_use = sf_driver_is_in_use(&self->device->driver, ordinal)) >= 0; ordinal++)
        if (is_in_use)
            sf_client_gpu_add_fence(self, ordinal, NULL, fences, &(sf_error){0});
}
