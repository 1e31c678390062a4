/* How kernels are written. The body of SF_EACH_THREAD runs on each thread of the block, and a
 * barrier ends it. Code outside those bodies is the same for the whole block, and writes no memory.
 * So the source is also plain C, which the tests' driver runs a thread at a time, in any order. */
#pragma once

#include "ring/program.h"

#ifdef __CUDACC__
#define SF_KERNEL extern "C" __global__ __launch_bounds__(SF_KERNEL_THREADS, 3) void
#define SF_ON_DEVICE static __device__ __forceinline__
#define SF_SHARED __shared__
#define SF_EACH_THREAD(thread)                                                                     \
    for (uint32_t thread = threadIdx.x, once = 1; once; once = 0, __syncthreads())
#define SF_UNROLL _Pragma("unroll")
#endif

#define SF_SCAN_RUN 16

/* Runs of items are padded, so that the threads which walk them use different banks. */
typedef struct {
    uint32_t runs[SF_KERNEL_THREADS / SF_SCAN_RUN][SF_SCAN_RUN + 1];
    uint32_t before[SF_KERNEL_THREADS + 1];
} sf_scan;

SF_ON_DEVICE uint32_t sf_add_saturating(uint32_t a, uint32_t b)
{
    return a + b < a ? UINT32_MAX : a + b;
}

SF_ON_DEVICE void sf_scan_put(sf_scan *scan, uint32_t thread, uint32_t item)
{
    scan->runs[thread / SF_SCAN_RUN][thread % SF_SCAN_RUN] = item;
}

/* An exclusive prefix sum, into `before`, of what each thread has put. Sums stop at UINT32_MAX. */
SF_ON_DEVICE void sf_scan_block(sf_scan *scan)
{
    SF_EACH_THREAD (run) {
        uint32_t sum = 0;
        for (uint32_t i = 0; run < SF_KERNEL_THREADS / SF_SCAN_RUN && i < SF_SCAN_RUN; i++)
            scan->runs[run][i] = sum = sf_add_saturating(sum, scan->runs[run][i]);
    }
    SF_EACH_THREAD (thread) {
        uint32_t sum = scan->runs[thread / SF_SCAN_RUN][thread % SF_SCAN_RUN];
        for (uint32_t run = 0; run < thread / SF_SCAN_RUN; run++)
            sum = sf_add_saturating(sum, scan->runs[run][SF_SCAN_RUN - 1]);
        scan->before[thread + 1] = sum;
        if (thread == 0)
            scan->before[0] = 0;
    }
}

/* The same in place for any number of items in the device's memory. Returns their sum. */
SF_ON_DEVICE uint32_t sf_scan_array(sf_scan *scan, uint32_t *items, uint32_t count)
{
    const uint32_t each = 8;
    uint32_t total = 0;
    for (uint32_t tile = 0; tile < count; tile += each * SF_KERNEL_THREADS) {
        SF_EACH_THREAD (thread) {
            uint32_t first = tile + thread * each, sum = 0;
            for (uint32_t i = first; i < first + each && i < count; i++)
                sum = sf_add_saturating(sum, items[i]);
            sf_scan_put(scan, thread, sum);
        }
        sf_scan_block(scan);
        SF_EACH_THREAD (thread) {
            uint32_t first = tile + thread * each,
                     sum = sf_add_saturating(total, scan->before[thread]);
            for (uint32_t i = first; i < first + each && i < count; i++) {
                uint32_t item = items[i];
                items[i] = sum;
                sum = sf_add_saturating(sum, item);
            }
        }
        total = sf_add_saturating(total, scan->before[SF_KERNEL_THREADS]);
    }
    return total;
}
