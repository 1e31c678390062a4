/* load, release, reload and status. */
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "ctl.h"

sf_result run_load(const invocation *call, sf_error *error)
{
    uint64_t pass;
    json_t *facts;
    SF_TRY(start_load(call, (sf_load_options){0}, &pass, error));
    if (call->no_wait) {
        printf("pass %llu is loading\n", (unsigned long long)pass);
        return SF_OK;
    }
    SF_TRY(wait_for_pass(call, pass, error));
    SF_TRY(describe_pass(call, pass, &facts, error));
    printf("pass %llu: %llu records from %llu files in %.2f s; %llu bad lines skipped\n",
           number_in(facts, "id"), number_in(facts, "records"), number_in(facts, "file_count"),
           json_number_value(json_object_get(facts, "load_seconds")), number_in(facts, "rejected"));
    json_decref(facts);
    return SF_OK;
}

sf_result run_release(const invocation *call, sf_error *error)
{
    return sf_release(call->client, call->dataset, call->wait, error);
}

sf_result run_reload(const invocation *call, sf_error *error)
{
    SF_TRY(sf_reload(call->client, error));
    puts("reloaded");
    return SF_OK;
}

static sf_size_text size_in(const json_t *object, const char *key)
{
    return sf_format_size(number_in(object, key));
}

static void print_pass(const json_t *pass, const json_t *readers)
{
    printf("  pass %llu: %s, %llu records, %llu of %llu files, %s, %llu bad lines skipped\n",
           number_in(pass, "id"), text_in(pass, "state"), number_in(pass, "records"),
           number_in(pass, "files_read"), number_in(pass, "file_count"),
           size_in(pass, "bytes").text, number_in(pass, "rejected"));
    if (text_in(pass, "error"))
        printf("    error: %s\n", text_in(pass, "error"));
    size_t i;
    const json_t *reader;
    json_array_foreach (readers, i, reader)
        if (number_in(reader, "pass") == number_in(pass, "id"))
            printf("    reader %llu: pid %llu, rank %llu of %llu, %s packer, %llu batches of %llu, "
                   "ring %s\n",
                   number_in(reader, "id"), number_in(reader, "pid"), number_in(reader, "rank"),
                   number_in(reader, "world"), text_in(reader, "packer"),
                   number_in(reader, "batches"), number_in(reader, "batch_size"),
                   size_in(reader, "ring_bytes").text);
}

static void print_dataset(const json_t *status, const char *name, const char *remark)
{
    char escaped[256];
    size_t i, shown = 0;
    const json_t *pass;
    printf("dataset %s%s\n", sf_escape(escaped, sizeof escaped, name, strlen(name)), remark);
    json_array_foreach (json_object_get(status, "passes"), i, pass) {
        if (strcmp(text_in(pass, "dataset"), name) == 0) {
            print_pass(pass, json_object_get(status, "readers"));
            shown++;
        }
    }
    if (!shown)
        puts("  no pass");
}

static void print_status(const json_t *status)
{
    const json_t *memory = json_object_get(status, "memory"), *each;
    json_t *datasets = json_object_get(status, "datasets");
    const char *name, *refusal = text_in(json_object_get(status, "reloads"), "error");
    size_t i;
    printf("slotfeedd %s, pid %llu, %llu threads, %s parser\n", text_in(status, "version"),
           number_in(status, "pid"), number_in(status, "threads"), text_in(status, "parser"));
    printf("memory: passes %s, rings %s, recycled %s, limit %s\n", size_in(memory, "passes").text,
           size_in(memory, "rings").text, size_in(memory, "recycled").text,
           size_in(memory, "limit").text);
    if (refusal)
        printf("error: %s\n", refusal);
    json_object_foreach (datasets, name, each)
        print_dataset(status, name, "");
    json_array_foreach (json_object_get(status, "passes"), i, each) {
        if (!json_object_get(datasets, name = text_in(each, "dataset"))) {
            print_dataset(status, name, " (no longer in the config)");
            json_object_set_new(datasets, name, json_null());
        }
    }
}

sf_result run_status(const invocation *call, sf_error *error)
{
    char *text;
    json_t *status;
    SF_TRY(sf_status(call->client, &text, error));
    SF_TRY(parse_reply(text, &status, error));
    sf_result result = call->json ? print_json(status, JSON_INDENT(2), error) : SF_OK;
    if (!call->json)
        print_status(status);
    json_decref(status);
    return result;
}
