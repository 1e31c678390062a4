/* The sampler for the CPU. Each step of a walk is two dependent cache misses, so many walks are
 * interleaved, and each load is prefetched a whole round before it is needed. */
#include "graph/sampler.h"

enum {
    INTERLEAVED_WALKS = 64,
    PREFETCH_AHEAD = 24
};

typedef struct {
    sf_walk walk;
    uint32_t *row;
    uint32_t step; /* of the path */
    const sf_edge_set *edges;
    const uint32_t *target;
    philox4x32_ctr_t random;
} walker;

/* Returns how many walks it started: fewer at the end of the task or of the epoch. */
static size_t start_walks(const sf_graph_task *task, uint64_t first, walker *walkers)
{
    const sf_graph *graph = task->graph;
    size_t count = 0;
    for (uint64_t nth = first; nth < sf_min(first + INTERLEAVED_WALKS, task->walk_count); nth++) {
        walker *each = &walkers[count];
        *each = (walker){.walk = sf_walk_at(task, nth), .row = sf_walk_row(task, nth)};
        for (uint32_t column = 0; column < graph->walk_len; column++)
            each->row[column] = SF_NO_NODE;
        each->row[graph->walk_len] =
            each->walk.path ? (uint32_t)(each->walk.path - graph->paths) : 0;
        __builtin_prefetch(each->walk.start);
        count += each->walk.path != NULL;
    }
    for (walker *each = walkers; each < walkers + count; each++) {
        each->edges = &graph->edges[each->walk.path->steps[0]];
        each->row[0] = *each->walk.start;
        __builtin_prefetch(SF_GRAPH_ARRAY(graph, const uint32_t, each->edges->offsets) +
                           each->row[0]);
    }
    return count;
}

static void sample_walks(const sf_graph_task *task, uint64_t first)
{
    const sf_graph *graph = task->graph;
    walker walkers[INTERLEAVED_WALKS];
    size_t count = start_walks(task, first, walkers);
    for (uint32_t column = 1; count && column < graph->walk_len; column++) {
        for (walker *each = walkers; each < walkers + count;) {
            sf_neighbors neighbors = sf_neighbors_of(graph, each->edges, each->row[column - 1]);
            if (SF_UNLIKELY(!neighbors.degree || column == each->walk.path->length)) {
                *each = walkers[--count];
                continue;
            }
            uint32_t edge = column == 1 ? sf_first_edge(task, each->walk)
                                        : sf_next_edge(task, each->walk.number, each->edges,
                                                       neighbors, column, &each->random);
            each->target = SF_GRAPH_ARRAY(graph, const uint32_t, each->edges->targets) + edge;
            __builtin_prefetch(each->target);
            each++;
        }
        for (walker *each = walkers; each < walkers + count; each++) {
            const sf_meta_path *path = each->walk.path;
            uint32_t node = *each->target;
            uint32_t step = each->step + 1 == path->step_count ? 0 : each->step + 1;
            const sf_edge_set *edges = &graph->edges[path->steps[step]];
            __builtin_prefetch(SF_GRAPH_ARRAY(graph, const uint32_t, edges->offsets) + node);
            each->row[column] = node;
            each->step = step;
            each->edges = edges;
        }
    }
}

static void sample_pairs(const sf_graph_task *task)
{
    const sf_graph *graph = task->graph;
    const sf_pair *pairs = SF_GRAPH_ARRAY(graph, const sf_pair, graph->pairs);
    uint64_t walk_group = task->first_pair / graph->pair_count;
    uint64_t nth = task->first_pair % graph->pair_count;
    for (uint32_t *ends = task->out; ends < task->out + task->out_count; ends += 2) {
        sf_sample_pair_of(task, walk_group, pairs[nth], ends);
        if (++nth == graph->pair_count) {
            nth = 0;
            walk_group++;
        }
    }
}

static void sample_neighbors(const sf_graph_task *task)
{
    const sf_edge_set *edges = &task->graph->edges[task->edge_type];
    const uint32_t *offsets = SF_GRAPH_ARRAY(task->graph, const uint32_t, edges->offsets);
    const uint32_t *targets = SF_GRAPH_ARRAY(task->graph, const uint32_t, edges->targets);
    size_t nodes = task->in_count / 2, count = task->out_count / 2;
    for (size_t nth = 0; nth < nodes; nth++) {
        __builtin_prefetch(&offsets[task->in[sf_min(nth + PREFETCH_AHEAD, nodes - 1)]]);
        sf_sample_edges(task, nth);
    }
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(&targets[task->out[sf_min(i + PREFETCH_AHEAD, count - 1)]]);
        task->out[count + i] = targets[task->out[i]];
    }
}

static sf_result run(const sf_sampler *sampler, void **lane, const sf_graph_task *argument,
                     sf_error *error)
{
    const sf_graph_task task = *argument; /* a copy, which stores to the rows cannot alias */
    for (uint64_t first = 0; first < task.walk_count; first += INTERLEAVED_WALKS)
        sample_walks(&task, first);
    if (task.kind == SF_SAMPLE_PAIRS)
        sample_pairs(&task);
    if (task.kind == SF_SAMPLE_NEIGHBORS)
        sample_neighbors(&task);
    return SF_OK;
}

const sf_sampler sf_cpu_sampler = {.run = run};
