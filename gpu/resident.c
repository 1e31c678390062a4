#include "gpu/resident.h"

#include <stdlib.h>

#include "base/socket.h"
#include "base/text.h"
#include "runtime/sigbus.h"

typedef struct {
    sf_copier *copier;
    uint64_t bytes;
    sf_upload upload;
} copying;

static sf_result measure(void *context, sf_error *error)
{
    copying *self = context;
    return self->copier->measure(self->copier, &self->bytes, error);
}

static sf_result write_all(void *context, sf_error *error)
{
    copying *self = context;
    return self->copier->write(self->copier, &self->upload, error);
}

static void free_resident(sf_resident *resident)
{
    LIST_REMOVE(resident, link);
    sf_buffer_free(&resident->memory);
    sf_close(&resident->fd);
    free(resident);
}

/* Frees idle copies, the oldest first, but only if that makes enough room. */
static sf_result make_room(sf_card *card, uint64_t bytes, uint64_t limit, sf_error *error)
{
    for (;;) {
        uint64_t used = 0, idle = 0;
        sf_resident *each, *oldest = NULL;
        LIST_FOREACH (each, &card->residents, link) {
            // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): what is freed has left the list
            *(each->references ? &used : &idle) += each->memory.bytes;
            oldest = each->references ? oldest : each;
        }
        if (used + bytes > limit)
            return sf_fail(
                error, SF_LIMIT,
                "the pass needs %s on the GPU, where others hold %s and resident_limit is %s",
                sf_format_size(bytes).text, sf_format_size(used).text, sf_format_size(limit).text);
        if (!oldest || used + idle + bytes <= limit)
            return SF_OK;
        free_resident(oldest);
    }
}

static sf_result fill(sf_resident *self, const sf_device *device, copying *copy, sf_pool *pool,
                      sf_error *error)
{
    SF_TRY(copy->copier->is_for_trainers
               ? sf_buffer_export(&self->memory, device, copy->bytes, &self->fd, error)
               : sf_buffer_allocate(&self->memory, SF_CUDA, device, copy->bytes, error));
    sf_result result = sf_upload_open(&copy->upload, &self->memory, pool, error);
    if (result == SF_OK)
        result = sf_sigbus_guard(write_all, copy, error);
    return sf_upload_close(&copy->upload, result, error);
}

static sf_result find_or_make(sf_card *card, const sf_device_packer_spec *spec, sf_copier *copier,
                              sf_resident **out, sf_error *error)
{
    sf_resident *each;
    LIST_FOREACH (each, &card->residents, link) {
        bool is_theirs =
            copier->is_for_trainers ? each->fd >= 0 && each->uid == spec->uid : each->fd < 0;
        if (each->original && each->original == copier->original && is_theirs) {
            *out = each;
            return SF_OK;
        }
    }
    copying copy = {.copier = copier};
    SF_TRY(sf_sigbus_guard(measure, &copy, error));
    SF_TRY(make_room(card, copy.bytes, spec->resident_limit, error));
    sf_resident *made = malloc(sizeof *made);
    if (!made)
        return sf_fail_memory(error);
    *made = (sf_resident){.fd = -1,
                          .note = copier->note,
                          .original = copier->original,
                          .owner = spec->residency.owner,
                          .uid = spec->uid};
    LIST_INSERT_HEAD(&card->residents, made, link);
    sf_result result = fill(made, card->device, &copy, spec->pool, error);
    if (result == SF_OK)
        *out = made;
    else
        free_resident(made);
    return result;
}

sf_result sf_resident_acquire(sf_card *card, const sf_device_packer_spec *spec, sf_copier *copier,
                              sf_resident **resident, sf_error *error)
{
    pthread_mutex_lock(&card->lock);
    sf_result result = find_or_make(card, spec, copier, resident, error);
    if (result == SF_OK)
        (*resident)->references++;
    pthread_mutex_unlock(&card->lock);
    return result;
}

void sf_resident_release(sf_card *card, sf_resident *resident)
{
    pthread_mutex_lock(&card->lock);
    if (resident && --resident->references == 0 && !resident->original)
        free_resident(resident);
    pthread_mutex_unlock(&card->lock);
}

void sf_residents_forget(sf_card *card, const void *owner)
{
    pthread_mutex_lock(&card->lock);
    for (sf_resident *each = LIST_FIRST(&card->residents), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        if (!owner || each->owner == owner)
            free_resident(each);
    }
    pthread_mutex_unlock(&card->lock);
}
