#include "daemon/status/status.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "daemon/auth/access.h"
#include "daemon/config/plugin_command.h"
#include "daemon/kind/graph.h"
#include "daemon/pass/eviction.h"
#include "daemon/reader/bottleneck.h"
#include "daemon/server/listener.h"
#include "daemon/server/metrics.h"
#include "daemon/table/working_set.h"

#define NUMBER(value) ((json_int_t)(value))
#define SECONDS(ns) ((double)(ns) / SF_SECOND)

/* A pass may have a million; its description lists them all. */
enum {
    FILES_IN_STATUS = 16
};

static json_t *any_bytes(const char *text)
{
    char escaped[2 * PATH_MAX];
    return text ? json_string(sf_escape(escaped, sizeof escaped, text, strlen(text))) : json_null();
}

static const char *message_of(const sf_error *error)
{
    return error->result == SF_OK ? NULL : error->message;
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

/* If memory runs out in a key, jansson leaves a hole and reports success. */
char *status_text(json_t *json)
{
    errno = 0;
    char *text = json_dumps(json, JSON_COMPACT | JSON_ENCODE_ANY);
    if (errno == ENOMEM) {
        free(text);
        text = NULL;
    }
    json_decref(json);
    return text;
}

/* ---- A pass ---- */

static const struct {
    const char *key;
    size_t offset;
} stats_counts[] = {
    {"headers", offsetof(sf_parse_stats, headers)},
    {"continued", offsetof(sf_parse_stats, continued)},
    {"unknown_tokens", offsetof(sf_parse_stats, unknown_tokens)},
    {"sampled_out", offsetof(sf_parse_stats, sampled_out)},
    {"no_ids", offsetof(sf_parse_stats, no_ids)},
    {"text_bytes", offsetof(sf_parse_stats, bytes)},
    {"lines", offsetof(sf_parse_stats, lines)},
    {"records", offsetof(sf_parse_stats, records)},
    {"blank", offsetof(sf_parse_stats, blank)},
    {"rejected", offsetof(sf_parse_stats, rejected)},
};

static uint64_t count_of(const sf_parse_stats *stats, size_t index)
{
    return *(const uint64_t *)((const char *)stats + stats_counts[index].offset);
}

static json_t *counts(const sf_parse_stats *stats)
{
    json_t *facts = json_object();
    for (size_t i = 0; i < SF_COUNT(stats_counts); i++)
        facts = merged(facts, json_pack("{sI}", stats_counts[i].key, NUMBER(count_of(stats, i))));
    return facts;
}

static json_t *slot_facts(const sf_slot *slot, const sf_block *layout)
{
    json_t *shape = slot->dense ? json_array() : json_null();
    for (uint32_t i = 0; i < slot->rank; i++)
        shape = appended(shape, json_integer(slot->shape[i] ? NUMBER(slot->shape[i]) : -1));
    bool has_largest = layout && slot->used && slot->kind == SF_IDS;
    return json_pack("{ss sb ss sb so so}", "name", slot->name, "computed", slot->computed, "type",
                     sf_kind_name(slot->kind), "used", slot->used, "shape", shape, "max_id",
                     has_largest ? json_sprintf("%" PRIu64, sf_block_largest(layout)[slot->field])
                                 : json_null());
}

static json_t *repair_facts(const sf_slot *written, const sf_parse_stats *total)
{
    bool has_any = written && written->used && written->field < total->value_stats.count;
    sf_value_stats value_stats =
        has_any ? total->value_stats.at[written->field] : (sf_value_stats){0};
    return json_pack("{sI sI sI sI}", "filled", NUMBER(value_stats.filled), "cut",
                     NUMBER(value_stats.cut), "dropped", NUMBER(value_stats.dropped), "wrapped",
                     NUMBER(value_stats.wrapped));
}

/* A graph's first field has a name of its own in its lines. */
static const sf_slot *written_slot(const dataset_config *dataset, const sf_slot *served)
{
    bool is_node = dataset->graph && served == dataset->schema.slots.at;
    return is_node ? dataset->input_schema.by_field[SF_ENDS_FIELD]
                   : sf_schema_find(&dataset->input_schema, served->name);
}

/* By slot, of those that have any. */
static json_t *altered_facts(const dataset_config *dataset, const sf_parse_stats *total)
{
    json_t *wrapped = json_object(), *dropped = json_object();
    for (size_t field = 0;
         field < sf_min(total->value_stats.count, dataset->input_schema.field_count); field++) {
        sf_value_stats value_stats = total->value_stats.at[field];
        bool is_node = dataset->graph && field == SF_ENDS_FIELD;
        const char *name = is_node ? SF_NODE_SLOT : dataset->input_schema.by_field[field]->name;
        if (value_stats.wrapped)
            wrapped = merged(wrapped, json_pack("{sI}", name, NUMBER(value_stats.wrapped)));
        if (value_stats.dropped)
            dropped = merged(dropped, json_pack("{sI}", name, NUMBER(value_stats.dropped)));
    }
    return json_pack("{so so}", "wrapped_ids", wrapped, "dropped_gaps", dropped);
}

static json_t *bad_lines(const sf_parse_stats *stats, size_t most)
{
    json_t *lines = json_array();
    for (size_t i = 0; i < sf_min(stats->bad.count, most); i++)
        lines = appended(lines, json_pack("{sI ss}", "line", NUMBER(stats->bad.at[i].line),
                                          "reason", stats->bad.at[i].reason));
    return lines;
}

static json_t *file_facts(const sf_file *file, const sf_parse_stats *stats)
{
    return merged(json_pack("{so sI so}", "path", any_bytes(file->path), "bytes",
                            NUMBER(file->bytes), "bad_lines", bad_lines(stats, 1)),
                  counts(stats));
}

/* The same with all bad lines, printed: to build and dump a tree takes several times as long. */
static bool print_file_facts(FILE *out, const sf_file *file, const sf_parse_stats *stats)
{
    char *path = status_text(any_bytes(file->path)), *bad = status_text(bad_lines(stats, SIZE_MAX));
    bool printed = path && bad &&
                   fprintf(out, "{\"path\":%s,\"bytes\":%" PRIu64 ",\"bad_lines\":%s", path,
                           file->bytes, bad) > 0;
    for (size_t i = 0; printed && i < SF_COUNT(stats_counts); i++)
        printed = fprintf(out, ",\"%s\":%" PRIu64, stats_counts[i].key, count_of(stats, i)) > 0;
    free(path);
    free(bad);
    return printed && fputc('}', out) != EOF;
}

/* With at most `most` of its files: those from the one that is being read. */
static json_t *load_stats_facts(const sf_load_stats *load_stats, size_t most)
{
    size_t count = load_stats->files ? load_stats->files->list.count : 0,
           shown = sf_min(most, count);
    size_t first =
        load_stats->first_unread < count ? sf_min(load_stats->first_unread, count - shown) : 0;
    json_t *files = json_array();
    for (size_t i = first; i < first + shown; i++)
        files =
            appended(files, file_facts(&load_stats->files->list.at[i], &load_stats->file_stats[i]));
    return merged(
        counts(&load_stats->total),
        json_pack("{sI sI ss? ss? s{sf sf sf} so}", "ranks_left_behind",
                  NUMBER(load_stats->left_behind), "retries", NUMBER(load_stats->retries),
                  "last_retry", load_stats->retries ? load_stats->last_retry.message : NULL,
                  "slowest", bottleneck_of_load(load_stats), "seconds", "command",
                  SECONDS(sf_stopwatch_read(&load_stats->time, SF_LOAD_COMMAND)), "parse",
                  SECONDS(sf_stopwatch_read(&load_stats->time, SF_LOAD_PARSE)), "max_commands",
                  SECONDS(sf_stopwatch_read(&load_stats->time, SF_LOAD_QUEUED)), "files", files));
}

static json_t *cache_facts(const pass *self, const sf_cache_counts *counts)
{
    if (!self->load_spec.cache.folder)
        return json_pack("{sn}", "cache");
    return json_pack("{s{sI sI sI ss?}}", "cache", "hits", NUMBER(counts->hits), "written",
                     NUMBER(counts->written), "warnings", NUMBER(counts->warnings), "last_warning",
                     message_of(&counts->last_warning));
}

static json_t *dropped_facts(sf_dropped dropped)
{
    return json_pack("{sI sI}", "groups", NUMBER(dropped.groups), "records",
                     NUMBER(dropped.records));
}

/* What merging and grouping made of the records that were read. */
static json_t *step_facts(const pass *self)
{
    const sf_memory_pass *contents = &self->contents;
    const sf_merge_counts *counts = &contents->merge.counts;
    if (self->state != PASS_READY || self->stream)
        return json_object();
    json_t *merge =
        self->load_spec.merge_key.kind == SF_BY_NOTHING
            ? json_null()
            : json_pack("{sI sI so so}", "records_read",
                        NUMBER(contents->sink.load_stats.total.records), "merged",
                        NUMBER(counts->merged), "wrong_size", dropped_facts(counts->wrong_size),
                        "conflicting", dropped_facts(counts->conflicting));
    bool has_keys = self->keys.state == KEYS_FOUND;
    return json_pack("{so so sI so so sf}", "keys",
                     has_keys ? json_integer(NUMBER(self->keys.search.keys.count)) : json_null(),
                     "keys_seconds", has_keys ? json_real(self->keys.seconds) : json_null(),
                     "records", NUMBER(contents->blocks.records), "merge", merge, "page_views",
                     self->dataset->pv_batch_size ? json_integer(contents->grouping.groups.count)
                                                  : json_null(),
                     "grouping_seconds", SECONDS(contents->steps_ns));
}

static json_t *cluster_facts(const cluster_state *self)
{
    if (!self->hosts)
        return json_object();
    return json_pack("{s{sI sI sb sb sI}}", "cluster", "host", NUMBER(self->host), "hosts",
                     NUMBER(self->hosts), "committed", self->is_committed, "finished",
                     !self->unfinished, "records", NUMBER(self->records.total));
}

static json_t *summary(pass *self, size_t most_files)
{
    static const char *const states[] = {"loading", "loading", "loading",
                                         "ready",   "failed",  "freeing"};
    sf_progress progress = pass_progress(self);
    uint64_t bytes;
    const sf_load_stats *load_stats = pass_lock_load_stats(self, &bytes);
    json_t *account =
        merged(load_stats_facts(load_stats, most_files), cache_facts(self, &load_stats->cache));
    account = merged(account, altered_facts(self->dataset, &load_stats->total));
    sf_error failure = self->state == PASS_FAILED ? self->error : load_stats->failure;
    pass_unlock_load_stats(self);
    if (self->state == PASS_READY)
        sf_memory_pass_check_maps(&self->contents, &failure);
    json_t *facts = json_pack(
        "{sI ss ss ss sI sI sI sI sI sI sf so ss? ss? sb}", "id", NUMBER(self->id), "dataset",
        self->dataset->name, "mode", self->dataset->is_stream ? "stream" : "memory", "state",
        states[self->state], "readers", NUMBER(self->readers), "bytes", NUMBER(bytes), "file_count",
        NUMBER(progress.total_files), "files_read", NUMBER(progress.files), "file_bytes",
        NUMBER(progress.total_bytes), "file_bytes_read", NUMBER(progress.bytes), "load_seconds",
        self->state < PASS_READY ? sf_seconds_since(self->started_ns) : self->load_seconds,
        "fingerprint",
        self->state == PASS_READY ? json_sprintf("%016" PRIx64, self->fingerprint) : json_null(),
        "error", message_of(&failure), "keys_error", message_of(&self->keys.failure), "outdated",
        self->outdated);
    facts = merged(merged(merged(facts, account), step_facts(self)), cluster_facts(&self->cluster));
    return self->dataset->graph && self->state == PASS_READY ? merged(facts, graph_facts(self))
                                                             : facts;
}

/* A stream's fingerprint is a stored format that leaves the plug-in out, so a checkpoint keeps this
 * beside it. A pass's covers the records themselves. */
static json_t *plugin_digest(const pass *self)
{
    const dataset_config *dataset = self->dataset;
    if (!dataset->is_stream || self->load_spec.format_spec.format != SF_PLUGIN)
        return json_null();
    return json_sprintf("%016" PRIx64, plugin_digest_of(&dataset->plugin));
}

json_t *status_of_pass(pass *self)
{
    const sf_schema *schema = &self->dataset->schema;
    const pass *owner = self->chunk.whole ? self->chunk.whole : self;
    const sf_block *layout = self->state == PASS_READY ? owner->contents.blocks.layout : NULL;
    const sf_slot *uid = self->load_spec.format_spec.rules.uid;
    json_t *slots = json_array();
    const sf_parse_stats *total = &pass_lock_load_stats(self, &(uint64_t){0})->total;
    for (const sf_slot *slot = schema->slots.at; slot < schema->slots.at + schema->slots.count;
         slot++)
        slots = appended(slots, merged(slot_facts(slot, layout),
                                       repair_facts(written_slot(self->dataset, slot), total)));
    pass_unlock_load_stats(self);
    json_t *facts = summary(self, 0);
    json_object_del(facts, "files");
    return merged(facts, json_pack("{so ss? sI so}", "plugin_digest", plugin_digest(self),
                                   "uid_slot", uid ? uid->name : NULL, "max_bad_lines",
                                   NUMBER(self->dataset->load_spec.max_bad_lines), "slots", slots));
}

char *status_of_files(pass *self, size_t first, size_t count)
{
    char *text = NULL;
    size_t bytes;
    FILE *out = open_memstream(&text, &bytes);
    if (!out)
        return NULL;
    bool printed = true;
    const sf_load_stats *load_stats = pass_lock_load_stats(self, &(uint64_t){0});
    for (size_t i = first; printed && i < first + count; i++) {
        static const sf_parse_stats unread; /* a load that awaits room has given up its ledger */
        const sf_parse_stats *stats = load_stats->files ? &load_stats->file_stats[i] : &unread;
        printed = (i == 0 || fputc(',', out) != EOF) &&
                  print_file_facts(out, &self->files.list.at[i], stats);
    }
    pass_unlock_load_stats(self);
    if (fclose(out) == 0 && printed)
        return text;
    free(text);
    return NULL;
}

/* ---- The daemon ---- */

static json_t *dataset_facts(const dataset_config *dataset, const pass *current,
                             const char *failure)
{
    return json_pack("{s{ss? so sI ss?}}", dataset->name, "table", dataset->table, "pass",
                     current ? json_integer(NUMBER(current->id)) : json_null(), "batch_size",
                     NUMBER(dataset->batch_size), "error", failure);
}

/* With the pass that the name means now, and the last failure since. */
static json_t *loaded_dataset_facts(daemon_state *daemon, const char *name)
{
    pass *current;
    const char *failure = NULL;
    for (const pass *each = daemon->passes; each && !failure; each = each->next)
        if (each->listed && each->state == PASS_FAILED && strcmp(each->dataset->name, name) == 0)
            failure = each->error.message;
    pass_by_name(daemon, name, &current, &(sf_error){0});
    return dataset_facts(config_dataset(daemon->config, name, NULL), current, failure);
}

/* Passes are searched only for the datasets that have one, which may be few of very many. */
static json_t *all_dataset_facts(daemon_state *daemon, const peer *who)
{
    const config *settings = daemon->config;
    json_t *datasets = json_object();
    for (size_t i = 0; i < settings->datasets.count; i++)
        if (access_to(settings, who, settings->datasets.at[i].name))
            datasets = merged(datasets, dataset_facts(&settings->datasets.at[i], NULL, NULL));
    for (const pass *each = daemon->passes; each; each = each->next)
        if (each->listed && json_object_get(datasets, each->dataset->name))
            datasets = merged(datasets, loaded_dataset_facts(daemon, each->dataset->name));
    return datasets;
}

static json_t *reader_facts(reader *self)
{
    sf_batch_producer_counts counts = reader_counts(self);
    reader_times times = bottleneck_reader_times(self, counts);
    return json_pack(
        "{sI sI sI sI ss ss sI sI sI sI sI sI sI ss? s{sf sf sf}}", "id", NUMBER(self->id), "pid",
        NUMBER(self->pid), "uid", NUMBER(self->uid), "pass", NUMBER(self->pass->id), "dataset",
        self->pass->dataset->name, "packer", self->packer_name, "rank", NUMBER(self->plan.rank),
        "world", NUMBER(self->plan.world), "batch_size", NUMBER(self->plan.batch_size), "batches",
        NUMBER(counts.batches), "records", NUMBER(counts.records), "bytes", NUMBER(counts.bytes),
        "ring_bytes", NUMBER(counts.ring_bytes), "slowest", bottleneck_of_reader(self, times),
        "seconds", "source", SECONDS(times.source_ns), "pack", SECONDS(times.pack_ns), "trainer",
        SECONDS(times.trainer_ns));
}

static json_t *commit_facts(const sf_commit *commit)
{
    if (!commit->number)
        return json_null();
    return json_pack("{sI so so}", "number", NUMBER(commit->number), "dataset",
                     any_bytes(commit->dataset), "fingerprint",
                     json_sprintf("%016" PRIx64, commit->fingerprint));
}

static json_t *facts_of_table(const daemon_state *daemon, const table_config *settings)
{
    static const table unused;
    const table *self = table_by_name(daemon, settings->name);
    const pass *open;
    self = self ? self : &unused;
    return json_pack(
        "{ss sI sI sb sI sI sI sI so so sb sb ss? ss?}", "id", settings->name, "width",
        NUMBER(settings->spec.width), "state_width", NUMBER(settings->spec.state_width), "frozen",
        settings->spec.frozen, "rows", NUMBER(self->facts.rows), "bytes", NUMBER(self->facts.bytes),
        "steps", NUMBER(self->facts.steps), "ignored_gradients", NUMBER(self->ignored),
        "last_commit", commit_facts(&self->facts.commit), "open_pass",
        working_set_holders(daemon, self, &open) ? json_integer(NUMBER(open->id)) : json_null(),
        "busy", self->gate.taken || self->gate.on_file, "unsaved", table_is_unsaved(self), "error",
        message_of(&self->broken), "save_error", message_of(&self->save_error));
}

static json_t *memory_facts(sf_pool *pool)
{
    sf_pool_usage usage = sf_pool_get_usage(pool);
    return json_pack("{sI sI sI sI sI sI sI sI sI}", "files", NUMBER(usage.files), "buffers",
                     NUMBER(usage.buffers), "passes", NUMBER(usage.passes), "tables",
                     NUMBER(usage.tables), "rings", NUMBER(usage.rings), "streams",
                     NUMBER(usage.streams), "recycled", NUMBER(usage.recycled), "limit",
                     NUMBER(usage.limit), "recycle_limit", NUMBER(usage.recycle_limit));
}

/* Each sees its own budget, and the owner all. */
static json_t *user_facts(daemon_state *daemon, const peer *who)
{
    json_t *all = json_array();
    for (const budget *each = daemon->budgets; each; each = each->next)
        if (!each->is_owners && (peer_is_owner(who) || who->uid == each->uid))
            all =
                appended(all, json_pack("{sI sI sI sI sI}", "id", NUMBER(each->uid), "bytes",
                                        NUMBER(budget_used(each->pool)), "limit",
                                        NUMBER(daemon->config->user_memory_limit), "old_pass_bytes",
                                        NUMBER(eviction_kept_bytes(daemon, each)), "chunks",
                                        NUMBER(each->chunks)));
    return all;
}

/* A refused reload may quote any dataset, so only the owner is shown why. */
static json_t *process_facts(daemon_state *daemon, const peer *who)
{
    size_t connections = 0;
    for (const connection *each = daemon->connections; each; each = each->next)
        connections++;
    return json_pack(
        "{ss sI so ss? sf sI ss sb ss? s{sI sb ss?} so sI sI sI sI}", "version", SF_VERSION, "pid",
        NUMBER(getpid()), "socket", any_bytes(listener_path(daemon)), "metrics",
        metrics_address(daemon), "uptime_seconds", sf_seconds_since(daemon->started_ns), "threads",
        NUMBER(daemon->config->threads), "parser", sf_parser_kind(daemon->config->portable_parser),
        "gpu_kernels", sf_gpu_has_kernels(), "gpu_error", message_of(&daemon->gpu_failure),
        "reloads", "ended", NUMBER(daemon->reloads_ended), "under_way", daemon->reload != NULL,
        "error", peer_is_owner(who) ? message_of(&daemon->reload_outcome) : NULL, "memory",
        memory_facts(daemon->pool), "connections", NUMBER(connections), "loads",
        NUMBER(daemon->counts.loads), "failed_loads", NUMBER(daemon->counts.failed_loads),
        "failed_readers", NUMBER(daemon->counts.failed_readers));
}

json_t *status_of_daemon(daemon_state *daemon, const peer *who)
{
    const config *settings = daemon->config;
    json_t *datasets = all_dataset_facts(daemon, who);
    json_t *passes = json_array(), *readers = json_array();
    for (pass *each = daemon->passes; each; each = each->next)
        if (access_to(settings, who, each->dataset->name))
            passes = appended(passes, summary(each, FILES_IN_STATUS));
    for (reader *each = daemon->readers; each; each = each->next)
        if (access_to(settings, who, each->pass->dataset->name))
            readers = appended(readers, reader_facts(each));
    json_t *tables = json_array();
    for (size_t i = 0; i < settings->tables.count; i++)
        if (access_to_table(&settings->tables.at[i], who))
            tables = appended(tables, facts_of_table(daemon, &settings->tables.at[i]));
    return merged(process_facts(daemon, who),
                  json_pack("{so so so so so}", "users", user_facts(daemon, who), "tables", tables,
                            "datasets", datasets, "passes", passes, "readers", readers));
}
