#include "daemon/kind/graph/graph.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "daemon/core/log.h"
#include "daemon/kind/graph/config.h"
#include "daemon/kind/memory.h"
#include "daemon/pass/column_builder.h"
#include "graph/build.h"
#include "graph/columns.h"

typedef struct {
    memory_pass memory;
    sf_graph_build build;
} graph_pass;

static graph_pass *self_of(const pass *base)
{
    return SF_CONTAINER_OF(base, graph_pass, memory.base);
}

static const sf_graph_spec *spec_of(const pass *base)
{
    return base->dataset->mode_config;
}

/* ---- Loading ---- */

static void add_build(memory_pass *memory)
{
    graph_pass *self = self_of(&memory->base);
    self->build = sf_graph_build_step(spec_of(&memory->base), &memory->base.dataset->schema);
    sf_memory_pass_add_step(memory->records, &self->build.step);
}

static void on_built(memory_pass *memory)
{
    const sf_graph_build *build = &self_of(&memory->base)->build;
    const char *name = memory->base.dataset->name;
    memory->base.fingerprint = build->fingerprint;
    if (build->repeated_nodes)
        log_warning("dataset '%s': %" PRIu64 " node lines repeat an id, whose first line holds",
                    name, build->repeated_nodes);
    if (build->shared_ids)
        log_warning("dataset '%s': %" PRIu64 " ids belong to nodes of several types, which then "
                    "share their features and their rows",
                    name, build->shared_ids);
}

static void init(pass *base)
{
    /* Nodes are not known until they are counted, so every id is taken to be new. */
    static const step_cost cost = {.purpose = "the graph", .growth = 16};
    self_of(base)->memory.hooks =
        (memory_hooks){.add_steps = add_build, .loaded = on_built, .cost = &cost};
}

static sf_result check_named_files(const dataset_config *dataset, sf_error *error)
{
    const sf_graph_spec *spec = dataset->mode_config;
    bool has_node_files = dataset->files.count > spec->sources.count;
    bool has_one_edge_type = spec->sources.at[spec->sources.count - 1].type == 0;
    if (has_node_files || !has_one_edge_type)
        return sf_fail(error, SF_INVALID,
                       "files can be named only for a graph of one edge type and no node files");
    return SF_OK;
}

/* A file's pattern says what it holds. Those that a client names all hold the one edge type. */
static sf_result assign_named_files(pass *base, sf_error *error)
{
    for (size_t i = 0; base->patterns.count && i < base->files.list.count; i++)
        base->files.list.at[i].pattern = 0;
    return SF_OK;
}

static void free_records(pass *base)
{
    memory_free_records(base);
    sf_region_free(&self_of(base)->build.graph);
}

/* ---- Status ---- */

static const sf_load_stats *lock_stats(pass *base, uint64_t *bytes)
{
    const sf_load_stats *stats = memory_lock_stats(base, bytes);
    if (base->state == PASS_READY)
        *bytes += self_of(base)->build.graph.bytes;
    return stats;
}

static json_t *graph_to_json(const sf_graph_spec *spec, const sf_graph_build *build)
{
    const sf_graph *graph = build->graph.at;
    json_t *nodes = json_object(), *edges = json_object();
    for (size_t type = 0; type < spec->format_spec.node_types.count; type++) {
        uint64_t count = type < graph->node_type_count
                             ? graph->first_member[type + 1] - graph->first_member[type]
                             : 0;
        nodes = json_merged(nodes,
                            OBJECT({spec->format_spec.node_types.at[type], count_to_json(count)}));
    }
    for (size_t type = 0; type < spec->edge_types.count; type++)
        edges = json_merged(
            edges, OBJECT({spec->edge_types.at[type], count_to_json(graph->edges[type].count)}));
    return OBJECT({"ids", count_to_json(graph->nodes)}, {"nodes", nodes}, {"edges", edges},
                  {"walks", count_to_json(graph->walks)},
                  {"walk_len", count_to_json(graph->walk_len)},
                  {"repeated_nodes", count_to_json(build->repeated_nodes)},
                  {"shared_ids", count_to_json(build->shared_ids)});
}

/* Its "records" are the lines that were read, and not the nodes. */
static json_t *describe(pass *base)
{
    if (base->state != PASS_READY)
        return json_object();
    return json_merged(memory_describe(base),
                       OBJECT({"records", count_to_json(pass_progress(base).records)},
                              {"graph", graph_to_json(spec_of(base), &self_of(base)->build)}));
}

/* ---- Reading ---- */

sf_result graph_plan(pass *whole, const reader_params *params, sf_graph_reader *reader,
                     reader_source *source, sf_error *error)
{
    static const char *const phases[] = {"pairs", "walks", "infer", NULL};
    const graph_pass *self = self_of(whole);
    const sf_graph_spec *spec = spec_of(whole);
    bool is_default = strcmp(params->phase, "update") == 0;
    int phase = is_default ? (int)spec->phase : sf_word_index(phases, params->phase);
    if (phase < 0)
        return sf_fail(error, SF_INVALID, "a graph's phase is pairs, walks or infer, not '%s'",
                       params->phase);
    SF_TRY(sf_graph_reader_init(reader, self->build.graph.at, spec,
                                sf_memory_pass_blocks(self->memory.records), (sf_graph_phase)phase,
                                params->shuffle, params->seed, error));
    SF_TRY(reader_source_plan(source, params, reader->position_count, error));
    source->plan.shuffle = false; /* it is the walks that are shuffled, and not their pairs */
    return sf_plan_check(&source->plan, reader->position_count, error);
}

sf_result graph_select(pass *base, const sf_graph_reader *reader, const reader_params *params,
                       reader_source *source, sf_error *error)
{
    sf_graph_reader *own = source->state = malloc(sizeof *own);
    if (!own)
        return sf_fail_memory(error);
    *own = *reader;
    source->fingerprint = base->fingerprint + own->phase;
    source->residency = sf_graph_reader_residency(own);
    source->residency.owner = pass_whole(base);
    SF_TRY(sf_plan_cursor(&source->plan, NULL, &source->cursor, error));
    if (own->phase != SF_WALKING)
        SF_TRY(pass_add_slots(base, params, source, base->layout, error));
    return sf_columns_add_graph(&source->columns, own, error);
}

static sf_result open_reader(pass *base, const reader_params *params, reader_source *source,
                             sf_error *error)
{
    sf_graph_reader reader;
    SF_TRY(graph_plan(base, params, &reader, source, error));
    return graph_select(base, &reader, params, source, error);
}

const pass_kind kind_graph = {
    .mode = {.name = "memory",
             .noun = "a graph",
             .selected_by = "graph",
             .capabilities = HAS_KEYS | HAS_CHUNKS,
             .read_config = graph_config_read,
             .free_config = graph_config_free,
             .input_slot = graph_config_input_slot},
    .size = sizeof(graph_pass),
    .check_named_files = check_named_files,
    .init = init,
    .prepare = assign_named_files,
    .start = memory_start,
    .cancel = memory_cancel,
    .update = memory_update,
    .lock_stats = lock_stats,
    .unlock_stats = memory_unlock_stats,
    .describe = describe,
    .check = memory_check,
    .open = open_reader,
    .scan_keys = memory_scan_keys,
    .free_records = free_records,
};
