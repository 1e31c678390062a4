#include "daemon/kind/graph/config.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "daemon/config/column_ref.h"
#include "daemon/kind/graph/meta_path.h"
#include "graph/sampling.h"
#include "plan/plan.h"

/* Those of Paddle's GraphConfig. */
enum {
    DEFAULT_WALK_LEN = 20,
    DEFAULT_WINDOW = 5,
    DEFAULT_STARTS = 8000,
    DEFAULT_ROUNDS = 10,
    DEFAULT_INFERRED = 80000,
};

enum {
    MAX_WALK_LEN = 4096,
    MAX_WINDOW = 64,
    MAX_WALK_DEGREE = 4096,
    MAX_FAN_OUT = 1024,
};

static const char *const graph_keys[] = {"edges",
                                         "nodes",
                                         "meta_path",
                                         "first_node_type",
                                         "walk_len",
                                         "walk_degree",
                                         "window",
                                         "excluded_train_pair",
                                         "weighted_sample",
                                         "sage_mode",
                                         "samples",
                                         "get_degree",
                                         "return_weight",
                                         "gpu_graph_training",
                                         "infer_node_type",
                                         "batch_size",
                                         "once_sample_startid_len",
                                         "sample_times_one_chunk",
                                         "infer_table_cap",
                                         "train_table_cap",
                                         "debug_mode",
                                         NULL};

/* ---- Edges ---- */

/* SF_LIMIT past `most`. */
static sf_result number_name(sf_strings *names, const char *name, size_t bytes, size_t most,
                             uint32_t *number, sf_error *error)
{
    char copy[SF_MAX_NAME];
    int found = graph_config_find(names, name, bytes);
    *number = found < 0 ? (uint32_t)names->count : (uint32_t)found;
    snprintf(copy, sizeof copy, "%.*s", (int)bytes, name);
    if (*number == most)
        return sf_fail(error, SF_LIMIT, "a graph has at most %d types of node and %d of edge",
                       SF_MAX_NODE_TYPES, SF_MAX_EDGE_TYPES);
    return found >= 0 || sf_strings_add(names, copy) ? SF_OK : sf_fail_memory(error);
}

static sf_result add_edge_type(sf_graph_spec *spec, const char *name, uint32_t *type,
                               sf_error *error)
{
    const char *target = strrchr(name, '2') + 1;
    sf_strings *nodes = &spec->format_spec.node_types;
    uint32_t from, to;
    SF_TRY(number_name(nodes, name, strcspn(name, "2"), SF_MAX_NODE_TYPES, &from, error));
    SF_TRY(number_name(nodes, target, strlen(target), SF_MAX_NODE_TYPES, &to, error));
    SF_TRY(number_name(&spec->edge_types, name, strlen(name), SF_MAX_EDGE_TYPES, type, error));
    spec->shape.edges[*type] = (sf_edge_set){.from = (uint8_t)from, .to = (uint8_t)to};
    spec->shape.node_type_count = (uint32_t)nodes->count;
    spec->shape.edge_type_count = (uint32_t)spec->edge_types.count;
    return SF_OK;
}

static sf_result read_files(const json_node *at, dataset_config *dataset, sf_error *error)
{
    json_node files = cfg_member(at, "files");
    size_t before = dataset->files.count;
    SF_TRY(cfg_strings(files, &dataset->files, error));
    return dataset->files.count > before ? SF_OK : cfg_fail(&files, error, "is required");
}

static sf_result place_columns(const json_node *at, sf_strings *names, sf_edge_columns *columns,
                               sf_error *error)
{
    static const char *const roles[] = {"source", "target", "weight", NULL};
    uint32_t places[] = {UINT32_MAX, UINT32_MAX, UINT32_MAX}, count = 0;
    bool has_rest;
    SF_TRY(column_names_take_rest(at, names, &has_rest, error));
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->at[i];
        int role = sf_word_index(roles, name);
        if (role >= 0 && places[role] != UINT32_MAX)
            return cfg_fail(at, error, "has \"%s\" twice", name);
        if (role >= 0)
            places[role] = count;
        count += role >= 0 || !has_rest || i + 1 < names->count;
    }
    if (places[0] == UINT32_MAX || places[1] == UINT32_MAX)
        return cfg_fail(at, error,
                        "needs \"source\" and \"target\", and may have \"weight\"; a column of any "
                        "other name is skipped");
    *columns = (sf_edge_columns){.count = count,
                                 .source = places[0],
                                 .target = places[1],
                                 .weight = places[2],
                                 .has_rest = has_rest};
    return SF_OK;
}

/* Leaves `*columns` alone if the key is absent. */
static sf_result read_columns(json_node at, sf_edge_columns *columns, sf_error *error)
{
    sf_strings names = {0};
    sf_result result = column_names_read(at, &names, error);
    if (result == SF_OK && at.value)
        result = place_columns(&at, &names, columns, error);
    sf_strings_free(&names);
    return result;
}

/* `columns` are the dataset's, which the edge type's own replace. */
static sf_result read_edges(const json_node *at, sf_edge_columns columns, dataset_config *dataset,
                            sf_error *error)
{
    sf_graph_spec *spec = dataset->mode_config;
    const char *name = at->name, *first = strchr(name, '2'), *last = strrchr(name, '2');
    if (!first || first == name || !last[1] || strlen(name) >= SF_MAX_NAME ||
        strpbrk(name, "-; \t"))
        return cfg_fail(
            at, error,
            "an edge type is named source2target or source2relation2target, such as u2i");
    bool symmetric = false;
    char flipped[SF_MAX_NAME];
    uint32_t type, reverse = 0;
    SF_TRY(cfg_object(at, (const char *[]){"files", "symmetric", "columns", NULL}, error));
    SF_TRY(read_columns(cfg_member(at, "columns"), &columns, error));
    SF_TRY(cfg_boolean(cfg_member(at, "symmetric"), &symmetric, error));
    SF_TRY(add_edge_type(spec, name, &type, error));
    snprintf(flipped, sizeof flipped, "%s%.*s%.*s", last + 1, (int)(last + 1 - first), first,
             (int)(first - name), name);
    if (symmetric)
        SF_TRY(add_edge_type(spec, flipped, &reverse, error));
    SF_TRY(read_files(at, dataset, error));
    while (spec->sources.count < dataset->files.count)
        if (!sf_vec_push(&spec->format_spec.columns, columns) ||
            !sf_vec_push(&spec->sources,
                         ((sf_edge_source){type, symmetric ? (int32_t)reverse : -1})))
            return sf_fail_memory(error);
    spec->format_spec.edge_patterns = spec->sources.count;
    return SF_OK;
}

/* ---- Nodes ---- */

static sf_result add_feature(json_node at, dataset_config *dataset, sf_error *error)
{
    const sf_slot list = {.kind = SF_IDS, .used = true};
    const char *name = "";
    if (json_is_object(at.value)) {
        SF_TRY(cfg_object(&at, (const char *[]){"name", "type", NULL}, error));
        SF_TRY(cfg_choice(cfg_member(&at, "type"), (const char *[]){"uint64", NULL}, &(int){0},
                          error));
    }
    SF_TRY(cfg_string(json_is_object(at.value) ? cfg_member(&at, "name") : at, &name, error));
    if (sf_schema_add(&dataset->schema, name, list, error) == SF_OK &&
        sf_schema_add(&dataset->input_schema, name, list, error) == SF_OK)
        return SF_OK;
    cfg_prefix_path(&at, error);
    return error->result;
}

/* A line's own fields have names with spaces, which no word of a line can match. */
static sf_result read_nodes(json_node at, dataset_config *dataset, sf_error *error)
{
    sf_slot list = {.kind = SF_IDS, .used = true};
    json_node slots = cfg_member(&at, "slots");
    if (at.value) {
        SF_TRY(cfg_object(&at, (const char *[]){"files", "slots", NULL}, error));
        SF_TRY(read_files(&at, dataset, error));
        SF_TRY(cfg_list(&slots, error));
    }
    SF_TRY(sf_schema_add(&dataset->schema, SF_NODE_SLOT, list, error));
    SF_TRY(sf_schema_add(&dataset->input_schema, "its ends", list, error));
    SF_TRY(sf_schema_add(&dataset->input_schema, "its type", list, error));
    for (size_t i = 0; i < json_array_size(slots.value); i++)
        SF_TRY(add_feature(cfg_element(&slots, i), dataset, error));
    list.kind = SF_FLOATS;
    SF_TRY(sf_schema_add(&dataset->input_schema, "its weight", list, error));
    if (sf_schema_finish(&dataset->schema, error) == SF_OK &&
        sf_schema_finish(&dataset->input_schema, error) == SF_OK)
        return SF_OK;
    cfg_prefix_path(&slots, error);
    return error->result;
}

/* ---- Numbers ---- */

static sf_result read_fan_outs(json_node at, sf_graph_spec *spec, sf_error *error)
{
    if (json_is_array(at.value) || json_is_number(at.value)) {
        size_t count = json_is_number(at.value) ? 1 : json_array_size(at.value);
        for (; spec->hops < count && spec->hops < SF_MAX_HOPS; spec->hops++)
            SF_TRY(cfg_count(json_is_number(at.value) ? at : cfg_element(&at, spec->hops), 1,
                             MAX_FAN_OUT, &spec->fan_outs[spec->hops], error));
        return count <= SF_MAX_HOPS ? SF_OK
                                    : cfg_fail(&at, error, "has %d hops at most", SF_MAX_HOPS);
    }
    sf_strings parts = {0};
    json_t *list = json_array();
    sf_result result = graph_config_split(at, &parts, error);
    for (size_t i = 0; result == SF_OK && i < parts.count; i++) {
        json_t *number = json_loads(parts.at[i], JSON_DECODE_ANY, NULL);
        if (json_array_append_new(list, number ? number : json_null()) != 0)
            result = sf_fail_memory(error);
    }
    at.value = list;
    if (result == SF_OK)
        result = list ? read_fan_outs(at, spec, error) : sf_fail_memory(error);
    json_decref(list);
    sf_strings_free(&parts);
    return result;
}

static sf_result read_sage(const json_node *at, sf_graph_spec *spec, sf_error *error)
{
    json_node samples = cfg_member(at, "samples");
    SF_TRY(read_fan_outs(samples, spec, error));
    bool is_on = spec->hops;
    SF_TRY(cfg_boolean(cfg_member(at, "sage_mode"), &is_on, error));
    if (is_on && !spec->hops)
        return cfg_fail(&samples, error, "is required in sage_mode: fan-outs, such as \"10;5\"");
    spec->hops *= is_on;
    SF_TRY(cfg_boolean(cfg_member(at, "get_degree"), &spec->returns_degrees, error));
    return cfg_boolean(cfg_member(at, "return_weight"), &spec->returns_weights, error);
}

static sf_result read_numbers(const json_node *at, dataset_config *dataset, sf_error *error)
{
    sf_graph_spec *spec = dataset->mode_config;
    sf_graph *shape = &spec->shape;
    uint64_t starts = DEFAULT_STARTS, rounds = DEFAULT_ROUNDS;
    bool trains = true;
    SF_TRY(cfg_boolean(cfg_member(at, "gpu_graph_training"), &trains, error));
    SF_TRY(cfg_boolean(cfg_member(at, "weighted_sample"), &spec->weighted, error));
    SF_TRY(cfg_count(cfg_member(at, "walk_len"), 2, MAX_WALK_LEN, &shape->walk_len, error));
    SF_TRY(cfg_count(cfg_member(at, "walk_degree"), 1,
                     spec->weighted ? SF_MAX_WEIGHTED_DEGREE : MAX_WALK_DEGREE, &shape->walk_degree,
                     error));
    SF_TRY(cfg_count(cfg_member(at, "window"), 1, MAX_WINDOW, &shape->window, error));
    SF_TRY(cfg_integer(cfg_member(at, "once_sample_startid_len"), 1, SF_MAX_BATCH_SIZE, &starts,
                       error));
    SF_TRY(cfg_integer(cfg_member(at, "sample_times_one_chunk"), 1, 1 << 12, &rounds, error));
    SF_TRY(
        cfg_integer(cfg_member(at, "infer_table_cap"), 1, 1ULL << 53, &spec->chunk_nodes, error));
    SF_TRY(read_sage(at, spec, error));
    spec->phase = trains ? SF_TRAINING : SF_INFERRING;
    spec->chunk_walks = starts * rounds * shape->walk_degree;
    spec->format_spec.keeps_weights = spec->weighted || spec->returns_weights;
    dataset->batch_size = starts;
    return cfg_integer(cfg_member(at, "batch_size"), 1, SF_MAX_BATCH_SIZE, &dataset->batch_size,
                       error);
}

sf_result graph_config_read(const json_node *dataset_keys, dataset_config *dataset, sf_error *error)
{
    json_node at = cfg_member(dataset_keys, "graph"), edges = cfg_member(&at, "edges");
    SF_TRY(cfg_object(&at, graph_keys, error));
    SF_TRY(cfg_object(&edges, NULL, error));
    if (!json_object_size(edges.value))
        return cfg_fail(&edges, error, "needs at least one type");
    sf_graph_spec *spec = dataset->mode_config = malloc(sizeof *spec);
    if (!spec)
        return sf_fail_memory(error);
    *spec = (sf_graph_spec){
        .shape = {.walk_len = DEFAULT_WALK_LEN, .walk_degree = 1, .window = DEFAULT_WINDOW},
        .chunk_nodes = DEFAULT_INFERRED};
    SF_TRY(config_memory_add(sizeof *spec, error));
    dataset->load_spec.schema = &dataset->input_schema;
    dataset->load_spec.format_spec.format = &sf_format_graph;
    dataset->load_spec.format_spec.options = &spec->format_spec;
    sf_edge_columns columns = {0};
    SF_TRY(read_columns(cfg_member(dataset_keys, "columns"), &columns, error));
    const char *name;
    json_t *value;
    json_object_foreach (edges.value, name, value)
        SF_TRY(read_edges(&(json_node){value, &edges, name, 0}, columns, dataset, error));
    SF_TRY(read_nodes(cfg_member(&at, "nodes"), dataset, error));
    SF_TRY(read_numbers(&at, dataset, error));
    return graph_config_read_paths(&at, spec, error);
}

/* A node's id has another name in the lines. */
const sf_slot *graph_config_input_slot(const dataset_config *dataset, const sf_slot *served)
{
    const sf_schema *lines = &dataset->input_schema;
    return served == dataset->schema.slots.at ? lines->by_field[SF_ENDS_FIELD]
                                              : sf_schema_find(lines, served->name);
}

void graph_config_free(void *mode_config)
{
    sf_graph_spec *spec = mode_config;
    sf_strings_free(&spec->format_spec.node_types);
    sf_strings_free(&spec->edge_types);
    free(spec->format_spec.columns.at);
    free(spec->sources.at);
    free(spec);
}
