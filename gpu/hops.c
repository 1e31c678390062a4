#include "gpu/hops.h"

#include <string.h>

#include "gpu/hop_round.h"

#define MOST_POSITIONS (1U << 23) /* that a batch might have; each takes about 60 bytes */

enum {
    CLEAR,
    SEEDS,
    DEGREES,
    STARTS,
    EDGES,
    FIRSTS,
    RANKS,
    ROWS
};

sf_result sf_hop_kernels_find(void *kernels[SF_HOP_KERNELS], const sf_device *device, void *module,
                              sf_error *error)
{
    static const char *const names[SF_HOP_KERNELS] = {
        "sf_clear_kernel", "sf_seeds_kernel",  "sf_degrees_kernel", "sf_starts_kernel",
        "sf_edges_kernel", "sf_firsts_kernel", "sf_ranks_kernel",   "sf_rows_kernel"};
    for (size_t i = 0; i < SF_HOP_KERNELS; i++)
        SF_TRY(SF_CU(device, error, cuModuleGetFunction, &kernels[i], module, names[i]));
    return SF_OK;
}

/* Offsets in the stream's buffers. The rounds, the counts and the first nodes go to the device, and
 * all from the counts to the scratch comes back. */
typedef struct {
    uint64_t most_nodes[SF_MAX_HOPS + 1]; /* before each hop; the last also bounds the positions */
    size_t rounds, array_bytes, counts_at, nodes_at, scratch_at;
    uint32_t bits;
} layout;

static bool lay_out(const sf_hops_task *task, layout *at)
{
    uint32_t hops = task->spec->hops, types = task->graph->edge_type_count;
    at->most_nodes[0] = task->batch->node_map.keys.count;
    for (uint32_t hop = 0; hop < hops; hop++)
        at->most_nodes[hop + 1] =
            sf_min(at->most_nodes[hop] *
                       (1 + (uint64_t)types * sf_min(task->spec->fan_outs[hop], MOST_POSITIONS)),
                   MOST_POSITIONS);
    at->rounds = (size_t)hops * types;
    at->array_bytes = (at->most_nodes[hops] + 1) * sizeof(uint32_t);
    at->counts_at = at->rounds * sizeof(sf_hop_round);
    at->nodes_at = at->counts_at + (at->rounds + 1) * sizeof(sf_hop_counts);
    at->scratch_at = at->nodes_at + (3 + task->spec->returns_weights) * at->array_bytes;
    at->bits = sf_bits_for(2 * at->most_nodes[hops]);
    return at->most_nodes[0] && at->most_nodes[hops] < MOST_POSITIONS;
}

/* The arrays that all rounds share, in either buffer. */
static sf_hop_round arrays_in(char *buffer, const layout *at, bool has_weights)
{
    uint32_t *nodes = (uint32_t *)(buffer + at->nodes_at);
    size_t each = at->array_bytes / sizeof *nodes;
    return (sf_hop_round){.before = (sf_hop_counts *)(buffer + at->counts_at),
                          .nodes = nodes,
                          .sources = nodes + each,
                          .targets = nodes + 2 * each,
                          .weights = has_weights ? (float *)(nodes + 3 * each) : NULL};
}

static void write_input(const sf_gpu_stream *stream, const layout *at, const sf_graph *resident,
                        const sf_hops_task *task)
{
    const sf_graph_spec *spec = task->spec;
    sf_hop_round model = arrays_in(stream->work.address, at, spec->returns_weights),
                 *round = (sf_hop_round *)stream->staging.address;
    uint32_t *scratch = (uint32_t *)(stream->work.address + at->scratch_at);
    size_t each = at->array_bytes / sizeof *scratch;
    model.task = (sf_graph_task){
        .kind = SF_SAMPLE_NEIGHBORS, .graph = resident, .in = scratch, .out = scratch + 2 * each};
    model.firsts = scratch + 4 * each;
    model.ranks = scratch + 5 * each;
    model.entries = scratch + 6 * each;
    model.bits = at->bits;
    for (uint32_t hop = 0; hop < spec->hops; hop++) {
        model.hop_start = model.before;
        model.task.key = sf_rng_derive_key(task->key, task->position, hop);
        model.task.fan_out = spec->fan_outs[hop];
        for (model.task.edge_type = 0; model.task.edge_type < task->graph->edge_type_count;
             model.task.edge_type++, model.before++)
            *round++ = model;
    }
    sf_hop_round host = arrays_in(stream->staging.address, at, false);
    uint32_t seeds = (uint32_t)at->most_nodes[0];
    *host.before = (sf_hop_counts){seeds, seeds};
    for (uint32_t i = 0; i < seeds; i++)
        host.nodes[i] = (uint32_t)task->batch->node_map.keys.at[i];
}

static sf_result queue(sf_gpu_stream *stream, void *const *kernels, const layout *at,
                       const sf_hops_task *task, sf_error *error)
{
    char *host = stream->staging.address, *device = stream->work.address;
    SF_TRY(sf_gpu_stream_copy(stream, device, host,
                              at->nodes_at + at->most_nodes[0] * sizeof(uint32_t), error));
    SF_TRY(sf_gpu_stream_launch(stream, kernels[CLEAR], 0, 2ULL << at->bits, 1, 1, error));
    SF_TRY(sf_gpu_stream_launch(stream, kernels[SEEDS], 0, at->most_nodes[0], 1, 1, error));
    for (size_t round = 0; round < at->rounds; round++) {
        size_t hop = round / task->graph->edge_type_count;
        uint64_t nodes = at->most_nodes[hop], edges = sf_max(nodes * task->spec->fan_outs[hop], 1);
        const uint64_t threads[] = {[DEGREES] = nodes, [STARTS] = 1, [EDGES] = nodes,
                                    [FIRSTS] = edges,  [RANKS] = 1,  [ROWS] = edges};
        for (size_t i = DEGREES; i <= ROWS; i++)
            SF_TRY(sf_gpu_stream_launch(stream, kernels[i], round * sizeof(sf_hop_round),
                                        threads[i], 1, 1, error));
    }
    return sf_gpu_stream_copy(stream, host + at->counts_at, device + at->counts_at,
                              at->scratch_at - at->counts_at, error);
}

#define ASSIGN(vector, from, items)                                                                \
    ((vector)->count = 0,                                                                          \
     sf_vec_reserve(vector, (items) + 1) &&                                                        \
         memcpy((vector)->at, from, ((vector)->count = (items)) * sizeof *(from)))

static bool read_output(const sf_hop_round *out, const sf_hops_task *task)
{
    sf_graph_batch *batch = task->batch;
    const sf_hop_counts *counts = out->before;
    for (sf_hop *hop = batch->hops; hop < batch->hops + task->spec->hops; hop++) {
        uint32_t first = counts->positions;
        hop->nodes_before = counts->nodes;
        for (uint32_t type = 0; type < task->graph->edge_type_count; type++)
            hop->splits[type] = (++counts)->positions - first;
        hop->nodes_after = counts->nodes;
        size_t edges = counts->positions - first;
        hop->weights.count = 0;
        if (!ASSIGN(&hop->sources, out->sources + first, edges) ||
            !ASSIGN(&hop->targets, out->targets + first, edges) ||
            (out->weights && !ASSIGN(&hop->weights, out->weights + first, edges)))
            return false;
    }
    size_t row = batch->node_map.keys.count;
    if (!sf_vec_reserve(&batch->node_map.keys, counts->nodes - row))
        return false;
    for (batch->node_map.keys.count = counts->nodes; row < counts->nodes; row++)
        batch->node_map.keys.at[row] = out->nodes[row];
    return true;
}

sf_result sf_device_hops(sf_gpu_stream *stream, void *const kernels[SF_HOP_KERNELS],
                         const sf_graph *resident, const sf_hops_task *task, sf_error *error)
{
    layout at;
    if (!lay_out(task, &at))
        return SF_PENDING;
    size_t work_bytes = at.scratch_at + 6 * at.array_bytes + (2 * sizeof(uint32_t) << at.bits);
    SF_TRY(sf_gpu_stream_reserve(stream, at.scratch_at, work_bytes, error));
    write_input(stream, &at, resident, task);
    sf_result queued = queue(stream, kernels, &at, task, error);
    SF_TRY(sf_gpu_stream_wait(stream, queued == SF_OK ? error : NULL));
    SF_TRY(queued);
    sf_hop_round out = arrays_in(stream->staging.address, &at, task->spec->returns_weights);
    return read_output(&out, task) ? SF_OK : sf_fail_memory(error);
}
