/* Sampling all hops of a batch on the GPU. A round is one hop's edges of one type. The host queues
 * every round at once, on grids that fit the most there can be, and the counts stay on the device.
 *
 * A *position* counts the batch's first nodes, and then its edges. As on the CPU, a node's row goes
 * by the first position that has it; a hash table keeps that, by atomic minimum. */
#pragma once

#include "graph/sampling.h"

#define SF_NO_POSITION UINT32_MAX /* also an empty entry's node */

typedef struct {
    uint32_t nodes, positions;
} sf_hop_counts;

/* The argument of a round's kernels. Every pointer is the device's. */
typedef struct {
    sf_graph_task task; /* the kernels set its counts */
    const sf_hop_counts *hop_start;
    sf_hop_counts *before; /* and the next is after the round */

    uint32_t *nodes;             /* by row */
    uint32_t *sources, *targets; /* by position: rows */
    float *weights;              /* likewise; or NULL */

    uint32_t *entries; /* 2^bits pairs of a node and its first position */
    uint32_t bits;
    uint32_t *firsts, *ranks; /* by edge: its node's first position, and the new nodes before it */
} sf_hop_round;
