#include "graph/build.h"

#include <inttypes.h>
#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "memory/tracker.h"

#define DRAFT_BYTES (4 * SF_MIB) /* after which a block of wide nodes ends */

enum {
    SLICE_NODES = 8192,
    RUN = 256,
    AHEAD = 16,
};

/* ---- The lines ---- */

/* One block of them. */
typedef struct {
    const sf_block *block;
    uint64_t first;
    uint32_t *ends;
    const sf_edge_source *source; /* NULL for nodes */
} lines;

static lines lines_of(const sf_graph_build *self, size_t block)
{
    const sf_block_ref *ref = &self->pass->blocks.index.refs[block];
    uint64_t pattern = ((const uint64_t *)self->patterns.at)[block];
    return (lines){ref->block, ref->first, (uint32_t *)self->ends.at + 2 * ref->first,
                   pattern < self->spec->sources.count ? &self->spec->sources.at[pattern] : NULL};
}

static size_t count_blocks(void *context)
{
    return ((sf_graph_build *)context)->pass->blocks.count;
}

static size_t slices_of_nodes(void *context)
{
    return sf_ceil_div(((sf_graph_build *)context)->search.keys.count, SLICE_NODES);
}

static sf_result prepare(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_graph_build *self = context;
    const sf_blocks *blocks = &self->pass->blocks;
    const sf_load_stats *load_stats = &self->pass->sink.load_stats;
    SF_TRY(sf_region_allocate(&self->patterns, self->pool, SF_PASSES,
                              blocks->count * sizeof(uint64_t), error));
    uint64_t stop = 0;
    for (size_t file = 0, block = 0; file < load_stats->files->list.count; file++)
        for (stop += load_stats->file_stats[file].records; blocks->index.refs[block].first < stop;
             block++)
            ((uint64_t *)self->patterns.at)[block] = load_stats->files->list.at[file].pattern;
    SF_TRY(sf_region_allocate(&self->facts, self->pool, SF_PASSES,
                              self->search.keys.count * sizeof(sf_node_facts), error));
    return sf_region_allocate(&self->ends, self->pool, SF_PASSES,
                              2 * blocks->records * sizeof(uint32_t), error);
}

static void note_types(sf_graph_build *self, lines part)
{
    const sf_edge_set *edges = &self->spec->shape.edges[part.source->type];
    sf_node_facts *facts = self->facts.at;
    for (size_t i = 0, count = 2 * (size_t)part.block->records; i < count; i++) {
        _Atomic uint32_t *types = &facts[part.ends[i]].in_edges;
        uint32_t type = 1U << (i % 2 ? edges->to : edges->from);
        __builtin_prefetch(&facts[part.ends[sf_min(i + AHEAD, count - 1)]]);
        if (!(atomic_load_explicit(types, memory_order_relaxed) & type))
            atomic_fetch_or_explicit(types, type, memory_order_relaxed);
    }
}

static sf_result number_ends(void *context, size_t lane, size_t block, sf_error *error)
{
    sf_graph_build *self = context;
    lines part = lines_of(self, block);
    for (uint32_t first = 0; first < part.block->records; first += RUN) {
        uint64_t ids[2 * RUN];
        size_t count = 0;
        for (uint32_t row = first; row < sf_min(first + RUN, part.block->records); row++) {
            sf_span ends =
                sf_record_span(part.block, sf_block_record(part.block, row), SF_ENDS_FIELD);
            ids[count++] = sf_span_id(ends, 0);
            ids[count++] = sf_span_id(ends, 1);
        }
        sf_keys_find(&self->search.keys, ids, count, part.ends + 2 * (size_t)first);
    }
    if (part.source)
        note_types(self, part);
    return SF_OK;
}

static sf_result note_nodes(void *context, size_t lane, size_t block, sf_error *error)
{
    sf_graph_build *self = context;
    lines part = lines_of(self, block);
    for (uint32_t row = 0; !part.source && row < part.block->records; row++) {
        sf_node_facts *node = (sf_node_facts *)self->facts.at + part.ends[2 * (size_t)row];
        const char *record = sf_block_record(part.block, row);
        node->in_lines |= 1U << sf_span_id(sf_record_span(part.block, record, SF_TYPE_FIELD), 0);
        self->repeated_nodes += node->line != 0;
        node->line = node->line ? node->line : part.first + row + 1;
    }
    return SF_OK;
}

/* ---- The layout ---- */

static uint64_t take(sf_graph *graph, uint64_t count, size_t item_bytes)
{
    uint64_t at = sf_round_up(graph->bytes, SF_CACHE_LINE);
    graph->bytes = at + count * item_bytes;
    return at;
}

static sf_result place_edges(const sf_graph_build *self, sf_graph *graph, sf_error *error)
{
    uint64_t counts[SF_MAX_EDGE_TYPES] = {0};
    for (size_t block = 0; block < self->pass->blocks.count; block++) {
        lines part = lines_of(self, block);
        if (part.source)
            counts[part.source->type] += part.block->records;
        if (part.source && part.source->reverse >= 0)
            counts[part.source->reverse] += part.block->records;
    }
    for (uint32_t type = 0; type < graph->edge_type_count; type++) {
        sf_edge_set *edges = &graph->edges[type];
        if (counts[type] > UINT32_MAX)
            return sf_fail(error, SF_LIMIT, "there are %" PRIu64 " '%s' edges, and the limit is %u",
                           counts[type], self->spec->edge_types.at[type], UINT32_MAX);
        edges->count = (uint32_t)counts[type];
        edges->offsets = take(graph, graph->nodes + 2ULL, sizeof(uint32_t));
        edges->targets = take(graph, edges->count, sizeof(uint32_t));
        if (self->spec->format_spec.keeps_weights)
            edges->weights = take(graph, edges->count, sizeof(float));
        if (self->spec->weighted)
            edges->sums = take(graph, edges->count, sizeof(uint64_t));
    }
    return SF_OK;
}

/* A type that has node lines has only those nodes. With `members` NULL it only counts. */
static void list_members(sf_graph_build *self, sf_graph *graph, uint32_t *members)
{
    const sf_node_facts *facts = self->facts.at;
    uint64_t counts[SF_MAX_NODE_TYPES] = {0};
    uint32_t listed = 0;
    for (uint32_t node = 0; node < graph->nodes; node++)
        listed |= facts[node].in_lines;
    for (uint32_t node = 0; node < graph->nodes; node++) {
        uint32_t in_edges = facts[node].in_edges, all = in_edges | facts[node].in_lines;
        self->shared_ids += members && all & (all - 1);
        for (uint32_t types = facts[node].in_lines | (in_edges & ~listed); types;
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

/* Of all that decides an epoch's batches: the lines, which type each became, and the numbers. */
static uint64_t fingerprint(const sf_graph_build *self, const sf_graph *graph)
{
    const sf_graph_spec *spec = self->spec;
    uint64_t facts[] = {graph->walk_len, graph->walk_degree, graph->window, spec->weighted,
                        spec->inferred_types};
    uint64_t sum = XXH64(facts, sizeof facts, sf_memory_pass_fingerprint(self->pass));
    sum = XXH64(spec->fan_outs, spec->hops * sizeof(uint32_t), sum);
    sum = XXH64(graph->excluded, graph->node_type_count * sizeof(uint32_t), sum);
    for (uint32_t type = 0; type < graph->edge_type_count; type++)
        sum = XXH64(&graph->edges[type].count, sizeof(uint32_t), sum);
    for (const sf_path *path = graph->paths; path < graph->paths + graph->path_count; path++)
        sum = XXH64(path->steps, path->step_count, sum);
    return sum;
}

static sf_result lay_out(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_graph_build *self = context;
    sf_graph head = self->spec->shape;
    head.bytes = sizeof head;
    head.nodes = (uint32_t)self->search.keys.count;
    head.ids = take(&head, head.nodes, sizeof(uint64_t));
    SF_TRY(place_edges(self, &head, error));
    list_members(self, &head, NULL);
    head.members = take(&head, head.first_member[head.node_type_count], sizeof(uint32_t));
    for (sf_path *path = head.paths; path < head.paths + head.path_count; path++) {
        const uint64_t *of_type = head.first_member + head.edges[path->steps[0]].from;
        path->starts = take(&head, of_type[1] - of_type[0], sizeof(uint32_t));
        if (head.walk_degree > 1)
            path->firsts = take(&head, of_type[1] - of_type[0], sizeof(uint64_t));
    }
    head.pair_count = sf_graph_list_pairs(&head, NULL);
    head.pairs = take(&head, head.pair_count, sizeof(sf_pair));
    self->fingerprint = fingerprint(self, &head);

    SF_TRY(sf_region_allocate(&self->graph, self->pool, SF_PASSES, head.bytes, error));
    sf_graph *graph = memcpy(self->graph.at, &head, sizeof head);
    memcpy(SF_AT(graph, uint64_t, graph->ids), self->search.keys.keys,
           head.nodes * sizeof(uint64_t));
    list_members(self, graph, SF_AT(graph, uint32_t, graph->members));
    sf_graph_list_pairs(graph, SF_AT(graph, sf_pair, graph->pairs));
    return SF_OK;
}

/* ---- The edges. A node's count goes two places on, becomes its start one place on, and as its
 * edges are written that becomes the start of the next. ---- */

SF_ALWAYS_INLINE void visit_edges(const sf_graph_build *self, size_t block, bool writing)
{
    const sf_graph *graph = self->graph.at;
    lines part = lines_of(self, block);
    size_t count = part.block->records;
    for (size_t row = 0; part.source && row < count; row++) {
        for (size_t flipped = 0; flipped <= (part.source->reverse >= 0); flipped++) {
            const sf_edge_set *edges =
                &graph->edges[flipped ? (uint32_t)part.source->reverse : part.source->type];
            const uint32_t *from = part.ends + flipped;
            uint32_t *places = SF_AT(graph, uint32_t, edges->offsets) + (writing ? 1 : 2);
            uint32_t *targets = SF_AT(graph, uint32_t, edges->targets);
            __builtin_prefetch(&places[from[2 * sf_min(row + AHEAD, count - 1)]]);
            uint32_t edge = places[from[2 * row]]++;
            if (!writing)
                continue;
            __builtin_prefetch(&targets[places[from[2 * sf_min(row + AHEAD / 2, count - 1)]]], 1);
            targets[edge] = part.ends[2 * row + !flipped];
            if (edges->weights)
                SF_AT(graph, float, edges->weights)
            [edge] = *(const float *)sf_record_span(part.block,
                                                    sf_block_record(part.block, (uint32_t)row),
                                                    part.block->fields[SF_IDS])
                          .at;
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
    uint32_t *offsets = SF_AT(graph, uint32_t, graph->edges[type].offsets), sum = 0;
    for (size_t i = 0; i <= graph->nodes; i++)
        offsets[i] = sum += offsets[i];
    return SF_OK;
}

static sf_result write_edges(void *context, size_t lane, size_t block, sf_error *error)
{
    visit_edges(context, block, true);
    return SF_OK;
}

static sf_result weigh(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_graph *graph = ((sf_graph_build *)context)->graph.at;
    for (uint32_t type = 0; type < graph->edge_type_count; type++)
        if (graph->edges[type].sums)
            sf_graph_weigh(graph, &graph->edges[type],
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
static bool draft_node(const sf_graph_build *self, uint32_t node, sf_builder *builder,
                       sf_span *spans)
{
    const sf_blocks *blocks = &self->pass->blocks;
    uint64_t line = ((const sf_node_facts *)self->facts.at)[node].line;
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
    size_t bytes;
    void *block;
    if (!sf_vec_reserve(&self->records, 1))
        return sf_fail_memory(error);
    SF_TRY(sf_builder_measure(builder, &bytes, error));
    SF_TRY(sf_arena_list_allocate(&self->arena_list, bytes, &block, error));
    sf_builder_seal(builder, block);
    self->records.at[self->records.count++] = block;
    return SF_OK;
}

static sf_result make_blocks(sf_graph_build *self, sf_slice nodes, sf_builder *builder,
                             sf_span *spans, sf_error *error)
{
    for (uint32_t node = (uint32_t)nodes.first; node < nodes.stop; node++) {
        if (!draft_node(self, node, builder, spans))
            return sf_fail_memory(error);
        if (node + 1 == nodes.stop || sf_builder_bytes(builder) >= DRAFT_BYTES)
            SF_TRY(seal_block(self, builder, error));
    }
    return SF_OK;
}

static sf_result make_records(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_graph_build *self = context;
    sf_slice nodes = sf_slice_of(item, SLICE_NODES, self->search.keys.count);
    sf_tracker tracker = sf_tracker_of(self->pool, SF_BUFFERS);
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
    return sf_memory_pass_replace(self->pass, self->records.at, self->records.count,
                                  &self->arena_list, error);
}

/* ---- In all ---- */

static const sf_phase phases[] = {
    {NULL, prepare},
    {count_blocks, number_ends},
    {count_blocks, note_nodes, true},
    {NULL, lay_out},
    {count_blocks, count_edges, true},
    {count_edge_types, sum_counts},
    {count_blocks, write_edges, true},
    {slices_of_nodes, weigh},
    {NULL, find_starts},
    {slices_of_nodes, make_records, true},
    {NULL, replace_records},
    {0},
};

static void finish(sf_phases *steps)
{
    sf_graph_build *self = steps->context;
    sf_keys_free(&self->search.keys);
    sf_region_free(&self->patterns);
    sf_region_free(&self->ends);
    sf_region_free(&self->facts);
    sf_arena_list_free(&self->arena_list);
    free(self->records.at);
    free(self->ends_only.fields);
    if ((self->pass->outcome = steps->outcome).result != SF_OK) {
        sf_region_free(&self->graph);
        sf_memory_pass_drop_records(self->pass);
    }
    sf_workers_submit(steps->workers, self->done);
}

static void on_numbered(sf_phases *steps)
{
    sf_graph_build *self = SF_CONTAINER_OF(steps->context, sf_graph_build, search);
    sf_key_search_finish(&self->search);
    sf_phases_start(steps, steps->workers, steps->lane_count, phases, self, finish);
}

void sf_graph_build_start(sf_graph_build *self)
{
    sf_memory_pass *pass = self->pass;
    size_t lanes = sf_key_counter_lanes(self->pool, sf_workers_count(pass->workers));
    if (!(self->ends_only.fields = calloc(pass->blocks.layout->fields[SF_IDS], sizeof(bool)))) {
        (void)sf_fail_memory(&pass->outcome);
        sf_workers_submit(pass->workers, self->done);
        return;
    }
    self->ends_only.fields[SF_ENDS_FIELD] = true;
    self->arena_list.pool = self->pool;
    self->search =
        (sf_key_search){sf_keys_of_records(&pass->blocks, &self->ends_only),
                        {self->pool, &self->ends_only.padding, SF_DEFAULT_SHARDS, lanes}};
    sf_phases_start(&pass->steps, pass->workers, lanes, sf_key_phases, &self->search, on_numbered);
}
