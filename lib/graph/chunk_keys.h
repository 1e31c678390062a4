/* Finds the keys of a graph's chunk by sampling its batches, as its readers later will. */
#pragma once

#include "graph/graph_reader.h"
#include "keys/key_fields.h"
#include "plan/plan.h"

typedef struct {
    const sf_graph_reader *graph_reader;
    const sf_plan *plan;
} sf_graph_chunk;

/* The ids in the batches that all ranks take of the plan. The source borrows both arguments. */
sf_key_source sf_keys_of_chunk(const sf_graph_chunk *chunk, const sf_key_fields *key_fields);
