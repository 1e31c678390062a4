#include "pack/negatives.h"

#include <math.h>
#include <stdlib.h>

#include "transform/tokens.h"

#define GOLDEN 0x9E3779B97F4A7C15ULL
#define NOTHING_LEFT UINT64_MAX /* as a point */
#define DRAWS_AT_ONCE 128
#define PREFETCH_DISTANCE ((size_t)16)

static inline uint64_t mix(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL;
    return bits ^ bits >> 31;
}

static inline uint64_t mix_in(uint64_t state, uint64_t number)
{
    return mix(state + (number + 1) * GOLDEN);
}

/* The rows' users, in the task's scratch. Three short loops overlap the cache misses that lead to
 * each one's list. NULL if memory ran out. */
static const uint32_t *find_users(const sf_seen *seen, sf_pack_task *task)
{
    const sf_selection *selection = &task->selection;
    uint32_t *users = sf_pack_task_scratch(task, selection->count * sizeof *users);
    for (uint32_t row = 0; users && row < selection->count; row++)
        users[row] = (uint32_t)sf_selection_record(selection, row);
    for (uint32_t row = 0; users && row < selection->count; row++)
        users[row] = ((const uint32_t *)seen->users.at)[users[row]];
    for (uint32_t row = 0; users && row < selection->count; row++)
        __builtin_prefetch((const uint64_t *)seen->starts.at + users[row], 0, 2);
    return users;
}

/* ---- Negatives ---- */

typedef struct {
    sf_selector selector;
    sf_negatives_spec spec;
    sf_negative_arrays arrays;
} negatives;

static bool shape_draws(const negatives *self, const sf_pack_task *task, sf_array *values)
{
    if (self->spec.positions == SF_NO_ARRAY)
        return sf_array_shape(values, task->selection.count,
                              self->spec.is_shared ? 1 : self->spec.count, sizeof(uint64_t));
    const sf_array *positions = &task->gathered.fields.at[self->spec.positions];
    bool has_room = sf_array_start_lists(values, positions->rows, sizeof(uint64_t));
    for (size_t row = 0; has_room && row < positions->rows; row++) {
        size_t draws = (size_t)sf_array_row(positions, row).length * self->spec.count;
        if ((has_room = sf_array_open_row(values, draws)))
            sf_array_close_row(values, draws);
    }
    return has_room;
}

/* Draws whose points are yet to be moved past seen items. Their cache misses overlap. */
typedef struct {
    struct {
        uint64_t *point;
        const sf_seen_item *list;
        const uint32_t *guide;
        uint32_t count; /* of the list, if the guide is at its last; else 0 */
    } at[DRAWS_AT_ONCE];
    size_t count;
} pending_draws;

static void skip_seen(pending_draws *draws)
{
    for (size_t i = 0; i < draws->count; i++) {
        const sf_seen_item *near = draws->at[i].list + *draws->at[i].guide;
        __builtin_prefetch((const char *)near - sizeof(uint64_t));
        __builtin_prefetch(near + 1);
    }
    for (size_t i = 0; i < draws->count; i++) {
        const uint32_t *guide = draws->at[i].guide,
                       most = draws->at[i].count ? draws->at[i].count : guide[1];
        *draws->at[i].point = sf_seen_skip(draws->at[i].list, *guide, most, *draws->at[i].point);
    }
    draws->count = 0;
}

static uint64_t key_of(const sf_negatives_spec *spec, const sf_selection *selection, uint32_t row)
{
    uint64_t epoch = mix_in(mix_in(0, spec->seed), spec->is_fixed ? 0 : selection->epoch);
    return spec->is_shared
               ? mix_in(mix_in(~epoch, selection->position), row)
               : mix_in(epoch, sf_selection_record(selection, row) + ((uint64_t)spec->host << 48));
}

/* Leaves a point in the total weight for each draw, and in `log_q` what exclusion adds to its own.
 */
static void draw_points(const negatives *self, const sf_selection *selection, const uint32_t *users,
                        const sf_array *draws, float *log_q)
{
    const sf_seen *seen = &self->spec.index->seen;
    uint64_t total = self->spec.index->sampler.total, *points = sf_array_ids(draws);
    pending_draws pending;
    pending.count = 0;
    for (uint32_t row = 0; row < selection->count; row++) {
        sf_slice own = users ? sf_seen_by(seen, users[row]) : (sf_slice){0};
        uint64_t count = own.stop - own.first, key = key_of(&self->spec, selection, row);
        const sf_seen_item *list = users ? (const sf_seen_item *)seen->items.at + own.first : NULL;
        if (users)
            __builtin_prefetch((const char *)seen->items.at +
                               sf_seen_by(seen, users[sf_min(row + 4, selection->count - 1)]).stop *
                                   sizeof *list -
                               1);
        uint64_t left = total - sf_seen_weight(list, count);
        float correction = left && left < total ? logf((float)total / (float)left) : 0;
        for (size_t first = sf_array_start(draws, row), i = first,
                    end = sf_array_start(draws, row + 1);
             i < end; i++) {
            __uint128_t bits = mix_in(key, i - first);
            points[i] = left ? (uint64_t)(bits * left >> 64) : NOTHING_LEFT;
            log_q[i] = correction;
            if (!count || !left)
                continue;
            uint64_t part = (uint64_t)(bits * count >> 64);
            pending.at[pending.count].point = &points[i];
            pending.at[pending.count].list = list;
            pending.at[pending.count].count = part + 1 == count ? (uint32_t)count : 0;
            __builtin_prefetch(pending.at[pending.count].guide =
                                   (const uint32_t *)seen->guide.at + own.first + part);
            if (++pending.count == DRAWS_AT_ONCE)
                skip_seen(&pending);
        }
    }
    skip_seen(&pending);
}

/* The guide is fetched two distances ahead, and the item that it leads to one. */
static void find_items(const sf_item_sampler sampler, size_t count, uint64_t *values,
                       uint64_t *keys, float *log_q)
{
    const uint32_t *guide = sampler.guide.at;
    const sf_weighted_item *items = sf_item_sampler_items(&sampler);
    for (size_t i = 0; i < count; i++) {
        uint64_t far = values[sf_min(i + 2 * PREFETCH_DISTANCE, count - 1)],
                 near = values[sf_min(i + PREFETCH_DISTANCE, count - 1)];
        uint32_t coming = guide[sf_min(near, sampler.total) >> sampler.shift];
        __builtin_prefetch(guide + (sf_min(far, sampler.total) >> sampler.shift));
        __builtin_prefetch(items + coming);
        __builtin_prefetch((const float *)sampler.log_q.at + coming);
        if (values[i] == NOTHING_LEFT) {
            values[i] = 0;
            keys[i] = SF_NO_TOKEN;
            continue;
        }
        uint64_t item = sf_item_sampler_item_at(&sampler, values[i]);
        values[i] = sf_item_sampler_value(&sampler, item);
        keys[i] = items[item].key;
        log_q[i] += ((const float *)sampler.log_q.at)[item];
    }
}

static sf_result draw(const sf_selector *selector, sf_pack_task *task, sf_error *error)
{
    const negatives *self = SF_CONTAINER_OF(selector, const negatives, selector);
    const sf_item_index *index = self->spec.index;
    sf_array *arrays = task->gathered.fields.at, *values = &arrays[self->arrays.values],
             *keys = &arrays[self->arrays.keys], *log_q = &arrays[self->arrays.log_q];
    const uint32_t *users = index->spec.has_users ? find_users(&index->seen, task) : NULL;
    if ((index->spec.has_users && !users) || !shape_draws(self, task, values) ||
        !sf_array_shape_like(keys, values, sizeof(uint64_t)) ||
        !sf_array_shape_like(log_q, values, sizeof(float)))
        return sf_fail_memory(error);
    draw_points(self, &task->selection, users, values, (float *)log_q->values.at);
    find_items(index->sampler, sf_array_count(values), sf_array_ids(values), sf_array_ids(keys),
               (float *)log_q->values.at);
    return SF_OK;
}

sf_result sf_columns_add_negatives(sf_columns *columns, sf_negatives_spec spec,
                                   sf_negative_arrays *arrays, sf_error *error)
{
    negatives *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    arrays->values = sf_columns_add_array(columns);
    arrays->keys = sf_columns_add_array(columns);
    arrays->log_q = sf_columns_add_array(columns);
    *self = (negatives){{.apply = draw, .free = free}, spec, *arrays};
    return sf_columns_add_selector(columns, &self->selector, error);
}

/* ---- Positives, and seen items ---- */

typedef struct {
    sf_selector selector;
    const sf_item_index *index;
    uint32_t in, out;
} index_reader;

static sf_result add_reader(sf_columns *columns, index_reader model, uint32_t *out, sf_error *error)
{
    index_reader *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = model;
    self->selector.free = free;
    self->out = *out = sf_columns_add_array(columns);
    return sf_columns_add_selector(columns, &self->selector, error);
}

static sf_result find_log_q(const sf_selector *selector, sf_pack_task *task, sf_error *error)
{
    const index_reader *self = SF_CONTAINER_OF(selector, const index_reader, selector);
    const sf_item_sampler *sampler = &self->index->sampler;
    sf_array *values = &task->gathered.fields.at[self->in],
             *log_q = &task->gathered.fields.at[self->out];
    size_t count = sf_array_count(values);
    uint64_t *items = sf_pack_task_scratch(task, count * sizeof *items);
    if (!items || !sf_array_shape_like(log_q, values, sizeof(float)))
        return sf_fail_memory(error);
    sf_item_sampler_find_items(sampler, memcpy(items, values->values.at, count * sizeof *items),
                               count);
    for (size_t i = 0; i < count; i++)
        ((float *)log_q->values.at)[i] = ((const float *)sampler->log_q.at)[items[i]];
    return SF_OK;
}

sf_result sf_columns_add_log_q(sf_columns *columns, const sf_item_index *index, uint32_t values,
                               uint32_t *log_q, sf_error *error)
{
    return add_reader(columns,
                      (index_reader){.selector.apply = find_log_q, .index = index, .in = values},
                      log_q, error);
}

static sf_result list_seen(const sf_selector *selector, sf_pack_task *task, sf_error *error)
{
    const index_reader *self = SF_CONTAINER_OF(selector, const index_reader, selector);
    sf_array *array = &task->gathered.fields.at[self->out];
    const uint32_t *users = find_users(&self->index->seen, task);
    if (!users || !sf_array_start_lists(array, task->selection.count, sizeof(uint64_t)))
        return sf_fail_memory(error);
    task->size_varies = true;
    for (uint32_t row = 0; row < task->selection.count; row++) {
        sf_slice own = sf_seen_by(&self->index->seen, users[row]);
        size_t count = own.stop - own.first;
        uint64_t *values = sf_array_open_row(array, count);
        if (!values)
            return sf_fail_memory(error);
        memcpy(values, (const uint64_t *)self->index->seen.values.at + own.first,
               count * sizeof *values);
        sf_array_close_row(array, count);
    }
    return SF_OK;
}

sf_result sf_columns_add_seen(sf_columns *columns, const sf_item_index *index, uint32_t *values,
                              sf_error *error)
{
    return add_reader(columns, (index_reader){.selector.apply = list_seen, .index = index}, values,
                      error);
}
