#include "buffer/fence.h"

int sf_fence_place(sf_fence *self)
{
    if (self->event)
        return 0;
    int is_capturing = 0,
        status = SF_CU_STATUS(self->device, cuStreamIsCapturing, self->stream, &is_capturing);
    if (status || is_capturing)
        return status ? status : SF_CU_NOT_WHILE_CAPTURING;
    void *event;
    status = SF_CU_STATUS(self->device, cuEventCreate, &event,
                          SF_CU_EVENT_BLOCKING_SYNC | SF_CU_EVENT_DISABLE_TIMING);
    if (status)
        return status;
    self->event = event;
    if ((status = SF_CU_STATUS(self->device, cuEventRecord, event, self->stream)))
        sf_fence_remove(self);
    return status;
}

bool sf_fence_has_passed(sf_fence *self)
{
    int status = sf_fence_place(self);
    if (status == 0)
        status = SF_CU_STATUS(self->device, cuEventQuery, self->event);
    return status == 0 || sf_status_is_fatal(status);
}

int sf_fence_wait(sf_fence *self)
{
    int status = sf_fence_place(self);
    return status ? status : SF_CU_STATUS(self->device, cuEventSynchronize, self->event);
}

void sf_fence_remove(sf_fence *self)
{
    if (self->event)
        SF_CU(self->device, NULL, cuEventDestroy_v2, self->event);
    self->event = NULL;
}
