/* Built into a fat binary that the driver loads, so no CUDA runtime or C++ library is linked. In
 * the grids that pack, z is the batch. */
#include <cub/block/block_scan.cuh>

#include "gpu/kernels.h"
#include "graph/sampling.h"

extern "C" __global__ void sf_locate_kernel(const sf_kernel_task *__restrict__ tasks)
{
    const sf_kernel_task task = tasks[blockIdx.z];
    sf_kernel_locate(&task, blockIdx.x * blockDim.x + threadIdx.x);
}

extern "C" __global__ void sf_scan_kernel(const sf_kernel_task *__restrict__ tasks)
{
    constexpr uint32_t each = 8;
    using scan = cub::BlockScan<uint32_t, SF_KERNEL_THREADS>;
    __shared__ scan::TempStorage storage;

    const sf_kernel_task *task = &tasks[blockIdx.z];
    if (!sf_kernel_scans(task, blockIdx.y))
        return;
    uint32_t *offsets = sf_kernel_offsets(task, blockIdx.y), count = task->count, before = 0;
    for (uint32_t tile = 0; tile <= count; tile += each * SF_KERNEL_THREADS) {
        uint32_t first = tile + threadIdx.x * each, items[each], total;
        for (uint32_t i = 0; i < each; i++)
            items[i] = first + i < count ? offsets[first + i] : 0;
        scan(storage).ExclusiveSum(items, items, total);
        for (uint32_t i = 0; i < each; i++)
            if (first + i <= count)
                offsets[first + i] = before + items[i];
        before += total;
        __syncthreads(); /* before `storage` is used again */
    }
}

extern "C" __global__ void sf_copy_kernel(const sf_kernel_task *__restrict__ tasks)
{
    const sf_kernel_task task = tasks[blockIdx.z];
    sf_kernel_copy(&task, blockIdx.y, blockIdx.x * blockDim.x + threadIdx.x);
}

/* ---- Graphs. A thread is a walk, a pair or a node. ---- */

extern "C" __global__ void sf_walks_kernel(const sf_graph_task *__restrict__ argument)
{
    const sf_graph_task task = *argument;
    sf_sample_walk(&task, blockIdx.x * blockDim.x + threadIdx.x);
}

extern "C" __global__ void sf_pairs_kernel(const sf_graph_task *__restrict__ argument)
{
    const sf_graph_task task = *argument;
    sf_sample_pair(&task, blockIdx.x * blockDim.x + threadIdx.x);
}

extern "C" __global__ void sf_neighbors_kernel(const sf_graph_task *__restrict__ argument)
{
    const sf_graph_task task = *argument;
    sf_sample_neighbors(&task, blockIdx.x * blockDim.x + threadIdx.x);
}
