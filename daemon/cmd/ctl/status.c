/* status, and top, which is status every second with rates. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "daemon/cmd/ctl/details.h"

/* A status, and for top the one before it. */
typedef struct {
    json_t *now, *before;
} screen;

static sf_size_text size_in(const json_t *object, const char *key)
{
    return sf_format_size(number_in(object, key));
}

/* Records per second of a pass or a reader, an `item` of `list`, since the previous status. */
static void print_rate(screen view, const char *list, const json_t *item)
{
    size_t i;
    const json_t *earlier;
    double seconds = real_in(view.now, "uptime_seconds") - real_in(view.before, "uptime_seconds");
    json_array_foreach (json_object_get(view.before, list), i, earlier) {
        double gain = real_in(item, "records") - real_in(earlier, "records");
        if (number_in(earlier, "id") == number_in(item, "id") && gain > 0)
            printf(", %.0f records/s", gain / seconds);
    }
}

static void print_slowest(const json_t *item)
{
    if (text_in(item, "slowest"))
        printf("; slowest: %s", text_in(item, "slowest"));
    putchar('\n');
}

static void print_files(const json_t *pass)
{
    size_t i;
    const json_t *file, *files = json_object_get(pass, "files");
    json_array_foreach (files, i, file)
        printf("    file %s: %llu lines, %llu records, %llu blank, %llu bad\n",
               text_in(file, "path"), number_in(file, "lines"), number_in(file, "records"),
               number_in(file, "blank"), number_in(file, "rejected"));
    if (i > 0 && i < number_in(pass, "file_count"))
        printf("    and %llu more files, which `status DATASET` lists\n",
               number_in(pass, "file_count") - i);
}

static void print_reader(screen view, const json_t *reader)
{
    printf("    reader %llu: pid %llu, uid %llu, rank %llu of %llu, %s packer, %llu batches of "
           "%llu, ring %s",
           number_in(reader, "id"), number_in(reader, "pid"), number_in(reader, "uid"),
           number_in(reader, "rank"), number_in(reader, "world"), text_in(reader, "packer"),
           number_in(reader, "batches"), number_in(reader, "batch_size"),
           size_in(reader, "ring_bytes").text);
    print_rate(view, "readers", reader);
    print_slowest(reader);
}

static void print_pass(screen view, const json_t *pass)
{
    printf("  pass %llu: %s%s, %llu records", number_in(pass, "id"), text_in(pass, "state"),
           is_stream(pass) ? " to stream" : "", number_in(pass, "records"));
    if (!json_object_get(pass, "follow") && !json_object_get(pass, "mix"))
        printf(", %llu of %llu files", number_in(pass, "files_read"),
               number_in(pass, "file_count"));
    printf(", %s, %llu bad lines", size_in(pass, "bytes").text, number_in(pass, "rejected"));
    print_rate(view, "passes", pass);
    print_slowest(pass);
    if (text_in(pass, "error"))
        printf("    error: %s\n", text_in(pass, "error"));
    if (text_in(pass, "keys_error"))
        printf("    its keys were not found: %s\n", text_in(pass, "keys_error"));
    print_pass_details(pass, "    ");
    if (number_in(pass, "keys"))
        printf("    %llu keys\n", number_in(pass, "keys"));
    if (number_in(pass, "ranks_left_behind"))
        printf("    %llu ranks lagged, and had to read the files again\n",
               number_in(pass, "ranks_left_behind"));
    if (text_in(pass, "last_retry"))
        printf("    %llu retries; the last: %s\n", number_in(pass, "retries"),
               text_in(pass, "last_retry"));
    size_t i;
    const json_t *reader;
    json_array_foreach (json_object_get(view.now, "readers"), i, reader)
        if (number_in(reader, "pass") == number_in(pass, "id"))
            print_reader(view, reader);
    print_files(pass);
}

static void print_dataset(screen view, const char *name, const char *suffix)
{
    char escaped[256];
    size_t i, passes = 0;
    const json_t *pass;
    printf("dataset %s%s\n", sf_escape(escaped, sizeof escaped, name, strlen(name)), suffix);
    json_array_foreach (json_object_get(view.now, "passes"), i, pass) {
        if (strcmp(text_in(pass, "dataset"), name) == 0) {
            print_pass(view, pass);
            passes++;
        }
    }
    if (!passes)
        puts("  no pass");
}

static void print_table(const json_t *table)
{
    char escaped[256];
    const char *name = text_in(table, "id");
    printf("table %s: %llu rows, %s, %llu passes written back, %llu pushes%s\n",
           sf_escape(escaped, sizeof escaped, name, strlen(name)), number_in(table, "rows"),
           size_in(table, "bytes").text, number_in(json_object_get(table, "last_commit"), "number"),
           number_in(table, "steps"),
           json_is_true(json_object_get(table, "unsaved")) ? ", not saved" : "");
    if (number_in(table, "open_pass"))
        printf("  pass %llu is open\n", number_in(table, "open_pass"));
    if (number_in(table, "ignored_gradients"))
        printf("  %llu gradients ignored, of keys below min_count\n",
               number_in(table, "ignored_gradients"));
    if (text_in(table, "error"))
        printf("  error: %s\n", text_in(table, "error"));
    if (text_in(table, "save_error"))
        printf("  it could not save itself: %s\n", text_in(table, "save_error"));
}

static void print_user(const json_t *user)
{
    printf("user %llu: %s of %s, %s in old passes, %llu chunks\n", number_in(user, "id"),
           size_in(user, "bytes").text, size_in(user, "limit").text,
           size_in(user, "old_pass_bytes").text, number_in(user, "chunks"));
}

static void print_screen(screen view)
{
    const json_t *status = view.now, *memory = json_object_get(status, "memory"), *each;
    json_t *datasets = json_object_get(status, "datasets");
    const char *name, *reload_error = text_in(json_object_get(status, "reloads"), "error");
    size_t i;
    printf("slotfeedd %s, pid %llu, %llu threads, %s parser, %llu connections\n",
           text_in(status, "version"), number_in(status, "pid"), number_in(status, "threads"),
           text_in(status, "parser"), number_in(status, "connections"));
    printf(
        "memory: passes %s, tables %s, rings %s, streams %s, buffers %s, recycled %s, limit %s\n",
        size_in(memory, "passes").text, size_in(memory, "tables").text,
        size_in(memory, "rings").text, size_in(memory, "streams").text,
        size_in(memory, "buffers").text, size_in(memory, "recycled").text,
        size_in(memory, "limit").text);
    if (reload_error)
        printf("error: %s\n", reload_error);
    if (text_in(status, "gpu_error"))
        printf("a GPU reader failed; CPU and pinned readers go on: %s\n",
               text_in(status, "gpu_error"));
    json_object_foreach (datasets, name, each)
        print_dataset(view, name, "");
    json_array_foreach (json_object_get(status, "passes"), i, each) {
        name = text_in(each, "dataset");
        if (!json_object_get(datasets, name)) {
            print_dataset(view, name, " (no longer in the config)");
            json_object_set_new(datasets, name, json_null());
        }
    }
    json_array_foreach (json_object_get(status, "tables"), i, each)
        print_table(each);
    json_array_foreach (json_object_get(status, "users"), i, each)
        print_user(each);
}

/* Leaves only that dataset, with all the files of its passes. A pass may be gone by now. */
static sf_result keep_one_dataset(const invocation *call, json_t *status, sf_error *error)
{
    json_t *datasets = json_object_get(status, "datasets"), *each, *description;
    const char *name;
    void *next;
    SF_TRY(require_dataset(call, status, error));
    json_object_foreach_safe (datasets, next, name, each) {
        if (strcmp(name, call->dataset) != 0)
            json_object_del(datasets, name);
    }
    for (const char *const *key = (const char *[]){"readers", "passes", NULL}; *key; key++) {
        json_t *list = json_object_get(status, *key);
        for (size_t i = json_array_size(list); i-- > 0;)
            if (strcmp(text_in(json_array_get(list, i), "dataset"), call->dataset) != 0)
                json_array_remove(list, i);
    }
    size_t i;
    json_array_foreach (json_object_get(status, "passes"), i, each)
        if (describe_pass(call, number_in(each, "id"), &description, error) == SF_OK)
            json_object_update_new(each, description);
    return SF_OK;
}

sf_result run_status(const invocation *call, sf_error *error)
{
    json_t *status;
    SF_TRY(fetch_status(call, &status, error));
    sf_result result = call->dataset ? keep_one_dataset(call, status, error) : SF_OK;
    if (result == SF_OK && call->json)
        result = print_json(status, JSON_INDENT(2), error);
    else if (result == SF_OK)
        print_screen((screen){.now = status});
    json_decref(status);
    return result;
}

sf_result run_top(const invocation *call, sf_error *error)
{
    screen view = {0};
    sf_result result;
    for (uint32_t left = call->count; (result = fetch_status(call, &view.now, error)) == SF_OK;
         sleep(1)) {
        fputs(isatty(STDOUT_FILENO) ? "\033[H\033[J" : view.before ? "\n" : "", stdout);
        print_screen(view);
        json_decref(view.before);
        view.before = view.now;
        if (fflush(stdout) != 0 || (call->count && --left == 0))
            break;
    }
    json_decref(view.before);
    return result;
}
