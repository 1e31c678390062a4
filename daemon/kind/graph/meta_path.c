#include "daemon/kind/graph/meta_path.h"

#include <string.h>

int graph_config_find(const sf_strings *names, const char *name, size_t bytes)
{
    for (size_t i = 0; i < names->count; i++)
        if (strlen(names->at[i]) == bytes && memcmp(names->at[i], name, bytes) == 0)
            return (int)i;
    return -1;
}

sf_result graph_config_split(json_node at, sf_strings *parts, sf_error *error)
{
    sf_strings whole = {0};
    sf_result result = cfg_strings(at, &whole, error);
    for (size_t i = 0; result == SF_OK && i < whole.count; i++)
        for (char *rest, *part = strtok_r(whole.at[i], "; ", &rest); part && result == SF_OK;
             part = strtok_r(NULL, "; ", &rest))
            result = sf_strings_add(parts, part) ? SF_OK : sf_fail_memory(error);
    sf_strings_free(&whole);
    return result;
}

typedef sf_result part_reader(const json_node *at, const char *part, size_t nth,
                              sf_graph_spec *spec, sf_error *error);

static sf_result read_parts(json_node at, part_reader *read, sf_graph_spec *spec, sf_error *error)
{
    sf_strings parts = {0};
    sf_result result = graph_config_split(at, &parts, error);
    for (size_t i = 0; result == SF_OK && i < parts.count; i++)
        result = read(&at, parts.at[i], i, spec, error);
    sf_strings_free(&parts);
    return result;
}

static sf_result find_node_type(const json_node *at, const sf_graph_spec *spec, const char *name,
                                size_t bytes, int *type, sf_error *error)
{
    if ((*type = graph_config_find(&spec->format_spec.node_types, name, bytes)) >= 0)
        return SF_OK;
    return cfg_fail(at, error, "no edge type has nodes of the type '%.*s'", (int)bytes, name);
}

/* ---- Paths ---- */

static void close_path(sf_graph *shape, sf_meta_path *path)
{
    bool repeats =
        shape->edges[path->steps[path->step_count - 1]].to == shape->edges[path->steps[0]].from;
    path->length =
        repeats ? shape->walk_len : (uint32_t)sf_min(path->step_count + 1, shape->walk_len);
    shape->path_count++;
}

static sf_result read_path(const json_node *at, const char *text, size_t nth, sf_graph_spec *spec,
                           sf_error *error)
{
    sf_graph *shape = &spec->shape;
    char *const *nodes = spec->format_spec.node_types.at;
    if (nth == SF_MAX_PATHS)
        return cfg_fail(at, error, "has %d paths at most", SF_MAX_PATHS);
    sf_meta_path *path = &shape->paths[nth];
    for (const char *step = text;; step++) {
        size_t bytes = strcspn(step, "-");
        int type = graph_config_find(&spec->edge_types, step, bytes);
        if (type < 0)
            return cfg_fail(
                at, error, "there is no edge type '%.*s'; a reverse comes from \"symmetric\": true",
                (int)bytes, step);
        if (path->step_count == SF_MAX_PATH_STEPS)
            return cfg_fail(at, error, "a path has %d steps at most", SF_MAX_PATH_STEPS);
        uint8_t before = path->step_count ? path->steps[path->step_count - 1] : 0;
        if (path->step_count && shape->edges[before].to != shape->edges[type].from)
            return cfg_fail(at, error,
                            "'%s' does not join: %s ends at a '%s', and %s starts at a '%s'", text,
                            spec->edge_types.at[before], nodes[shape->edges[before].to],
                            spec->edge_types.at[type], nodes[shape->edges[type].from]);
        path->steps[path->step_count++] = (uint8_t)type;
        if (!*(step += bytes))
            break;
    }
    close_path(shape, path);
    return SF_OK;
}

/* A graph of one edge type, with or without its reverse, has only one path to take. */
static sf_result guess_path(const json_node *at, sf_graph_spec *spec, sf_error *error)
{
    sf_graph *shape = &spec->shape;
    if (shape->edge_type_count == 1 ||
        (shape->edge_type_count == 2 && spec->sources.at->reverse == 1)) {
        shape->paths[0] = (sf_meta_path){shape->edge_type_count, .steps = {0, 1}};
        close_path(shape, shape->paths);
    } else if (spec->phase != SF_INFERRING) {
        return cfg_fail(at, error, "is required, as in \"u2i-i2u;i2u-u2i\"");
    }
    return SF_OK;
}

static sf_result check_first_type(const json_node *at, const char *name, size_t nth,
                                  sf_graph_spec *spec, sf_error *error)
{
    const sf_graph *shape = &spec->shape;
    int type;
    SF_TRY(find_node_type(at, spec, name, strlen(name), &type, error));
    if (nth < shape->path_count && shape->edges[shape->paths[nth].steps[0]].from == type)
        return SF_OK;
    return cfg_fail(at, error, "path %zu of meta_path does not start at a '%s'", nth + 1, name);
}

/* ---- Node types ---- */

static sf_result exclude(const json_node *at, const char *pair, size_t nth, sf_graph_spec *spec,
                         sf_error *error)
{
    const char *last = strrchr(pair, '2'), *second = last ? last + 1 : "";
    int centre, context;
    SF_TRY(find_node_type(at, spec, pair, strcspn(pair, "2"), &centre, error));
    SF_TRY(find_node_type(at, spec, second, strlen(second), &context, error));
    spec->shape.excluded[centre] |= 1U << context;
    return SF_OK;
}

static sf_result infer(const json_node *at, const char *name, size_t nth, sf_graph_spec *spec,
                       sf_error *error)
{
    int type;
    SF_TRY(find_node_type(at, spec, name, strlen(name), &type, error));
    spec->inferred_types |= 1U << type;
    return SF_OK;
}

sf_result graph_config_read_paths(const json_node *graph, sf_graph_spec *spec, sf_error *error)
{
    json_node paths = cfg_member(graph, "meta_path");
    SF_TRY(read_parts(paths, read_path, spec, error));
    if (!spec->shape.path_count)
        SF_TRY(guess_path(&paths, spec, error));
    SF_TRY(read_parts(cfg_member(graph, "first_node_type"), check_first_type, spec, error));
    SF_TRY(read_parts(cfg_member(graph, "excluded_train_pair"), exclude, spec, error));
    SF_TRY(read_parts(cfg_member(graph, "infer_node_type"), infer, spec, error));
    spec->inferred_types = spec->inferred_types ? spec->inferred_types : UINT32_MAX;
    return SF_OK;
}
