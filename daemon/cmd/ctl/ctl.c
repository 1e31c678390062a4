#include "daemon/cmd/ctl/ctl.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

enum {
    BAR_WIDTH = 24,
    REDRAW_MS = 100
};

sf_result start_load(const invocation *call, sf_load_options how, uint64_t *pass, sf_error *error)
{
    how.struct_size = sizeof how;
    how.dataset = call->dataset;
    how.files = (const char *const *)call->files;
    how.file_count = call->file_count;
    return (call->twice ? sf_load_uncached : sf_load)(call->client, &how, pass, error);
}

static void draw_bar(const sf_progress *now)
{
    double share = now->total_bytes ? (double)now->bytes / (double)now->total_bytes : 0;
    int filled = (int)(share * BAR_WIDTH);
    fprintf(stderr, "\r\033[K[%.*s%*s] %3.0f%%  %llu/%llu files  %llu records", filled,
            "########################", BAR_WIDTH - filled, "", share * 100,
            (unsigned long long)now->files, (unsigned long long)now->total_files,
            (unsigned long long)now->records);
}

sf_result wait_for_pass(const invocation *call, uint64_t pass, sf_error *error)
{
    int64_t timeout = isatty(STDERR_FILENO) ? REDRAW_MS : SF_FOREVER;
    sf_progress now = {0};
    sf_result result;
    bool selector_state = false;
    for (; (result = sf_pass_wait(call->client, pass, timeout, &now, error)) == SF_PENDING;
         selector_state = true)
        draw_bar(&now);
    if (selector_state)
        fputs("\r\033[K", stderr);
    return result;
}

sf_result choose_pass(const invocation *call, uint64_t *pass, sf_error *error)
{
    SF_TRY(call->is_private || call->file_count
               ? start_load(call, (sf_load_options){.unlisted = true}, pass, error)
               : sf_pass_find(call->client, call->dataset, pass, error));
    return wait_for_pass(call, *pass, error);
}

static sf_result parse_reply(char *text, json_t **json, sf_error *error)
{
    *json = json_loads(text, 0, NULL);
    free(text);
    return *json ? SF_OK : sf_fail(error, SF_PROTOCOL, "slotfeedd's reply is not JSON");
}

sf_result describe_pass(const invocation *call, uint64_t pass, json_t **facts, sf_error *error)
{
    char *text;
    SF_TRY(sf_pass_describe(call->client, pass, &text, error));
    return parse_reply(text, facts, error);
}

sf_result summarize_pass(const invocation *call, uint64_t pass, json_t **facts, sf_error *error)
{
    char *text;
    SF_TRY(sf_pass_summarize(call->client, pass, &text, error));
    return parse_reply(text, facts, error);
}

sf_result fetch_status(const invocation *call, json_t **status, sf_error *error)
{
    char *text;
    SF_TRY(sf_status(call->client, &text, error));
    return parse_reply(text, status, error);
}

sf_result require_dataset(const invocation *call, const json_t *status, sf_error *error)
{
    if (json_object_get(json_object_get(status, "datasets"), call->dataset))
        return SF_OK;
    return sf_fail(error, SF_NOT_FOUND, "there is no dataset '%s' that you may read",
                   call->dataset);
}

static void print_if_any(const json_t *facts, const char *key, const char *indent, const char *what)
{
    if (number_in(facts, key))
        printf("%s%llu %s\n", indent, number_in(facts, key), what);
}

static void print_by_slot(const json_t *facts, const char *key, const char *indent,
                          const char *what)
{
    const char *name;
    json_t *count;
    json_object_foreach (json_object_get(facts, key), name, count) {
        char escaped[4 * SF_MAX_NAME + 8];
        sf_escape(escaped, sizeof escaped, name, strlen(name));
        printf("%sslot '%s': %lld %s\n", indent, escaped, json_integer_value(count), what);
    }
}

static void print_graph(const json_t *graph, const char *indent)
{
    for (const char *const *part = (const char *[]){"nodes", "edges", NULL}; *part; part++) {
        const char *name, *before = ":";
        char escaped[4 * SF_MAX_NAME + 8];
        json_t *count;
        printf("%s%s", indent, *part);
        json_object_foreach (json_object_get(graph, *part), name, count) {
            printf("%s %lld %s", before, json_integer_value(count),
                   sf_escape(escaped, sizeof escaped, name, strlen(name)));
            before = ",";
        }
        putchar('\n');
    }
    printf("%s%llu walks in an epoch\n", indent, number_in(graph, "walks"));
    print_if_any(graph, "repeated_nodes", indent, "node lines repeat an id");
    print_if_any(graph, "shared_ids", indent, "ids belong to nodes of several types");
}

void print_remarks(const json_t *pass, const char *indent)
{
    const json_t *merge = json_object_get(pass, "merge");
    const json_t *size = json_object_get(merge, "wrong_size"),
                 *conflict = json_object_get(merge, "conflicting");
    const json_t *cache = json_object_get(pass, "cache");
    if (json_object_get(pass, "graph"))
        print_graph(json_object_get(pass, "graph"), indent);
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

sf_result print_json(const json_t *json, size_t flags, sf_error *error)
{
    if (json_dumpf(json, stdout, flags) != 0 || putchar('\n') == EOF)
        return sf_fail_errno(error, "cannot write the output");
    return SF_OK;
}

unsigned long long number_in(const json_t *object, const char *key)
{
    return (unsigned long long)json_integer_value(json_object_get(object, key));
}

const char *text_in(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

double real_in(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

bool has_inferred_shape(const json_t *pass)
{
    size_t i, j;
    const json_t *slot, *extent;
    json_array_foreach (json_object_get(pass, "slots"), i, slot)
        json_array_foreach (json_object_get(slot, "shape"), j, extent)
            if (json_integer_value(extent) < 0)
                return true;
    return false;
}

bool is_stream(const json_t *pass)
{
    return strcmp(text_in(pass, "mode"), "stream") == 0;
}

sf_result visit_epoch(sf_reader *reader, batch_visitor *visit, void *context, sf_error *error)
{
    for (;;) {
        const sf_batch *batch;
        sf_result result = sf_reader_next(reader, SF_FOREVER, &batch, error);
        if (result != SF_OK)
            return result == SF_END ? SF_OK : result;
        result = visit(batch, context, error);
        sf_batch_release(batch);
        SF_TRY(result);
    }
}
