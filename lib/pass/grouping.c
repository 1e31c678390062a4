/* A partitioned hash group-by: a counting sort puts the keys' hashes in buckets that fit the CPU's
 * cache, and each bucket is matched in a table of its own, with linear probing. So the time for a
 * record does not grow with the pass. */
#include "pass/grouping.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "block/record.h"

enum {
    BUCKET_RECORDS = 8192,
    PREFETCH_DISTANCE = 16, /* records */
};

typedef struct sf_hashed_record {
    uint64_t low; /* well mixed */
    uint32_t high;
    uint32_t record;
} hashed_record;

static sf_result allocate(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_grouping *self = context;
    size_t records = self->data->blocks.records;
    if (records >= UINT32_MAX - 2)
        return sf_fail(error, SF_LIMIT, "at most %u records can be merged or grouped",
                       UINT32_MAX - 3);
    self->bucket_count = (uint32_t)sf_ceil_div(records, BUCKET_RECORDS);
    void *parts[5];
    SF_TRY(
        sf_arena_list_allocate(&self->scratch, records * sizeof(hashed_record), &parts[0], error));
    SF_TRY(
        sf_arena_list_allocate(&self->scratch, records * sizeof(hashed_record), &parts[1], error));
    SF_TRY(sf_arena_list_allocate(&self->scratch, (self->bucket_count + 2) * sizeof(uint32_t),
                                  &parts[2], error));
    SF_TRY(
        sf_arena_list_allocate(self->data->arenas, records * sizeof(uint32_t), &parts[3], error));
    SF_TRY(sf_arena_list_allocate(self->data->arenas, (records + 2) * sizeof(uint32_t), &parts[4],
                                  error));
    self->in_order = parts[0];
    self->leaders = parts[0]; /* `in_order` is no longer needed by then */
    self->by_bucket = parts[1];
    self->bucket_starts = parts[2];
    self->groups = (sf_groups){.starts = parts[4], .members = parts[3]};
    return SF_OK;
}

static size_t count_blocks(void *context)
{
    return ((sf_grouping *)context)->data->blocks.count;
}

/* A bijection, so distinct ids never collide. */
static uint64_t mix(uint64_t id)
{
    id = (id ^ id >> 32) * 0xBF58476D1CE4E5B9ULL;
    return (id ^ id >> 29) * 0x94D049BB133111EBULL;
}

static sf_result hash_keys(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_grouping *self = context;
    const sf_block_ref *ref = &self->data->blocks.index.refs[item];
    const sf_block *block = ref->block;
    sf_group_key key = self->key;
    sf_span span = sf_record_span(block, sf_block_record(block, 0), key.field);
    for (uint32_t row = 0, record = (uint32_t)ref->first; row < block->records;
         row++, record++, span.at += block->stride) {
        if (block->varying)
            span = sf_record_span(block, sf_block_record(block, row), key.field);
        __builtin_prefetch(span.at + PREFETCH_DISTANCE * (size_t)block->stride);
        XXH128_hash_t hash = {0};
        if (key.kind == SF_BY_TEXT)
            hash = XXH3_128bits(span.at, span.length);
        else
            hash.low64 = mix(key.kind == SF_BY_ID     ? sf_span_id(span, 0)
                             : key.kind == SF_BY_LINE ? record - sf_span_id(span, 0)
                                                      : record);
        self->in_order[record] = (hashed_record){hash.low64, (uint32_t)hash.high64, record};
    }
    return SF_OK;
}

static inline uint32_t bucket_of(hashed_record each, uint32_t buckets)
{
    return (uint32_t)((each.low >> 32) * buckets >> 32);
}

/* The prefix sum of a counting sort. Bin n has its count at [n + 2] before, and its start at
 * [n + 1] after. Scattering then advances that to the bin's end, which leaves its start at [n]. */
static void prefix_sum(uint32_t *counts, size_t bins)
{
    for (size_t i = 2; i < bins + 2; i++)
        counts[i] += counts[i - 1];
}

static sf_result partition(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_grouping *self = context;
    uint32_t buckets = self->bucket_count;
    uint32_t *starts = memset(self->bucket_starts, 0, (buckets + 2) * sizeof *starts);
    const hashed_record *end = self->in_order + self->data->blocks.records;
    for (const hashed_record *each = self->in_order; each < end; each++)
        starts[bucket_of(*each, buckets) + 2]++;
    prefix_sum(starts, buckets);
    for (const hashed_record *each = self->in_order; each < end; each++)
        self->by_bucket[starts[bucket_of(*each, buckets) + 1]++] = *each;
    return SF_OK;
}

static size_t count_buckets(void *context)
{
    return ((sf_grouping *)context)->bucket_count;
}

static sf_result match(void *context, size_t lane, size_t bucket, sf_error *error)
{
    sf_grouping *self = context;
    const hashed_record *keys = self->by_bucket + self->bucket_starts[bucket];
    size_t count = self->bucket_starts[bucket + 1] - self->bucket_starts[bucket], size = 1;
    while (size < 3 * count)
        size *= 2;
    uint32_t *table = calloc(size, sizeof *table); /* an index into `keys`, plus one */
    if (!table)
        return sf_fail_memory(error);
    for (uint32_t i = 0; i < count; i++) {
        size_t at = keys[i].low >> 8 & (size - 1);
        while (table[at] &&
               (keys[table[at] - 1].low != keys[i].low || keys[table[at] - 1].high != keys[i].high))
            at = (at + 1) & (size - 1);
        table[at] = table[at] ? table[at] : i + 1;
        self->leaders[keys[i].record] = keys[table[at] - 1].record;
    }
    free(table);
    return SF_OK;
}

/* Overwrites each record's leader with its group's number, then counting-sorts by group. */
static sf_result collect(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_grouping *self = context;
    uint32_t records = (uint32_t)self->data->blocks.records, *numbers = self->leaders, count = 0;
    uint32_t *starts = memset(self->groups.starts, 0, (records + 2) * sizeof *starts);
    for (uint32_t record = 0; record < records; record++) {
        uint32_t leader = numbers[record];
        numbers[record] = count;
        numbers[record] = numbers[leader];
        count += leader == record;
    }
    for (uint32_t record = 0; record < records; record++)
        starts[numbers[record] + 2]++;
    prefix_sum(starts, count);
    for (uint32_t record = 0; record < records; record++)
        self->groups.members[starts[numbers[record] + 1]++] = record;
    self->groups.count = count;
    return SF_OK;
}

static const sf_phase phases[] = {
    {.work = allocate},  {.count = count_blocks, .work = hash_keys},
    {.work = partition}, {.count = count_buckets, .work = match},
    {.work = collect},   {0},
};

static sf_result next(sf_pass_step *step, sf_pass_data *data, unsigned iteration,
                      sf_step_work *work, sf_error *error)
{
    sf_grouping *self = SF_CONTAINER_OF(step, sf_grouping, step);
    self->data = data;
    self->scratch.pool = data->pool;
    if (iteration == 0 && self->key.kind != SF_BY_NOTHING && data->blocks.records)
        *work = (sf_step_work){.phases = phases, .context = self, .lanes = data->lanes};
    return SF_OK;
}

static void finish(sf_pass_step *step, sf_pass_data *data, bool succeeded)
{
    sf_grouping *self = SF_CONTAINER_OF(step, sf_grouping, step);
    sf_arena_list_free(&self->scratch);
    if (succeeded)
        data->groups = self->groups;
}

sf_grouping sf_grouping_by(sf_group_key key)
{
    static const sf_pass_step_ops ops = {.next = next, .finish = finish};
    return (sf_grouping){.step.ops = &ops, .key = key};
}
