#include <string.h>

#include "gpu/kernels.h"
#include "graph/sampling.h"
#include "host_driver.h"

/* A kernel's body, for a block of threads or for one thread. Threads run backwards, since nothing
 * may count on their order. */
typedef struct {
    const char *name;
    void (*block)(const sf_kernel_task *task, uint32_t x, uint32_t y);
    void (*thread)(const sf_graph_task *task, uint64_t nth);
} kernel;

static void locate(const sf_kernel_task *task, uint32_t x, uint32_t y)
{
    for (uint32_t thread = SF_KERNEL_THREADS; thread-- > 0;)
        sf_kernel_locate(task, x * SF_KERNEL_THREADS + thread);
}

/* In place of CUB's scan, the one part of the kernels that has no host form. */
static void scan(const sf_kernel_task *task, uint32_t x, uint32_t y)
{
    uint32_t *offsets = sf_kernel_offsets(task, y), sum = 0;
    for (uint32_t row = 0; sf_kernel_scans(task, y) && row <= task->count; row++) {
        uint32_t length = row < task->count ? offsets[row] : 0;
        offsets[row] = sum;
        sum += length;
    }
}

static void copy(const sf_kernel_task *task, uint32_t x, uint32_t y)
{
    for (uint32_t thread = SF_KERNEL_THREADS; thread-- > 0;)
        sf_kernel_copy(task, y, x * SF_KERNEL_THREADS + thread);
}

static const kernel kernels[] = {
    {.name = "sf_locate_kernel", .block = locate},
    {.name = "sf_scan_kernel", .block = scan},
    {.name = "sf_copy_kernel", .block = copy},
    {.name = "sf_walks_kernel", .thread = sf_sample_walk},
    {.name = "sf_pairs_kernel", .thread = sf_sample_pair},
    {.name = "sf_neighbors_kernel", .thread = sf_sample_neighbors},
};

int cuModuleLoadData(void **module, const void *image)
{
    NEED_CONTEXT();
    *module = (void *)kernels;
    return 0;
}

int cuModuleUnload(void *module)
{
    return 0;
}

int cuModuleGetFunction(void **function, void *module, const char *name)
{
    for (size_t i = 0; i < SF_COUNT(kernels); i++) {
        *function = (void *)&kernels[i];
        if (strcmp(kernels[i].name, name) == 0)
            return 0;
    }
    return INVALID_VALUE;
}

static void run_grid(const step *self)
{
    static _Atomic uint64_t launches;
    const sf_kernel_task *tasks = self->source;
    if (launches++ >= setting("HOST_DRIVER_FAULT_AFTER"))
        fault = ILLEGAL_ADDRESS;
    const kernel *body = self->target;
    for (uint32_t nth = self->grid[0] * SF_KERNEL_THREADS; !fault && body->thread && nth-- > 0;)
        body->thread(self->source, nth);
    for (uint32_t z = self->grid[2]; !fault && body->block && z-- > 0;)
        for (uint32_t y = self->grid[1]; y-- > 0;)
            for (uint32_t x = self->grid[0]; x-- > 0;)
                body->block(&tasks[z], x, y);
}

int cuLaunchKernel(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   void *stream, void **parameters, void **extra)
{
    if (!grid_x || !grid_y || !grid_z || grid_y > UINT16_MAX || block_x != SF_KERNEL_THREADS)
        return INVALID_VALUE;
    return enqueue(stream, (step){.run = run_grid,
                                  .target = function,
                                  .source = *(void **)parameters[0],
                                  .grid = {grid_x, grid_y, grid_z}});
}
