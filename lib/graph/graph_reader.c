#include "graph/graph_reader.h"

#include "base/text.h"
#include "graph/hops.h"
#include "pack/columns.h"
#include "runtime/phases.h"

#define MAX_TASK_OUTPUT (1 << 20) /* roughly, in numbers, for a task of walks or pairs */

/* ---- For each phase: appends the nodes of a range of positions that does not wrap around ---- */

static sf_result add_pairs(sf_graph_task task, sf_slice part, sf_graph_batch *batch,
                           sf_error *error)
{
    const sf_graph *graph = task.graph;
    task.kind = SF_SAMPLE_PAIRS;
    task.first_pair = part.first;
    task.first_walk = part.first / graph->pair_count * graph->window;
    task.walk_count = sf_ceil_div(part.stop, graph->pair_count) * graph->window - task.first_walk;
    task.scratch_count = task.walk_count * (graph->walk_len + 1);
    task.out_count = 2 * (part.stop - part.first);
    SF_TRY(sf_graph_batch_run(batch, &task, error));
    if (!sf_vec_reserve(&batch->nodes, task.out_count + 1))
        return sf_fail_memory(error);
    uint64_t *next = batch->nodes.at + batch->nodes.count;
    for (size_t i = 0; i < task.out_count; i += 2) {
        next[0] = task.out[i];
        next[1] = task.out[i + 1];
        if (SF_LIKELY(task.out[i] != SF_NO_NODE))
            next += 2;
    }
    batch->nodes.count = (size_t)(next - batch->nodes.at);
    return SF_OK;
}

static sf_result add_walks(sf_graph_task task, sf_slice part, sf_graph_batch *batch,
                           sf_error *error)
{
    uint32_t most = task.graph->walk_len;
    task.kind = SF_SAMPLE_WALKS;
    task.first_walk = part.first;
    task.walk_count = part.stop - part.first;
    task.out_count = task.walk_count * (most + 1);
    SF_TRY(sf_graph_batch_run(batch, &task, error));
    if (!sf_vec_reserve(&batch->nodes, task.out_count) ||
        !sf_vec_reserve(&batch->lengths, task.walk_count))
        return sf_fail_memory(error);
    for (uint64_t nth = 0; nth < task.walk_count; nth++) {
        const uint32_t *row = sf_walk_row(&task, nth);
        uint64_t *out = batch->nodes.at + batch->nodes.count;
        uint32_t length = 0;
        for (uint32_t column = 0; column < most; column++) {
            out[column] = row[column];
            length += row[column] != SF_NO_NODE;
        }
        batch->lengths.at[batch->lengths.count++] = length;
        batch->nodes.count += length;
    }
    return SF_OK;
}

static uint64_t count_of_type(const sf_graph_reader *self, uint32_t type)
{
    const uint64_t *first_walks = self->graph->first_member;
    return self->spec->inferred_types >> type & 1 ? first_walks[type + 1] - first_walks[type] : 0;
}

/* Appends each node twice, so that a model trained on pairs takes the batch as it is. */
static sf_result add_inferred(const sf_graph_reader *self, const sf_order *order, sf_slice part,
                              sf_graph_batch *batch, sf_error *error)
{
    const sf_graph *graph = self->graph;
    if (!sf_vec_reserve(&batch->nodes, 2 * (part.stop - part.first)))
        return sf_fail_memory(error);
    for (uint64_t position = part.first; position < part.stop; position++) {
        uint64_t nth = sf_order_record(order, position);
        uint32_t type = 0;
        for (; nth >= count_of_type(self, type); type++)
            nth -= count_of_type(self, type);
        uint32_t node =
            SF_GRAPH_ARRAY(graph, const uint32_t, graph->members)[graph->first_member[type] + nth];
        batch->nodes.at[batch->nodes.count++] = node;
        batch->nodes.at[batch->nodes.count++] = node;
    }
    return SF_OK;
}

/* Appends the nodes of a range of the selection's rows, in tasks of bounded size. */
static sf_result add_rows(const sf_graph_reader *self, const sf_graph_task *task,
                          const sf_selection *chosen, sf_slice rows, sf_graph_batch *batch,
                          sf_error *error)
{
    uint64_t most = MAX_TASK_OUTPUT / (self->phase == SF_WALKING ? self->graph->walk_len : 2);
    while (rows.first < rows.stop) {
        uint64_t first = sf_selection_record(chosen, (uint32_t)rows.first);
        uint64_t count = sf_min(rows.stop - rows.first, most);
        sf_slice part = {first, sf_min(first + count, chosen->order.base + chosen->order.size)};
        if (self->phase == SF_TRAINING)
            SF_TRY(add_pairs(*task, part, batch, error));
        else if (self->phase == SF_WALKING)
            SF_TRY(add_walks(*task, part, batch, error));
        else
            SF_TRY(add_inferred(self, &task->order, part, batch, error));
        rows.first += part.stop - part.first;
        if (batch->nodes.count * sizeof(uint64_t) > SF_MAX_BATCH_BYTES)
            return sf_fail(error, SF_LIMIT, "a batch of walks needs more than %s: lower batch_size",
                           sf_format_size(SF_MAX_BATCH_BYTES).text);
    }
    return SF_OK;
}

/* ---- A batch ---- */

static sf_graph_task task_of_epoch(const sf_graph_reader *self, uint64_t epoch)
{
    uint64_t ordered = self->phase == SF_INFERRING ? self->position_count : self->graph->walks;
    philox4x32_key_t seed = {{(uint32_t)self->seed, (uint32_t)(self->seed >> 32)}};
    return (sf_graph_task){.graph = self->graph,
                           .key = sf_rng_derive_key(seed, epoch, 0),
                           .order = sf_order_make(0, ordered, self->shuffle, self->seed, epoch)};
}

sf_result sf_graph_reader_sample(const sf_graph_reader *self, sf_pack_task *pack_task,
                                 sf_error *error)
{
    sf_graph_batch *batch = sf_graph_reader_batch(self, pack_task);
    if (!batch)
        batch = sf_graph_batch_add(pack_task, self, self->sampler);
    if (!batch)
        return sf_fail_memory(error);
    pack_task->size_varies = true;
    const sf_selection chosen = pack_task->selection;
    const sf_graph_task task =
        task_of_epoch(self, self->has_fixed_epoch ? self->epoch : chosen.epoch);
    batch->nodes.count = batch->lengths.count = 0;
    SF_TRY(add_rows(self, &task, &chosen, (sf_slice){0, chosen.real}, batch, error));
    uint32_t real = (uint32_t)batch->nodes.count;
    SF_TRY(add_rows(self, &task, &chosen, (sf_slice){chosen.real, chosen.count}, batch, error));
    if (self->phase == SF_WALKING)
        return SF_OK;
    sf_selection nodes = {.blocks = self->nodes,
                          .count = (uint32_t)batch->nodes.count,
                          .real = real,
                          .list = batch->nodes.at};
    if (self->spec->hops) {
        uint64_t position = chosen.order.base + chosen.first;
        SF_TRY(sf_sample_hops(self->graph, self->spec, task.key, position, batch, error));
        nodes.count = nodes.real = (uint32_t)batch->node_map.keys.count;
        nodes.list = batch->node_map.keys.at;
    }
    sf_pack_task_select(pack_task, nodes);
    return SF_OK;
}

/* ---- A reader ---- */

static uint64_t count_positions(const sf_graph_reader *self)
{
    const sf_graph *graph = self->graph;
    if (self->phase == SF_TRAINING)
        return sf_ceil_div(graph->walks, graph->window) * graph->pair_count;
    if (self->phase == SF_WALKING)
        return graph->walks;
    uint64_t count = 0;
    for (uint32_t type = 0; type < graph->node_type_count; type++)
        count += count_of_type(self, type);
    return count;
}

sf_result sf_graph_reader_init(sf_graph_reader *self, const sf_graph *graph,
                               const sf_graph_spec *spec, const sf_blocks *nodes,
                               sf_graph_phase phase, bool shuffle, uint64_t seed, sf_error *error)
{
    *self = (sf_graph_reader){.graph = graph,
                              .spec = spec,
                              .nodes = nodes,
                              .sampler = &sf_cpu_sampler,
                              .phase = phase,
                              .shuffle = shuffle,
                              .seed = seed};
    self->position_count = count_positions(self);
    if (self->position_count)
        return SF_OK;
    const char *missing = phase == SF_INFERRING ? "nodes of the types to infer"
                          : graph->walks        ? "pairs that are not excluded"
                                                : "walks: see its meta_path";
    return sf_fail(error, SF_INVALID, "the graph has no %s", missing);
}

uint64_t sf_graph_reader_chunk_size(const sf_graph_reader *self)
{
    const sf_graph_spec *spec = self->spec;
    if (self->phase == SF_TRAINING)
        return sf_ceil_div(spec->chunk_walks, self->graph->window) * self->graph->pair_count;
    return self->phase == SF_WALKING ? spec->chunk_walks : spec->chunk_nodes;
}
