/* A dataset's `graph`, which gives it its files and its schemas. */
#pragma once

#include "daemon/config/config.h"

/* After the dataset's recipe. */
sf_result graph_config_read(const json_node *dataset_keys, dataset_config *dataset,
                            sf_error *error);
void graph_config_free(sf_graph_spec *spec);

/* ---- For its own files ---- */

/* The keys that name types, once those are known: paths, pairs to exclude, and nodes to infer. */
sf_result graph_config_read_paths(const json_node *graph, sf_graph_spec *spec, sf_error *error);

/* The parts of a string between semicolons, or of a list. */
sf_result graph_config_split(json_node at, sf_strings *parts, sf_error *error);

/* The index of the `bytes` at `name`, or -1. */
int graph_config_find(const sf_strings *names, const char *name, size_t bytes);
