#include "gpu/backend.h"

#include <stdlib.h>
#include <unistd.h>

#include "gpu/image.h"
#include "gpu/packer.h"
#include "gpu/program.h"

typedef struct {
    sf_device_backend backend;
    pthread_mutex_t lock; /* of the list, which only grows, at its head */
    SLIST_HEAD(, sf_card) cards;
} gpu_backend;

static gpu_backend *self_of(sf_device_backend *backend)
{
    return SF_CONTAINER_OF(backend, gpu_backend, backend);
}

/* A client names the UUID, so only a GPU that exists gets a place. */
static sf_result find_card(gpu_backend *self, const sf_uuid *uuid, sf_card **out, sf_error *error)
{
    SF_TRY(sf_device_find(uuid, 0, &(sf_device){0}, error));
    pthread_mutex_lock(&self->lock);
    sf_card *card = SLIST_FIRST(&self->cards);
    while (card && memcmp(&card->uuid, uuid, sizeof *uuid) != 0)
        card = SLIST_NEXT(card, link);
    if (!card && (card = malloc(sizeof *card))) {
        *card = (sf_card){.uuid = *uuid, .lock = PTHREAD_MUTEX_INITIALIZER};
        SLIST_INSERT_HEAD(&self->cards, card, link);
    }
    pthread_mutex_unlock(&self->lock);
    *out = card;
    return card ? sf_card_open(card, error) : sf_fail_memory(error);
}

/* Under MPS, trying would wait for the trainer, which is waiting for the daemon. */
static sf_result check_sharing(const sf_device_packer_spec *spec, sf_error *error)
{
    if (spec->sharing == SF_SHARING_EXCLUSIVE)
        return sf_fail(error, SF_DEVICE, "the GPU's compute mode allows only one process");
    if (spec->sharing == SF_SHARING_MPS && spec->uid != geteuid())
        return sf_fail(error, SF_DEVICE, "the trainer uses MPS, which serves one user at a time");
    return SF_OK;
}

static sf_result make_host_packer(const sf_device_packer_spec *spec, sf_error warning,
                                  sf_packer **packer, sf_error *error)
{
    SF_TRY(sf_ring_msg_send(spec->channel, (sf_ring_msg){.kind = SF_RING_MSG_ON_HOST}, -1, error));
    if (!(*packer = sf_cpu_packer()))
        return sf_fail_memory(error);
    (*packer)->name = sf_device_mode_names[SF_DEVICE_HOST];
    (*packer)->warning = warning;
    return SF_OK;
}

static sf_result make_packer(sf_device_backend *backend, const sf_device_packer_spec *spec,
                             sf_packer **packer, sf_error *error)
{
    if (spec->mode == SF_DEVICE_HOST)
        return make_host_packer(spec, (sf_error){0}, packer, error);
    sf_card *card = NULL;
    sf_result result = check_sharing(spec, error);
    if (result == SF_OK)
        result = find_card(self_of(backend), &spec->uuid, &card, error);
    if (result == SF_DEVICE && spec->mode == SF_DEVICE_AUTO && spec->sharing != SF_SHARING_UNKNOWN)
        return make_host_packer(spec, *error, packer, error);
    if (result == SF_DEVICE)
        sf_error_within(error, "slotfeedd cannot use the GPU, as all packers but \"host\" do");
    SF_TRY(result);
    return spec->mode == SF_DEVICE_TRAINER ? sf_program_packer_new(spec, card, packer, error)
                                           : sf_gpu_packer_new(spec, card, packer, error);
}

static void forget(sf_device_backend *backend, const void *owner)
{
    gpu_backend *self = self_of(backend);
    pthread_mutex_lock(&self->lock);
    sf_card *card = SLIST_FIRST(&self->cards);
    pthread_mutex_unlock(&self->lock);
    for (; card; card = SLIST_NEXT(card, link))
        sf_residents_forget(card, owner);
}

static void free_backend(sf_device_backend *backend)
{
    gpu_backend *self = self_of(backend);
    forget(backend, NULL);
    for (sf_card *card; (card = SLIST_FIRST(&self->cards)); free(card)) {
        SLIST_REMOVE_HEAD(&self->cards, link);
        sf_card_close(card);
    }
    free(self);
}

sf_device_backend *sf_gpu_backend_new(void)
{
    gpu_backend *self = malloc(sizeof *self);
    if (!self)
        return NULL;
    *self = (gpu_backend){
        .backend = {.make_packer = make_packer,
                    .forget = forget,
                    .free = free_backend,
                    .has_kernels = sf_gpu_has_kernels()},
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    return &self->backend;
}
