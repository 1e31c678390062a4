#include "daemon/cmd/ctl/details.h"

#include <stdio.h>

static void print_if_any(const json_t *description, const char *key, const char *indent,
                         const char *what)
{
    if (number_in(description, key))
        printf("%s%llu %s\n", indent, number_in(description, key), what);
}

static void print_by_slot(const json_t *description, const char *key, const char *indent,
                          const char *what)
{
    const char *name;
    json_t *count;
    json_object_foreach (json_object_get(description, key), name, count) {
        printf("%sslot '%s': %lld %s\n", indent, escape_name(name).text, json_integer_value(count),
               what);
    }
}

static void print_graph(const json_t *graph, const char *indent)
{
    for (const char *const *part = (const char *[]){"nodes", "edges", NULL}; *part; part++) {
        const char *name, *before = ":";
        json_t *count;
        printf("%s%s", indent, *part);
        json_object_foreach (json_object_get(graph, *part), name, count) {
            printf("%s %lld %s", before, json_integer_value(count), escape_name(name).text);
            before = ",";
        }
        putchar('\n');
    }
    printf("%s%llu walks in an epoch\n", indent, number_in(graph, "walks"));
    print_if_any(graph, "repeated_nodes", indent, "node lines repeat an id");
    print_if_any(graph, "shared_ids", indent, "ids belong to nodes of several types");
}

static void print_follow(const json_t *follow, const char *indent)
{
    if (follow)
        printf("%sfollowing: %llu files taken, %llu not yet complete\n", indent,
               number_in(follow, "taken"), number_in(follow, "waiting"));
    if (text_in(follow, "last_trouble"))
        printf("%swarning: %s\n", indent, text_in(follow, "last_trouble"));
}

static void print_mix(const json_t *sources, const char *indent)
{
    size_t i;
    const json_t *source;
    json_array_foreach (sources, i, source) {
        printf("%sweight %llu: dataset %s, ", indent, number_in(source, "weight"),
               escape_name(text_in(source, "dataset")).text);
        if (number_in(source, "pass"))
            printf("pass %llu\n", number_in(source, "pass"));
        else
            puts("which has no pass");
    }
}

void print_pass_details(const json_t *pass, const char *indent)
{
    const json_t *merge = json_object_get(pass, "merge");
    const json_t *size = json_object_get(merge, "wrong_size"),
                 *conflict = json_object_get(merge, "conflicting");
    const json_t *cache = json_object_get(pass, "cache");
    if (json_object_get(pass, "graph"))
        print_graph(json_object_get(pass, "graph"), indent);
    print_follow(json_object_get(pass, "follow"), indent);
    print_mix(json_object_get(pass, "mix"), indent);
    const json_t *cluster = json_object_get(pass, "cluster");
    if (cluster)
        printf(
            "%shost %llu of %llu, with %llu records in all%s\n", indent, number_in(cluster, "host"),
            number_in(cluster, "hosts"), number_in(cluster, "records"),
            json_is_true(json_object_get(cluster, "finished")) ? ""
                                                               : "; its exchange has not finished");
    if (json_is_object(cache))
        printf("%scache: %llu files found, %llu added\n", indent, number_in(cache, "hits"),
               number_in(cache, "written"));
    if (text_in(cache, "last_warning"))
        printf("%swarning: %s\n", indent, text_in(cache, "last_warning"));
    print_if_any(pass, "headers", indent, "lines of headers, titles or comments");
    print_if_any(pass, "continued", indent, "lines that continue a quoted cell");
    print_if_any(pass, "unknown_tokens", indent, "tokens skipped, whose names no slot has");
    print_if_any(pass, "sampled_out", indent, "sampled out");
    print_if_any(pass, "filtered", indent, "dropped by a stage");
    print_if_any(pass, "no_ids", indent, "dropped for having no ids");
    print_by_slot(pass, "wrapped_ids", indent, "negative ids wrapped around 2^64");
    print_by_slot(
        pass, "dropped_gaps", indent,
        "gaps dropped from lists; \"default\" fills all but one after a trailing separator");
    if (json_is_object(merge))
        printf("%s%llu records merged into %llu; dropped: %llu in %llu groups of the wrong size, "
               "%llu in %llu that conflict\n",
               indent, number_in(merge, "records_read"), number_in(merge, "merged"),
               number_in(size, "records"), number_in(size, "groups"),
               number_in(conflict, "records"), number_in(conflict, "groups"));
}
