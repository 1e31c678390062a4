/* The top of a graph's file: its title and header, and whether its lines mean what they would be
 * taken for. If they may not, the whole file is refused, since every line would pass for good. */
#pragma once

#include "source/chunk.h"

/* Only this much is looked at, so that nothing depends on where the first chunk ends. */
#define SF_GRAPH_HEADER_BYTES (32 * SF_KIB)

/* Where an edge's parts are. All zeros means that the config does not say. */
typedef struct {
    uint32_t count;
    uint32_t source, target, weight; /* the weight may be at UINT32_MAX */
    bool has_rest;                   /* any number of cells may follow */
} sf_edge_columns;

typedef struct {
    size_t bytes;  /* to the end of the title and the header */
    uint64_t line; /* that a failure is about */
} sf_graph_header;

/* Reads a file's first chunk. `columns` is NULL for a file of nodes. */
sf_result sf_graph_header_read(sf_chunk chunk, const sf_edge_columns *columns, bool uses_weights,
                               sf_graph_header *file_header, sf_error *error);

/* Why a file with this banner cannot be read as it is. Gives SF_DATA. */
sf_result sf_refuse_matrix_market(sf_line banner, sf_error *error);
