#include "graph/build.h"

#include <inttypes.h>
#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "block/builder.h"
#include "block/record.h"
#include "graph/walk_index.h"
#include "memory/tracker.h"

#define BLOCK_BYTES (4 * SF_MIB) /* after which a block of wide nodes ends */

enum {
    SLICE_NODES = 8192,
    LOOKUP_BATCH = 256,
    PREFETCH_DISTANCE = 16,
};

/* ---- The lines ---- */

typedef struct {
    _Atomic uint32_t in_edges; /* a bit for each type that the node has in edge lines */
    uint32_t in_lines;         /* the same for node lines */
    uint64_t line;             /* the record of its first node line, plus one; or 0 */
} node_info;

typedef struct {
    const sf_block *block;
    uint64_t first;
    uint32_t *ends;
    const sf_edge_source *source; /* NULL for node lines */
} line_block;

static line_block line_block_at(const sf_graph_build *self, size_t block)
{
    const sf_block_ref *ref = &self->data->blocks.index.refs[block];
    uint64_t pattern = ((const uint64_t *)self->patterns.at)[block];
    return (line_block){ref->block, ref->first, (uint32_t *)self->ends.at + 2 * ref->first,
                        pattern < self->spec->sources.count ? &self->spec->sources.at[pattern]
                                                            : NULL};
}

static size_t count_blocks(void *context)
{
    return ((sf_graph_build *)context)->data->blocks.count;
}

static size_t count_node_slices(void *context)
{
    return sf_ceil_div(((sf_graph_build *)context)->search.keys.count, SLICE_NODES);
}

static sf_result prepare(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_graph_build *self = context;
    const sf_blocks *blocks = &self->data->blocks;
    const sf_load_stats *load_stats = self->data->load_stats;
    SF_TRY(sf_region_allocate(&self->patterns, self->data->pool, SF_PASSES,
                              blocks->count * sizeof(uint64_t), error));
    uint64_t stop = 0;
    for (size_t file = 0, block = 0; file < load_stats->files->list.count; file++) {
        stop += load_stats->file_stats[file].records;
        for (; blocks->index.refs[block].first < stop; block++)
            ((uint64_t *)self->patterns.at)[block] = load_stats->files->list.at[file].pattern;
    }
    SF_TRY(sf_region_allocate(&self->nodes, self->data->pool, SF_PASSES,
                              self->search.keys.count * sizeof(node_info), error));
    return sf_region_allocate(&self->ends, self->data->pool, SF_PASSES,
                              2 * blocks->records * sizeof(uint32_t), error);
}

static void record_end_types(sf_graph_build *self, line_block lines)
{
    const sf_edge_set *edges = &self->spec->shape.edges[lines.source->type];
    node_info *nodes = self->nodes.at;
    for (size_t i = 0, count = 2 * (size_t)lines.block->records; i < count; i++) {
        _Atomic uint32_t *types = &nodes[lines.ends[i]].in_edges;
        uint32_t type = 1U << (i % 2 ? edges->to : edges->from);
        __builtin_prefetch(&nodes[lines.ends[sf_min(i + PREFETCH_DISTANCE, count - 1)]]);
        if (!(atomic_load_explicit(types, memory_order_relaxed) & type))
            atomic_fetch_or_explicit(types, type, memory_order_relaxed);
    }
}

static sf_result number_ends(void *context, size_t lane, size_t block, sf_error *error)
{
    sf_graph_build *self = context;
    line_block lines = line_block_at(self, block);
    for (uint32_t first = 0; first < lines.block->records; first += LOOKUP_BATCH) {
        uint64_t ids[2 * LOOKUP_BATCH];
        size_t count = 0;
        for (uint32_t row = first; row < sf_min(first + LOOKUP_BATCH, lines.block->records);
             row++) {
            sf_span ends =
                sf_record_span(lines.block, sf_block_record(lines.block, row), SF_ENDS_FIELD);
            ids[count++] = sf_span_id(ends, 0);
            ids[count++] = sf_span_id(ends, 1);
        }
        sf_keys_find(&self->search.keys, ids, count, lines.ends + 2 * (size_t)first);
    }
    if (lines.source)
        record_end_types(self, lines);
    return SF_OK;
}

static sf_result record_node_lines(void *context, size_t lane, size_t block, sf_error *error)
{
    sf_graph_build *self = context;
    line_block lines = line_block_at(self, block);
    for (uint32_t row = 0; !lines.source && row < lines.block->records; row++) {
        node_info *node = (node_info *)self->nodes.at + lines.ends[2 * (size_t)row];
        const char *record = sf_block_record(lines.block, row);
        node->in_lines |= 1U << sf_span_id(sf_record_span(lines.block, record, SF_TYPE_FIELD), 0);
        self->repeated_nodes += node->line != 0;
        node->line = node->line ? node->line : lines.first + row + 1;
    }
    return SF_OK;
}

/* ---- The layout ---- */

static uint64_t place_array(sf_graph *graph, uint64_t count, size_t item_bytes)
{
    uint64_t at = sf_round_up(graph->bytes, SF_CACHE_LINE);
    graph->bytes = at + count * item_bytes;
    return at;
}

static sf_result place_edges(const sf_graph_build *self, sf_graph *graph, sf_error *error)
{
    uint64_t counts[SF_MAX_EDGE_TYPES] = {0};
    for (size_t block = 0; block < self->data->blocks.count; block++) {
        line_block lines = line_block_at(self, block);
        if (lines.source)
            counts[lines.source->type] += lines.block->records;
        if (lines.source && lines.source->reverse >= 0)
            counts[lines.source->reverse] += lines.block->records;
    }
    for (uint32_t type = 0; type < graph->edge_type_count; type++) {
        sf_edge_set *edges = &graph->edges[type];
        if (counts[type] > UINT32_MAX)
            return sf_fail(error, SF_LIMIT, "there are %" PRIu64 " '%s' edges, and the limit is %u",
                           counts[type], self->spec->edge_types.at[type], UINT32_MAX);
        edges->count = (uint32_t)counts[type];
        edges->offsets = place_array(graph, graph->nodes + 2ULL, sizeof(uint32_t));
        edges->targets = place_array(graph, edges->count, sizeof(uint32_t));
        if (self->spec->format_spec.keeps_weights)
            edges->weights = place_array(graph, edges->count, sizeof(float));
        if (self->spec->weighted)
            edges->weight_sums = place_array(graph, edges->count, sizeof(uint64_t));
    }
    return SF_OK;
}

/* Lists the nodes of each type, or with `members` NULL only counts them. A type that has node
 * lines has only the nodes of those lines. */
static void list_members(sf_graph_build *self, sf_graph *graph, uint32_t *members)
{
    const node_info *nodes = self->nodes.at;
    uint64_t counts[SF_MAX_NODE_TYPES] = {0};
    uint32_t listed = 0;
    for (uint32_t node = 0; node < graph->nodes; node++)
        listed |= nodes[node].in_lines;
    for (uint32_t node = 0; node < graph->nodes; node++) {
        uint32_t in_edges = nodes[node].in_edges, all = in_edges | nodes[node].in_lines;
        self->shared_ids += members && all & (all - 1);
        for (uint32_t types = nodes[node].in_lines | (in_edges & ~listed); types;
             types &= types - 1) {
            int type = __builtin_ctz(types);
            if (members)
                members[graph->first_member[type] + counts[type]] = node;
            counts[type]++;
        }
    }
    for (uint32_t type = 0; type < graph->node_type_count; type++)
        graph->first_member[type + 1] = graph->first_member[type] + counts[type];
}

/* Hashes all that decides an epoch's batches: the lines, their types, and the settings. A stored
 * format. */
static uint64_t fingerprint(const sf_graph_build *self, const sf_graph *graph)
{
    const sf_graph_spec *spec = self->spec;
    uint64_t inputs[] = {graph->walk_len, graph->walk_degree, graph->window, spec->weighted,
                         spec->inferred_types};
    uint64_t sum = XXH64(inputs, sizeof inputs, sf_blocks_fingerprint(&self->data->blocks));
    sum = XXH64(spec->fan_outs, spec->hops * sizeof(uint32_t), sum);
    sum = XXH64(graph->excluded, graph->node_type_count * sizeof(uint32_t), sum);
    for (uint32_t type = 0; type < graph->edge_type_count; type++)
        sum = XXH64(&graph->edges[type].count, sizeof(uint32_t), sum);
    for (const sf_meta_path *path = graph->paths; path < graph->paths + graph->path_count; path++)
        sum = XXH64(path->steps, path->step_count, sum);
    return sum;
}

static sf_result lay_out(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_graph_build *self = context;
    sf_graph head = self->spec->shape;
    head.bytes = sizeof head;
    head.nodes = (uint32_t)self->search.keys.count;
    head.ids = place_array(&head, head.nodes, sizeof(uint64_t));
    SF_TRY(place_edges(self, &head, error));
    list_members(self, &head, NULL);
    head.members = place_array(&head, head.first_member[head.node_type_count], sizeof(uint32_t));
    for (sf_meta_path *path = head.paths; path < head.paths + head.path_count; path++) {
        const uint64_t *of_type = head.first_member + head.edges[path->steps[0]].from;
        path->starts = place_array(&head, of_type[1] - of_type[0], sizeof(uint32_t));
        if (head.walk_degree > 1)
            path->first_walks = place_array(&head, of_type[1] - of_type[0], sizeof(uint64_t));
    }
    head.pair_count = sf_graph_list_pairs(&head, NULL);
    head.pairs = place_array(&head, head.pair_count, sizeof(sf_pair));
    self->fingerprint = fingerprint(self, &head);

    SF_TRY(sf_region_allocate(&self->graph, self->data->pool, SF_PASSES, head.bytes, error));
    sf_graph *graph = memcpy(self->graph.at, &head, sizeof head);
    memcpy(SF_GRAPH_ARRAY(graph, uint64_t, graph->ids), self->search.keys.keys,
           head.nodes * sizeof(uint64_t));
    list_members(self, graph, SF_GRAPH_ARRAY(graph, uint32_t, graph->members));
    sf_graph_list_pairs(graph, SF_GRAPH_ARRAY(graph, sf_pair, graph->pairs));
    return SF_OK;
}

/* ---- The edges: CSR, built by counting sort ---- */

static float weight_of(const sf_block *block, size_t row)
{
    const char *record = sf_block_record(block, (uint32_t)row);
    return *(const float *)sf_record_span(block, record, block->fields[SF_IDS]).at;
}

/* Node n's degree is counted at offsets[n + 2], so the prefix sum puts its start at [n + 1].
 * Writing its edges advances that to its end, which leaves its start at [n]. */
SF_ALWAYS_INLINE void visit_edges(const sf_graph_build *self, size_t block, bool writing)
{
    const sf_graph *graph = self->graph.at;
    line_block lines = line_block_at(self, block);
    size_t count = lines.block->records;
    for (size_t row = 0; lines.source && row < count; row++) {
        for (size_t flipped = 0; flipped <= (lines.source->reverse >= 0); flipped++) {
            const sf_edge_set *edges =
                &graph->edges[flipped ? (uint32_t)lines.source->reverse : lines.source->type];
            const uint32_t *from = lines.ends + flipped;
            uint32_t *cursors = SF_GRAPH_ARRAY(graph, uint32_t, edges->offsets) + (writing ? 1 : 2);
            uint32_t *targets = SF_GRAPH_ARRAY(graph, uint32_t, edges->targets);
            __builtin_prefetch(&cursors[from[2 * sf_min(row + PREFETCH_DISTANCE, count - 1)]]);
            uint32_t edge = cursors[from[2 * row]]++;
            if (!writing)
                continue;
            __builtin_prefetch(
                &targets[cursors[from[2 * sf_min(row + PREFETCH_DISTANCE / 2, count - 1)]]], 1);
            targets[edge] = lines.ends[2 * row + !flipped];
            if (edges->weights) {
                float *weights = SF_GRAPH_ARRAY(graph, float, edges->weights);
                weights[edge] = weight_of(lines.block, row);
            }
        }
    }
}

static sf_result count_edges(void *context, size_t lane, size_t block, sf_error *error)
{
    visit_edges(context, block, false);
    return SF_OK;
}

static size_t count_edge_types(void *context)
{
    return ((sf_graph_build *)context)->spec->shape.edge_type_count;
}

static sf_result sum_counts(void *context, size_t lane, size_t type, sf_error *error)
{
    const sf_graph *graph = ((sf_graph_build *)context)->graph.at;
    uint32_t *offsets = SF_GRAPH_ARRAY(graph, uint32_t, graph->edges[type].offsets), sum = 0;
    for (size_t i = 0; i <= graph->nodes; i++) {
        sum += offsets[i];
        offsets[i] = sum;
    }
    return SF_OK;
}

static sf_result write_edges(void *context, size_t lane, size_t block, sf_error *error)
{
    visit_edges(context, block, true);
    return SF_OK;
}

static sf_result sum_weights(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_graph *graph = ((sf_graph_build *)context)->graph.at;
    for (uint32_t type = 0; type < graph->edge_type_count; type++)
        if (graph->edges[type].weight_sums)
            sf_graph_sum_weights(graph, &graph->edges[type],
                                 sf_slice_of(item, SLICE_NODES, graph->nodes));
    return SF_OK;
}

static sf_result find_starts(void *context, size_t lane, size_t item, sf_error *error)
{
    const sf_graph_spec *spec = ((sf_graph_build *)context)->spec;
    sf_graph *graph = ((sf_graph_build *)context)->graph.at;
    sf_graph_find_starts(graph);
    for (uint32_t i = 0; i < graph->path_count; i++) {
        uint32_t first = graph->paths[i].steps[0];
        if (!graph->paths[i].start_count && spec->phase != SF_INFERRING)
            return sf_fail(error, SF_DATA, "no walk can start: no '%s' node has a '%s' edge",
                           spec->format_spec.node_types.at[graph->edges[first].from],
                           spec->edge_types.at[first]);
    }
    return SF_OK;
}

/* ---- The nodes' records ---- */

/* `spans` has room for a line's id fields. The id takes the place of the type. */
static bool add_node(const sf_graph_build *self, uint32_t node, sf_builder *builder, sf_span *spans)
{
    const sf_blocks *blocks = &self->data->blocks;
    uint64_t line = ((const node_info *)self->nodes.at)[node].line;
    uint32_t fields = self->output_schema->field_count;
    memset(spans, 0, (fields + 1) * sizeof *spans);
    if (line) {
        const sf_block_ref *ref = sf_blocks_find(blocks->index, line - 1);
        sf_record_spans(ref->block, sf_block_ref_record(ref, line - 1), fields + 1, spans);
    }
    spans[SF_TYPE_FIELD] =
        (sf_span){(const char *)&self->search.keys.keys[node], 1, sizeof(uint64_t)};
    sf_reservation reserved;
    if (!sf_builder_reserve(builder, 1, sf_spans_total(spans + SF_TYPE_FIELD, fields), 0,
                            &reserved))
        return false;
    sf_spans_copy(spans + SF_TYPE_FIELD, self->output_schema->fields, &reserved);
    sf_builder_commit(builder, 1);
    return true;
}

static sf_result seal_block(sf_graph_build *self, sf_builder *builder, sf_error *error)
{
    const sf_block *block;
    SF_TRY(sf_builder_seal_into(builder, self->data->new_arenas, &block, error));
    return sf_vec_push(&self->records, block) ? SF_OK : sf_fail_memory(error);
}

static sf_result make_blocks(sf_graph_build *self, sf_slice nodes, sf_builder *builder,
                             sf_span *spans, sf_error *error)
{
    for (uint32_t node = (uint32_t)nodes.first; node < nodes.stop; node++) {
        if (!add_node(self, node, builder, spans))
            return sf_fail_memory(error);
        if (node + 1 == nodes.stop || sf_builder_bytes(builder) >= BLOCK_BYTES)
            SF_TRY(seal_block(self, builder, error));
    }
    return SF_OK;
}

static sf_result make_records(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_graph_build *self = context;
    sf_slice nodes = sf_slice_of(item, SLICE_NODES, self->search.keys.count);
    sf_tracker tracker = sf_tracker_of(self->data->pool, SF_BUFFERS);
    sf_builder *builder = sf_builder_new(self->output_schema, &tracker.growth_hook);
    sf_span *spans = calloc(self->output_schema->field_count + 1, sizeof *spans);
    sf_result result =
        builder && spans ? make_blocks(self, nodes, builder, spans, error) : sf_fail_memory(error);
    sf_builder_free(builder);
    free(spans);
    sf_tracker_clear(&tracker);
    return sf_tracker_explain(&tracker, result, error);
}

static sf_result replace_records(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_graph_build *self = context;
    return sf_pass_data_replace(self->data, self->records.at, self->records.count, error);
}

/* ---- The step: iteration 0 finds the distinct ids, and iteration 1 does the rest ---- */

static const sf_phase phases[] = {
    {.work = prepare},
    {.count = count_blocks, .work = number_ends},
    {.count = count_blocks, .work = record_node_lines, .in_order = true},
    {.work = lay_out},
    {.count = count_blocks, .work = count_edges, .in_order = true},
    {.count = count_edge_types, .work = sum_counts},
    {.count = count_blocks, .work = write_edges, .in_order = true},
    {.count = count_node_slices, .work = sum_weights},
    {.work = find_starts},
    {.count = count_node_slices, .work = make_records, .in_order = true},
    {.work = replace_records},
    {0},
};

static sf_result next(sf_pass_step *step, sf_pass_data *data, unsigned iteration,
                      sf_step_work *work, sf_error *error)
{
    sf_graph_build *self = SF_CONTAINER_OF(step, sf_graph_build, step);
    size_t lanes = sf_key_counter_lanes(data->pool, data->lanes);
    if (iteration == 0) {
        self->data = data;
        self->ends_only.fields = calloc(data->blocks.layout->fields[SF_IDS], sizeof(bool));
        if (!self->ends_only.fields)
            return sf_fail_memory(error);
        self->ends_only.fields[SF_ENDS_FIELD] = true;
        sf_key_source ids = sf_keys_of_records(&data->blocks, &self->ends_only);
        sf_key_counter counter =
            sf_key_counter_of(data->pool, &self->ends_only.padding, SF_DEFAULT_SHARDS, lanes);
        self->search = sf_key_search_of(ids, counter);
        self->is_searching = true;
        *work = (sf_step_work){.phases = sf_key_phases, .context = &self->search, .lanes = lanes};
    } else if (iteration == 1) {
        sf_key_search_finish(&self->search);
        self->is_searching = false;
        *work = (sf_step_work){.phases = phases, .context = self, .lanes = lanes};
    }
    return SF_OK;
}

static void finish(sf_pass_step *step, sf_pass_data *data, bool succeeded)
{
    sf_graph_build *self = SF_CONTAINER_OF(step, sf_graph_build, step);
    if (self->is_searching)
        sf_key_search_finish(&self->search);
    sf_keys_free(&self->search.keys);
    sf_region_free(&self->patterns);
    sf_region_free(&self->ends);
    sf_region_free(&self->nodes);
    free(self->records.at);
    free(self->ends_only.fields);
    if (!succeeded)
        sf_region_free(&self->graph);
}

sf_graph_build sf_graph_build_step(const sf_graph_spec *spec, const sf_schema *output_schema)
{
    static const sf_pass_step_ops ops = {.next = next, .finish = finish};
    return (sf_graph_build){.spec = spec, .output_schema = output_schema, .step.ops = &ops};
}
