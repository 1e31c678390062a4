/* A graph: a memory pass whose last step turns its edges into CSR. Readers take walks, pairs or
 * nodes. These are the parts that its chunks share. */
#pragma once

#include "daemon/pass/pass.h"
#include "graph/graph_reader.h"

/* Of a ready graph: what a reader with these options samples, and in `source` its checked plan. */
sf_result graph_plan(pass *whole, const reader_params *params, sf_graph_reader *reader,
                     reader_source *source, sf_error *error);
/* Fills the rest of `source`, which has its plan, with a copy of `reader`. */
sf_result graph_select(pass *base, const sf_graph_reader *reader, const reader_params *params,
                       reader_source *source, sf_error *error);
