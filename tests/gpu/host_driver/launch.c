#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "host_driver.h"
#include "plan/order.h"
#include "ring/program.h"

#define FATBIN_MAGIC 0xBA55ED50U
#define MOST_ARGUMENT_BYTES 4096

/* ---- Images ---- */

typedef struct {
    uint32_t magic;
    uint16_t version, header_bytes;
    uint64_t bytes;
} fatbin_header;

typedef struct {
    uint16_t kind, version;
    uint32_t header_bytes;
    uint64_t bytes, unknown;
    uint16_t minor, major; /* of PTX */
    uint32_t arch;
} fatbin_entry;

enum {
    PTX = 1
};

/* Machine code runs on later devices of its own generation, and PTX on any later one. */
static int check_image(const char *image)
{
    const fatbin_header *header = (const fatbin_header *)image;
    uint64_t arch = setting("HOST_DRIVER_ARCH", 90);
    if (setting("HOST_DRIVER_ANY_IMAGE", 0))
        return 0;
    if (header->magic != FATBIN_MAGIC)
        return INVALID_IMAGE;
    bool fits = false;
    for (uint64_t at = 0; at < header->bytes;) {
        fatbin_entry entry;
        memcpy(&entry, image + header->header_bytes + at, sizeof entry);
        if (entry.kind == PTX && entry.major > setting("HOST_DRIVER_PTX", UINT16_MAX))
            return UNSUPPORTED_PTX_VERSION;
        fits |= entry.arch <= arch && (entry.kind == PTX || entry.arch / 10 == arch / 10);
        at += entry.header_bytes + entry.bytes;
    }
    return fits ? 0 : NO_BINARY_FOR_GPU;
}

/* A module is its functions, each of which knows the context that it was loaded in. */
typedef struct {
    const kernel *body;
    const context *owner;
    unsigned generation;
} function;

int cuModuleLoadData(void **module, const void *image)
{
    ENTER();
    TRY(check_image(image));
    size_t count = 0;
    while (kernels[count].name)
        count++;
    function *all = *module = calloc(count + 1, sizeof *all);
    for (size_t i = 0; all && i < count; i++)
        all[i] = (function){&kernels[i], current(), current()->generation};
    return all ? 0 : OUT_OF_MEMORY;
}

int cuModuleUnload(void *module)
{
    wait_for_context(current());
    free(module);
    return 0;
}

int cuModuleGetFunction(void **found, void *module, const char *name)
{
    for (function *each = module; each->body; each++) {
        *found = each;
        if (strcmp(each->body->name, name) == 0)
            return 0;
    }
    return INVALID_VALUE;
}

/* ---- The kernel that is running. The memory's lock lets only one run at a time. ---- */

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the toolchain's names */
extern char __start_shared_memory[], __stop_shared_memory[];
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */

block_index blockIdx;
static const step *running;
static uintptr_t stack_top;
static jmp_buf on_fault;
static uint64_t seed;
static uint32_t threads_left, thread, stride;

/* The top bits of a linear congruential generator. */
static uint32_t draw(void)
{
    seed = seed * 6364136223846793005ULL + 1442695040888963407ULL;
    return (uint32_t)(seed >> 33);
}

/* An odd stride visits every thread once. */
uint32_t first_thread(void)
{
    threads_left = SF_KERNEL_THREADS;
    thread = draw();
    stride = draw() | 1;
    return next_thread();
}

uint32_t next_thread(void)
{
    return threads_left-- ? (thread += stride) % SF_KERNEL_THREADS : UINT32_MAX;
}

static bool is_within(uintptr_t address, const void *start, size_t bytes)
{
    return address - (uintptr_t)start < bytes;
}

static void check(uintptr_t address, size_t bytes, size_t alignment, bool writes)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    if (address - here < stack_top - here ||
        is_within(address, running->owned, MOST_ARGUMENT_BYTES) ||
        is_within(address, &blockIdx, sizeof blockIdx) ||
        is_within(address, __start_shared_memory,
                  (size_t)(__stop_shared_memory - __start_shared_memory)))
        return;
    int fault = address % alignment ? MISALIGNED_ADDRESS
                                    : check_access(running->owner, address, bytes, writes);
    if (fault) {
        running->owner->fault = fault;
        longjmp(on_fault, 1);
    }
}

#define ACCESS(name, bytes, alignment, writes, ...)                                                \
    void __asan_##name##_noabort(uintptr_t address, ##__VA_ARGS__);                                \
    void __asan_##name##_noabort(uintptr_t address, ##__VA_ARGS__)                                 \
    {                                                                                              \
        check(address, bytes, alignment, writes);                                                  \
    }
#define SIZED(bytes)                                                                               \
    ACCESS(load##bytes, bytes, bytes, false) ACCESS(store##bytes, bytes, bytes, true)
/* clang-format off */
SIZED(1) SIZED(2) SIZED(4) SIZED(8) SIZED(16)
ACCESS(loadN, bytes, 1, false, size_t bytes)
ACCESS(storeN, bytes, 1, true, size_t bytes)

static void run_blocks(const step *self)
/* clang-format on */
{
    const unsigned *grid = self->grid;
    uint64_t count = (uint64_t)grid[0] * grid[1] * grid[2];
    sf_order order = sf_order_make(0, count, true, draw(), 0);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t block = sf_order_record(&order, i);
        blockIdx = (block_index){(uint32_t)(block % grid[0]), (uint32_t)(block / grid[0] % grid[1]),
                                 (uint32_t)(block / grid[0] / grid[1])};
        memset(__start_shared_memory, 0xA5, (size_t)(__stop_shared_memory - __start_shared_memory));
        ((const kernel *)self->source)->run_block(self->owned);
    }
}

static void run_grid(const step *self)
{
    static uint64_t launches;
    open_memory();
    running = self;
    stack_top = (uintptr_t)__builtin_frame_address(0);
    seed += setting("HOST_DRIVER_SEED", 0);
    if (launches++ >= setting("HOST_DRIVER_FAULT_AFTER", UINT64_MAX))
        self->owner->fault = ILLEGAL_ADDRESS;
    else if (setjmp(on_fault) == 0)
        run_blocks(self);
    close_memory();
}

int cuLaunchKernel(void *handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   void *stream, void **parameters, void **extra)
{
    const function *own = handle;
    ENTER();
    if (own->owner != current() || own->generation != current()->generation)
        return INVALID_HANDLE;
    if (!grid_x || !grid_y || !grid_z || grid_y > UINT16_MAX || grid_z > UINT16_MAX ||
        block_x != SF_KERNEL_THREADS)
        return INVALID_VALUE;
    void *argument = malloc(MOST_ARGUMENT_BYTES);
    if (!argument)
        return OUT_OF_MEMORY;
    return enqueue(stream,
                   (step){.run = run_grid,
                          .source = own->body,
                          .owned = memcpy(argument, parameters[0], own->body->argument_bytes),
                          .grid = {grid_x, grid_y, grid_z}});
}
