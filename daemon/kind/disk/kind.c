#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "daemon/kind/balance_option.h"
#include "daemon/kind/disk/load.h"
#include "daemon/kind/disk/outline.h"
#include "daemon/kind/feature_columns.h"
#include "pack/fit.h"

/* ---- Status ---- */

static const sf_load_stats *lock_stats(pass *base, uint64_t *bytes)
{
    disk_pass *self = disk_of(base);
    *bytes = base->state == PASS_READY
                 ? self->disk.tracker.used + pass_features_bytes(&self->features)
                 : 0;
    pthread_mutex_lock(&self->fill.lock);
    return &self->fill.sink.load_stats;
}

static void unlock_stats(pass *base)
{
    pthread_mutex_unlock(&disk_of(base)->fill.lock);
}

/* As a reader of all records would have it, were they one part. */
static json_t *shuffle_to_json(const disk_pass *self)
{
    sf_slice_order order = {.slicing = self->slicing, .shuffle = true};
    if (!sf_slice_order_cut(&order, (sf_slice){0, self->outline.records}, NULL, 0))
        return NULL;
    sf_window_plan first = sf_slice_order_window(&order, 0, 0);
    uint64_t batch_size = pass_usual_batch_size(&self->base);
    sf_window_counts counts = sf_window_cache_counts(self->windows);
    json_t *all =
        OBJECT({"window", count_to_json(self->slicing.window)},
               {"window_bytes", count_to_json(first.order.size * disk_record_bytes(self))},
               {"slice", count_to_json(first.slice ? first.slice : first.order.size)},
               {"slices", count_to_json(first.slices)},
               {"parts", count_to_json(sf_max(self->part_files.count, 1))},
               {"batch_size", count_to_json(batch_size)},
               {"variance_ratio", json_real(sf_slice_order_variance_ratio(&order, batch_size))},
               {"windows_read", count_to_json(counts.reads)},
               {"bytes_in_memory", count_to_json(counts.bytes)});
    free(order.parts);
    return all;
}

static json_t *describe(pass *base)
{
    const disk_pass *self = disk_of(base);
    if (base->state != PASS_READY)
        return json_object();
    return json_merged(OBJECT({"records", count_to_json(self->outline.records)},
                              {"disk_bytes", count_to_json(self->disk.bytes)},
                              {"shuffle", shuffle_to_json(self)}),
                       pass_features_describe(&self->features));
}

/* ---- Keys ---- */

typedef struct {
    const sf_key_fields *fields;
    sf_local_counter *counter;
} key_visit;

static sf_result count_keys(void *context, const sf_listed_block *listed, sf_error *error)
{
    const key_visit *visit = context;
    return sf_count_block_keys(listed->block, visit->fields, visit->counter, error);
}

static sf_result scan_block(const sf_key_source *source, size_t part, sf_local_counter *counter,
                            sf_error *error)
{
    const sf_block_list *blocks = source->of;
    return blocks->visit(blocks, part, count_keys, &(key_visit){source->choice, counter}, error);
}

static key_scan scan_keys(pass *base)
{
    const disk_pass *self = disk_of(base);
    return (key_scan){.source = {.parts = self->features.records.count,
                                 .ids = self->disk.total.ids,
                                 .scan = scan_block,
                                 .of = &self->features.records,
                                 .choice = &base->dataset->key_fields},
                      .lanes_take_memory = true};
}

/* ---- Reading ---- */

/* A stored format. */
static uint64_t digest_of_shuffle(const disk_pass *self)
{
    uint64_t digest = XXH64(&self->slicing, sizeof self->slicing, 0);
    for (size_t i = 0; i < self->part_files.count; i++)
        digest =
            XXH64(&self->disk.files[self->part_files.at[i]].first_record, sizeof(uint64_t), digest);
    return digest;
}

static sf_result open_cursor(disk_pass *self, const reader_params *params, reader_source *source,
                             reader_rows *rows, sf_error *error)
{
    pass *base = &self->base;
    SF_TRY(reader_source_choose_phase(source, params, base->dataset, error));
    SF_TRY(pass_features_rows(&self->features, base, &self->outline, params, rows, error));
    const sf_members *members = rows->subset.members;
    uint64_t positions = members ? members->count : self->outline.records;
    source->fingerprint =
        base->fingerprint + rows->digest + (params->shuffle ? digest_of_shuffle(self) : 0);
    SF_TRY(reader_source_plan(source, params, positions, error));
    SF_TRY(sf_plan_check(&source->plan, positions, error));
    source->plan.selects_whole_steps = params->balance;
    sf_disk_cursor_spec spec = {
        .cache = self->windows,
        .rows = {&self->disk, rows->split, rows->sequences ? members : NULL},
        .slicing = self->slicing,
        .part_files = self->part_files.at,
        .part_count = self->part_files.count,
        .is_numbered =
            params->index || params->negatives || params->seen || self->features.history_count,
        .pool = source->pool};
    SF_TRY(
        sf_disk_cursor_new(&spec, &source->plan, &source->cursor, &source->variance_ratio, error));
    if (params->balance)
        SF_TRY(balance_option_add(&self->features, base, params, rows, source, error));
    return base->fit.stored ? sf_columns_add_fit(&source->columns, &base->dataset->schema,
                                                 &base->fit.applier, error)
                            : SF_OK;
}

static sf_result open_rows(pass *base, const reader_params *params, reader_source *source,
                           sf_error *error)
{
    return open_cursor(disk_of(base), params, source, &(reader_rows){0}, error);
}

static sf_result open_reader(pass *base, const reader_params *params, reader_source *source,
                             sf_error *error)
{
    reader_rows rows;
    SF_TRY(open_cursor(disk_of(base), params, source, &rows, error));
    return feature_columns_add(&disk_of(base)->features, base, params, &rows, source, error);
}

/* ---- The end ---- */

static void stop(pass *base, sf_task *done)
{
    if (disk_of(base)->windows)
        sf_window_cache_end(disk_of(base)->windows, base->daemon->workers, done);
    else
        sf_workers_submit(base->daemon->workers, done);
}

static void free_records(pass *base)
{
    disk_pass *self = disk_of(base);
    sf_disk_fill_free(&self->fill);
    sf_disk_free(&self->disk);
    pass_features_free(&self->features);
    sf_blocks_free(&self->outline);
    free(self->part_files.at);
    free(self->sorted_fields);
}

const pass_kind kind_disk = {
    .mode = {.name = "disk",
             .noun = "a dataset on disk",
             .capabilities =
                 HAS_SLOTS | HAS_INDEX | HAS_KEYS | HAS_EVENTS | STAYS_IN_CACHE | CAN_BE_MIXED},
    .size = sizeof(disk_pass),
    .init = disk_init,
    .start = disk_start,
    .cancel = disk_cancel,
    .lock_stats = lock_stats,
    .unlock_stats = unlock_stats,
    .describe = describe,
    .open = open_reader,
    .open_rows = open_rows,
    .scan_keys = scan_keys,
    .stop = stop,
    .free_records = free_records,
};
