/* A libcuda.so.1 that runs on the host, so that tests drive the product's own device path from
 * end to end. Device memory is memfds, kernels are their bodies in loops, and a stream is a thread
 * that dawdles before each step, so that every fence passes late. It shows nothing about speed, or
 * about what a real driver accepts.
 *
 *     CUDA_VISIBLE_DEVICES     as for the real one, of two devices
 *     HOST_DRIVER_LARGEST      no allocation on the device may be larger
 *     HOST_DRIVER_FAULT_AFTER  the context fails after this many launches
 */
#pragma once

#include <stdatomic.h>
#include <sys/queue.h>

#include "buffer/driver.h"

#define EXPORTED(name, ...) __attribute__((visibility("default"))) int name(__VA_ARGS__);
SF_CU_FUNCTIONS(EXPORTED)

/* For tests: holds a stream up until the descriptor is readable. */
EXPORTED(host_driver_block, void *stream, int fd)

enum {
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NO_DEVICE = 100,
    INVALID_CONTEXT = 201,
    ILLEGAL_ADDRESS = 700,
};

extern _Thread_local int context_depth;
extern _Atomic int fault;

#define NEED_CONTEXT()                                                                             \
    do {                                                                                           \
        if (!context_depth)                                                                        \
            return INVALID_CONTEXT;                                                                \
    } while (0)

uint64_t setting(const char *variable); /* UINT64_MAX if it is not set */

typedef struct step {
    void (*run)(const struct step *self);
    void *target;
    const void *source;
    size_t amount;
    unsigned grid[3];
    sf_cu_callback *callback;
    STAILQ_ENTRY(step) link;
} step;

int enqueue(void *stream, step work);
