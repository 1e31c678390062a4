/* Every random choice in a graph, for the CPU and for kernels alike. The generator is Philox, which
 * is counter-based: each choice is a function of a key and of what the choice is for, in integer
 * arithmetic alone, so it is the same wherever and whenever it is made. The choices are a stored
 * format, since a checkpoint is a position among them. */
#pragma once

#ifdef __CUDACC__
#define R123_CUDA_DEVICE __host__ __device__
#endif
#include <Random123/philox.h>

#include "graph/graph.h"
#include "plan/order.h"

#define SF_MAX_WEIGHTED_DEGREE 256 /* the largest walk_degree of a weighted graph */

/* A stream of random numbers, which is read four at a time and in any order. */
typedef struct {
    philox4x32_key_t key;
    uint64_t subject;
    uint32_t purpose;
} sf_rng;

enum {
    SF_RNG_FIRST_STEPS = 0,      /* plus the path; the subject is the start node */
    SF_RNG_STEPS = SF_MAX_PATHS, /* the subject is the walk */
    SF_RNG_NEIGHBORS,            /* plus the edge type; the key is the batch's and the hop's */
};

SF_HOST_DEVICE philox4x32_ctr_t sf_rng_next4(sf_rng rng, uint32_t counter_index)
{
    philox4x32_ctr_t counter = {
        {(uint32_t)rng.subject, (uint32_t)(rng.subject >> 32), rng.purpose, counter_index}};
    return philox4x32_R(7, counter, rng.key);
}

/* An independent key, for an epoch or for one hop of a batch. */
SF_HOST_DEVICE philox4x32_key_t sf_rng_derive_key(philox4x32_key_t key, uint64_t subject,
                                                  uint32_t nth)
{
    sf_rng rng = {key, subject, UINT32_MAX};
    philox4x32_ctr_t random = sf_rng_next4(rng, nth);
    philox4x32_key_t derived = {{random.v[0], random.v[1]}};
    return derived;
}

/* Lemire's multiply-shift range reduction. */
SF_HOST_DEVICE uint32_t sf_random_below(uint32_t random, uint32_t bound)
{
    return (uint32_t)((uint64_t)random * bound >> 32);
}

/* ---- Choosing among a node's edges, without replacement ---- */

/* The nth item of a Fisher-Yates shuffle of 0 to degree - 1, with no array of that length. Step i
 * swaps index i with a random one from i on, so undoing the steps before the nth finds its item. */
SF_HOST_DEVICE uint32_t sf_nth_uniform(sf_rng rng, uint32_t degree, uint32_t nth)
{
    philox4x32_ctr_t random = sf_rng_next4(rng, nth / 4);
    uint32_t index = nth + sf_random_below(random.v[nth % 4], degree - nth);
    for (uint32_t i = nth; i-- > 0;) {
        if (i % 4 == 3)
            random = sf_rng_next4(rng, i / 4);
        index = index == i + sf_random_below(random.v[i % 4], degree - i) ? i : index;
    }
    return index;
}

/* The first `count` items of the same shuffle. */
SF_HOST_DEVICE void sf_choose_uniform(sf_rng rng, uint32_t degree, uint32_t count,
                                      uint32_t *indexes)
{
    for (uint32_t first = 0; first < count; first += 4) {
        philox4x32_ctr_t random = sf_rng_next4(rng, first / 4);
        for (uint32_t i = first; i < first + 4 && i < count; i++)
            indexes[i] = i + sf_random_below(random.v[i % 4], degree - i);
    }
    for (uint32_t i = count; i-- > 0;) {
        uint32_t swapped = indexes[i];
        for (uint32_t later = i + 1; later < count; later++)
            indexes[later] = indexes[later] == swapped ? i : indexes[later];
    }
}

/* Chooses an index by weight, with a binary search of the prefix sums. It excludes the `count`
 * indexes in `taken`, which ascend. */
SF_HOST_DEVICE uint32_t sf_weighted_index(sf_rng rng, uint32_t nth, const uint64_t *weight_sums,
                                          uint32_t degree, const uint32_t *taken, uint32_t count)
{
    uint64_t total = weight_sums[degree - 1];
    for (uint32_t i = 0; i < count; i++)
        total -= weight_sums[taken[i]] - (taken[i] ? weight_sums[taken[i] - 1] : 0);
    philox4x32_ctr_t random = sf_rng_next4(rng, nth);
    uint64_t point = ((uint64_t)random.v[0] << 32 | random.v[1]) % total;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t before = taken[i] ? weight_sums[taken[i] - 1] : 0;
        point += point >= before ? weight_sums[taken[i]] - before : 0;
    }
    uint32_t index = 0;
    for (uint32_t left = degree; left > 1; left -= left / 2)
        index += weight_sums[index + left / 2 - 1] <= point ? left / 2 : 0;
    return index;
}

/* Chooses `count` indexes by weight, into ascending order, and returns the last chosen. */
SF_HOST_DEVICE uint32_t sf_choose_weighted(sf_rng rng, const uint64_t *weight_sums, uint32_t degree,
                                           uint32_t count, uint32_t *indexes)
{
    uint32_t last = 0;
    for (uint32_t nth = 0; nth < count; nth++) {
        uint32_t at = nth;
        last = sf_weighted_index(rng, nth, weight_sums, degree, indexes, nth);
        for (; at > 0 && indexes[at - 1] > last; at--)
            indexes[at] = indexes[at - 1];
        indexes[at] = last;
    }
    return last;
}

/* ---- Tasks: many choices at once, on the CPU or a GPU ---- */

typedef enum {
    SF_SAMPLE_WALKS,    /* out: a row for each walk */
    SF_SAMPLE_PAIRS,    /* scratch: those rows; out: two nodes for each pair, or SF_NO_NODE */
    SF_SAMPLE_NEIGHBORS /* in: nodes, then their offsets into out; out: edges, then targets */
} sf_graph_task_kind;

typedef struct {
    sf_graph_task_kind kind;
    const sf_graph *graph;
    philox4x32_key_t key;
    const uint32_t *in;
    uint32_t *scratch, *out;
    uint64_t in_count, scratch_count, out_count;

    sf_order order;                  /* of the epoch's walks */
    uint64_t first_walk, walk_count; /* positions in `order`, which may run past its end */
    uint64_t first_pair;

    uint32_t edge_type, fan_out;
} sf_graph_task;

/* ---- Walks. A row is walk_len nodes, with SF_NO_NODE after a dead end, and then its path. ---- */

SF_HOST_DEVICE uint32_t *sf_walk_row(const sf_graph_task *task, uint64_t nth)
{
    return (task->kind == SF_SAMPLE_WALKS ? task->out : task->scratch) +
           nth * (task->graph->walk_len + 1);
}

typedef struct {
    uint64_t number;
    const sf_meta_path *path; /* NULL past the epoch's end */
    const uint32_t *start;
    uint32_t nth; /* among the start node's walks */
} sf_walk;

SF_HOST_DEVICE sf_walk sf_walk_at(const sf_graph_task *task, uint64_t nth)
{
    const sf_graph *graph = task->graph;
    sf_walk walk = {0, NULL, NULL, 0};
    if (task->first_walk + nth >= graph->walks)
        return walk;
    walk.number = sf_order_record(&task->order, task->first_walk + nth);
    walk.path = graph->paths + graph->path_count - 1;
    while (walk.path->first_walk > walk.number)
        walk.path--;
    uint64_t within = walk.number - walk.path->first_walk, start = within;
    if (walk.path->first_walks) {
        const uint64_t *first_walks = SF_GRAPH_ARRAY(graph, const uint64_t, walk.path->first_walks);
        start = 0;
        for (uint32_t left = walk.path->start_count; left > 1; left -= left / 2)
            start += first_walks[start + left / 2] <= within ? left / 2 : 0;
        walk.nth = (uint32_t)(within - first_walks[start]);
    }
    walk.start = SF_GRAPH_ARRAY(graph, const uint32_t, walk.path->starts) + start;
    return walk;
}

/* A start node's walks take different edges. */
SF_HOST_DEVICE uint32_t sf_first_edge(const sf_graph_task *task, sf_walk walk)
{
    const sf_graph *graph = task->graph;
    const sf_edge_set *edges = &graph->edges[walk.path->steps[0]];
    sf_neighbors neighbors = sf_neighbors_of(graph, edges, *walk.start);
    sf_rng rng = {task->key, *walk.start,
                  SF_RNG_FIRST_STEPS + (uint32_t)(walk.path - graph->paths)};
    uint32_t taken[SF_MAX_WEIGHTED_DEGREE];
    if (neighbors.degree <= graph->walk_degree)
        return neighbors.first + walk.nth;
    if (!edges->weight_sums)
        return neighbors.first + sf_nth_uniform(rng, neighbors.degree, walk.nth);
    return neighbors.first +
           sf_choose_weighted(
               rng, SF_GRAPH_ARRAY(graph, const uint64_t, edges->weight_sums) + neighbors.first,
               neighbors.degree, walk.nth + 1, taken);
}

/* The edge that leads to a column from 2 on; `neighbors` is not empty. The caller keeps `random`
 * from one column to the next. */
SF_HOST_DEVICE uint32_t sf_next_edge(const sf_graph_task *task, uint64_t walk,
                                     const sf_edge_set *edges, sf_neighbors neighbors,
                                     uint32_t column, philox4x32_ctr_t *random)
{
    sf_rng rng = {task->key, walk, SF_RNG_STEPS};
    if (edges->weight_sums)
        return neighbors.first +
               sf_weighted_index(rng, column,
                                 SF_GRAPH_ARRAY(task->graph, const uint64_t, edges->weight_sums) +
                                     neighbors.first,
                                 neighbors.degree, NULL, 0);
    if ((column - 2) % 4 == 0)
        *random = sf_rng_next4(rng, (column - 2) / 4);
    return neighbors.first + sf_random_below(random->v[(column - 2) % 4], neighbors.degree);
}

/* One walk from start to end, as a GPU's thread makes it. */
SF_HOST_DEVICE void sf_sample_walk(const sf_graph_task *task, uint64_t nth)
{
    const sf_graph *graph = task->graph;
    if (nth >= task->walk_count)
        return;
    sf_walk walk = sf_walk_at(task, nth);
    uint32_t *row = sf_walk_row(task, nth), column = 0;
    philox4x32_ctr_t random = {{0}};
    row[graph->walk_len] = walk.path ? (uint32_t)(walk.path - graph->paths) : 0;
    if (walk.path)
        row[column++] = *walk.start;
    for (; walk.path && column < walk.path->length; column++) {
        const sf_edge_set *edges = sf_path_edges(graph, walk.path, column);
        sf_neighbors neighbors = sf_neighbors_of(graph, edges, row[column - 1]);
        if (!neighbors.degree)
            break;
        uint32_t edge = column == 1
                            ? sf_first_edge(task, walk)
                            : sf_next_edge(task, walk.number, edges, neighbors, column, &random);
        row[column] = SF_GRAPH_ARRAY(graph, const uint32_t, edges->targets)[edge];
    }
    while (column < graph->walk_len)
        row[column++] = SF_NO_NODE;
}

/* ---- Pairs ---- */

SF_HOST_DEVICE void sf_sample_pair_of(const sf_graph_task *task, uint64_t walk_group, sf_pair pair,
                                      uint32_t *ends)
{
    const sf_graph *graph = task->graph;
    uint64_t rotation = sf_order_hash(walk_group * graph->walk_len + pair.centre,
                                      (uint64_t)task->key.v[0] << 32 | task->key.v[1]);
    uint32_t within = sf_random_below((uint32_t)rotation, graph->window) + pair.nth;
    within -= within >= graph->window ? graph->window : 0;
    const uint32_t *row = sf_walk_row(task, walk_group * graph->window + within - task->first_walk);
    bool is_kept = row[pair.centre] != SF_NO_NODE && row[pair.context] != SF_NO_NODE &&
                   (graph->path_count == 1 ||
                    sf_path_has_pair(graph, &graph->paths[row[graph->walk_len]], pair));
    ends[0] = is_kept ? row[pair.centre] : SF_NO_NODE;
    ends[1] = is_kept ? row[pair.context] : SF_NO_NODE;
}

SF_HOST_DEVICE void sf_sample_pair(const sf_graph_task *task, uint64_t nth)
{
    const sf_graph *graph = task->graph;
    uint64_t position = task->first_pair + nth;
    if (2 * nth < task->out_count)
        sf_sample_pair_of(
            task, position / graph->pair_count,
            SF_GRAPH_ARRAY(graph, const sf_pair, graph->pairs)[position % graph->pair_count],
            task->out + 2 * nth);
}

/* ---- Neighbors ---- */

/* Samples up to fan_out of the nth node's edges into `out`, and returns how many. */
SF_HOST_DEVICE uint32_t sf_sample_edges(const sf_graph_task *task, uint64_t nth)
{
    const sf_edge_set *edges = &task->graph->edges[task->edge_type];
    uint32_t node = task->in[nth], *chosen = task->out + task->in[task->in_count / 2 + nth];
    sf_neighbors neighbors = sf_neighbors_of(task->graph, edges, node);
    sf_rng rng = {task->key, node, SF_RNG_NEIGHBORS + task->edge_type};
    bool takes_all = neighbors.degree <= task->fan_out;
    uint32_t count = takes_all ? neighbors.degree : task->fan_out;
    if (!takes_all && edges->weight_sums)
        sf_choose_weighted(
            rng, SF_GRAPH_ARRAY(task->graph, const uint64_t, edges->weight_sums) + neighbors.first,
            neighbors.degree, count, chosen);
    else if (!takes_all)
        sf_choose_uniform(rng, neighbors.degree, count, chosen);
    for (uint32_t i = 0; i < count; i++)
        chosen[i] = neighbors.first + (takes_all ? i : chosen[i]);
    return count;
}

SF_HOST_DEVICE void sf_sample_neighbors(const sf_graph_task *task, uint64_t nth)
{
    if (nth >= task->in_count / 2)
        return;
    const uint32_t *targets =
        SF_GRAPH_ARRAY(task->graph, const uint32_t, task->graph->edges[task->edge_type].targets);
    uint32_t *chosen = task->out + task->in[task->in_count / 2 + nth];
    for (uint32_t i = 0, count = sf_sample_edges(task, nth); i < count; i++)
        chosen[task->out_count / 2 + i] = targets[chosen[i]];
}
