/* What the daemon keeps for one GPU: a context, the kernels, and its copies of passes. The first
 * two last until the daemon stops, since making them takes up to a second. */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "buffer/device.h"

typedef struct sf_card {
    sf_uuid uuid;
    pthread_mutex_t lock; /* of what follows; held for a whole upload, so that none is made twice */
    sf_device *device;    /* NULL until it has been opened */
    void *module;
    LIST_HEAD(, sf_resident) residents; /* the newest first */
    SLIST_ENTRY(sf_card) link;
} sf_card;

/* These are slow the first time, and try again after a failure. */
sf_result sf_card_open(sf_card *card, sf_error *error);
sf_result sf_card_load_kernels(sf_card *card, sf_error *error);

void sf_card_close(sf_card *card);
