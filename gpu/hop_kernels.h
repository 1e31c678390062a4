/* The kernels of gpu/hop_round.h, in the order in which they run. The first two run once for a
 * batch. Those that scan are one block. */
#pragma once

#include "gpu/block.h"
#include "gpu/hop_round.h"

SF_ON_DEVICE uint32_t sf_item_of(uint32_t thread)
{
    return blockIdx.x * SF_KERNEL_THREADS + thread;
}

/* Returns the index of the entry's position. */
SF_ON_DEVICE uint32_t sf_claim(const sf_hop_round *round, uint32_t node, uint32_t position)
{
    for (uint32_t at = (uint32_t)sf_hash_key(node, round->bits);;
         at = (at + 1) % (1U << round->bits)) {
        uint32_t *entry = round->entries + 2 * (size_t)at,
                 found = atomicCAS(entry, SF_NO_POSITION, node);
        if (found == SF_NO_POSITION || found == node) {
            atomicMin(entry + 1, position);
            return 2 * at + 1;
        }
    }
}

SF_KERNEL sf_clear_kernel(const sf_hop_round *__restrict__ round)
{
    SF_EACH_THREAD (thread)
        if (sf_item_of(thread) < 2U << round->bits)
            round->entries[sf_item_of(thread)] = SF_NO_POSITION;
}

SF_KERNEL sf_seeds_kernel(const sf_hop_round *__restrict__ round)
{
    SF_EACH_THREAD (thread) {
        uint32_t row = sf_item_of(thread);
        if (row < round->before->nodes) {
            sf_claim(round, round->nodes[row], row);
            round->sources[row] = row;
        }
    }
}

SF_KERNEL sf_degrees_kernel(const sf_hop_round *__restrict__ round)
{
    const sf_graph_task *task = &round->task;
    const uint32_t count = round->hop_start->nodes;
    SF_EACH_THREAD (thread) {
        uint32_t row = sf_item_of(thread), *in = (uint32_t *)task->in;
        if (row >= count)
            continue;
        in[row] = round->nodes[row];
        uint32_t degree =
            sf_neighbors_of(task->graph, &task->graph->edges[task->edge_type], in[row]).degree;
        in[count + row] = (uint32_t)sf_min(degree, task->fan_out);
    }
}

SF_KERNEL sf_starts_kernel(sf_hop_round *round)
{
    SF_SHARED sf_scan scan;
    uint32_t count = round->hop_start->nodes, *starts = (uint32_t *)round->task.in + count;
    uint32_t edges = sf_scan_array(&scan, starts, count);
    SF_EACH_THREAD (thread) {
        if (thread == 0) {
            starts[count] = edges;
            round->task.in_count = 2ULL * count;
            round->task.out_count = 2ULL * edges;
        }
    }
}

SF_KERNEL sf_edges_kernel(const sf_hop_round *__restrict__ round)
{
    const sf_graph_task task = round->task;
    const uint32_t count = (uint32_t)(task.in_count / 2), *starts = task.in + count;
    SF_EACH_THREAD (thread) {
        uint32_t row = sf_item_of(thread);
        if (row >= count)
            continue;
        sf_sample_neighbors(&task, row);
        for (uint32_t edge = starts[row]; edge < starts[row + 1]; edge++) {
            uint32_t position = round->before->positions + edge;
            round->targets[position] = row;
            round->firsts[edge] = sf_claim(round, task.out[task.out_count / 2 + edge], position);
            if (round->weights)
                round->weights[position] =
                    SF_GRAPH_ARRAY(task.graph, const float,
                                   task.graph->edges[task.edge_type].weights)[task.out[edge]];
        }
    }
}

SF_KERNEL sf_firsts_kernel(const sf_hop_round *__restrict__ round)
{
    SF_EACH_THREAD (thread) {
        uint32_t edge = sf_item_of(thread);
        if (edge >= round->task.out_count / 2)
            continue;
        round->firsts[edge] = round->entries[round->firsts[edge]];
        round->ranks[edge] = round->firsts[edge] == round->before->positions + edge;
    }
}

SF_KERNEL sf_ranks_kernel(const sf_hop_round *__restrict__ round)
{
    SF_SHARED sf_scan scan;
    uint32_t edges = (uint32_t)(round->task.out_count / 2),
             added = sf_scan_array(&scan, round->ranks, edges);
    SF_EACH_THREAD (thread) {
        if (thread == 0) {
            round->before[1].nodes = round->before->nodes + added;
            round->before[1].positions = round->before->positions + edges;
        }
    }
}

SF_KERNEL sf_rows_kernel(const sf_hop_round *__restrict__ round)
{
    const sf_hop_counts before = *round->before;
    const uint64_t edges = round->task.out_count / 2;
    SF_EACH_THREAD (thread) {
        uint32_t edge = sf_item_of(thread), position = before.positions + edge;
        if (edge >= edges)
            continue;
        uint32_t first = round->firsts[edge];
        uint32_t row = first < before.positions
                           ? round->sources[first]
                           : before.nodes + round->ranks[first - before.positions];
        round->sources[position] = row;
        if (first == position)
            round->nodes[row] = round->task.out[edges + edge];
    }
}
