/* The keys of a graph that name its types: meta-paths, pairs to exclude, and nodes to infer. */
#pragma once

#include "daemon/config/json.h"
#include "graph/spec.h"

/* Once the types are known. */
sf_result graph_config_read_paths(const json_node *graph, sf_graph_spec *spec, sf_error *error);
/* The parts of a string between semicolons, or of a list. */
sf_result graph_config_split(json_node at, sf_strings *parts, sf_error *error);
/* The index of the `bytes` at `name`, or -1. */
int graph_config_find(const sf_strings *names, const char *name, size_t bytes);
