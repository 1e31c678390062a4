/* check: reads a whole dataset, tolerating bad lines, and reports what it found. */
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "daemon/cmd/ctl/details.h"
#include "daemon/cmd/ctl/statistics.h"

static void print_counts(const json_t *counts, const char *label)
{
    printf("%12llu %12llu %8llu %8llu  %s\n", number_in(counts, "lines"),
           number_in(counts, "records"), number_in(counts, "blank"), number_in(counts, "rejected"),
           label);
}

static void print_files(const json_t *description)
{
    size_t i;
    const json_t *files = json_object_get(description, "files"), *file;
    printf("%12s %12s %8s %8s  %s\n", "lines", "records", "blank", "bad", "file");
    json_array_foreach (files, i, file)
        print_counts(file, text_in(file, "path"));
    if (json_array_size(files) > 1)
        print_counts(description, "in all");
    print_pass_details(description, "");
}

static void print_extreme(const json_t *value)
{
    if (json_is_real(value))
        printf(" %20g", json_real_value(value));
    else
        printf(" %20s", json_is_string(value) ? json_string_value(value) : "-");
}

static void print_slots(const json_t *description)
{
    size_t i, shown = 0;
    const json_t *slot;
    json_array_foreach (json_object_get(description, "slots"), i, slot) {
        if (!json_object_get(slot, "values"))
            continue;
        if (!shown++)
            printf("\n%-6s %12s %10s %10s %11s %20s %20s  %s\n", "type", "values", "zeros", "empty",
                   "lengths", "min", "max", "slot");
        char lengths[48];
        snprintf(lengths, sizeof lengths, "%llu..%llu", number_in(slot, "min_length"),
                 number_in(slot, "max_length"));
        printf("%-6s %12llu %10llu %10llu %11s", text_in(slot, "type"), number_in(slot, "values"),
               number_in(slot, "zeros"), number_in(slot, "empty"), lengths);
        print_extreme(json_object_get(slot, "min"));
        print_extreme(json_object_get(slot, "max"));
        printf("  %s\n", escape_name(text_in(slot, "name")).text);
    }
}

static void print_value_stats(const json_t *description)
{
    size_t i, shown = 0;
    const json_t *slot;
    json_array_foreach (json_object_get(description, "slots"), i, slot) {
        if (!number_in(slot, "filled") && !number_in(slot, "cut"))
            continue;
        if (!shown++)
            printf("\n%19s %19s  %s\n", "missing, and filled", "past max_length", "slot");
        printf("%19llu %19llu  %s\n", number_in(slot, "filled"), number_in(slot, "cut"),
               escape_name(text_in(slot, "name")).text);
    }
}

static void print_bad_lines(const json_t *description)
{
    size_t i, j;
    const json_t *file, *bad;
    if (number_in(description, "rejected"))
        putchar('\n');
    json_array_foreach (json_object_get(description, "files"), i, file) {
        json_array_foreach (json_object_get(file, "bad_lines"), j, bad)
            printf("%s:%llu: %s\n", text_in(file, "path"), number_in(bad, "line"),
                   text_in(bad, "reason"));
        if (number_in(file, "rejected") > j)
            printf("%s: %llu more bad lines\n", text_in(file, "path"),
                   number_in(file, "rejected") - j);
    }
}

/* Fails where a real load would have. */
static sf_result report(const invocation *call, json_t *description, sf_error *error)
{
    const char *failure = text_in(description, "error");
    if (call->json) {
        SF_TRY(print_json(description, JSON_INDENT(2), error));
    } else if (number_in(description, "lines")) {
        print_files(description);
        if (!failure)
            print_slots(description);
        print_value_stats(description);
        print_bad_lines(description);
    } else if (!failure && json_object_get(description, "mix")) {
        print_pass_details(description, "");
        print_slots(description);
    }
    if (failure)
        return sf_fail(error, SF_DATA, "%s", failure);
    if (number_in(description, "rejected") > number_in(description, "max_bad_lines"))
        return sf_fail(error, SF_DATA, "bad lines: %llu, and max_bad_lines is %llu",
                       number_in(description, "rejected"), number_in(description, "max_bad_lines"));
    return SF_OK;
}

/* Describes the pass again afterwards, since a stream has counts and errors only once it is read.
 * A graph is skipped: its batches are samples, and not its records. */
static sf_result add_statistics(const invocation *call, uint64_t pass, json_t *description,
                                sf_error *error)
{
    if (text_in(description, "error") || json_object_get(description, "graph"))
        return SF_OK;
    sf_error failure;
    sf_result result = add_slot_statistics(call, description, &failure);
    json_t *later;
    SF_TRY(describe_pass(call, pass, &later, error));
    size_t i;
    json_t *slot;
    json_array_foreach (json_object_get(later, "slots"), i, slot)
        json_object_update_missing(slot, json_array_get(json_object_get(description, "slots"), i));
    if (json_object_update_new(description, later) != 0 ||
        (result != SF_OK &&
         json_object_set_new(description, "error", json_string(failure.message)) != 0))
        return sf_fail_memory(error);
    return SF_OK;
}

/* The caller drops `*description`, even after a failure. */
static sf_result read_all(const invocation *call, json_t **description, sf_error *error)
{
    uint64_t pass;
    SF_TRY(start_load(call, (sf_load_options){.tolerant = true}, &pass, error));
    wait_for_pass(call, pass, error); /* a failure is part of the description */
    SF_TRY(describe_pass(call, pass, description, error));
    SF_TRY(add_statistics(call, pass, *description, error));
    return sf_pass_drop(call->client, pass, error);
}

/* ---- Reading twice ---- */

static bool differs(const json_t *first, const json_t *second, const char *key)
{
    const json_t *value = json_object_get(first, key);
    return value && !json_equal(value, json_object_get(second, key));
}

/* A stream's fingerprint is only that of its files, and a graph has no slots' digests. */
static sf_result compare(const json_t *first, const json_t *second, sf_error *error)
{
    char names[256] = "", name[64];
    size_t i, count = 0;
    const json_t *slot;
    if (text_in(second, "error"))
        return sf_fail(error, SF_DATA, "the second reading failed: %s", text_in(second, "error"));
    json_array_foreach (json_object_get(first, "slots"), i, slot) {
        if (!differs(slot, json_array_get(json_object_get(second, "slots"), i), "digest"))
            continue;
        sf_escape(name, sizeof name, text_in(slot, "name"), strlen(text_in(slot, "name")));
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s'%s'",
                 count++ ? ", " : " in the slots ", name);
    }
    if (!count && !differs(first, second, "fingerprint") && !differs(first, second, "rejected"))
        return SF_OK;
    return sf_fail(
        error, SF_DATA,
        "two readings, of %llu and %llu records, differ%s: a command must print the same "
        "each time. Python's hash() and the order of a set do not: use a slot's \"hash\", "
        "or set PYTHONHASHSEED=0",
        number_in(first, "records"), number_in(second, "records"), names);
}

static sf_result read_again(const invocation *call, const json_t *first, sf_error *error)
{
    json_t *second = NULL;
    sf_result result = read_all(call, &second, error);
    if (result == SF_OK)
        result = compare(first, second, error);
    if (result == SF_OK && !call->json)
        puts("\na second reading gave the same records");
    json_decref(second);
    return result;
}

sf_result run_check(const invocation *call, sf_error *error)
{
    json_t *description = NULL;
    sf_result result = read_all(call, &description, error);
    if (result == SF_OK)
        result = report(call, description, error);
    if (result == SF_OK && call->twice)
        result = read_again(call, description, error);
    json_decref(description);
    return result;
}
