#include "pass/history.h"

#include <inttypes.h>
#include <stdlib.h>

#define PREFETCH_DISTANCE 16

static size_t count_stripes(void *context)
{
    return sf_count_stripes(((sf_history *)context)->data);
}

/* ---- Sorting ---- */

static sf_result test_conditions(void *context, size_t lane, size_t stripe, sf_error *error)
{
    sf_history *self = context;
    const sf_arrays *arrays = &self->scratch.lanes[lane].arrays;
    for (sf_slice left = sf_stripe_of(self->data, stripe); left.first < left.stop;
         left.first += arrays->rows) {
        SF_TRY(sf_step_scratch_read(&self->scratch, lane, &self->data->blocks, left.first,
                                    left.stop, error));
        uint8_t *flags = memset((uint8_t *)self->flags.at + left.first, 1, arrays->rows);
        sf_conditions_test(self->spec->where, self->splits->schema, arrays, flags);
        for (size_t row = 0; row < arrays->rows; row++)
            flags[row] = flags[row] ? SF_IN_NO_SET : SF_CANDIDATE; /* neither is any set's */
    }
    return SF_OK;
}

/* The key below which a time is earlier. */
static uint64_t limit_of(const sf_history_spec *spec, uint64_t time)
{
    if (spec->gap == 0)
        return time;
    if (spec->order.type != SF_AS_INTEGER)
        return sf_key_of_real(sf_real_of_key(time) - spec->gap);
    return time - sf_min(time, (uint64_t)spec->gap);
}

static bool is_wanted(const sf_history *self, const sf_event *event)
{
    return (event->time || self->spec->order.slot == SF_NO_SLOT) &&
           (!self->spec->where.count ||
            ((const uint8_t *)self->flags.at)[event->record] != SF_CANDIDATE);
}

/* For each set, marks the user's last event if there is another before it. */
static void mark_last_events(sf_history *self, const sf_event *events, size_t count)
{
    const uint8_t *labels = self->labels.at;
    uint8_t *flags = self->flags.at, seen[SF_MAX_SPLITS + 1] = {0};
    uint32_t last[SF_MAX_SPLITS + 1];
    size_t whole = self->splits->count;
    while (count--) {
        uint32_t record = events[count].record, own = sf_history_places(self, record).own;
        size_t sets[] = {whole, own && labels ? sf_set_of(self->splits, labels[own - 1]) : whole};
        for (size_t i = 0; own && i < 1U + (sets[1] != whole); i++) {
            size_t set = sets[i];
            if (seen[set] == 0)
                last[set] = record;
            else if (seen[set] == 1)
                flags[last[set]] = i ? (uint8_t)((flags[last[set]] & SF_IN_WHOLE) | set)
                                     : flags[last[set]] | SF_IN_WHOLE;
            seen[set] = seen[set] ? 2 : 1;
        }
        if (!labels && seen[whole] == 2)
            break;
    }
}

/* Two pointers: `earlier` follows behind, and counts the wanted events that it passes. */
static void place_events(void *context, const sf_event *events, size_t count, uint64_t first)
{
    sf_history *self = context;
    sf_event_places *places = self->places.at;
    const uint8_t *record_labels = self->record_labels->at;
    uint32_t next = (uint32_t)first, end = next;
    for (size_t i = 0, earlier = 0; i < count; i++) {
        __builtin_prefetch(&places[events[sf_min(i + PREFETCH_DISTANCE, count - 1)].record], 1);
        uint64_t limit = events[i].time ? limit_of(self->spec, events[i].time) : 0;
        for (; earlier < i && (self->spec->takes_ties || events[earlier].time < limit); earlier++)
            end += is_wanted(self, &events[earlier]);
        bool is_kept = is_wanted(self, &events[i]);
        if (is_kept && record_labels)
            ((uint8_t *)self->labels.at)[next] = record_labels[events[i].record];
        next += is_kept;
        places[events[i].record] = (sf_event_places){(uint32_t)first, end, is_kept ? next : 0};
    }
    mark_last_events(self, events, count);
}

static size_t count_sets(void *context)
{
    return ((sf_history *)context)->splits->count + 1;
}

static sf_result list_users(void *context, size_t lane, size_t set, sf_error *error)
{
    sf_history *self = context;
    return sf_member_sets_find(&self->users, self->splits, set, self->flags.at,
                               self->data->blocks.records, self->data->pool, error);
}

static sf_result begin_sorting(sf_history *self, sf_pass_data *data, sf_error *error)
{
    uint64_t records = data->blocks.records;
    self->data = data;
    SF_TRY(sf_check_record_numbers(data, error));
    SF_TRY(sf_region_allocate(&self->flags, data->pool, SF_PASSES, records, error));
    SF_TRY(sf_region_allocate(&self->places, data->pool, SF_PASSES,
                              records * sizeof(sf_event_places), error));
    if (self->record_labels->at)
        SF_TRY(sf_region_allocate(&self->labels, data->pool, SF_PASSES, records, error));
    SF_TRY(sf_step_scratch_open(&self->scratch, data, error));
    sf_conditions_want(self->spec->where, self->splits->schema, self->scratch.wanted);
    self->sort = (sf_event_sort){.data = data,
                                 .scratch = &self->scratch,
                                 .by = self->spec->by,
                                 .order = self->spec->order,
                                 .visit = place_events,
                                 .context = self};
    return SF_OK;
}

static sf_result next_of_sort(sf_pass_step *step, sf_pass_data *data, unsigned iteration,
                              sf_step_work *work, sf_error *error)
{
    static const sf_phase testing[] = {{.count = count_stripes, .work = test_conditions}, {0}};
    static const sf_phase listing[] = {{.count = count_sets, .work = list_users}, {0}};
    sf_history *self = SF_CONTAINER_OF(step, sf_history, sort_step);
    if (iteration == 0)
        SF_TRY(begin_sorting(self, data, error));
    const sf_step_work iterations[] = {{testing, self, self->scratch.count},
                                       {sf_event_sort_phases, &self->sort, self->scratch.count},
                                       {listing, self, self->scratch.count},
                                       {0}};
    *work = iterations[iteration];
    return SF_OK;
}

static void finish_sort(sf_pass_step *step, sf_pass_data *data, bool succeeded)
{
    sf_history *self = SF_CONTAINER_OF(step, sf_history, sort_step);
    sf_event_sort_free(&self->sort);
    sf_step_scratch_close(&self->scratch);
    sf_region_free(&self->flags);
}

/* ---- Copying ---- */

/* A slot with no shape gives each event one value, which is 0 if it has none, so that the lists
 * stay in step. A join's key is then one that no side has. */
static sf_result copy_column(const sf_history *self, size_t nth, const sf_array *array,
                             uint64_t first, sf_error *error)
{
    const sf_history_column *column = &self->columns[nth];
    const sf_slot *slot = &self->splits->schema->slots.at[self->spec->slots[nth]];
    const sf_event_places *places = (const sf_event_places *)self->places.at + first;
    size_t width = column->width, bytes = column->value_bytes;
    for (size_t row = 0; row < array->rows; row++) {
        char *values = column->values.at;
        __builtin_prefetch(values + places[sf_min(row + PREFETCH_DISTANCE, array->rows - 1)].own *
                                        width * bytes,
                           1);
        sf_span span = sf_array_row(array, row);
        if (!places[row].own)
            continue;
        if (span.length > width)
            return sf_fail(error, SF_DATA,
                           "history '%s': record %" PRIu64 " has %" PRIu32
                           " values of slot '%s', where an event has "
                           "one; give the slot a shape, or join it from a side table",
                           self->spec->name, first + row + 1, span.length, sf_slot_label(slot));
        char *to = values + (places[row].own - 1) * width * bytes;
        if (!span.length && slot->name[0] == '@' && bytes == sizeof(uint64_t))
            *(uint64_t *)to = SF_NO_TOKEN;
        for (size_t i = 0; i < span.length; i++)
            if (bytes == sizeof(uint32_t))
                memcpy(to + i * bytes, span.at + i * span.value_bytes, sizeof(uint32_t));
            else
                ((uint64_t *)to)[i] = sf_span_id(span, (uint32_t)i);
    }
    return SF_OK;
}

static sf_result copy_values(void *context, size_t lane, size_t stripe, sf_error *error)
{
    sf_history *self = context;
    const sf_arrays *arrays = &self->scratch.lanes[lane].arrays;
    const sf_slot *slots = self->splits->schema->slots.at;
    for (sf_slice left = sf_stripe_of(self->data, stripe); left.first < left.stop;
         left.first += arrays->rows) {
        SF_TRY(sf_step_scratch_read(&self->scratch, lane, &self->data->blocks, left.first,
                                    left.stop, error));
        for (size_t i = 0; i < self->spec->slot_count; i++)
            SF_TRY(copy_column(self, i, &arrays->fields.at[slots[self->spec->slots[i]].field],
                               left.first, error));
    }
    return SF_OK;
}

static sf_result open_column(sf_history *self, size_t nth, sf_error *error)
{
    const sf_slot *slot = &self->splits->schema->slots.at[self->spec->slots[nth]];
    const sf_block *layout = self->data->blocks.layout;
    int32_t length = sf_block_codes(layout)[slot->field];
    bool is_key = slot->name[0] == '@', has_ids = slot->kind == SF_IDS;
    bool is_wide =
        has_ids && (sf_block_largest(layout)[slot->field] > UINT32_MAX || (is_key && length <= 0));
    sf_history_column *column = &self->columns[nth];
    *column = (sf_history_column){.width = is_key && length > 0 ? (uint32_t)length : slot->width,
                                  .value_bytes = is_wide ? 8 : 4,
                                  .has_ids = has_ids};
    self->scratch.wanted[slot->field] = true;
    size_t bytes =
        (self->data->blocks.records + 1) * column->width * column->value_bytes + SF_BLOCK_SLACK;
    return sf_region_allocate(&column->values, self->data->pool, SF_PASSES, bytes, error);
}

static sf_result next_of_copy(sf_pass_step *step, sf_pass_data *data, unsigned iteration,
                              sf_step_work *work, sf_error *error)
{
    static const sf_phase copying[] = {{.count = count_stripes, .work = copy_values}, {0}};
    sf_history *self = SF_CONTAINER_OF(step, sf_history, copy_step);
    if (iteration > 0)
        return SF_OK;
    SF_TRY(sf_step_scratch_open(&self->scratch, data, error));
    if (!(self->columns = calloc(self->spec->slot_count, sizeof *self->columns)))
        return sf_fail_memory(error);
    for (size_t i = 0; i < self->spec->slot_count; i++)
        SF_TRY(open_column(self, i, error));
    *work = (sf_step_work){copying, self, self->scratch.count};
    return SF_OK;
}

static void finish_copy(sf_pass_step *step, sf_pass_data *data, bool succeeded)
{
    sf_step_scratch_close(&SF_CONTAINER_OF(step, sf_history, copy_step)->scratch);
}

/* ---- The whole ---- */

sf_history sf_history_of(const sf_history_spec *spec, const sf_splits *splits,
                         const sf_region *labels)
{
    static const sf_pass_step_ops sort = {next_of_sort, finish_sort},
                                  copy = {next_of_copy, finish_copy};
    return (sf_history){.sort_step.ops = &sort,
                        .copy_step.ops = &copy,
                        .spec = spec,
                        .splits = splits,
                        .record_labels = labels};
}

void sf_history_free(sf_history *self)
{
    for (size_t i = 0; self->columns && i < self->spec->slot_count; i++)
        sf_region_free(&self->columns[i].values);
    free(self->columns);
    sf_region_free(&self->places);
    sf_region_free(&self->labels);
    sf_member_sets_free(&self->users);
}

uint64_t sf_history_bytes(const sf_history *self)
{
    uint64_t bytes = self->places.bytes + self->labels.bytes + sf_member_sets_bytes(&self->users);
    for (size_t i = 0; self->columns && i < self->spec->slot_count; i++)
        bytes += self->columns[i].values.bytes;
    return bytes;
}

uint32_t sf_history_sequence(const sf_history *self, uint64_t record, uint8_t split, uint64_t *end)
{
    const uint8_t *labels = self->labels.at;
    sf_event_places places = sf_history_places(self, record);
    uint32_t count = 0;
    for (uint32_t place = places.own; place > places.user_start && count <= self->spec->last;
         place--) {
        if (split != SF_NO_SPLIT && labels[place - 1] != split)
            continue;
        count++;
        if (end)
            *--end = place - 1;
    }
    return count;
}
