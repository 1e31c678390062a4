/* Built into a fat binary that the driver loads, so no CUDA runtime or C++ library is linked. */
#include "gpu/hop_kernels.h"
#include "gpu/kernels.h"
#include "gpu/program_kernels.h"
#include "graph/sampling.h"

/* ---- The daemon's packers. A grid's z is the batch. ---- */

SF_KERNEL sf_locate_kernel(const sf_kernel_task *__restrict__ tasks)
{
    const sf_kernel_task task = tasks[blockIdx.z];
    SF_EACH_THREAD (thread)
        sf_kernel_locate(&task, blockIdx.x * SF_KERNEL_THREADS + thread);
}

SF_KERNEL sf_scan_kernel(const sf_kernel_task *__restrict__ tasks)
{
    SF_SHARED sf_scan scan;
    const sf_kernel_task *task = &tasks[blockIdx.z];
    if (!sf_kernel_scans(task, blockIdx.y))
        return;
    uint32_t *offsets = sf_kernel_offsets(task, blockIdx.y),
             total = sf_scan_array(&scan, offsets, task->count);
    SF_EACH_THREAD (thread)
        if (thread == 0)
            offsets[task->count] = total;
}

SF_KERNEL sf_copy_kernel(const sf_kernel_task *__restrict__ tasks)
{
    const sf_kernel_task task = tasks[blockIdx.z];
    SF_EACH_THREAD (thread)
        sf_kernel_copy(&task, blockIdx.y, blockIdx.x * SF_KERNEL_THREADS + thread);
}

/* ---- Graphs. A thread is a walk, a pair or a node. ---- */

SF_KERNEL sf_walks_kernel(const sf_graph_task *__restrict__ argument)
{
    const sf_graph_task task = *argument;
    SF_EACH_THREAD (thread)
        sf_sample_walk(&task, blockIdx.x * SF_KERNEL_THREADS + thread);
}

SF_KERNEL sf_pairs_kernel(const sf_graph_task *__restrict__ argument)
{
    const sf_graph_task task = *argument;
    SF_EACH_THREAD (thread)
        sf_sample_pair(&task, blockIdx.x * SF_KERNEL_THREADS + thread);
}

SF_KERNEL sf_neighbors_kernel(const sf_graph_task *__restrict__ argument)
{
    const sf_graph_task task = *argument;
    SF_EACH_THREAD (thread)
        sf_sample_neighbors(&task, blockIdx.x * SF_KERNEL_THREADS + thread);
}
