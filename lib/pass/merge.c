#include "pass/merge.h"

#include <inttypes.h>
#include <stdlib.h>

#include "memory/tracker.h"

enum {
    RUN_BYTES = 1 << 20,  /* of the members that go into one block */
    LANE_BYTES = 6 << 20, /* of a builder that holds them, and the unused end of a shard */
    AHEAD = 12,           /* members */
};

typedef struct sf_merge_lane {
    _Alignas(SF_CACHE_LINE) sf_merge_counts counts;
    sf_builder *builder;
    sf_span *chosen, *next; /* by field */
    sf_tracker tracker;
} merge_lane;

size_t sf_merge_lanes(sf_pool *pool, size_t lanes)
{
    return sf_min(lanes, sf_pool_headroom(pool) / LANE_BYTES);
}

static sf_result prepare(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_merge *self = context;
    const sf_blocks *blocks = self->source->blocks;
    uint64_t bytes = 1, groups = self->source->groups.count;
    for (size_t i = 0; i < blocks->count; i++)
        bytes += blocks->index.refs[i].block->bytes;
    self->run_groups = (uint32_t)sf_min(sf_ceil_div(groups * RUN_BYTES, bytes), RUN_BYTES);
    self->run_count = sf_ceil_div(groups, self->run_groups);
    if (!(self->made = calloc(self->run_count, sizeof(sf_block *))) ||
        !(self->lanes = aligned_alloc(SF_CACHE_LINE, self->lane_count * sizeof(merge_lane))))
        return sf_fail_memory(error);
    memset(self->lanes, 0, self->lane_count * sizeof(merge_lane));
    for (merge_lane *each = self->lanes; each < self->lanes + self->lane_count; each++) {
        each->tracker = sf_tracker_of(self->arena_lists->pool, SF_BUFFERS);
        if (!(each->builder = sf_builder_new(self->schema, &each->tracker.growth_hook)) ||
            !(each->chosen = calloc(2 * (size_t)self->schema->field_count, sizeof(sf_span))))
            return sf_fail_memory(error);
        each->next = each->chosen + self->schema->field_count;
    }
    return SF_OK;
}

static size_t count_runs(void *context)
{
    return ((sf_merge *)context)->run_count;
}

/* Where a dialect pads empty lists with a zero, zeros are no values. */
static inline bool has_values(sf_dialect dialect, const sf_slot *slot, sf_span span)
{
    if (!slot->dense && dialect < SF_PADDLE_MEMORY)
        return span.length > 0;
    for (uint32_t i = 0; i < span.length; i++)
        if (slot->kind == SF_IDS ? sf_span_id(span, i) != 0
                                 : !sf_is_negligible(((const float *)span.at)[i]))
            return true;
    return false;
}

static void read_member(const sf_merge *self, uint32_t place, sf_span *spans)
{
    const sf_blocks *blocks = self->source->blocks;
    const uint32_t *members = self->source->groups.members;
    uint32_t later = members[sf_min(place + AHEAD, blocks->records - 1)];
    const char *coming = sf_block_ref_record(sf_blocks_find(blocks->index, later), later);
    for (size_t line = 0; line < 4; line++)
        __builtin_prefetch(coming + line * SF_CACHE_LINE);
    const sf_block_ref *ref = sf_blocks_find(blocks->index, members[place]);
    sf_record_spans(ref->block, sf_block_ref_record(ref, members[place]), self->schema->field_count,
                    spans);
}

/* False if they conflict. */
static bool choose(const sf_merge *self, merge_lane *lane, uint32_t first, uint32_t stop)
{
    const sf_schema *schema = self->schema;
    read_member(self, first, lane->chosen);
    for (uint32_t place = first + 1; place < stop; place++) {
        read_member(self, place, lane->next);
        for (uint32_t field = 0; field < schema->field_count - schema->fields[SF_TEXT]; field++) {
            const sf_slot *slot = schema->by_field[field];
            if (slot->computed || !has_values(self->dialect, slot, lane->next[field]))
                continue;
            if (!slot->dense && has_values(self->dialect, slot, lane->chosen[field]))
                return false;
            lane->chosen[field] = lane->next[field];
        }
    }
    return true;
}

static void add_dropped(sf_dropped *sum, sf_dropped part)
{
    *sum = (sf_dropped){sum->groups + part.groups, sum->records + part.records};
}

static sf_result merge_run(void *context, size_t lane_number, size_t run, sf_error *error)
{
    sf_merge *self = context;
    merge_lane *lane = &self->lanes[lane_number];
    const sf_groups *groups = &self->source->groups;
    for (size_t group = run * self->run_groups,
                end = sf_min(group + self->run_groups, groups->count);
         group < end; group++) {
        uint32_t first = groups->starts[group], stop = groups->starts[group + 1];
        bool fits = self->size == 0 || stop - first == self->size;
        if (!fits || !choose(self, lane, first, stop)) {
            add_dropped(fits ? &lane->counts.conflicting : &lane->counts.wrong_size,
                        (sf_dropped){1, stop - first});
            continue;
        }
        sf_reservation reserved;
        size_t values = sf_spans_total(lane->chosen, self->schema->field_count);
        if (!sf_builder_reserve(lane->builder, 1, values, values, &reserved))
            return sf_tracker_explain(&lane->tracker, sf_fail_memory(error), error);
        sf_spans_copy(lane->chosen, self->schema->fields, &reserved);
        sf_builder_commit(lane->builder, 1);
        lane->counts.merged++;
    }
    size_t bytes;
    void *block = NULL;
    SF_TRY(sf_builder_measure(lane->builder, &bytes, error));
    if (bytes)
        SF_TRY(sf_arena_list_allocate(&self->arena_lists[lane_number], bytes, &block, error));
    sf_builder_seal(lane->builder, block);
    self->made[run] = block;
    return SF_OK;
}

static sf_result conclude(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_merge *self = context;
    sf_merge_counts *counts = &self->counts;
    for (size_t i = 0; i < self->lane_count; i++) {
        counts->merged += self->lanes[i].counts.merged;
        add_dropped(&counts->wrong_size, self->lanes[i].counts.wrong_size);
        add_dropped(&counts->conflicting, self->lanes[i].counts.conflicting);
    }
    size_t count = 0;
    for (size_t run = 0; run < self->run_count; run++)
        if (self->made[run])
            self->made[count++] = self->made[run];
    if (count)
        return sf_blocks_init(&self->blocks, self->made, count, error);
    if (self->may_be_empty)
        return sf_blocks_init_empty(&self->blocks, self->schema, error);
    return sf_fail(error, SF_DATA,
                   "no records: merge_by_ins_id dropped every group: %" PRIu64
                   " for not having %" PRIu64 " members, and %" PRIu64
                   " because two members have values in one list",
                   counts->wrong_size.groups, self->size, counts->conflicting.groups);
}

const sf_phase sf_merge_phases[] = {
    {NULL, prepare}, {count_runs, merge_run}, {NULL, conclude}, {0}};

void sf_merge_finish(sf_merge *merge)
{
    for (size_t i = 0; merge->lanes && i < merge->lane_count; i++) {
        sf_builder_free(merge->lanes[i].builder);
        free(merge->lanes[i].chosen);
        sf_tracker_clear(&merge->lanes[i].tracker);
    }
    free(merge->lanes);
    free(merge->made);
}
