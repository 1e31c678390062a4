#include "status.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "listener.h"
#include "readers.h"

#define NUMBER(value) ((json_int_t)(value))

static json_t *any_bytes(const char *text)
{
    char escaped[2 * PATH_MAX];
    return text ? json_string(sf_escape(escaped, sizeof escaped, text, strlen(text))) : json_null();
}

/* These take over both arguments, and give NULL if either is NULL. */
static json_t *appended(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

static json_t *merged(json_t *object, json_t *more)
{
    if (json_object_update_new(object, more) == 0)
        return object;
    json_decref(object);
    return NULL;
}

/* ---- A pass ---- */

static bool has_tallies(const pass *self)
{
    return (self->state == PASS_READY || self->state == PASS_FAILED) && self->contents.tallies;
}

static json_t *counts(const sf_tally *tally)
{
    return json_pack("{sI sI sI sI sI}", "text_bytes", NUMBER(tally->bytes), "lines",
                     NUMBER(tally->lines), "records", NUMBER(tally->records), "blank",
                     NUMBER(tally->blank), "rejected", NUMBER(tally->rejected));
}

static json_t *summary(const pass *self)
{
    static const char *const states[] = {"loading", "loading", "ready", "failed", "freeing"};
    sf_progress progress = pass_progress(self);
    sf_tally total = {0};
    for (size_t i = 0; has_tallies(self) && i < self->contents.files.list.count; i++) {
        sf_tally numbers = self->contents.tallies[i];
        numbers.bad.count = 0;
        sf_tally_append(&total, &numbers);
    }
    total.records = has_tallies(self) ? total.records : progress.records;
    bool ready = self->state == PASS_READY;
    json_t *facts = json_pack(
        "{sI ss ss sI sI sI sI sI sI sf so ss?}", "id", NUMBER(self->id), "dataset",
        self->dataset->name, "state", states[self->state], "readers", NUMBER(self->readers),
        "bytes", NUMBER(ready ? sf_pass_bytes(&self->contents) : 0), "file_count",
        NUMBER(progress.total_files), "files_read", NUMBER(progress.files), "file_bytes",
        NUMBER(progress.total_bytes), "file_bytes_read", NUMBER(progress.bytes), "load_seconds",
        self->state < PASS_READY ? sf_seconds_since(self->started_ns) : self->load_seconds,
        "fingerprint",
        ready ? json_sprintf("%016" PRIx64, sf_pass_fingerprint(&self->contents)) : json_null(),
        "error", self->state == PASS_FAILED ? self->error.message : NULL);
    return merged(facts, counts(&total));
}

static json_t *slot_facts(const sf_slot *slot, const sf_block *layout)
{
    json_t *shape = slot->dense ? json_array() : json_null();
    for (uint32_t i = 0; i < slot->rank; i++)
        shape = appended(shape, json_integer(slot->shape[i]));
    bool has_largest = layout && slot->used && slot->kind == SF_IDS;
    return json_pack("{ss ss sb so so}", "name", slot->name, "type", sf_kind_name(slot->kind),
                     "used", slot->used, "shape", shape, "max_id",
                     has_largest ? json_sprintf("%" PRIu64, sf_block_largest(layout)[slot->field])
                                 : json_null());
}

static json_t *file_facts(const sf_file *file, const sf_tally *tally)
{
    json_t *bad = json_array();
    for (size_t i = 0; i < tally->bad.count; i++)
        bad = appended(bad, json_pack("{sI ss}", "line", NUMBER(tally->bad.at[i].line), "reason",
                                      tally->bad.at[i].reason));
    return merged(json_pack("{so sI so}", "path", any_bytes(file->path), "bytes",
                            NUMBER(file->bytes), "bad_lines", bad),
                  counts(tally));
}

json_t *status_of_pass(const pass *self)
{
    const sf_schema *schema = &self->dataset->schema;
    const sf_block *layout = self->state == PASS_READY ? self->contents.blocks.layout : NULL;
    json_t *slots = json_array(), *files = json_array();
    for (size_t i = 0; i < schema->slots.count; i++)
        slots = appended(slots, slot_facts(&schema->slots.at[i], layout));
    for (size_t i = 0; has_tallies(self) && i < self->contents.files.list.count; i++)
        files = appended(files,
                         file_facts(&self->contents.files.list.at[i], &self->contents.tallies[i]));
    return merged(summary(self),
                  json_pack("{sI so so}", "max_bad_lines", NUMBER(self->dataset->max_bad_lines),
                            "slots", slots, "files", files));
}

/* ---- The daemon ---- */

/* The pass that the name means now, and the last failure since. */
static json_t *dataset_facts(daemon_state *daemon, const dataset_config *dataset)
{
    pass *current;
    sf_error none;
    const char *failure = NULL;
    for (const pass *each = daemon->passes; each && !failure; each = each->next)
        if (each->listed && each->state == PASS_FAILED &&
            strcmp(each->dataset->name, dataset->name) == 0)
            failure = each->error.message;
    bool found = pass_by_name(daemon, dataset->name, &current, &none) == SF_OK;
    return json_pack("{s{so sI ss?}}", dataset->name, "pass",
                     found ? json_integer(NUMBER(current->id)) : json_null(), "batch_size",
                     NUMBER(dataset->batch_size), "error", failure);
}

static json_t *reader_facts(const reader *self)
{
    sf_feed_counts counts = self->feed ? sf_feed_get_counts(self->feed) : (sf_feed_counts){0};
    return json_pack("{sI sI sI ss ss sI sI sI sI sI sI sI}", "id", NUMBER(self->id), "pid",
                     NUMBER(self->pid), "pass", NUMBER(self->pass->id), "dataset",
                     self->pass->dataset->name, "packer", self->packer_name, "rank",
                     NUMBER(self->plan.rank), "world", NUMBER(self->plan.world), "batch_size",
                     NUMBER(self->plan.batch_size), "batches", NUMBER(counts.batches), "records",
                     NUMBER(counts.records), "bytes", NUMBER(counts.bytes), "ring_bytes",
                     NUMBER(counts.ring_bytes));
}

static json_t *memory_facts(sf_pool *pool)
{
    sf_pool_usage usage = sf_pool_get_usage(pool);
    return json_pack("{sI sI sI sI sI}", "passes", NUMBER(usage.passes), "rings",
                     NUMBER(usage.rings), "recycled", NUMBER(usage.recycled), "limit",
                     NUMBER(usage.limit), "recycle_limit", NUMBER(usage.recycle_limit));
}

json_t *status_of_daemon(daemon_state *daemon)
{
    json_t *datasets = json_object(), *passes = json_array(), *readers = json_array();
    for (size_t i = 0; i < daemon->config->datasets.count; i++)
        datasets = merged(datasets, dataset_facts(daemon, &daemon->config->datasets.at[i]));
    for (const pass *each = daemon->passes; each; each = each->next)
        passes = appended(passes, summary(each));
    for (const reader *each = daemon->readers; each; each = each->next)
        readers = appended(readers, reader_facts(each));
    const sf_error *outcome = &daemon->reload_outcome;
    return json_pack(
        "{ss sI so sf sI ss sb s{sI sb ss?} so so so so}", "version", SF_VERSION, "pid",
        NUMBER(getpid()), "socket", any_bytes(listener_path(daemon)), "uptime_seconds",
        sf_seconds_since(daemon->started_ns), "threads", NUMBER(daemon->config->threads), "parser",
        sf_parser_kind(daemon->config->portable_parser), "gpu_kernels", sf_gpu_has_kernels(),
        "reloads", "ended", NUMBER(daemon->reloads_ended), "under_way", daemon->reload != NULL,
        "error", outcome->result == SF_OK ? NULL : outcome->message, "memory",
        memory_facts(daemon->pool), "datasets", datasets, "passes", passes, "readers", readers);
}
