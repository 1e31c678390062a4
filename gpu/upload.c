#include "gpu/upload.h"

#include <string.h>

#define MOST_HALF_BYTES (4 * SF_MIB)

static size_t half_bytes(const sf_upload *self)
{
    return sf_min(self->to->bytes, MOST_HALF_BYTES);
}

static char *half_at(const sf_upload *self)
{
    return self->stream.staging.address + self->sent % (2 * half_bytes(self));
}

sf_result sf_upload_open(sf_upload *self, const sf_buffer *to, sf_pool *pool, sf_error *error)
{
    *self = (sf_upload){.to = to};
    SF_TRY(sf_gpu_stream_open(&self->stream, to->device, pool, error));
    return sf_gpu_stream_reserve(&self->stream, 2 * half_bytes(self), 0, error);
}

/* Waits for the other half first, so that it is free to be filled. */
static sf_result send_half(sf_upload *self, sf_error *error)
{
    SF_TRY(sf_gpu_stream_wait(&self->stream, error));
    SF_TRY(sf_gpu_stream_copy(&self->stream, self->to->address + self->sent, half_at(self),
                              self->at - self->sent, error));
    self->sent = self->at;
    return SF_OK;
}

sf_result sf_upload_write(sf_upload *self, const void *bytes, uint64_t count, sf_error *error)
{
    if (count > self->to->bytes - self->at)
        return sf_fail(error, SF_DATA, "the pass changed while it was copied to the GPU");
    for (uint64_t done = 0, part; done < count; done += part) {
        size_t filled = self->at - self->sent;
        part = sf_min(count - done, half_bytes(self) - filled);
        if (bytes)
            memcpy(half_at(self) + filled, (const char *)bytes + done, part);
        else
            memset(half_at(self) + filled, 0, part);
        self->at += part;
        if (filled + part == half_bytes(self))
            SF_TRY(send_half(self, error));
    }
    return SF_OK;
}

sf_result sf_upload_skip_to(sf_upload *self, uint64_t at, sf_error *error)
{
    return sf_upload_write(self, NULL, at - self->at, error);
}

static sf_result finish(sf_upload *self, sf_error *error)
{
    SF_TRY(sf_upload_skip_to(self, self->to->bytes, error));
    SF_TRY(send_half(self, error));
    return sf_gpu_stream_wait(&self->stream, error);
}

sf_result sf_upload_close(sf_upload *self, sf_result so_far, sf_error *error)
{
    sf_result result = so_far == SF_OK ? finish(self, error) : so_far;
    sf_gpu_stream_close(&self->stream);
    return result;
}
