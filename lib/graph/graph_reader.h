/* Samples a reader's batches of a graph. The reader's plan counts positions: pairs, walks or nodes.
 * A batch is a function of its positions alone, so no more walks exist at a time than one batch
 * needs. */
#pragma once

#include "graph/graph_batch.h"
#include "pack/device_backend.h"

/* A plain value that owns nothing: it may be copied until columns or a packer borrow it. */
typedef struct {
    const sf_graph *graph;
    const sf_graph_spec *spec;
    const sf_blocks *nodes;
    const sf_sampler *sampler;
    sf_graph_phase phase;
    bool shuffle;
    uint64_t seed;
    bool has_fixed_epoch; /* see sf_graph_reader_fix_epoch */
    uint64_t epoch;
    uint64_t position_count; /* in an epoch */
} sf_graph_reader;

/* Borrows `graph`, `spec` and `nodes`, which has one record for each node. The reader samples on
 * the CPU. Fails if the phase has no positions. */
sf_result sf_graph_reader_init(sf_graph_reader *reader, const sf_graph *graph,
                               const sf_graph_spec *spec, const sf_blocks *nodes,
                               sf_graph_phase phase, bool shuffle, uint64_t seed, sf_error *error);

/* Makes the reader sample this epoch, whatever its cursor's. A chunk belongs to one epoch. */
static inline void sf_graph_reader_fix_epoch(sf_graph_reader *reader, uint64_t epoch)
{
    reader->has_fixed_epoch = true;
    reader->epoch = epoch;
}

/* Lets a device backend copy the graph, and replace the reader's sampler with its own. */
static inline sf_residency sf_graph_reader_residency(sf_graph_reader *reader)
{
    return (sf_residency){.graph = reader->graph, .sampler = &reader->sampler};
}

/* The positions in each chunk but the last. */
uint64_t sf_graph_reader_chunk_size(const sf_graph_reader *reader);

/* Samples the positions that the task has selected, and selects the sampled nodes' records in their
 * place. A batch of walks has no records, and keeps its positions. */
sf_result sf_graph_reader_sample(const sf_graph_reader *reader, sf_pack_task *task,
                                 sf_error *error);

/* What sf_graph_reader_sample left in the task; NULL before the first call. */
static inline sf_graph_batch *sf_graph_reader_batch(const sf_graph_reader *reader,
                                                    const sf_pack_task *task)
{
    return sf_pack_task_state(task, reader);
}
