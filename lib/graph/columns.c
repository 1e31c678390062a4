#include "graph/columns.h"

#include <stdio.h>
#include <stdlib.h>

#define WALK_COLUMN "walk"

enum {
    PREFETCH_AHEAD = 32
};

typedef enum {
    ONES,
    NUM_NODES,
    NEXT_NUM_NODES,
    EDGES_SRC,
    EDGES_DST,
    EDGES_SPLIT,
    EDGES_WEIGHT,
    INVERSE_INDEX,
    DEGREE,
    WALK,
} column_kind;

/* Writes one column. */
typedef struct {
    sf_column_writer writer;
    const sf_graph_reader *reader;
    column_kind kind;
    uint32_t hop; /* from 0 */
} graph_writer;

/* A column's values. `at` is NULL unless the batch already has them as 32-bit numbers. */
typedef struct {
    const void *at;
    size_t count;
} values;

static values values_of(const graph_writer *self, const sf_pack_task *task)
{
    const sf_graph_batch *batch = sf_graph_reader_batch(self->reader, task);
    const sf_hop *hop = &batch->hops[self->hop];
    size_t types = self->reader->graph->edge_type_count;
    switch (self->kind) {
    case ONES: return (values){NULL, task->selection.count};
    case NUM_NODES: return (values){&hop->nodes_after, 1};
    case NEXT_NUM_NODES: return (values){&hop->nodes_before, 1};
    case EDGES_SRC: return (values){hop->sources.at, hop->sources.count};
    case EDGES_DST: return (values){hop->targets.at, hop->targets.count};
    case EDGES_SPLIT: return (values){hop->splits, types};
    case EDGES_WEIGHT: return (values){hop->weights.at, hop->weights.count};
    case INVERSE_INDEX: return (values){batch->inverse.at, batch->nodes.count};
    case DEGREE: return (values){NULL, types * task->selection.count};
    default: return (values){NULL, batch->nodes.count};
    }
}

static sf_result measure(const sf_column_writer *writer, sf_pack_task *task, sf_column *column,
                         sf_error *error)
{
    const graph_writer *self = SF_CONTAINER_OF(writer, const graph_writer, writer);
    size_t count = values_of(self, task).count;
    column->shape[0] = (int64_t)count;
    column->values_at = sf_pack_task_reserve(task, count * sf_column_value_bytes(column));
    if (self->kind == WALK) {
        column->offsets_at =
            sf_pack_task_reserve(task, (task->selection.count + 1ULL) * sizeof(int64_t));
        column->lengths_at = sf_pack_task_reserve(task, task->selection.count * sizeof(int32_t));
    }
    return SF_OK;
}

static void fill_walks(const sf_graph *graph, const sf_graph_batch *batch, const sf_column *column,
                       char *data)
{
    const uint64_t *ids = SF_GRAPH_ARRAY(graph, const uint64_t, graph->ids),
                   *nodes = batch->nodes.at;
    uint64_t *out = (uint64_t *)(data + column->values_at);
    for (size_t i = 0, count = batch->nodes.count; i < count; i++) {
        __builtin_prefetch(&ids[nodes[sf_min(i + PREFETCH_AHEAD, count - 1)]]);
        out[i] = ids[nodes[i]];
    }
    int64_t *offsets = (int64_t *)(data + column->offsets_at), end = 0;
    offsets[0] = 0;
    for (size_t i = 0; i < batch->lengths.count; i++) {
        ((uint32_t *)(data + column->lengths_at))[i] = batch->lengths.at[i];
        end += batch->lengths.at[i];
        offsets[i + 1] = end;
    }
}

static void fill_degrees(const sf_graph *graph, const sf_selection *nodes, uint32_t *out)
{
    for (uint32_t type = 0; type < graph->edge_type_count; type++)
        for (uint32_t row = 0; row < nodes->count; row++)
            *out++ = sf_neighbors_of(graph, &graph->edges[type], (uint32_t)nodes->list[row]).degree;
}

/* With `numbers` NULL, writes ones. */
SF_TARGET_CLONES static void widen(const uint32_t *numbers, size_t count, int64_t *out)
{
    for (size_t i = 0; i < count; i++)
        out[i] = numbers ? numbers[i] : 1;
}

static sf_result fill(const sf_column_writer *writer, sf_pack_task *task, const sf_column *column,
                      char *data, sf_error *error)
{
    const graph_writer *self = SF_CONTAINER_OF(writer, const graph_writer, writer);
    values found = values_of(self, task);
    void *out = data + column->values_at;
    if (self->kind == WALK)
        fill_walks(self->reader->graph, sf_graph_reader_batch(self->reader, task), column, data);
    else if (self->kind == DEGREE)
        fill_degrees(self->reader->graph, &task->selection, out);
    else if (column->type == SF_INT64)
        widen(found.at, found.count, out);
    else if (found.at)
        memcpy(out, found.at, found.count * sizeof(uint32_t));
    return SF_OK;
}

/* `hop` counts from 1 and ends the column's name, or is 0 for a column of no hop. */
static sf_result add(sf_columns *columns, const sf_graph_reader *reader, const char *stem,
                     sf_type type, column_kind kind, uint32_t hop, sf_error *error)
{
    char name[SF_MAX_NAME];
    snprintf(name, sizeof name, hop ? "%s_%u" : "%s", stem, hop);
    SF_TRY(sf_columns_check_unused(columns, name, error));
    graph_writer *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (graph_writer){.writer = {.measure = measure, .fill = fill, .free = free},
                           .reader = reader,
                           .kind = kind,
                           .hop = hop ? hop - 1 : 0};
    SF_TRY(sf_columns_add(columns, &self->writer, error));
    sf_column *column = sf_columns_declare(columns, name, type);
    if (column && (kind == EDGES_SRC || kind == EDGES_DST))
        column->shape[column->rank++] = 1;
    return column ? SF_OK : sf_fail_memory(error);
}

typedef struct {
    sf_selector selector;
    const sf_graph_reader *reader;
} graph_selector;

static sf_result apply(const sf_selector *selector, sf_pack_task *task, sf_error *error)
{
    const graph_selector *self = SF_CONTAINER_OF(selector, const graph_selector, selector);
    return sf_graph_reader_sample(self->reader, task, error);
}

sf_result sf_columns_add_graph(sf_columns *columns, const sf_graph_reader *reader, sf_error *error)
{
    const sf_graph_spec *spec = reader->spec;
    graph_selector *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (graph_selector){.selector = {.apply = apply, .free = free}, .reader = reader};
    SF_TRY(sf_columns_add_selector(columns, &self->selector, error));
    if (reader->phase == SF_WALKING)
        return add(columns, reader, WALK_COLUMN, SF_INT64, WALK, 0, error);
    SF_TRY(add(columns, reader, "show", SF_INT64, ONES, 0, error));
    SF_TRY(add(columns, reader, "click", SF_INT64, ONES, 0, error));
    for (uint32_t hop = 1; hop <= spec->hops; hop++) {
        SF_TRY(add(columns, reader, "num_nodes", SF_INT32, NUM_NODES, hop, error));
        SF_TRY(add(columns, reader, "next_num_nodes", SF_INT32, NEXT_NUM_NODES, hop, error));
        SF_TRY(add(columns, reader, "edges_src", SF_INT64, EDGES_SRC, hop, error));
        SF_TRY(add(columns, reader, "edges_dst", SF_INT64, EDGES_DST, hop, error));
        SF_TRY(add(columns, reader, "edges_split", SF_INT32, EDGES_SPLIT, hop, error));
        if (spec->returns_weights)
            SF_TRY(add(columns, reader, "edges_weight", SF_FLOAT32, EDGES_WEIGHT, hop, error));
    }
    if (spec->hops)
        SF_TRY(add(columns, reader, "inverse_index", SF_INT32, INVERSE_INDEX, 0, error));
    return spec->returns_degrees ? add(columns, reader, "degree", SF_INT32, DEGREE, 0, error)
                                 : SF_OK;
}
