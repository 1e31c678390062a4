#include "graph/hops.h"

#include <stdlib.h>

#include "keys/keys.h"

#define MAX_HOP_EDGES (1 << 26)

enum {
    NODES_AT_ONCE = 1024,
    PREFETCH_AHEAD = 24
};

/* Makes the distinct nodes the batch's first rows, in the order of their numbers and so of their
 * ids. `nodes` grows by a sorted copy, and by as much again that is never touched: that part
 * charges the pool for the buffer of qsort's merge sort. */
static bool map_sorted_nodes(sf_graph_batch *batch)
{
    size_t count = batch->nodes.count;
    if (!sf_vec_reserve(&batch->inverse, count + 1) ||
        !sf_vec_reserve(&batch->nodes, 2 * count + 1))
        return false;
    uint64_t *sorted = memcpy(batch->nodes.at + count, batch->nodes.at, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, sf_compare_keys);
    sf_id_map_clear(&batch->node_map);
    return sf_id_map_add(&batch->node_map, sorted, count, batch->inverse.at) &&
           sf_id_map_add(&batch->node_map, batch->nodes.at, count, batch->inverse.at);
}

/* Fills the task's `in`, by a prefix sum of the nodes' edge counts, and the hop's targets.
 */
static sf_result lay_out_edges(sf_graph_task *task, sf_graph_batch *batch, sf_hop *hop,
                               sf_error *error)
{
    const sf_edge_set *edges = &task->graph->edges[task->edge_type];
    const uint32_t *offsets = SF_GRAPH_ARRAY(task->graph, const uint32_t, edges->offsets);
    const uint64_t *nodes = batch->node_map.keys.at;
    size_t count = hop->nodes_before, total = 0;
    if (!sf_vec_reserve(&batch->in, 2 * count + 1))
        return sf_fail_memory(error);
    uint32_t *in = batch->in.at, *starts = in + count;
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(&offsets[nodes[sf_min(i + PREFETCH_AHEAD, count - 1)]]);
        in[i] = (uint32_t)nodes[i];
        starts[i] = (uint32_t)total;
        total +=
            sf_min(sf_neighbors_of(task->graph, edges, (uint32_t)nodes[i]).degree, task->fan_out);
    }
    if (hop->targets.count + total > MAX_HOP_EDGES)
        return sf_fail(error, SF_LIMIT, "a hop has more than %d edges: lower batch_size or samples",
                       MAX_HOP_EDGES);
    if (!sf_vec_reserve(&hop->targets, total + 1) || !sf_vec_reserve(&hop->sources, total + 1))
        return sf_fail_memory(error);
    starts[count] = (uint32_t)total;
    uint32_t *targets = hop->targets.at + hop->targets.count;
    for (uint32_t i = 0; i < count; i++)
        for (uint32_t edge = starts[i], stop = starts[i + 1]; edge < stop; edge++)
            targets[edge] = i;
    hop->targets.count += total;
    task->in_count = 2 * count;
    task->out_count = 2 * total;
    return SF_OK;
}

static bool add_neighbors(const sf_graph_task *task, sf_graph_batch *batch, sf_hop *hop)
{
    size_t count = task->out_count / 2;
    for (size_t first = 0; first < count; first += NODES_AT_ONCE) {
        uint64_t nodes[NODES_AT_ONCE];
        size_t taken = sf_min(NODES_AT_ONCE, count - first);
        for (size_t i = 0; i < taken; i++)
            nodes[i] = task->out[count + first + i];
        if (!sf_id_map_add(&batch->node_map, nodes, taken, hop->sources.at + hop->sources.count))
            return false;
        hop->sources.count += taken;
    }
    return true;
}

static bool add_weights(const sf_graph_task *task, sf_hop *hop)
{
    const float *weights =
        SF_GRAPH_ARRAY(task->graph, const float, task->graph->edges[task->edge_type].weights);
    if (!sf_vec_reserve(&hop->weights, task->out_count / 2))
        return false;
    for (size_t i = 0; i < task->out_count / 2; i++)
        hop->weights.at[hop->weights.count++] = weights[task->out[i]];
    return true;
}

sf_result sf_sample_hops(const sf_graph *graph, const sf_graph_spec *spec, philox4x32_key_t key,
                         uint64_t position, sf_graph_batch *batch, sf_error *error)
{
    if (!map_sorted_nodes(batch))
        return sf_fail_memory(error);
    const sf_sampler *sampler = batch->sampler;
    sf_hops_task all = {graph, spec, key, position, batch};
    sf_result result =
        sampler->run_hops ? sampler->run_hops(sampler, &batch->lane, &all, error) : SF_PENDING;
    if (result != SF_PENDING)
        return result;
    for (uint32_t number = 0; number < spec->hops; number++) {
        sf_hop *hop = &batch->hops[number];
        sf_graph_task task = {.kind = SF_SAMPLE_NEIGHBORS,
                              .graph = graph,
                              .key = sf_rng_derive_key(key, position, number),
                              .fan_out = spec->fan_outs[number]};
        hop->nodes_before = (uint32_t)batch->node_map.keys.count;
        hop->sources.count = hop->targets.count = hop->weights.count = 0;
        for (; task.edge_type < graph->edge_type_count; task.edge_type++) {
            SF_TRY(lay_out_edges(&task, batch, hop, error));
            SF_TRY(sf_graph_batch_run(batch, &task, error));
            if (!add_neighbors(&task, batch, hop) ||
                (spec->returns_weights && !add_weights(&task, hop)))
                return sf_fail_memory(error);
            hop->splits[task.edge_type] = (uint32_t)hop->sources.count;
        }
        hop->nodes_after = (uint32_t)batch->node_map.keys.count;
    }
    return SF_OK;
}
