#include "daemon/status/prometheus.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

/* A list in the status, and the keys of its items that become labels. */
typedef struct {
    const char *list; /* NULL for the status itself */
    const char *id_label;
    const char *labels[4];
} subject;

static const subject whole = {0}, passes = {"passes", "pass", {"dataset", "state"}},
                     readers = {"readers", "reader", {"dataset", "pid", "rank"}},
                     tables = {"tables", "table", {0}}, users = {"users", "uid", {0}};

/* A name that ends in _total is a counter. With a `split`, each number in `object` is a sample with
 * its key as that label. */
typedef struct {
    const char *name;
    const subject *subject;
    const char *object, *key, *split;
    const char *help;
} family;

static const family families[] = {
    {"uptime_seconds", &whole, NULL, "uptime_seconds", NULL, "Since the daemon started."},
    {"threads", &whole, NULL, "threads", NULL, "Workers."},
    {"connections", &whole, NULL, "connections", NULL, "Clients connected."},
    {"memory_bytes", &whole, "memory", NULL, "kind",
     "What counts against the limit, and the limits."},
    {"loads_total", &whole, NULL, "loads", NULL, "Loads that succeeded."},
    {"failed_loads_total", &whole, NULL, "failed_loads", NULL, "Loads that failed."},
    {"failed_readers_total", &whole, NULL, "failed_readers", NULL,
     "Readers that failed or were evicted."},
    {"reloads_total", &whole, "reloads", "ended", NULL, "Reloads that have ended, either way."},
    {"reload_refused", &whole, "reloads", "error", NULL, "1 if the last reload changed nothing."},
    {"gpu_failed", &whole, NULL, "gpu_error", NULL,
     "1 if a GPU reader has failed; status says why."},
    {"pass_bytes", &passes, NULL, "bytes", NULL, "Memory of its records."},
    {"pass_records", &passes, NULL, "records", NULL, "Records so far."},
    {"pass_rejected_lines", &passes, NULL, "rejected", NULL, "Bad lines so far."},
    {"pass_files", &passes, NULL, "file_count", NULL, "Files listed."},
    {"pass_files_read", &passes, NULL, "files_read", NULL, "Files read to their end."},
    {"pass_cache_files", &passes, "cache", NULL, "kind",
     "Files that were found in its cache, were added, or gave a warning."},
    {"pass_retries", &passes, NULL, "retries", NULL, "Commands that were run again."},
    {"pass_ranks_left_behind", &passes, NULL, "ranks_left_behind", NULL,
     "Ranks that its stream stopped waiting for."},
    {"pass_load_seconds", &passes, "seconds", NULL, "stage",
     "Time that its load spent on each stage."},
    {"reader_batches_total", &readers, NULL, "batches", NULL, "Batches packed."},
    {"reader_records_total", &readers, NULL, "records", NULL, "Records packed."},
    {"reader_bytes_total", &readers, NULL, "bytes", NULL, "Bytes packed."},
    {"reader_ring_bytes", &readers, NULL, "ring_bytes", NULL, "Host memory of its ring."},
    {"reader_seconds_total", &readers, "seconds", NULL, "stage",
     "Time that its trainer worked, or waited for a stage."},
    {"table_rows", &tables, NULL, "rows", NULL, "Keys that have a row."},
    {"table_bytes", &tables, NULL, "bytes", NULL, "Memory of its rows."},
    {"table_commits_total", &tables, "last_commit", "number", NULL, "Passes written back."},
    {"table_failed", &tables, NULL, "error", NULL, "1 if its file did not load."},
    {"table_save_failed", &tables, NULL, "save_error", NULL, "1 if it could not save itself."},
    {"user_bytes", &users, NULL, "bytes", NULL, "Memory that counts against its budget."},
    {"user_old_pass_bytes", &users, NULL, "old_pass_bytes", NULL,
     "Memory of the replaced passes that it keeps."},
};

static void write_label(FILE *out, bool first, const char *name, const json_t *value)
{
    const char *text = json_string_value(value);
    char escaped[1024];
    fprintf(out, "%c%s=\"", first ? '{' : ',', name);
    if (!text)
        fprintf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    for (const char *at = text ? sf_escape(escaped, sizeof escaped, text, strlen(text)) : ""; *at;
         at++)
        fprintf(out, *at == '"' || *at == '\\' ? "\\%c" : "%c", *at);
    fputc('"', out);
}

/* A message counts as 1, and its absence as 0. */
static void write_sample(FILE *out, const family *metric, const json_t *item, const char *part,
                         const json_t *value)
{
    const subject *about = metric->subject;
    fprintf(out, "slotfeed_%s", metric->name);
    if (about->list)
        write_label(out, true, about->id_label, json_object_get(item, "id"));
    for (const char *const *label = about->labels; *label; label++)
        write_label(out, false, *label, json_object_get(item, *label));
    if (part)
        fprintf(out, "%c%s=\"%s\"", about->list ? ',' : '{', metric->split, part);
    fprintf(out, "%s %.15g\n", about->list || part ? "}" : "",
            json_is_string(value) ? 1 : json_number_value(value));
}

static void write_samples(FILE *out, const family *metric, const json_t *item)
{
    json_t *holder = metric->object ? json_object_get(item, metric->object) : (json_t *)item,
           *value;
    const char *part;
    if (!metric->split)
        write_sample(out, metric, item, NULL, json_object_get(holder, metric->key));
    else
        json_object_foreach (holder, part, value)
            if (json_is_number(value))
                write_sample(out, metric, item, part, value);
}

char *prometheus_text(const json_t *status)
{
    char *text = NULL;
    size_t bytes, i;
    FILE *out = open_memstream(&text, &bytes);
    if (!out)
        return NULL;
    for (const family *metric = families; metric < families + SF_COUNT(families); metric++) {
        const json_t *item;
        fprintf(out, "# HELP slotfeed_%s %s\n# TYPE slotfeed_%s %s\n", metric->name, metric->help,
                metric->name, sf_ends_with(metric->name, "_total") ? "counter" : "gauge");
        if (!metric->subject->list)
            write_samples(out, metric, status);
        else
            json_array_foreach (json_object_get(status, metric->subject->list), i, item)
                write_samples(out, metric, item);
    }
    bool failed = ferror(out);
    if (fclose(out) == 0 && !failed)
        return text;
    free(text);
    return NULL;
}
