/* A reader's batches of a graph. Its plan counts positions: pairs, walks or nodes. A batch is drawn
 * from its positions alone, so no more walks exist at a time than one batch needs. */
#pragma once

#include "graph/sampler.h"
#include "graph/spec.h"
#include "keys/key_fields.h"
#include "pack/device_backend.h"
#include "plan/plan.h"

#define SF_WALK_COLUMN "walk"

/* A plain value that owns nothing: it may be copied until columns or a packer borrow it. */
typedef struct {
    sf_selector selector;
    const sf_graph *graph;
    const sf_graph_spec *spec;
    const sf_blocks *nodes;
    const sf_sampler *sampler;
    sf_graph_phase phase;
    bool shuffle;
    uint64_t seed;
    bool keeps_epoch; /* it draws from `epoch`, whatever the cursor's */
    uint64_t epoch;

    uint64_t position_count; /* in an epoch */
    sf_blocks positions;     /* SHIM */
} sf_graph_reader;

/* Borrows `graph`, `spec` and `nodes`, which has one record for each node. The reader samples on
 * the CPU. Fails if the phase has no positions. */
sf_result sf_graph_reader_init(sf_graph_reader *reader, const sf_graph *graph,
                               const sf_graph_spec *spec, const sf_blocks *nodes,
                               sf_graph_phase phase, bool shuffle, uint64_t seed, sf_error *error);

/* SHIM */
#define sf_graph_reader_start(r, error)                                                            \
    sf_graph_reader_init(r, (r)->graph, (r)->spec, (r)->nodes, (r)->phase, (r)->shuffle,           \
                         (r)->seed, error)

/* Makes the reader sample this epoch, whatever its cursor's. A chunk belongs to one epoch. */
static inline void sf_graph_reader_fix_epoch(sf_graph_reader *reader, uint64_t epoch)
{
    reader->keeps_epoch = true;
    reader->epoch = epoch;
}

/* Lets a device backend copy the graph, and replace the reader's sampler with its own. */
static inline sf_residency sf_graph_reader_residency(sf_graph_reader *reader)
{
    return (sf_residency){.graph = reader->graph, .sampler = &reader->sampler};
}

/* The positions in each chunk but the last. */
uint64_t sf_graph_reader_chunk_size(const sf_graph_reader *reader);

/* Makes it the columns' drawer, and adds all that follow the slots. */
sf_result sf_columns_add_graph(sf_columns *columns, const sf_graph_reader *reader, sf_error *error);

/* The keys in the batches that all ranks take of a plan. It borrows all. */
typedef struct {
    const sf_graph_reader *reader;
    const sf_plan *plan;
} sf_chunk_of_graph;
sf_key_source sf_keys_of_chunk(const sf_chunk_of_graph *chunk, const sf_key_fields *key_fields);

/* ---- For its own files: what a job holds once it has been drawn ---- */

typedef SF_VEC(uint32_t) sf_u32_vec;

typedef struct {
    uint32_t nodes_before, nodes_after;
    sf_u32_vec sources, targets; /* places in the list of nodes: the neighbour's, the sampler's */
    SF_VEC(float) weights;
    uint32_t splits[SF_MAX_EDGE_TYPES];
} sf_hop;

typedef struct {
    sf_selector_state base;
    const sf_sampler *sampler;
    void *lane;
    sf_u32_vec in, scratch, out; /* of a task */

    SF_VEC(uint64_t) nodes; /* of the pairs, or of the walks end to end */
    sf_u32_vec lengths;     /* of the walks */

    sf_id_map node_map; /* with hops: the batch's rows */
    sf_u32_vec inverse; /* for each of `nodes` */
    sf_hop hops[SF_MAX_HOPS];
} sf_graph_batch;

static inline sf_graph_batch *sf_graph_batch_of(const sf_pack_task *pack_task)
{
    return SF_CONTAINER_OF(pack_task->selector_state, sf_graph_batch, base);
}

/* Gives the task the batch's arrays, and runs it. The caller has filled `in`. */
sf_result sf_graph_batch_run(sf_graph_batch *batch, sf_graph_task *task, sf_error *error);

/* Lists the batch's distinct nodes, and samples their neighbours. `position` is its first. */
sf_result sf_sample_hops(const sf_graph_reader *reader, philox4x32_key_t key, uint64_t position,
                         sf_graph_batch *batch, sf_error *error);
