/* A strict libcuda.so.1 that runs on the host, so that tests drive the product's own device path
 * from end to end. It refuses, or gets wrong, what a real driver may:
 *
 *   - Each device has a context, which its last release resets.
 *   - A stream is a thread that dawdles before each step, so every fence passes late. The legacy
 *     stream and the blocking ones, per-thread streams among them, wait for each other.
 *   - While a graph is captured, unsafe calls fail and break the capture.
 *   - Freeing, unmapping and pinning wait for the whole context.
 *   - The host can touch device memory only while some stream is at a step, and kernels only what
 *     their context has mapped, aligned.
 *   - An image loads only if it has code for the device, from a toolkit that the driver knows.
 *   - Kernels are the product's source, with blocks and threads in a seeded random order.
 *
 * It shows nothing about speed.
 *
 *     CUDA_VISIBLE_DEVICES     as for the real one, of two devices
 *     HOST_DRIVER_MEMORY       the bytes that a process may allocate on the devices
 *     HOST_DRIVER_FAULT_AFTER  the context fails after this many launches
 *     HOST_DRIVER_ARCH         as in sm_90, which is the default
 *     HOST_DRIVER_PTX          the latest major version that the driver knows; CUDA 12 has 8
 *     HOST_DRIVER_ANY_IMAGE    loads even an empty image, for a build without nvcc
 *     HOST_DRIVER_EXCLUSIVE    a file to lock, so that one process at a time has contexts
 *     HOST_DRIVER_MPS          says that the process is a client of MPS
 *     HOST_DRIVER_SEED         of the kernels' order
 *     HOST_DRIVER_TRACE        a file that gets a line for each call in a context
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "buffer/driver.h"

#define EXPORTED(name, ...) __attribute__((visibility("default"))) int name(__VA_ARGS__);
SF_CU_FUNCTIONS(EXPORTED)

/* What tests call besides. */
EXPORTED(cuStreamQuery, void *stream)
EXPORTED(cuStreamWaitEvent, void *stream, void *event, unsigned flags)
EXPORTED(cuStreamBeginCapture_v2, void *stream, int mode)
EXPORTED(cuStreamEndCapture, void *stream, void **graph)
EXPORTED(cuMemGetInfo_v2, size_t *free_bytes, size_t *total_bytes)
EXPORTED(host_driver_sleep, void *stream, unsigned milliseconds)
EXPORTED(host_driver_is_pinned, const void *address)

enum {
    DEVICES = 2,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NOT_INITIALIZED = 3,
    DEVICE_UNAVAILABLE = 46,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    INVALID_IMAGE = 200,
    INVALID_CONTEXT = 201,
    NO_BINARY_FOR_GPU = 209,
    UNSUPPORTED_PTX_VERSION = 222,
    INVALID_HANDLE = 400,
    NOT_READY = 600,
    ILLEGAL_ADDRESS = 700,
    CONTEXT_IS_DESTROYED = 709,
    MISALIGNED_ADDRESS = 716,
    CAPTURE_UNSUPPORTED = 900,
    CAPTURE_INVALIDATED = 901,
    CAPTURED_EVENT = 907,
};

typedef struct {
    int references;
    _Atomic unsigned generation; /* of its streams and modules; each reset starts another */
    _Atomic int fault;
} context;

#define TRY(call)                                                                                  \
    do {                                                                                           \
        int status_ = (call);                                                                      \
        if (status_)                                                                               \
            return status_;                                                                        \
    } while (0)

/* ---- devices.c ---- */

uint64_t setting(const char *variable, uint64_t otherwise);

context *current(void);

/* Begins a call: the thread has a context, which has not failed. */
int enter(const char *function);
#define ENTER() TRY(enter(__func__))

/* ---- streams.c ---- */

typedef struct step {
    void (*run)(const struct step *self); /* or NULL */
    context *owner;
    void *target;
    const void *source;
    size_t amount;
    unsigned grid[3];
    bool is_to_pageable;
    void *owned; /* freed after the step */
} step;

int enqueue(void *stream, step work);

/* For a call that cannot be made while a graph is captured. */
int refuse_in_capture(void);

void wait_for_context(context *owner);
void end_streams(context *owner);

/* ---- memory.c ---- */

/* Around a step that touches device memory. One runs at a time. */
void open_memory(void);
void close_memory(void);

/* Between those: 0 if the context may read, or write, these bytes. */
int check_access(const context *owner, uintptr_t address, size_t bytes, bool writes);

void free_memory(context *owner);

/* ---- kernels.c ---- */

typedef struct {
    const char *name;
    size_t argument_bytes;
    void (*run_block)(const void *argument);
} kernel;

extern const kernel kernels[]; /* ended by a NULL name */

/* The block that is running, and the order of its threads in the next phase. */
typedef struct {
    uint32_t x, y, z;
} block_index;
extern block_index blockIdx;
uint32_t first_thread(void);
uint32_t next_thread(void);
