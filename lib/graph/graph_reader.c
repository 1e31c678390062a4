#include "graph/graph_reader.h"

#include <stdlib.h>

#include "base/text.h"

#define MAX_TASK_OUTPUT (1 << 20) /* about the most in a task of walks or pairs */

static void free_batch(sf_selector_state *base)
{
    sf_graph_batch *self = SF_CONTAINER_OF(base, sf_graph_batch, base);
    if (self->lane)
        self->sampler->free_lane(self->sampler, self->lane);
    void *arrays[] = {self->in.at,    self->scratch.at, self->out.at,
                      self->nodes.at, self->lengths.at, self->inverse.at};
    for (size_t i = 0; i < SF_COUNT(arrays); i++)
        free(arrays[i]);
    for (sf_hop *hop = self->hops; hop < self->hops + SF_MAX_HOPS; hop++) {
        free(hop->sources.at);
        free(hop->targets.at);
        free(hop->weights.at);
    }
    sf_id_map_free(&self->node_map);
    free(self);
}

static sf_selector_state *new_batch(const sf_sampler *sampler, sf_growth_hook *growth_hook)
{
    sf_graph_batch *self = malloc(sizeof *self);
    if (!self)
        return NULL;
    *self = (sf_graph_batch){
        .base.free = free_batch,
        .sampler = sampler,
        .in.growth_hook = growth_hook,
        .scratch.growth_hook = growth_hook,
        .out.growth_hook = growth_hook,
        .nodes.growth_hook = growth_hook,
        .lengths.growth_hook = growth_hook,
        .node_map = {.keys.growth_hook = growth_hook, .slots.growth_hook = growth_hook},
        .inverse.growth_hook = growth_hook};
    for (sf_hop *hop = self->hops; hop < self->hops + SF_MAX_HOPS; hop++)
        hop->sources.growth_hook = hop->targets.growth_hook = hop->weights.growth_hook =
            growth_hook;
    return &self->base;
}

sf_result sf_graph_batch_run(sf_graph_batch *self, sf_graph_task *task, sf_error *error)
{
    if (!sf_vec_reserve(&self->scratch, task->scratch_count + 1) ||
        !sf_vec_reserve(&self->out, task->out_count + 1))
        return sf_fail_memory(error);
    task->in = self->in.at;
    task->scratch = self->scratch.at;
    task->out = self->out.at;
    return task->out_count ? self->sampler->run(self->sampler, &self->lane, task, error) : SF_OK;
}

/* ---- Each phase adds the nodes of some positions, which do not wrap around. ---- */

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
        batch->nodes.count += batch->lengths.at[batch->lengths.count++] = length;
    }
    return SF_OK;
}

static uint64_t count_of_type(const sf_graph_reader *self, uint32_t type)
{
    const uint64_t *firsts = self->graph->first_member;
    return self->spec->inferred_types >> type & 1 ? firsts[type + 1] - firsts[type] : 0;
}

/* Each twice, so that a model of pairs takes them as they are. */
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
            SF_AT(graph, const uint32_t, graph->members)[graph->first_member[type] + nth];
        batch->nodes.at[batch->nodes.count++] = node;
        batch->nodes.at[batch->nodes.count++] = node;
    }
    return SF_OK;
}

/* Adds those of the selection's rows `first` to `stop` - 1. */
static sf_result add_rows(const sf_graph_reader *self, const sf_graph_task *task,
                          const sf_selection *chosen, sf_slice rows, sf_graph_batch *batch,
                          sf_error *error)
{
    uint64_t most = MAX_TASK_OUTPUT / (self->phase == SF_WALKING ? self->graph->walk_len : 2);
    while (rows.first < rows.stop) {
        uint64_t first = sf_selection_record(chosen, (uint32_t)rows.first);
        sf_slice part = {first, sf_min(first + sf_min(rows.stop - rows.first, most),
                                       chosen->order.base + chosen->order.size)};
        SF_TRY(self->phase == SF_TRAINING  ? add_pairs(*task, part, batch, error)
               : self->phase == SF_WALKING ? add_walks(*task, part, batch, error)
                                           : add_inferred(self, &task->order, part, batch, error));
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
    philox4x32_ctr_t mixed = sf_rng_next4(
        (sf_rng){{{(uint32_t)self->seed, (uint32_t)(self->seed >> 32)}}, epoch, UINT32_MAX}, 0);
    return (sf_graph_task){.graph = self->graph,
                           .key = {{mixed.v[0], mixed.v[1]}},
                           .order = sf_order_make(0, ordered, self->shuffle, self->seed, epoch)};
}

static sf_result draw(const sf_selector *selector, sf_pack_task *pack_task, sf_error *error)
{
    const sf_graph_reader *self = SF_CONTAINER_OF(selector, const sf_graph_reader, selector);
    if (!pack_task->selector_state &&
        !(pack_task->selector_state = new_batch(self->sampler, pack_task->growth_hook)))
        return sf_fail_memory(error);
    sf_graph_batch *batch = sf_graph_batch_of(pack_task);
    const sf_selection chosen = pack_task->selection;
    const sf_graph_task task = task_of_epoch(self, self->keeps_epoch ? self->epoch : chosen.epoch);
    batch->nodes.count = batch->lengths.count = 0;
    SF_TRY(add_rows(self, &task, &chosen, (sf_slice){0, chosen.real}, batch, error));
    uint32_t real = (uint32_t)batch->nodes.count;
    SF_TRY(add_rows(self, &task, &chosen, (sf_slice){chosen.real, chosen.count}, batch, error));
    if (self->phase == SF_WALKING)
        return SF_OK;
    pack_task->selection =
        (sf_selection){self->nodes, (uint32_t)batch->nodes.count, real, batch->nodes.at};
    if (!self->spec->hops)
        return SF_OK;
    SF_TRY(sf_sample_hops(self, task.key, chosen.order.base + chosen.first, batch, error));
    pack_task->selection.count = pack_task->selection.real = (uint32_t)batch->node_map.keys.count;
    pack_task->selection.list = batch->node_map.keys.at;
    return SF_OK;
}

sf_result sf_graph_reader_init(sf_graph_reader *self, const sf_graph *graph,
                               const sf_graph_spec *spec, const sf_blocks *nodes,
                               sf_graph_phase phase, bool shuffle, uint64_t seed, sf_error *error)
{
    *self = (sf_graph_reader){
        .graph = graph,
        .spec = spec,
        .nodes = nodes,
        .sampler = &sf_cpu_sampler,
        .phase = phase,
        .shuffle = shuffle,
        .seed = seed,
    };
    uint64_t count = self->phase == SF_TRAINING
                         ? sf_ceil_div(graph->walks, graph->window) * graph->pair_count
                     : self->phase == SF_WALKING ? graph->walks
                                                 : 0;
    for (uint32_t type = 0; self->phase == SF_INFERRING && type < graph->node_type_count; type++)
        count += count_of_type(self, type);
    self->selector.draw = draw;
    self->position_count = count;
    self->positions.records = count; /* SHIM */
    if (count)
        return SF_OK;
    return sf_fail(error, SF_INVALID, "the graph has no %s",
                   self->phase == SF_INFERRING ? "nodes of the types to infer"
                   : graph->walks              ? "pairs that are not excluded"
                                               : "walks: see its meta_path");
}

uint64_t sf_graph_reader_chunk_size(const sf_graph_reader *self)
{
    const sf_graph_spec *spec = self->spec;
    if (self->phase == SF_TRAINING)
        return sf_ceil_div(spec->chunk_walks, self->graph->window) * self->graph->pair_count;
    return self->phase == SF_WALKING ? spec->chunk_walks : spec->chunk_nodes;
}
