/* Keys are dealt into buckets small enough for the cache, and each bucket is matched through a hash
 * table of its own, so the time for a record does not grow with the pass. */
#include "pass/grouping.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "block/record.h"

enum {
    BUCKET_RECORDS = 8192,
    AHEAD = 16, /* records */
};

typedef struct sf_hashed_record {
    uint64_t low; /* well mixed */
    uint32_t high;
    uint32_t record;
} key_fields;

static sf_result allocate(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_grouping *self = context;
    size_t records = self->blocks->records;
    if (records >= UINT32_MAX - 2)
        return sf_fail(error, SF_LIMIT, "at most %u records can be merged or grouped",
                       UINT32_MAX - 3);
    self->bucket_count = (uint32_t)sf_ceil_div(records, BUCKET_RECORDS);
    void *parts[5];
    SF_TRY(sf_arena_list_allocate(&self->scratch, records * sizeof(key_fields), &parts[0], error));
    SF_TRY(sf_arena_list_allocate(&self->scratch, records * sizeof(key_fields), &parts[1], error));
    SF_TRY(sf_arena_list_allocate(&self->scratch, (self->bucket_count + 2) * sizeof(uint32_t),
                                  &parts[2], error));
    SF_TRY(sf_arena_list_allocate(self->lasting, records * sizeof(uint32_t), &parts[3], error));
    SF_TRY(
        sf_arena_list_allocate(self->lasting, (records + 2) * sizeof(uint32_t), &parts[4], error));
    self->in_order = parts[0];
    self->leaders = parts[0]; /* which is free by then */
    self->by_bucket = parts[1];
    self->bucket_starts = parts[2];
    self->groups = (sf_groups){0, parts[4], parts[3]};
    return SF_OK;
}

static size_t count_blocks(void *context)
{
    return ((sf_grouping *)context)->blocks->count;
}

/* A bijection, so ids that differ never meet. */
static uint64_t mix(uint64_t id)
{
    id = (id ^ id >> 32) * 0xBF58476D1CE4E5B9ULL;
    return (id ^ id >> 29) * 0x94D049BB133111EBULL;
}

static sf_result read_keys(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_grouping *self = context;
    const sf_block_ref *ref = &self->blocks->index.refs[item];
    const sf_block *block = ref->block;
    sf_group_key key = self->key;
    sf_span span = sf_record_span(block, sf_block_record(block, 0), key.field);
    for (uint32_t row = 0, record = (uint32_t)ref->first; row < block->records;
         row++, record++, span.at += block->stride) {
        if (block->varying)
            span = sf_record_span(block, sf_block_record(block, row), key.field);
        __builtin_prefetch(span.at + AHEAD * (size_t)block->stride);
        XXH128_hash_t hash = {0};
        if (key.kind == SF_BY_TEXT)
            hash = XXH3_128bits(span.at, span.length);
        else
            hash.low64 = mix(key.kind == SF_BY_ID     ? sf_span_id(span, 0)
                             : key.kind == SF_BY_LINE ? record - sf_span_id(span, 0)
                                                      : record);
        self->in_order[record] = (key_fields){hash.low64, (uint32_t)hash.high64, record};
    }
    return SF_OK;
}

static inline uint32_t bucket_of(key_fields each, uint32_t buckets)
{
    return (uint32_t)((each.low >> 32) * buckets >> 32);
}

/* Turns counts, at [n + 2], into starts at [n + 1]. Placing the items moves those back to [n]. */
static void accumulate(uint32_t *counts, size_t kinds)
{
    for (size_t i = 2; i < kinds + 2; i++)
        counts[i] += counts[i - 1];
}

static sf_result deal(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_grouping *self = context;
    uint32_t buckets = self->bucket_count,
             *starts = memset(self->bucket_starts, 0, (buckets + 2) * sizeof *starts);
    const key_fields *end = self->in_order + self->blocks->records;
    for (const key_fields *each = self->in_order; each < end; each++)
        starts[bucket_of(*each, buckets) + 2]++;
    accumulate(starts, buckets);
    for (const key_fields *each = self->in_order; each < end; each++)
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
    const key_fields *keys = self->by_bucket + self->bucket_starts[bucket];
    size_t count = self->bucket_starts[bucket + 1] - self->bucket_starts[bucket], size = 1;
    while (size < 3 * count)
        size *= 2;
    uint32_t *table = calloc(size, sizeof *table); /* a place in `keys`, plus one */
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

/* Each record's leader becomes its group's number. */
static sf_result collect(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_grouping *self = context;
    uint32_t records = (uint32_t)self->blocks->records, *numbers = self->leaders, count = 0;
    uint32_t *starts = memset(self->groups.starts, 0, (records + 2) * sizeof *starts);
    for (uint32_t record = 0; record < records; record++) {
        uint32_t leader = numbers[record];
        numbers[record] = count;
        numbers[record] = numbers[leader];
        count += leader == record;
    }
    for (uint32_t record = 0; record < records; record++)
        starts[numbers[record] + 2]++;
    accumulate(starts, count);
    for (uint32_t record = 0; record < records; record++)
        self->groups.members[starts[numbers[record] + 1]++] = record;
    self->groups.count = count;
    return SF_OK;
}

const sf_phase sf_grouping_phases[] = {
    {NULL, allocate},       {count_blocks, read_keys}, {NULL, deal},
    {count_buckets, match}, {NULL, collect},           {0},
};
