/* A fence is a CUDA event: it passes once its stream has finished all that was queued before it. On
 * a device that has failed nothing runs any more, so there every fence has passed. No other error
 * counts as passing. */
#pragma once

#include "buffer/device.h"

/* A new one has only its device and its stream. */
typedef struct {
    const sf_device *device;
    void *stream;
    void *event; /* NULL until it is placed */
} sf_fence;

/* Gives a driver's status. A stream that is capturing a CUDA graph takes no fence until it has
 * finished, so the calls below try again. */
int sf_fence_place(sf_fence *fence);

bool sf_fence_has_passed(sf_fence *fence);

/* Gives a driver's status. The fence has passed if that is 0 or fatal. */
int sf_fence_wait(sf_fence *fence);

/* The fence is then as new. */
void sf_fence_remove(sf_fence *fence);
