/* The product's kernels as C. The compiler turns each of their loads and stores into a call, which
 * launch.c answers; see tests/rules.mk. */
#include "host_driver.h"

#define SF_KERNEL static void
#define SF_ON_DEVICE static inline
#define SF_SHARED static __attribute__((section("shared_memory")))
#define SF_EACH_THREAD(thread)                                                                     \
    for (uint32_t thread = first_thread(); (thread) != UINT32_MAX; (thread) = next_thread())
#define SF_UNROLL

static uint32_t atomicCAS(uint32_t *at, uint32_t expected, uint32_t value)
{
    uint32_t old = *at;
    *at = old == expected ? value : old;
    return old;
}

static void atomicMin(uint32_t *at, uint32_t value)
{
    *at = (uint32_t)sf_min(*at, value);
}

#include "gpu/kernels.cu" /* NOLINT(bugprone-suspicious-include) */

/* clang-format off */
#define KERNELS(X)                                                                                 \
    X(locate, sf_kernel_task *) X(scan, sf_kernel_task *) X(copy, sf_kernel_task *)                \
    X(walks, sf_graph_task *) X(pairs, sf_graph_task *) X(neighbors, sf_graph_task *)              \
    X(clear, sf_hop_round *) X(seeds, sf_hop_round *) X(degrees, sf_hop_round *)                   \
    X(starts, sf_hop_round *) X(edges, sf_hop_round *) X(firsts, sf_hop_round *)                   \
    X(ranks, sf_hop_round *) X(rows, sf_hop_round *)                                               \
    X(number, sf_launch) X(sum, sf_launch) X(total, sf_launch) X(fill, sf_launch) X(fused, sf_launch)
/* clang-format on */

#define RUNNER(name, type)                                                                         \
    static void run_##name(const void *argument)                                                   \
    {                                                                                              \
        sf_##name##_kernel(*(type const *)argument);                                               \
    }
KERNELS(RUNNER)

#define ENTRY(name, type) {"sf_" #name "_kernel", sizeof(type), run_##name},
const kernel kernels[] = {KERNELS(ENTRY){0}};
