#include "daemon/op/shm_buffer.h"

#include "base/socket.h"

static sf_result allocate(sf_shm_view *view, sf_error *error)
{
    shm_buffer *self = SF_CONTAINER_OF(view, shm_buffer, view);
    size_t bytes = sf_shm_bytes(view->counts);
    shm_buffer_free(self);
    self->charged_pool = self->pool;
    SF_TRY(sf_pool_charge(self->pool, SF_TABLES, bytes, error));
    sf_result result = sf_buffer_export(&self->memory, NULL, bytes, &self->fd, error);
    if (result != SF_OK)
        sf_pool_refund(self->pool, SF_TABLES, bytes);
    view->memory = self->memory.address;
    return result;
}

void shm_buffer_init(shm_buffer *self)
{
    *self = (shm_buffer){.view.allocate = allocate, .fd = -1};
}

void shm_buffer_free(shm_buffer *self)
{
    if (self->memory.address)
        sf_pool_refund(self->charged_pool, SF_TABLES, self->memory.bytes);
    sf_buffer_free(&self->memory);
    sf_close(&self->fd);
    self->view.memory = NULL;
}

sf_result shm_buffer_check(const shm_buffer *self, sf_shm_counts counts, bool are_expected,
                           sf_error *error)
{
    if (are_expected && sf_shm_lay_out(counts).end < self->memory.bytes)
        return SF_OK;
    return sf_fail(error, SF_PROTOCOL, "the counts do not fit the work or the shared buffer");
}
