#include "daemon/kind/memory.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "daemon/core/log.h"
#include "daemon/kind/balance_option.h"
#include "daemon/kind/feature_columns.h"
#include "daemon/pass/eviction.h"
#include "daemon/pass/load.h"
#include "pack/groups.h"
#include "pack/slot_shuffle.h"
#include "plan/group_cursor.h"

static memory_pass *self_of(const pass *base)
{
    return SF_CONTAINER_OF(base, memory_pass, base);
}

/* ---- One host's share of the files ---- */

/* A group's members may be on other hosts, so a share leaves merging to the exchange. */
static void defer_merging(pass *base)
{
    sf_load_spec *spec = &base->load_spec;
    if (spec->may_be_empty && spec->merge_key.kind != SF_BY_NOTHING)
        spec->merge_key = spec->group_key = (sf_group_key){.kind = SF_BY_NOTHING};
}

static bool is_unmerged(const pass *base)
{
    return !base->hosts &&
           base->load_spec.merge_key.kind != base->dataset->load_spec.merge_key.kind;
}

static sf_result keep_share(pass *base, sf_error *error)
{
    const dataset_config *dataset = base->dataset;
    if (dataset->share.hosts)
        self_of(base)->list_digest =
            sf_files_keep_share(&base->files, dataset->share.host, dataset->share.hosts);
    return SF_OK;
}

/* ---- Loading ---- */

/* Where records name their own values, as in JSON, a misspelt name is no error. */
static void log_empty_slots(const memory_pass *self)
{
    const dataset_config *dataset = self->base.dataset;
    const sf_blocks *blocks = sf_memory_pass_blocks(self->records);
    const sf_slot *first = NULL;
    size_t count = 0;
    for (uint32_t field = dataset->schema.field_count; blocks->records && field--;)
        if (sf_block_codes(blocks->layout)[field] == 0 &&
            !dataset->schema.by_field[field]->hidden) {
            first = dataset->schema.by_field[field];
            count++;
        }
    if (first)
        log_warning("dataset '%s': no record has a value for slot '%s'%s", dataset->name,
                    first->name, count > 1 ? ", and others" : "");
}

static void log_ready(memory_pass *self)
{
    pass *base = &self->base;
    const char *name = base->dataset->name;
    log_empty_slots(self);
    const sf_merge_counts *merge = sf_memory_pass_merge_counts(self->records);
    uint64_t no_ids = pass_lock_stats(base)->total.no_ids;
    pass_unlock_stats(base);
    if (no_ids)
        log_warning("dataset '%s': dropped %" PRIu64 " records that have no ids", name, no_ids);
    if (merge->wrong_size.groups || merge->conflicting.groups)
        log_warning("dataset '%s': merging dropped %" PRIu64
                    " groups of the wrong size and %" PRIu64 " that conflict",
                    name, merge->wrong_size.groups, merge->conflicting.groups);
    log_info("dataset '%s': pass %" PRIu64 " has %" PRIu64 " records from %zu %s, in %s and %.2f s",
             name, base->id, sf_memory_pass_blocks(self->records)->records,
             base->hosts ? base->hosts : base->files.list.count, base->hosts ? "hosts" : "files",
             sf_format_size(pass_bytes(base)).text, base->load_seconds);
}

/* Forgets a load that ran out of memory, if eviction can make room for another attempt. Records
 * that came from no file cannot be had again. */
static bool await_room(memory_pass *self)
{
    pass *base = &self->base;
    if (!sf_pool_refused(&base->error) || !base->files.list.count ||
        !eviction_make_room(base->daemon))
        return false;
    sf_memory_pass_free(self->records);
    self->records = NULL;
    self->awaits_room = true;
    base->keys = (key_search){0};
    base->error.result = SF_OK;
    return true;
}

static void end_load(memory_pass *self)
{
    pass *base = &self->base;
    if (await_room(self))
        return;
    if (sf_pool_refused(&base->error)) {
        memory_advice_append(base, pass_lock_stats(base), self->hooks.cost, &base->error);
        pass_unlock_stats(base);
    }
    pass_end_load(base);
    if (base->state == PASS_READY)
        log_ready(self);
}

static void drop_records(async_work *work)
{
    sf_memory_pass_drop_records(SF_CONTAINER_OF(work, memory_pass, base.work)->records);
}

static void on_records_dropped(async_work *work)
{
    end_load(SF_CONTAINER_OF(work, memory_pass, base.work));
}

static void on_keys_searched(key_search *search)
{
    memory_pass *self = SF_CONTAINER_OF(search, memory_pass, base.keys);
    pass *base = &self->base;
    base->error = search->phases.outcome;
    if (base->error.result == SF_OK) {
        end_load(self);
        return;
    }
    if (base->error.result != SF_CANCELLED)
        sf_error_within(&base->error, "finding its keys");
    async_work_run(&base->work, &base->daemon->completion_queue, drop_records, on_records_dropped);
}

static void on_loaded(async_work *work)
{
    memory_pass *self = SF_CONTAINER_OF(work, memory_pass, base.work);
    pass *base = &self->base;
    base->error = *sf_memory_pass_outcome(self->records);
    if (base->error.result != SF_OK) {
        end_load(self);
        return;
    }
    const sf_blocks *blocks = sf_memory_pass_blocks(self->records);
    base->layout = blocks->layout;
    base->records = blocks->records;
    self->features.records = sf_block_list_of(blocks, self->features.splits.labels.at);
    if (self->hooks.loaded)
        self->hooks.loaded(self);
    else
        base->fingerprint = sf_blocks_fingerprint(blocks);
    if (base->dataset->prepares_keys && !is_unmerged(base))
        pass_search_keys(base, base->daemon->pool, on_keys_searched);
    else
        end_load(self);
}

static sf_task *when_loaded(pass *base)
{
    return async_work_prepare(&base->work, &base->daemon->completion_queue, NULL, on_loaded);
}

sf_result memory_create_records(memory_pass *self, sf_error *error)
{
    sf_resources shared = pass_resources(&self->base);
    SF_TRY(sf_memory_pass_new(&shared, &self->base.load_spec, &self->records, error));
    if (self->hooks.add_steps)
        self->hooks.add_steps(self);
    return SF_OK;
}

void memory_close_records(memory_pass *self)
{
    sf_memory_pass_close(self->records, when_loaded(&self->base));
}

static sf_result begin_load(memory_pass *self, sf_error *error)
{
    pass *base = &self->base;
    if (base->cancelled)
        return sf_fail(error, SF_CANCELLED, "the load was cancelled");
    SF_TRY(memory_create_records(self, error));
    SF_TRY(pass_features_add_steps(&self->features, base, self->records, error));
    return sf_memory_pass_load(self->records, &base->files, when_loaded(base), error);
}

void memory_start(pass *base)
{
    if (begin_load(self_of(base), &base->error) != SF_OK)
        end_load(self_of(base));
}

void memory_update(pass *base)
{
    memory_pass *self = self_of(base);
    if (!self->awaits_room || eviction_is_under_way(base->daemon))
        return;
    self->awaits_room = false;
    memory_start(base);
    completion_queue_wake(&base->daemon->completion_queue); /* a reload must hear of a failure */
}

void memory_cancel(pass *base)
{
    if (self_of(base)->records)
        sf_memory_pass_cancel(self_of(base)->records);
}

void memory_free_records(pass *base)
{
    sf_memory_pass_free(self_of(base)->records);
    pass_features_free(&self_of(base)->features);
}

/* ---- Status ---- */

const sf_load_stats *memory_lock_stats(pass *base, uint64_t *bytes)
{
    static const sf_load_stats none;
    sf_memory_pass *records = self_of(base)->records;
    *bytes = base->state == PASS_READY
                 ? sf_memory_pass_bytes(records) + pass_features_bytes(&self_of(base)->features)
                 : 0;
    return records ? sf_memory_pass_lock_stats(records) : &none;
}

void memory_unlock_stats(pass *base)
{
    if (self_of(base)->records)
        sf_memory_pass_unlock_stats(self_of(base)->records);
}

static json_t *dropped_to_json(sf_dropped dropped)
{
    return OBJECT({"groups", count_to_json(dropped.groups)},
                  {"records", count_to_json(dropped.records)});
}

static json_t *merge_to_json(pass *base)
{
    const sf_merge_counts *counts = sf_memory_pass_merge_counts(self_of(base)->records);
    return OBJECT({"records_read", count_to_json(pass_progress(base).records)},
                  {"merged", count_to_json(counts->merged)},
                  {"wrong_size", dropped_to_json(counts->wrong_size)},
                  {"conflicting", dropped_to_json(counts->conflicting)});
}

/* What merging and grouping made of the records that were read. */
json_t *memory_describe(pass *base)
{
    if (base->state != PASS_READY)
        return json_object();
    const sf_memory_pass *records = self_of(base)->records;
    bool merges = base->load_spec.merge_key.kind != SF_BY_NOTHING;
    uint64_t groups = sf_memory_pass_groups(records)->count;
    json_t *all =
        OBJECT({"records", count_to_json(sf_memory_pass_blocks(records)->records)},
               {"merge", merges ? merge_to_json(base) : json_null()},
               {"page_views", base->dataset->pv_batch_size ? count_to_json(groups) : json_null()},
               {"grouping_seconds", seconds_to_json(sf_memory_pass_grouping_ns(records))});
    return json_merged(all, pass_features_describe(&self_of(base)->features));
}

/* ---- Reading ---- */

sf_result memory_check(const pass *base, sf_error *error)
{
    return sf_memory_pass_check_maps(self_of(base)->records, error);
}

key_scan memory_scan_keys(pass *base)
{
    const sf_blocks *blocks = sf_memory_pass_blocks(self_of(base)->records);
    return (key_scan){.source = sf_keys_of_records(blocks, &base->dataset->key_fields)};
}

static uint64_t count_positions(const memory_pass *self, const reader_rows *rows)
{
    return rows->subset.members   ? sf_subset_size(&rows->subset)
           : rows->are_page_views ? sf_memory_pass_groups(self->records)->count
                                  : rows->subset.blocks->records;
}

/* A run of records is only a range of the plan, and needs no list. */
static sf_result open_cursor(memory_pass *self, const reader_rows *rows, reader_source *source,
                             sf_error *error)
{
    const sf_members *members = rows->subset.members;
    sf_plan plan = source->plan;
    SF_TRY(sf_plan_check(&plan, count_positions(self, rows), error));
    if (members && (members->list || members->marked)) {
        SF_TRY(sf_plan_cursor(&plan, NULL, &source->cursor, error));
        return sf_columns_add_subset(&source->columns, &rows->subset, source->pool, error);
    }
    plan.start += members ? members->first : 0;
    plan.stop += members ? members->first : 0;
    return sf_plan_cursor(&plan, rows->subset.blocks, &source->cursor, error);
}

sf_result memory_plan(memory_pass *self, const reader_params *params, reader_source *source,
                      reader_rows *rows, sf_error *error)
{
    const pass *base = &self->base;
    SF_TRY(reader_source_choose_phase(source, params, base->dataset, error));
    SF_TRY(pass_features_rows(&self->features, base, sf_memory_pass_blocks(self->records), params,
                              rows, error));
    rows->are_page_views = source->has_page_views || base->load_spec.format_spec.rules.split_lines;
    uint64_t positions = count_positions(self, rows);
    source->fingerprint = base->fingerprint + (rows->are_page_views ? positions : 0) + rows->digest;
    return reader_source_plan(source, params, positions, error);
}

sf_result memory_select(memory_pass *self, const reader_params *params, reader_source *source,
                        const reader_rows *rows, sf_error *error)
{
    const sf_schema *schema = &self->base.dataset->schema;
    const sf_blocks *blocks = sf_memory_pass_blocks(self->records);
    if (params->balance && rows->are_page_views)
        return sf_fail(error, SF_INVALID, "balance cannot go with the join phase or input_type 1");
    source->plan.selects_whole_steps = params->balance;
    SF_TRY(open_cursor(self, rows, source, error));
    if (params->balance)
        SF_TRY(balance_option_add(&self->features, &self->base, params, rows, source, error));
    if (rows->are_groups)
        SF_TRY(
            sf_columns_add_group_members(&source->columns, self->features.groups.next.at, error));
    const sf_groups *groups = sf_memory_pass_groups(self->records);
    if (rows->are_page_views)
        SF_TRY(
            sf_group_cursor_wrap(blocks, groups->starts, groups->members, &source->cursor, error));
    if (params->n_shuffle_slots)
        SF_TRY(sf_columns_add_slot_shuffle(&source->columns, blocks, schema, params->shuffle_slots,
                                           params->n_shuffle_slots, params->candidates,
                                           params->seed, error));
    else
        source->residency = (sf_residency){.owner = &self->base, .blocks = blocks};
    return feature_columns_add(&self->features, &self->base, params, rows, source, error);
}

sf_result memory_open(pass *base, const reader_params *params, reader_source *source,
                      sf_error *error)
{
    if (is_unmerged(base))
        return sf_fail(
            error, SF_INVALID,
            "this is one host's share, which is merged by slotfeed-exchange: run that first");
    if (base->dataset->share.is_on && params->world > 1)
        return sf_fail(error, SF_INVALID,
                       "this is one host's share, of which ranks would miss records: run "
                       "slotfeed-exchange first, or read it with world 1");
    reader_rows rows;
    SF_TRY(memory_plan(self_of(base), params, source, &rows, error));
    return memory_select(self_of(base), params, source, &rows, error);
}

static sf_result open_rows(pass *base, const reader_params *params, reader_source *source,
                           sf_error *error)
{
    reader_rows rows;
    SF_TRY(memory_plan(self_of(base), params, source, &rows, error));
    return open_cursor(self_of(base), &rows, source, error);
}

const pass_kind kind_memory = {
    .mode = {.name = "memory",
             .noun = "a dataset of records",
             .capabilities = HAS_SLOTS | HAS_INDEX | HAS_KEYS | CAN_GROUP | CAN_SHUFFLE_SLOTS |
                             CAN_EXCHANGE | HAS_EVENTS | CAN_BE_MIXED},
    .size = sizeof(memory_pass),
    .init = defer_merging,
    .prepare = keep_share,
    .start = memory_start,
    .cancel = memory_cancel,
    .update = memory_update,
    .lock_stats = memory_lock_stats,
    .unlock_stats = memory_unlock_stats,
    .describe = memory_describe,
    .check = memory_check,
    .open = memory_open,
    .open_rows = open_rows,
    .scan_keys = memory_scan_keys,
    .free_records = memory_free_records,
};
