/* A graph reader's part in packing: the selector that samples each batch, and the writers of all
 * columns but the nodes' slots. */
#pragma once

#include "graph/graph_reader.h"
#include "pack/columns.h"

/* The columns borrow `reader`. */
sf_result sf_columns_add_graph(sf_columns *columns, const sf_graph_reader *reader, sf_error *error);
