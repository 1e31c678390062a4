#include "daemon/cmd/ctl/ctl.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

enum {
    BAR_WIDTH = 24,
    REDRAW_MS = 100,
    BATCH_BYTES = 4 << 20,
    FALLBACK_BATCH_SIZE = 256, /* until a record has been read, as in a stream */
};

sf_result start_private_daemon(sf_start_options start, const sf_client_options *options,
                               sf_client **client, sf_error *error)
{
    char self[PATH_MAX], program[PATH_MAX + sizeof "/slotfeedd"];
    if (!realpath("/proc/self/exe", self))
        return sf_fail_errno(error, "cannot find this program's folder");
    snprintf(program, sizeof program, "%s/slotfeedd", dirname(self));
    start.struct_size = sizeof start;
    start.program = program;
    return sf_start(&start, options, client, error);
}

sf_result start_load(const invocation *call, sf_load_options options, uint64_t *pass,
                     sf_error *error)
{
    options.struct_size = sizeof options;
    options.dataset = call->dataset;
    options.files = (const char *const *)call->files;
    options.file_count = call->file_count;
    return (call->twice ? sf_load_uncached : sf_load)(call->client, &options, pass, error);
}

static void draw_bar(const sf_progress *now)
{
    double fraction = now->total_bytes ? (double)now->bytes / (double)now->total_bytes : 0;
    int filled = (int)(fraction * BAR_WIDTH);
    fprintf(stderr, "\r\033[K[%.*s%*s] %3.0f%%  %llu/%llu files  %llu records", filled,
            "########################", BAR_WIDTH - filled, "", fraction * 100,
            (unsigned long long)now->files, (unsigned long long)now->total_files,
            (unsigned long long)now->records);
}

sf_result wait_for_pass(const invocation *call, uint64_t pass, sf_error *error)
{
    int64_t timeout = isatty(STDERR_FILENO) ? REDRAW_MS : SF_FOREVER;
    sf_progress now = {0};
    sf_result result;
    bool has_drawn = false;
    while ((result = sf_pass_wait(call->client, pass, timeout, &now, error)) == SF_PENDING) {
        draw_bar(&now);
        has_drawn = true;
    }
    if (has_drawn)
        fputs("\r\033[K", stderr);
    return result;
}

sf_result find_or_load_pass(const invocation *call, uint64_t *pass, sf_error *error)
{
    SF_TRY(call->is_private || call->file_count
               ? start_load(call, (sf_load_options){.unlisted = true}, pass, error)
               : sf_pass_find(call->client, call->dataset, pass, error));
    return wait_for_pass(call, *pass, error);
}

sf_result find_or_load_finite_pass(const invocation *call, uint64_t *pass, sf_error *error)
{
    json_t *description;
    SF_TRY(find_or_load_pass(call, pass, error));
    SF_TRY(summarize_pass(call, *pass, &description, error));
    bool is_endless = json_object_get(description, "follow");
    json_decref(description);
    if (!is_endless)
        return SF_OK;
    SF_TRY(start_load(call, (sf_load_options){.unlisted = true}, pass, error));
    return wait_for_pass(call, *pass, error);
}

static sf_result parse_reply(char *text, json_t **json, sf_error *error)
{
    *json = json_loads(text, 0, NULL);
    free(text);
    return *json ? SF_OK : sf_fail(error, SF_PROTOCOL, "slotfeedd's reply is not JSON");
}

sf_result describe_pass(const invocation *call, uint64_t pass, json_t **description,
                        sf_error *error)
{
    char *text;
    SF_TRY(sf_pass_describe(call->client, pass, &text, error));
    return parse_reply(text, description, error);
}

sf_result summarize_pass(const invocation *call, uint64_t pass, json_t **description,
                         sf_error *error)
{
    char *text;
    SF_TRY(sf_pass_summarize(call->client, pass, &text, error));
    return parse_reply(text, description, error);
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

json_t *string_of_bytes(const char *bytes, size_t length)
{
    json_t *text = json_stringn(bytes, length);
    size_t capacity = 4 * length + 8;
    char *escaped = text ? NULL : malloc(capacity); /* not UTF-8 */
    if (escaped)
        text = json_string(sf_escape(escaped, capacity, bytes, length));
    free(escaped);
    return text;
}

escaped_name escape_name(const char *name)
{
    escaped_name escaped;
    sf_escape(escaped.text, sizeof escaped.text, name, strlen(name));
    return escaped;
}

size_t value_bytes(const sf_column *column)
{
    return column->type == SF_INT64 ? 8 : column->type >= SF_BYTE ? 1 : 4;
}

uint64_t row_width(const sf_column *column)
{
    uint64_t width = 1;
    for (uint32_t i = 1; i < column->rank; i++)
        width *= (uint64_t)column->shape[i];
    return width;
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

sf_reader_options options_for_scan(const json_t *pass)
{
    sf_reader_options options = {.struct_size = sizeof options,
                                 .pass = number_in(pass, "id"),
                                 .entries = 4,
                                 .batch_size = FALLBACK_BATCH_SIZE};
    if (number_in(pass, "records")) {
        uint64_t record_bytes = number_in(pass, "bytes") / number_in(pass, "records") +
                                json_array_size(json_object_get(pass, "slots")) * sizeof(int64_t);
        options.batch_size = (uint32_t)sf_max(BATCH_BYTES / record_bytes, 1);
    }
    if (has_inferred_shape(pass))
        options.batch_size = 1;
    return options;
}

sf_result describe_columns(const json_t *pass, const sf_reader *reader, json_t **columns,
                           sf_error *error)
{
    const char *text = reader ? sf_reader_get_info(reader)->gathered : NULL;
    json_t *gathered = json_loads(text ? text : "[]", 0, NULL), *slot;
    size_t i;
    int failed = !(*columns = json_array()) || !gathered;
    json_array_foreach (json_object_get(pass, "slots"), i, slot)
        if (json_is_true(json_object_get(slot, "used")))
            failed |= json_array_append(*columns, slot);
    json_array_foreach (gathered, i, slot)
        if (text_in(slot, "matches"))
            failed |= json_array_append(*columns, slot);
    json_decref(gathered);
    return failed ? sf_fail_memory(error) : SF_OK;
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
