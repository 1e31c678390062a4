#include "feature/seen.h"

#include <stdlib.h>

#include "base/sort.h"
#include "feature/split.h"
#include "feature/unknown_keys.h"
#include "memory/tracker.h"

#define PREFETCH_DISTANCE 16

/* One sweep over a field, a block at a time. */
typedef struct field_scan field_scan;
struct field_scan {
    sf_record_set set;
    uint32_t field;
    sf_tracker tracker;
    sf_array array;
    SF_VEC(const char *) records;
    sf_result (*use)(field_scan *scan, const sf_listed_block *listed, sf_error *error);

    /* For `use`. */
    sf_key_table *table;
    sf_seen *seen;
    const sf_item_sampler *sampler;
    bool has_vocabulary;
};

static void open_scan(field_scan *self, sf_record_set set, uint32_t field, sf_pool *pool)
{
    sf_growth_hook *hook = &self->tracker.growth_hook;
    *self = (field_scan){.set = set,
                         .field = field,
                         .tracker = sf_tracker_of(pool, SF_BUFFERS),
                         .array = {.offsets.growth_hook = hook, .values.growth_hook = hook},
                         .records.growth_hook = hook};
}

static sf_result close_scan(field_scan *self, sf_result result)
{
    free(self->array.offsets.at);
    free(self->array.values.at);
    free(self->records.at);
    sf_tracker_clear(&self->tracker);
    return result;
}

static sf_result read_block(void *context, const sf_listed_block *listed, sf_error *error)
{
    field_scan *self = context;
    const sf_block *block = listed->block;
    bool is_read = sf_vec_reserve(&self->records, block->records);
    for (uint32_t row = 0; is_read && row < block->records; row++)
        self->records.at[row] = sf_block_record(block, row);
    if (is_read &&
        sf_array_read(&self->array, block, self->records.at, block->records, self->field))
        return self->use(self, listed, error);
    return sf_tracker_explain(&self->tracker, sf_fail_memory(error), error);
}

static sf_result sweep(field_scan *self, __typeof__(self->use) use, sf_error *error)
{
    self->use = use;
    return sf_block_list_sweep(&self->set.blocks, read_block, self, error);
}

static bool is_in(const field_scan *scan, const sf_listed_block *listed, size_t row)
{
    return scan->set.splits == SF_ALL_SPLITS ||
           (listed->labels[row] < SF_MAX_SPLITS && scan->set.splits >> listed->labels[row] & 1);
}

static sf_result count_values(field_scan *scan, const sf_listed_block *listed, sf_error *error)
{
    uint64_t *values = sf_array_ids(&scan->array), kept = 0;
    for (size_t row = 0, i = 0; row < scan->array.rows; row++)
        for (size_t stop = sf_array_start(&scan->array, row + 1); i < stop;
             kept += is_in(scan, listed, row))
            values[kept] = values[i++];
    return sf_key_table_count(scan->table, values, kept, error);
}

sf_result sf_record_set_count(sf_record_set set, uint32_t field, sf_key_table *counts,
                              sf_error *error)
{
    field_scan scan;
    open_scan(&scan, set, field, counts->pool);
    scan.table = counts;
    return close_scan(&scan, sweep(&scan, count_values, error));
}

/* ---- The CSR ---- */

/* Numbers the users from 1, in the order of their first records. */
static sf_result number_users(field_scan *scan, const sf_listed_block *listed, sf_error *error)
{
    sf_key_table *numbers = scan->table;
    size_t rows = scan->array.rows;
    uint64_t *keys = (uint64_t *)scan->records.at; /* which have been used */
    for (size_t row = 0; row < rows; row++)
        keys[row] = sf_array_key(&scan->array, row);
    if (scan->has_vocabulary)
        sf_restore_unknown(listed->block, scan->field, keys);
    for (size_t row = 0; row < rows; row++) {
        if (keys[row] == SF_NO_TOKEN || (scan->has_vocabulary && keys[row] == SF_PADDING_ID))
            continue;
        SF_TRY(sf_key_table_reserve(numbers, 1, error));
        sf_key_table_prefetch(numbers, keys[sf_min(row + PREFETCH_DISTANCE, rows - 1)]);
        sf_key_entry *entry = sf_key_table_probe(numbers, keys[row]);
        if (!entry->value)
            *entry = (sf_key_entry){keys[row], ++numbers->count};
        ((uint32_t *)scan->seen->users.at)[listed->first + row] = (uint32_t)entry->value;
    }
    return SF_OK;
}

/* Counts each user's values in starts[user + 1] or, once there is room, stores them and moves that
 * on. */
static sf_result scatter(field_scan *scan, const sf_listed_block *listed, sf_error *error)
{
    uint64_t *ends = (uint64_t *)scan->seen->starts.at + 1, *stored = scan->seen->values.at;
    const uint32_t *users = (const uint32_t *)scan->seen->users.at + listed->first;
    if (stored && scan->sampler)
        sf_item_sampler_find_items(scan->sampler, sf_array_ids(&scan->array),
                                   sf_array_count(&scan->array));
    for (size_t row = 0; row < scan->array.rows; row++) {
        sf_span span = sf_array_row(&scan->array, row);
        if (!users[row] || !is_in(scan, listed, row))
            continue;
        for (uint32_t i = 0; stored && i < span.length; i++)
            stored[ends[users[row]] + i] = sf_span_id(span, i);
        ends[users[row]] += span.length;
    }
    return SF_OK;
}

/* Sorts each list, and closes it up without its repeats, or values from `beyond` on unless that is
 * 0. */
static void keep_distinct(sf_seen *self, size_t users, uint64_t beyond, uint64_t *spare)
{
    uint64_t *starts = self->starts.at, *values = self->values.at, kept = 0;
    for (size_t user = 0, start = 0; user < users; user++) {
        size_t end = starts[user + 1];
        sf_sort_numbers(values + start, end - start, spare);
        for (starts[user] = kept; start < end; start++)
            if ((!beyond || values[start] < beyond) &&
                (kept == starts[user] || values[kept - 1] != values[start]))
                values[kept++] = values[start];
    }
    starts[users] = kept;
}

static sf_result fill(sf_seen *self, field_scan *scan, size_t users, const sf_item_sampler *sampler,
                      sf_pool *pool, sf_error *error)
{
    SF_TRY(
        sf_region_allocate(&self->starts, pool, SF_RINGS, (users + 1) * sizeof(uint64_t), error));
    SF_TRY(sweep(scan, scatter, error));
    uint64_t *ends = (uint64_t *)self->starts.at + 1, total = 0, longest = 0;
    for (size_t user = 0; user < users; user++) {
        longest = sf_max(longest, ends[user]);
        total += ends[user];
        ends[user] = total - ends[user];
    }
    SF_TRY(sf_region_allocate(&self->values, pool, SF_RINGS,
                              (total + longest) * sizeof(uint64_t) + SF_BLOCK_SLACK, error));
    SF_TRY(sweep(scan, scatter, error));
    keep_distinct(self, users, sampler ? sampler->count : 0, (uint64_t *)self->values.at + total);
    return SF_OK;
}

sf_result sf_seen_build(sf_seen *self, sf_record_set set, sf_user_field by, uint32_t field,
                        const sf_item_sampler *sampler, sf_pool *pool, sf_error *error)
{
    sf_key_table numbers = {.pool = pool};
    field_scan scan;
    if (set.blocks.records >= UINT32_MAX)
        return sf_fail(error, SF_LIMIT, "seen items need a pass of fewer than 2^32 - 1 records");
    SF_TRY(sf_region_allocate(&self->users, pool, SF_RINGS, set.blocks.records * sizeof(uint32_t),
                              error));
    open_scan(&scan, set, by.field, pool);
    scan.table = &numbers;
    scan.seen = self;
    scan.sampler = sampler;
    scan.has_vocabulary = by.has_vocabulary;
    sf_result result = sweep(&scan, number_users, error);
    size_t users = self->user_count = numbers.count + 1;
    sf_key_table_free(&numbers);
    scan.field = field;
    return close_scan(&scan,
                      result == SF_OK ? fill(self, &scan, users, sampler, pool, error) : result);
}

void sf_seen_free(sf_seen *self)
{
    sf_region_free(&self->users);
    sf_region_free(&self->starts);
    sf_region_free(&self->values);
}
