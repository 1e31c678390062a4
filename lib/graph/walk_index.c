#include "graph/walk_index.h"

#include <stdlib.h>

#include "plan/order.h"

/* A node's largest weight becomes 2^31, and no weight becomes less than 1. */
void sf_graph_sum_weights(sf_graph *graph, const sf_edge_set *edges, sf_slice nodes)
{
    for (uint32_t node = (uint32_t)nodes.first; node < nodes.stop; node++) {
        sf_neighbors neighbors = sf_neighbors_of(graph, edges, node);
        const float *weights = SF_GRAPH_ARRAY(graph, float, edges->weights) + neighbors.first;
        uint64_t *weight_sums =
                     SF_GRAPH_ARRAY(graph, uint64_t, edges->weight_sums) + neighbors.first,
                 sum = 0;
        double largest = 0x1p-149;
        for (uint32_t i = 0; i < neighbors.degree; i++)
            largest = weights[i] > largest ? weights[i] : largest;
        for (uint32_t i = 0; i < neighbors.degree; i++)
            weight_sums[i] = sum += sf_max((uint64_t)(weights[i] / largest * 0x1p31), 1);
    }
}

void sf_graph_find_starts(sf_graph *graph)
{
    const uint32_t *members = SF_GRAPH_ARRAY(graph, uint32_t, graph->members);
    for (sf_meta_path *path = graph->paths; path < graph->paths + graph->path_count; path++) {
        const sf_edge_set *edges = &graph->edges[path->steps[0]];
        uint64_t *first_walks = SF_GRAPH_ARRAY(graph, uint64_t, path->first_walks);
        uint32_t *starts = SF_GRAPH_ARRAY(graph, uint32_t, path->starts);
        path->first_walk = graph->walks;
        for (uint64_t i = graph->first_member[edges->from];
             i < graph->first_member[edges->from + 1]; i++) {
            uint32_t degree = sf_neighbors_of(graph, edges, members[i]).degree;
            if (!degree)
                continue;
            if (path->first_walks)
                first_walks[path->start_count] = graph->walks - path->first_walk;
            starts[path->start_count++] = members[i];
            graph->walks += sf_min(degree, graph->walk_degree);
        }
    }
}

static bool any_path_has(const sf_graph *graph, sf_pair pair)
{
    bool found = false;
    for (uint32_t i = 0; i < graph->path_count; i++)
        found |= sf_path_has_pair(graph, &graph->paths[i], pair);
    return found;
}

/* Pairs are shuffled, so that a small batch does not fall wholly on columns few walks reach. */
uint32_t sf_graph_list_pairs(const sf_graph *graph, sf_pair *pairs)
{
    const sf_order shuffled = sf_order_make(0, graph->pair_count, true, 0, 0);
    int window = (int)graph->window;
    uint32_t count = 0;
    for (int centre = 0; centre < (int)graph->walk_len; centre++) {
        for (int offset = centre < window ? -centre : -window; offset <= window; offset++) {
            sf_pair pair = {.centre = (uint16_t)centre, .context = (uint16_t)(centre + offset)};
            int wide_enough = offset && any_path_has(graph, pair) ? window + 1 - abs(offset) : 0;
            for (; pair.nth < wide_enough; pair.nth++, count++)
                if (pairs)
                    pairs[sf_order_record(&shuffled, count)] = pair;
        }
    }
    return count;
}
