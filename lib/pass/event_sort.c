#include "pass/event_sort.h"

#include <stdlib.h>

#include "base/id_map.h"

enum {
    PARTITION_EVENTS = 16384,
    MOST_PARTITIONS = 2048,
    MOST_STRIPES = 128, /* runs of records, each of which one lane scatters */
    SHORT_HISTORY = 32, /* is sorted by insertion */
};

static sf_slice stripe_of(const sf_event_sort *self, size_t stripe)
{
    uint64_t records = self->data->blocks.records;
    return (sf_slice){records * stripe / self->stripes, records * (stripe + 1) / self->stripes};
}

static size_t partition_of(const sf_event_sort *self, uint64_t user)
{
    return (user * 0xD6E8FEB86659FD93ULL >> 32) * self->partitions >> 32;
}

static sf_result prepare(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_event_sort *self = context;
    const sf_schema *schema = self->data->spec->schema;
    uint64_t records = self->data->blocks.records;
    self->partitions = sf_min(records / PARTITION_EVENTS + 1, MOST_PARTITIONS);
    self->stripes = sf_min(self->partitions, MOST_STRIPES);
    memset(self->scratch->wanted, 0, schema->field_count);
    self->scratch->wanted[schema->slots.at[self->by].field] = true;
    return sf_region_allocate(&self->places, self->data->pool, SF_PASSES,
                              self->partitions * self->stripes * sizeof(uint32_t), error);
}

static size_t count_stripes(void *context)
{
    return ((sf_event_sort *)context)->stripes;
}

static uint64_t time_of(const sf_array *times, sf_operand_type type, size_t row)
{
    sf_span span = times ? sf_array_row(times, row) : (sf_span){0};
    uint64_t key;
    return span.length && sf_operand_key(type, span.at, 0, &key) ? key : 0;
}

/* Counts the stripe's events for each partition or, once there is room for them, writes them. */
static sf_result scatter(void *context, size_t lane, size_t stripe, sf_error *error)
{
    sf_event_sort *self = context;
    const sf_slot *slots = self->data->spec->schema->slots.at;
    const sf_arrays *arrays = &self->scratch->lanes[lane].arrays;
    sf_event *events = self->events.at;
    uint32_t *column = (uint32_t *)self->places.at + stripe, places[MOST_PARTITIONS] = {0};
    for (size_t i = 0; i < self->partitions; i++)
        places[i] = column[i * self->stripes];
    for (sf_slice left = stripe_of(self, stripe); left.first < left.stop;
         left.first += arrays->rows) {
        SF_TRY(sf_step_scratch_read(self->scratch, lane, &self->data->blocks, left.first, left.stop,
                                    error));
        const sf_array *users = &arrays->fields.at[slots[self->by].field];
        const sf_array *times = self->order.slot == SF_NO_SLOT
                                    ? NULL
                                    : &arrays->fields.at[slots[self->order.slot].field];
        for (size_t row = 0; row < arrays->rows; row++) {
            uint64_t user = sf_array_key(users, row);
            if (user == SF_NO_TOKEN)
                continue;
            uint32_t place = places[partition_of(self, user)]++;
            if (events)
                events[place] = (sf_event){user, time_of(times, self->order.type, row),
                                           (uint32_t)(left.first + row)};
        }
    }
    for (size_t i = 0; i < self->partitions; i++)
        column[i * self->stripes] = places[i];
    return SF_OK;
}

static sf_result make_room(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_event_sort *self = context;
    uint32_t *places = self->places.at, total = 0;
    for (size_t i = 0; i < self->partitions * self->stripes; i++) {
        total += places[i];
        places[i] = total - places[i];
    }
    if (self->order.slot != SF_NO_SLOT)
        self->scratch->wanted[self->data->spec->schema->slots.at[self->order.slot].field] = true;
    return sf_region_allocate(&self->events, self->data->pool, SF_PASSES, total * sizeof(sf_event),
                              error);
}

static size_t count_partitions(void *context)
{
    return ((sf_event_sort *)context)->partitions;
}

/* A stable merge sort, which leaves runs that are in order alone. */
static void sort_by_time(sf_event *events, size_t count, sf_event *spare)
{
    if (count <= SHORT_HISTORY) {
        for (size_t i = 1, place; i < count; i++) {
            sf_event event = events[i];
            for (place = i; place && events[place - 1].time > event.time; place--)
                events[place] = events[place - 1];
            events[place] = event;
        }
        return;
    }
    size_t half = count / 2;
    sort_by_time(events, half, spare);
    sort_by_time(events + half, count - half, spare);
    if (events[half - 1].time <= events[half].time)
        return;
    const sf_event *left = memcpy(spare, events, half * sizeof *events), *right = events + half;
    for (sf_event *to = events; left < spare + half; to++) {
        bool takes_right = right < events + count && right->time < left->time;
        *to = *(takes_right ? right : left);
        right += takes_right;
        left += !takes_right;
    }
}

/* `room` holds the events, and `numbers` two for each and one more. */
static bool visit_users(sf_event_sort *self, uint32_t first, uint32_t count, void *room,
                        uint32_t *numbers, sf_id_map *users)
{
    sf_event *events = (sf_event *)self->events.at + first;
    sf_event *sorted = room;
    uint64_t *keys = room;
    for (size_t i = 0; i < count; i++)
        keys[i] = events[i].user;
    if (!sf_id_map_add(users, keys, count, numbers))
        return false;
    uint32_t *ends = memset(numbers + count, 0, (users->keys.count + 1) * sizeof *ends);
    for (size_t i = 0; i < count; i++)
        ends[numbers[i] + 1]++;
    for (size_t user = 1; user < users->keys.count; user++)
        ends[user] += ends[user - 1];
    for (size_t i = 0; i < count; i++)
        sorted[ends[numbers[i]]++] = events[i];
    for (uint32_t user = 0, start = 0; user < users->keys.count; start = ends[user++]) {
        sort_by_time(sorted + start, ends[user] - start, events);
        self->visit(self->context, sorted + start, ends[user] - start, first + start);
    }
    return true;
}

static sf_result sort_partition(void *context, size_t lane_number, size_t partition,
                                sf_error *error)
{
    sf_event_sort *self = context;
    sf_lane_scratch *lane = &self->scratch->lanes[lane_number];
    const uint32_t *ends = self->places.at;
    uint32_t first = partition ? ends[partition * self->stripes - 1] : 0;
    uint32_t count = ends[(partition + 1) * self->stripes - 1] - first;
    if (!count)
        return SF_OK;
    sf_array *memory = NULL; /* the lane's arrays are free now */
    sf_tracker tracker = sf_tracker_of(self->data->pool, SF_BUFFERS);
    sf_id_map users = {.keys.growth_hook = &tracker.growth_hook,
                       .slots.growth_hook = &tracker.growth_hook};
    size_t event_bytes = count * sizeof(sf_event);
    bool is_done =
        sf_arrays_extend(&lane->arrays, 1) &&
        sf_array_shape(memory = lane->arrays.fields.at, count + 1ULL, 1, sizeof(sf_event) + 8) &&
        visit_users(self, first, count, memory->values.at,
                    (uint32_t *)(memory->values.at + event_bytes), &users);
    sf_result result = is_done ? SF_OK : sf_fail_memory(error);
    result = sf_tracker_explain(&lane->tracker, sf_tracker_explain(&tracker, result, error), error);
    sf_id_map_free(&users);
    sf_tracker_clear(&tracker);
    return result;
}

const sf_phase sf_event_sort_phases[] = {
    {.work = prepare},
    {.count = count_stripes, .work = scatter},
    {.work = make_room},
    {.count = count_stripes, .work = scatter},
    {.count = count_partitions, .work = sort_partition},
    {0},
};

void sf_event_sort_free(sf_event_sort *self)
{
    sf_region_free(&self->places);
    sf_region_free(&self->events);
}
