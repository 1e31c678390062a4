#include "daemon/pass/describe.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/auth/access.h"
#include "daemon/config/feature/fitted.h"
#include "daemon/config/feature/hidden.h"
#include "daemon/config/format.h"
#include "daemon/pass/describe_transform.h"
#include "daemon/pass/pass_internal.h"

/* A pass may have a million files; only its description lists them all. */
enum {
    FILES_IN_STATUS = 16
};

/* ---- Lines and files ---- */

static const struct {
    const char *name;
    size_t offset;
} line_counts[] = {
    {"headers", offsetof(sf_parse_stats, headers)},
    {"continued", offsetof(sf_parse_stats, continued)},
    {"unknown_tokens", offsetof(sf_parse_stats, unknown_tokens)},
    {"sampled_out", offsetof(sf_parse_stats, sampled_out)},
    {"filtered", offsetof(sf_parse_stats, filtered)},
    {"no_ids", offsetof(sf_parse_stats, no_ids)},
    {"text_bytes", offsetof(sf_parse_stats, bytes)},
    {"lines", offsetof(sf_parse_stats, lines)},
    {"records", offsetof(sf_parse_stats, records)},
    {"blank", offsetof(sf_parse_stats, blank)},
    {"rejected", offsetof(sf_parse_stats, rejected)},
};

static uint64_t line_count(const sf_parse_stats *stats, size_t nth)
{
    return *(const uint64_t *)((const char *)stats + line_counts[nth].offset);
}

static json_t *line_counts_to_json(const sf_parse_stats *stats)
{
    json_member members[SF_COUNT(line_counts) + 1] = {0};
    for (size_t i = 0; i < SF_COUNT(line_counts); i++)
        members[i] = (json_member){line_counts[i].name, count_to_json(line_count(stats, i))};
    return members_to_json(members);
}

static json_t *bad_lines_to_json(const sf_parse_stats *stats, size_t most)
{
    json_t *lines = json_array();
    for (size_t i = 0; i < sf_min(stats->bad.count, most); i++) {
        const sf_bad_line *bad = &stats->bad.at[i];
        lines = json_appended(lines, OBJECT({"line", count_to_json(bad->line)},
                                            {"reason", json_string(bad->reason)}));
    }
    return lines;
}

static json_t *file_to_json(const sf_file *file, const sf_parse_stats *stats)
{
    json_t *head =
        OBJECT({"path", bytes_to_json(file->path)}, {"bytes", count_to_json(file->bytes)},
               {"bad_lines", bad_lines_to_json(stats, 1)});
    return json_merged(head, line_counts_to_json(stats));
}

/* The same with all bad lines, printed: to build and dump a tree takes several times as long. */
static bool print_file(FILE *out, const sf_file *file, const sf_parse_stats *stats)
{
    char *path = json_to_text(bytes_to_json(file->path));
    char *bad = json_to_text(bad_lines_to_json(stats, SIZE_MAX));
    bool printed = path && bad &&
                   fprintf(out, "{\"path\":%s,\"bytes\":%" PRIu64 ",\"bad_lines\":%s", path,
                           file->bytes, bad) > 0;
    for (size_t i = 0; printed && i < SF_COUNT(line_counts); i++)
        printed = fprintf(out, ",\"%s\":%" PRIu64, line_counts[i].name, line_count(stats, i)) > 0;
    free(path);
    free(bad);
    return printed && fputc('}', out) != EOF;
}

char *pass_describe_files(pass *self, size_t first, size_t count)
{
    char *text = NULL;
    size_t bytes;
    FILE *out = open_memstream(&text, &bytes);
    if (!out)
        return NULL;
    bool printed = true;
    const sf_load_stats *stats = pass_lock_stats(self);
    for (size_t i = first; printed && i < first + count; i++) {
        static const sf_parse_stats unread; /* a load that will start again has dropped its stats */
        const sf_parse_stats *of_file = stats->files ? &stats->file_stats[i] : &unread;
        printed =
            (i == 0 || fputc(',', out) != EOF) && print_file(out, &self->files.list.at[i], of_file);
    }
    pass_unlock_stats(self);
    if (fclose(out) == 0 && printed)
        return text;
    free(text);
    return NULL;
}

/* ---- A load ---- */

const char *bottleneck_of_load(const sf_load_stats *stats)
{
    uint64_t command = sf_stopwatch_read(&stats->time, SF_LOAD_COMMAND);
    uint64_t parse = sf_stopwatch_read(&stats->time, SF_LOAD_PARSE);
    if (sf_stopwatch_read(&stats->time, SF_LOAD_QUEUED) > sf_max(command, parse))
        return "max_commands";
    return command > parse ? "command" : parse ? "parse" : NULL;
}

/* At most `most` of them, from the one that is being read. */
static json_t *files_to_json(const sf_load_stats *stats, size_t most)
{
    size_t count = stats->files ? stats->files->list.count : 0;
    size_t shown = sf_min(most, count);
    size_t first = stats->first_unread < count ? sf_min(stats->first_unread, count - shown) : 0;
    json_t *files = json_array();
    for (size_t i = first; i < first + shown; i++)
        files =
            json_appended(files, file_to_json(&stats->files->list.at[i], &stats->file_stats[i]));
    return files;
}

static json_t *cache_to_json(const sf_cache_counts *cache)
{
    return OBJECT({"hits", count_to_json(cache->hits)}, {"written", count_to_json(cache->written)},
                  {"warnings", count_to_json(cache->warnings)},
                  {"last_warning", error_to_json(&cache->last_warning)});
}

static json_t *load_to_json(const pass *self, const sf_load_stats *stats, size_t most_files)
{
    const sf_stopwatch *time = &stats->time;
    json_t *seconds =
        OBJECT({"command", seconds_to_json(sf_stopwatch_read(time, SF_LOAD_COMMAND))},
               {"parse", seconds_to_json(sf_stopwatch_read(time, SF_LOAD_PARSE))},
               {"max_commands", seconds_to_json(sf_stopwatch_read(time, SF_LOAD_QUEUED))});
    json_t *cache = self->load_spec.cache.folder ? cache_to_json(&stats->cache) : json_null();
    return json_merged(
        line_counts_to_json(&stats->total),
        OBJECT({"ranks_left_behind", count_to_json(stats->left_behind)},
               {"retries", count_to_json(stats->retries)},
               {"last_retry", text_to_json(stats->retries ? stats->last_retry.message : NULL)},
               {"slowest", text_to_json(bottleneck_of_load(stats))}, {"seconds", seconds},
               {"files", files_to_json(stats, most_files)}, {"cache", cache}));
}

/* ---- Slots ---- */

static sf_value_stats value_stats_of(const dataset_config *dataset, const sf_slot *served,
                                     const sf_parse_stats *total)
{
    const sf_slot *input = dataset->mode->input_slot
                               ? dataset->mode->input_slot(dataset, served)
                               : sf_schema_find(&dataset->input_schema, served->name);
    bool has_any = input && input->used && input->field < total->value_stats.count;
    return has_any ? total->value_stats.at[input->field] : (sf_value_stats){0};
}

static json_t *id_to_json(uint64_t id)
{
    return json_sprintf("%" PRIu64, id);
}

json_t *slot_describe(const sf_slot *slot)
{
    json_t *shape = slot->dense ? json_array() : json_null();
    for (uint32_t i = 0; i < slot->rank; i++)
        shape =
            json_appended(shape, slot->shape[i] ? count_to_json(slot->shape[i]) : json_integer(-1));
    return OBJECT({"name", json_string(slot->name)}, {"computed", json_boolean(slot->computed)},
                  {"type", json_string(slot->is_mask ? "bool" : sf_kind_name(slot->kind))},
                  {"used", json_boolean(sf_slot_is_served(slot))}, {"shape", shape},
                  {"max_id", json_null()});
}

/* The largest id that a fit or a cross can give; of any other slot, the largest in the pass. */
static bool find_max_id(const pass *self, const sf_slot *slot, uint64_t *id)
{
    const dataset_config *dataset = self->dataset;
    uint32_t place = (uint32_t)(slot - dataset->schema.slots.at);
    const sf_fitted_slot *fitted = fitted_find(dataset, place);
    uint64_t modulo = 0;
    if (self->state != PASS_READY || !slot->used || slot->kind != SF_IDS)
        return false;
    if (slot_key(dataset, place, "cross"))
        cfg_id((json_node){.value = slot_key(dataset, place, "modulo")}, &modulo, &(sf_error){0});
    *id = self->layout ? sf_block_largest(self->layout)[slot->field] : 0;
    if (fitted && self->fit.stored)
        *id = sf_max(
            *id, sf_fit_max_id(&self->fit.stored->fit,
                               self->fit.applier.entries[fitted - dataset->features.fitted.at]));
    else if (modulo)
        *id = sf_max(*id, modulo - 1);
    if (fitted || modulo)
        *id = sf_max(*id, slot_default(dataset, place, 0).id);
    return self->layout || fitted || modulo;
}

static json_t *vocabulary_to_json(const pass *self, const sf_slot *slot)
{
    const dataset_config *dataset = self->dataset;
    const sf_fitted_slot *fitted =
        fitted_find(dataset, (uint32_t)(slot - dataset->schema.slots.at));
    if (self->state != PASS_READY || !self->fit.stored || !fitted || fitted->kind != SF_VOCABULARY)
        return json_object();
    size_t nth = (size_t)(fitted - dataset->features.fitted.at);
    return OBJECT({"vocabulary", json_string(self->fit.applier.entries[nth]->name)},
                  {"unknown", count_to_json(self->fit.applier.unknown[nth])});
}

static json_t *slot_to_json(const pass *self, const sf_slot *slot, sf_value_stats values)
{
    uint64_t id;
    json_t *counts = OBJECT(
        {"max_id", find_max_id(self, slot, &id) ? id_to_json(id) : json_null()},
        {"filled", count_to_json(values.filled)}, {"cut", count_to_json(values.cut)},
        {"dropped", count_to_json(values.dropped)}, {"wrapped", count_to_json(values.wrapped)});
    counts = json_merged(counts, transform_describe(self->dataset, slot, false));
    return json_merged(json_merged(slot_describe(slot), counts), vocabulary_to_json(self, slot));
}

json_t *pass_describe_ids(const pass *self, const sf_slot *slot)
{
    uint64_t id;
    return json_merged(
        OBJECT({"max_id", find_max_id(self, slot, &id) ? id_to_json(id) : json_null()}),
        vocabulary_to_json(self, slot));
}

json_t *pass_describe_origin(pass *side, const sf_slot *slot)
{
    const sf_array *miss = &side->dataset->features.miss.fields.at[slot->field];
    uint64_t id;
    bool has_ids = find_max_id(side, slot, &id);
    for (size_t i = 0; has_ids && i < sf_array_count(miss); i++)
        id = sf_max(id, sf_array_ids(miss)[i]);
    sf_value_stats values = value_stats_of(side->dataset, slot, &pass_lock_stats(side)->total);
    pass_unlock_stats(side);
    json_t *all = OBJECT({"pass", count_to_json(side->id)},
                         {"max_id", has_ids ? id_to_json(id) : json_null()},
                         {"filled", count_to_json(values.filled)},
                         {"width", count_to_json(sf_slot_is_fixed(slot) ? slot->width : 1)});
    return json_merged(json_merged(all, transform_describe(side->dataset, slot, true)),
                       vocabulary_to_json(side, slot));
}

static json_t *features_to_json(const pass *self)
{
    const dataset_config *dataset = self->dataset;
    const feature_config *features = &dataset->features;
    json_t *joins = json_array();
    for (size_t i = 0; i < features->joins.count; i++)
        joins = json_appended(
            joins, OBJECT({"on", json_string(slot_at(dataset, features->joins.at[i].on)->name)},
                          {"dataset", json_string(features->joins.at[i].dataset)},
                          {"lookups", count_to_json(self->join_counts[i].lookups)},
                          {"misses", count_to_json(self->join_counts[i].misses)}));
    const sf_fit_header *fit =
        self->state == PASS_READY && self->fit.stored ? self->fit.stored->fit.header : NULL;
    json_t *splits = json_object();
    for (size_t i = 0; i < features->splits.count; i++)
        splits = json_merged(splits, OBJECT({features->splits.at[i].name, json_null()}));
    return OBJECT(
        {"joins", joins}, {"downsampled", json_boolean(features->downsampling.is_on)},
        {"splits", splits},
        {"fit",
         fit ? OBJECT(
                   {"file", features->fit_file ? bytes_to_json(features->fit_file) : json_null()},
                   {"split", text_to_json(features->fit_split == SF_NO_SPLIT
                                              ? NULL
                                              : features->splits.at[features->fit_split].name)},
                   {"records", count_to_json(fit->records)},
                   {"checksum", digest_to_json(fit->checksum)},
                   {"is_new", json_boolean(self->fit.step.done)})
             : json_null()});
}

/* By slot, of those that have any. */
static json_t *altered_values_to_json(const dataset_config *dataset, const sf_parse_stats *total)
{
    json_t *wrapped = json_object(), *dropped = json_object();
    for (uint32_t field = 0; total->value_stats.count && field < dataset->schema.field_count;
         field++) {
        const sf_slot *slot = dataset->schema.by_field[field];
        sf_value_stats values =
            slot->hidden ? (sf_value_stats){0} : value_stats_of(dataset, slot, total);
        if (values.wrapped)
            wrapped = json_merged(wrapped, OBJECT({slot->name, count_to_json(values.wrapped)}));
        if (values.dropped)
            dropped = json_merged(dropped, OBJECT({slot->name, count_to_json(values.dropped)}));
    }
    return OBJECT({"wrapped_ids", wrapped}, {"dropped_gaps", dropped});
}

/* ---- A pass ---- */

static json_t *keys_to_json(const pass *self)
{
    if (self->state != PASS_READY || !pass_can(self, HAS_KEYS))
        return json_object();
    const sf_keys *keys = key_search_result(&self->keys);
    return OBJECT({"keys", keys ? count_to_json(keys->count) : json_null()},
                  {"keys_seconds", keys ? json_real(self->keys.seconds) : json_null()});
}

static json_t *summary(pass *self, size_t most_files)
{
    static const char *const states[] = {
        [PASS_LISTING] = "loading", [PASS_LOADING] = "loading", [PASS_READY] = "ready",
        [PASS_FAILED] = "failed",   [PASS_FREEING] = "freeing",
    };
    const sf_load_stats *stats = pass_lock_stats(self);
    json_t *load = json_merged(load_to_json(self, stats, most_files),
                               altered_values_to_json(self->dataset, &stats->total));
    sf_error failure = self->state == PASS_FAILED ? self->error : stats->failure;
    pass_unlock_stats(self);

    bool is_ready = self->state == PASS_READY;
    if (is_ready && self->kind->check)
        self->kind->check(self, &failure);
    sf_progress progress = pass_progress(self);
    double seconds =
        pass_is_loading(self) ? sf_seconds_since(self->started_ns) : self->load_seconds;
    json_t *all = OBJECT(
        {"id", count_to_json(self->id)}, {"dataset", json_string(self->dataset->name)},
        {"mode", json_string(self->dataset->mode->name)},
        {"state", json_string(states[self->state])},
        {"readers", count_to_json(pass_count_refs(self, PASS_READER))},
        {"bytes", count_to_json(pass_bytes(self))},
        {"file_count", count_to_json(progress.total_files)},
        {"files_read", count_to_json(progress.files)},
        {"file_bytes", count_to_json(progress.total_bytes)},
        {"file_bytes_read", count_to_json(progress.bytes)}, {"load_seconds", json_real(seconds)},
        {"fingerprint", is_ready ? digest_to_json(self->fingerprint) : json_null()},
        {"error", error_to_json(&failure)}, {"keys_error", error_to_json(&self->keys.last_failure)},
        {"outdated", json_boolean(self->outdated)});
    all = json_merged(json_merged(all, load),
                      json_merged(keys_to_json(self), features_to_json(self)));
    return self->kind->describe ? json_merged(all, self->kind->describe(self)) : all;
}

/* A fingerprint that is made of files is a stored format that leaves the format's own code out, so
 * a checkpoint keeps this beside it. Any other fingerprint covers the records themselves. */
static json_t *plugin_digest(const pass *self)
{
    uint64_t digest;
    bool has_one = pass_can(self, REREADS_FILES) && format_config_digest(self->dataset, &digest);
    return has_one ? digest_to_json(digest) : json_null();
}

json_t *pass_describe_slots(pass *self)
{
    const dataset_config *dataset = self->dataset;
    json_t *slots = json_array();
    const sf_parse_stats *total = &pass_lock_stats(self)->total;
    for (size_t i = 0; i < dataset->schema.slots.count; i++) {
        const sf_slot *slot = &dataset->schema.slots.at[i];
        sf_value_stats values = value_stats_of(dataset, slot, total);
        if (slot->name[0] != '@')
            slots = json_appended(slots, slot_to_json(self, slot, values));
    }
    pass_unlock_stats(self);
    return slots;
}

json_t *pass_describe(pass *self)
{
    const dataset_config *dataset = self->dataset;
    json_t *slots =
        (self->kind->describe_slots ? self->kind->describe_slots : pass_describe_slots)(self);
    const sf_slot *uid = self->load_spec.format_spec.rules.uid;
    json_t *all = summary(self, 0);
    json_object_del(all, "files");
    return json_merged(all,
                       OBJECT({"plugin_digest", plugin_digest(self)},
                              {"uid_slot", text_to_json(uid ? uid->name : NULL)},
                              {"max_bad_lines", count_to_json(dataset->load_spec.max_bad_lines)},
                              {"slots", slots}));
}

/* ---- All passes ---- */

static json_t *dataset_to_json(const dataset_config *dataset, const pass *current,
                               const char *failure)
{
    json_t *members = OBJECT({"table", text_to_json(dataset->table)},
                             {"pass", current ? count_to_json(current->id) : json_null()},
                             {"batch_size", count_to_json(dataset->batch_size)},
                             {"error", text_to_json(failure)});
    return OBJECT({dataset->name, members});
}

/* With the pass that the name means now, and the last failure since. */
static json_t *loaded_dataset_to_json(daemon_context *daemon, const char *name)
{
    const char *failure = NULL;
    pass *each, *current;
    PASS_FOREACH (each, daemon)
        if (!failure && each->published && each->state == PASS_FAILED &&
            strcmp(each->dataset->name, name) == 0)
            failure = each->error.message;
    pass_by_name(daemon, name, &current, &(sf_error){0});
    return dataset_to_json(config_dataset(daemon->config, name, NULL), current, failure);
}

json_t *passes_describe(daemon_context *daemon, const peer *who)
{
    const config *settings = daemon->config;
    json_t *datasets = json_object(), *passes = json_array();
    for (size_t i = 0; i < settings->datasets.count; i++)
        if (access_to(settings, who, settings->datasets.at[i].name))
            datasets =
                json_merged(datasets, dataset_to_json(&settings->datasets.at[i], NULL, NULL));
    pass *each;
    PASS_FOREACH (each, daemon) { /* only a few of very many datasets may have one */
        const char *name = each->dataset->name;
        if (each->published && json_object_get(datasets, name))
            datasets = json_merged(datasets, loaded_dataset_to_json(daemon, name));
        if (access_to(settings, who, name))
            passes = json_appended(passes, summary(each, FILES_IN_STATUS));
    }
    return OBJECT({"datasets", datasets}, {"passes", passes},
                  {"loads", count_to_json(daemon->passes->loads)},
                  {"failed_loads", count_to_json(daemon->passes->failed_loads)});
}
