#include "daemon/kind/graph.h"

#include <inttypes.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/text.h"
#include "daemon/reader/setup.h"

#define NUMBER(value) ((json_int_t)(value))

static sf_result choose_of_whole(const pass *source, const Sfp__Open *request,
                                 sf_graph_reader *graph_reader, sf_plan *plan, sf_error *error)
{
    static const char *const phases[] = {"pairs", "walks", "infer", NULL};
    const sf_graph_spec *spec = source->dataset->graph;
    bool is_usual = !request->phase || strcmp(request->phase, "update") == 0;
    int phase = is_usual ? (int)spec->phase : sf_word_index(phases, request->phase);
    if (phase < 0)
        return sf_fail(error, SF_INVALID, "a graph's phase is pairs, walks or infer, not '%s'",
                       request->phase);
    *graph_reader = (sf_graph_reader){.graph = source->build.graph.at,
                                      spec,
                                      &source->contents.blocks,
                                      &sf_cpu_sampler,
                                      (sf_graph_phase)phase,
                                      request->shuffle,
                                      request->seed};
    SF_TRY(sf_graph_reader_start(graph_reader, error));
    SF_TRY(choices_plan(source, request, graph_reader->positions.records, 0, plan, error));
    plan->shuffle = false; /* it is the walks that are shuffled, and not their pairs */
    return sf_plan_check(plan, graph_reader->positions.records, error);
}

sf_result graph_choose(const pass *source, const Sfp__Open *request, sf_graph_reader *graph_reader,
                       sf_plan *plan, sf_error *error)
{
    if (request->n_shuffle_slots || request->index)
        return sf_fail(error, SF_INVALID, "a graph has no index, and no slots to shuffle");
    if (!source->chunk.whole)
        return choose_of_whole(source, request, graph_reader, plan, error);
    *graph_reader = source->chunk.graph_reader;
    *plan = source->chunk.plan;
    plan->rank = request->rank;
    if (request->world == plan->world &&
        (!request->batch_size || request->batch_size == plan->batch_size) && !request->start &&
        !request->stop)
        return SF_OK;
    return sf_fail(error, SF_INVALID,
                   "the chunk is read whole, with the batch_size %" PRIu32 " and world %" PRIu32
                   " that it was made for",
                   plan->batch_size, plan->world);
}

/* Of all that decides its batches. */
static uint64_t fingerprint(const pass *whole, const sf_graph_reader *graph_reader,
                            const sf_plan *plan)
{
    const uint64_t facts[] = {graph_reader->phase, graph_reader->shuffle, graph_reader->seed,
                              graph_reader->epoch, plan->start,           plan->stop,
                              plan->batch_size,    plan->world,           plan->tail};
    return XXH64(facts, sizeof facts, whole->fingerprint);
}

sf_result graph_chunk(pass *whole, const Sfp__Open *options, uint64_t number, budget *user,
                      pass **out, sf_error *error)
{
    sf_graph_reader graph_reader;
    sf_plan plan;
    SF_TRY(pass_outcome(whole, error));
    if (!whole->dataset->graph || whole->chunk.whole)
        return sf_fail(error, SF_INVALID, "only a graph has chunks");
    SF_TRY(graph_choose(whole, options, &graph_reader, &plan, error));
    uint64_t size = sf_graph_reader_chunk_size(&graph_reader);
    if (number >= sf_ceil_div(plan.stop - plan.start, size))
        return sf_fail(error, SF_END, "the epoch has no more chunks");
    plan.start += number * size;
    plan.stop = sf_min(plan.start + size, plan.stop);
    graph_reader.keeps_epoch = true;
    graph_reader.epoch = options->epoch;

    uint64_t wanted = fingerprint(whole, &graph_reader, &plan);
    for (*out = whole->daemon->passes; *out; *out = (*out)->next)
        if ((*out)->chunk.whole == whole && (*out)->fingerprint == wanted &&
            (*out)->chunk.budget == user &&
            ((*out)->holds || (*out)->readers || (*out)->borrowers) && !(*out)->released)
            return SF_OK;
    SF_TRY(pass_new_chunk(whole, user, out, error));
    pass *self = *out;
    self->state = PASS_READY;
    self->fingerprint = wanted;
    self->chunk.graph_reader = graph_reader;
    self->chunk.plan = plan;
    self->chunk.both = (sf_chunk_of_graph){&self->chunk.graph_reader, &self->chunk.plan};
    pass_keys_get(self, user->pool, &(const sf_keys *){NULL}, error);
    return SF_OK;
}

static json_t *counts_by_name(const sf_strings *names, const uint64_t *counts)
{
    json_t *object = json_object();
    for (size_t i = 0; i < names->count; i++) {
        if (json_object_set_new(object, names->at[i], json_integer(NUMBER(counts[i]))) != 0) {
            json_decref(object);
            return NULL;
        }
    }
    return object;
}

json_t *graph_facts(const pass *self)
{
    if (self->chunk.whole)
        return json_pack("{sI sI}", "chunk_of", NUMBER(self->chunk.whole->id), "records",
                         NUMBER(self->chunk.plan.stop - self->chunk.plan.start));
    const sf_graph_spec *spec = self->dataset->graph;
    const sf_graph *graph = self->build.graph.at;
    uint64_t nodes[SF_MAX_NODE_TYPES] = {0}, edges[SF_MAX_EDGE_TYPES] = {0};
    for (uint32_t type = 0; type < graph->node_type_count; type++)
        nodes[type] = graph->first_member[type + 1] - graph->first_member[type];
    for (uint32_t type = 0; type < graph->edge_type_count; type++)
        edges[type] = graph->edges[type].count;
    return json_pack(
        "{sI s{sI so so sI sI sI sI}}", "records",
        NUMBER(self->contents.sink.load_stats.total.records), "graph", "ids", NUMBER(graph->nodes),
        "nodes", counts_by_name(&spec->format_spec.node_types, nodes), "edges",
        counts_by_name(&spec->edge_types, edges), "walks", NUMBER(graph->walks), "walk_len",
        NUMBER(graph->walk_len), "repeated_nodes", NUMBER(self->build.repeated_nodes), "shared_ids",
        NUMBER(self->build.shared_ids));
}
