#include "pass/merge.h"

#include <inttypes.h>
#include <stdlib.h>

#include "block/builder.h"
#include "block/record.h"
#include "memory/tracker.h"

enum {
    BLOCK_BYTES = 1 << 20,  /* of the members that go into one block */
    LANE_BYTES = 6 << 20,   /* of a builder that holds them, and the unused end of an arena */
    PREFETCH_DISTANCE = 12, /* members */
};

typedef struct sf_merge_lane {
    _Alignas(SF_CACHE_LINE) sf_merge_counts counts;
    sf_builder *builder;
    sf_span *chosen, *next; /* by field */
    sf_tracker tracker;
} merge_lane;

static sf_result prepare(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_merge *self = context;
    const sf_blocks *blocks = &self->data->blocks;
    const sf_schema *schema = self->data->spec->schema;
    uint64_t bytes = 1, groups = self->data->groups.count;
    for (size_t i = 0; i < blocks->count; i++)
        bytes += blocks->index.refs[i].block->bytes;
    self->groups_per_block =
        (uint32_t)sf_min(sf_ceil_div(groups * BLOCK_BYTES, bytes), BLOCK_BYTES);
    self->block_count = sf_ceil_div(groups, self->groups_per_block);
    if (!(self->blocks = calloc(self->block_count, sizeof(sf_block *))) ||
        !(self->lanes = aligned_alloc(SF_CACHE_LINE, self->lane_count * sizeof(merge_lane))))
        return sf_fail_memory(error);
    memset(self->lanes, 0, self->lane_count * sizeof(merge_lane));
    for (merge_lane *each = self->lanes; each < self->lanes + self->lane_count; each++) {
        each->tracker = sf_tracker_of(self->data->pool, SF_BUFFERS);
        if (!(each->builder = sf_builder_new(schema, &each->tracker.growth_hook)) ||
            !(each->chosen = calloc(2 * (size_t)schema->field_count, sizeof(sf_span))))
            return sf_fail_memory(error);
        each->next = each->chosen + schema->field_count;
    }
    return SF_OK;
}

static size_t count_blocks(void *context)
{
    return ((sf_merge *)context)->block_count;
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

static void read_member(const sf_merge *self, uint32_t member, sf_span *spans)
{
    const sf_blocks *blocks = &self->data->blocks;
    const uint32_t *members = self->data->groups.members;
    uint32_t later = members[sf_min(member + PREFETCH_DISTANCE, blocks->records - 1)];
    const char *coming = sf_block_ref_record(sf_blocks_find(blocks->index, later), later);
    for (size_t line = 0; line < 4; line++)
        __builtin_prefetch(coming + line * SF_CACHE_LINE);
    const sf_block_ref *ref = sf_blocks_find(blocks->index, members[member]);
    sf_record_spans(ref->block, sf_block_ref_record(ref, members[member]),
                    self->data->spec->schema->field_count, spans);
}

/* Chooses each field's values among members `first` to `stop` - 1. False if they conflict. */
static bool choose(const sf_merge *self, merge_lane *lane, uint32_t first, uint32_t stop)
{
    const sf_schema *schema = self->data->spec->schema;
    sf_dialect dialect = self->data->spec->format_spec.rules.dialect;
    read_member(self, first, lane->chosen);
    for (uint32_t member = first + 1; member < stop; member++) {
        read_member(self, member, lane->next);
        for (uint32_t field = 0; field < schema->field_count - schema->fields[SF_TEXT]; field++) {
            const sf_slot *slot = schema->by_field[field];
            if (slot->computed || !has_values(dialect, slot, lane->next[field]))
                continue;
            if (!slot->dense && has_values(dialect, slot, lane->chosen[field]))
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

static sf_result merge_block(void *context, size_t lane_number, size_t block, sf_error *error)
{
    sf_merge *self = context;
    merge_lane *lane = &self->lanes[lane_number];
    const sf_load_spec *spec = self->data->spec;
    const sf_schema *schema = spec->schema;
    const sf_groups *groups = &self->data->groups;
    sf_slice slice = sf_slice_of(block, self->groups_per_block, groups->count);
    for (size_t group = slice.first; group < slice.stop; group++) {
        uint32_t first = groups->starts[group], stop = groups->starts[group + 1];
        bool fits = spec->merge_size == 0 || stop - first == spec->merge_size;
        if (!fits || !choose(self, lane, first, stop)) {
            add_dropped(fits ? &lane->counts.conflicting : &lane->counts.wrong_size,
                        (sf_dropped){1, stop - first});
            continue;
        }
        sf_reservation reserved;
        size_t values = sf_spans_total(lane->chosen, schema->field_count);
        if (!sf_builder_reserve(lane->builder, 1, values, values, &reserved))
            return sf_tracker_explain(&lane->tracker, sf_fail_memory(error), error);
        sf_spans_copy(lane->chosen, schema->fields, &reserved);
        sf_builder_commit(lane->builder, 1);
        lane->counts.merged++;
    }
    sf_arena_list *arenas = &self->data->new_arenas[lane_number];
    return sf_builder_seal_into(lane->builder, arenas, &self->blocks[block], error);
}

static sf_result replace_records(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_merge *self = context;
    const sf_load_spec *spec = self->data->spec;
    sf_merge_counts *counts = &self->counts;
    for (size_t i = 0; i < self->lane_count; i++) {
        counts->merged += self->lanes[i].counts.merged;
        add_dropped(&counts->wrong_size, self->lanes[i].counts.wrong_size);
        add_dropped(&counts->conflicting, self->lanes[i].counts.conflicting);
    }
    size_t count = 0;
    for (size_t block = 0; block < self->block_count; block++)
        if (self->blocks[block])
            self->blocks[count++] = self->blocks[block];
    if (count || spec->may_be_empty)
        return sf_pass_data_replace(self->data, self->blocks, count, error);
    return sf_fail(error, SF_DATA,
                   "no records: merge_by_ins_id dropped every group: %" PRIu64
                   " for not having %" PRIu64 " members, and %" PRIu64
                   " because two members have values in one list",
                   counts->wrong_size.groups, spec->merge_size, counts->conflicting.groups);
}

static const sf_phase phases[] = {
    {.work = prepare},
    {.count = count_blocks, .work = merge_block},
    {.work = replace_records},
    {0},
};

static sf_result next(sf_pass_step *step, sf_pass_data *data, unsigned iteration,
                      sf_step_work *work, sf_error *error)
{
    sf_merge *self = SF_CONTAINER_OF(step, sf_merge, step);
    if (iteration > 0 || !data->groups.count)
        return SF_OK;
    self->data = data;
    self->lane_count = sf_min(data->lanes, sf_pool_headroom(data->pool) / LANE_BYTES);
    *work = (sf_step_work){.phases = phases, .context = self, .lanes = self->lane_count};
    return SF_OK;
}

static void finish(sf_pass_step *step, sf_pass_data *data, bool succeeded)
{
    sf_merge *self = SF_CONTAINER_OF(step, sf_merge, step);
    for (size_t i = 0; self->lanes && i < self->lane_count; i++) {
        sf_builder_free(self->lanes[i].builder);
        free(self->lanes[i].chosen);
        sf_tracker_clear(&self->lanes[i].tracker);
    }
    free(self->lanes);
    free(self->blocks);
}

sf_merge sf_merge_step(void)
{
    static const sf_pass_step_ops ops = {.next = next, .finish = finish};
    return (sf_merge){.step.ops = &ops};
}
