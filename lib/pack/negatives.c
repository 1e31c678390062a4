#include "pack/negatives.h"

#include <math.h>
#include <stdlib.h>

#include "pack/compiler.h"
#include "transform/tokens.h"

#define DRAWS_AT_ONCE 256

/* In the task's scratch. */
typedef struct {
    uint64_t *numbers; /* NULL if memory ran out */
    uint32_t *users;   /* NULL if the index has none */
} row_owners;

/* A short loop overlaps the cache misses. */
static row_owners find_users(const sf_item_index *index, sf_pack_task *task)
{
    uint32_t count = task->selection.count;
    uint64_t *numbers = sf_pack_task_scratch(task, count * (sizeof(uint64_t) + sizeof(uint32_t)));
    if (!numbers)
        return (row_owners){0};
    sf_selection_numbers(&task->selection, numbers);
    uint32_t *users = index->spec.has_users ? (uint32_t *)(numbers + count) : NULL;
    for (uint32_t row = 0; users && row < count; row++)
        users[row] = ((const uint32_t *)index->seen.users.at)[numbers[row]];
    return (row_owners){numbers, users};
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

static uint64_t key_of(const sf_negatives_spec *spec, const sf_selection *selection, uint32_t row,
                       uint64_t number)
{
    uint64_t epoch = sf_epoch_key(spec->seed, spec->is_fixed ? 0 : selection->epoch);
    return spec->is_shared ? sf_mix_in(sf_mix_in(~epoch, selection->position), row)
                           : sf_record_key(epoch, spec->host, number);
}

typedef struct {
    uint64_t bits;
    const sf_item_bucket *set; /* of what is left out */
    uint32_t buckets;
    float correction;
    uint32_t place, item;
} attempt;

/* Draws wait here until there are enough to overlap their cache misses. */
typedef struct {
    sf_item_sampler sampler;
    uint64_t *values, *keys;
    float *log_q;
    size_t count;
    attempt at[DRAWS_AT_ONCE];
} draw_queue;

/* Makes each attempt, and leaves in the queue another for each that drew a seen item. */
SF_TARGET_CLONES static void run_attempts(draw_queue *queue)
{
    const sf_item_sampler sampler = queue->sampler;
    uint64_t *values = queue->values, *keys = queue->keys;
    float *log_q = queue->log_q;
    attempt *end = queue->at + queue->count, *again = queue->at;
    for (attempt *each = queue->at; each < end; each++) {
        sf_draw draw = sf_draw_by_alias(sampler.aliases.at, sampler.count, each->bits);
        __builtin_prefetch(each->set + sf_item_set_home(each->buckets, draw.item), 0, 2);
        each->item = draw.item;
        values[each->place] = sf_item_sampler_value(&sampler, draw);
        keys[each->place] = draw.key;
        log_q[each->place] = draw.log_q + each->correction;
    }
    for (const attempt *each = queue->at; each < end; each++) {
        bool is_seen = sf_item_set_has(each->set, each->buckets, each->item);
        *again = *each;
        again += is_seen;
    }
    queue->count = (size_t)(again - queue->at);
    for (attempt *each = queue->at; each < again; each++) {
        each->bits = sf_mix_in(each->bits, 0);
        __builtin_prefetch(sf_item_sampler_entry(&sampler, each->bits), 0, 2);
    }
}

static void queue_draws(draw_queue *queue, attempt model, uint64_t key, sf_slice places)
{
    for (uint64_t place = places.first; place < places.stop;) {
        if (queue->count == DRAWS_AT_ONCE)
            run_attempts(queue);
        size_t count = sf_min(places.stop - place, DRAWS_AT_ONCE - queue->count);
        attempt *each = queue->at + queue->count;
        for (queue->count += count; count--; place++, each++) {
            *each = model;
            each->place = (uint32_t)place;
            each->bits = sf_mix_in(key, place - places.first);
            __builtin_prefetch(sf_item_sampler_entry(&queue->sampler, each->bits), 0, 2);
        }
    }
}

static void draw_from_list(const sf_item_index *index, sf_excluded user, uint64_t key,
                           sf_slice places, const draw_queue *out)
{
    for (uint64_t place = places.first; place < places.stop; place++) {
        sf_draw draw = {.key = SF_NO_TOKEN};
        bool is_drawn = sf_exclusion_draw(&index->exclusion, user, &index->sampler,
                                          sf_mix_in(key, place - places.first), &draw);
        out->values[place] = is_drawn ? sf_item_sampler_value(&index->sampler, draw) : 0;
        out->keys[place] = draw.key;
        out->log_q[place] = draw.log_q + user.correction;
    }
}

static void draw_rows(const negatives *self, const sf_selection *selection, row_owners rows,
                      const sf_array *draws, draw_queue *queue)
{
    static const sf_item_bucket nothing;
    const uint32_t *users = rows.users;
    const sf_item_index *index = self->spec.index;
    const sf_excluded *excluded = index->exclusion.users.at;
    for (uint32_t row = 0; row < selection->count; row++) {
        sf_slice places = {sf_array_start(draws, row), sf_array_start(draws, row + 1)};
        uint64_t key = key_of(&self->spec, selection, row, rows.numbers[row]);
        sf_excluded user = users ? excluded[users[row]] : (sf_excluded){0};
        attempt model = {.set = &nothing, .buckets = user.count, .correction = user.correction};
        if (users)
            __builtin_prefetch(excluded + users[sf_min(row + 16, selection->count - 1)]);
        if (user.count)
            model.set = (const sf_item_bucket *)index->exclusion.buckets.at + user.first;
        if (user.is_listed)
            draw_from_list(index, user, key, places, queue);
        else
            queue_draws(queue, model, key, places);
    }
    while (queue->count)
        run_attempts(queue);
}

static sf_result draw(const sf_selector *selector, sf_pack_task *task, sf_error *error)
{
    const negatives *self = SF_CONTAINER_OF(selector, const negatives, selector);
    const sf_item_index *index = self->spec.index;
    sf_array *arrays = task->gathered.fields.at, *values = &arrays[self->arrays.values],
             *keys = &arrays[self->arrays.keys], *log_q = &arrays[self->arrays.log_q];
    row_owners rows = find_users(index, task);
    if (!rows.numbers || !shape_draws(self, task, values) ||
        !sf_array_shape_like(keys, values, sizeof(uint64_t)) ||
        !sf_array_shape_like(log_q, values, sizeof(float)))
        return sf_fail_memory(error);
    draw_queue queue = {.sampler = index->sampler,
                        .values = sf_array_ids(values),
                        .keys = sf_array_ids(keys),
                        .log_q = (float *)log_q->values.at};
    draw_rows(self, &task->selection, rows, values, &queue);
    return SF_OK;
}

static sf_result compile_draws(const sf_selector *selector, sf_compiler *compiler, sf_error *error)
{
    const negatives *self = SF_CONTAINER_OF(selector, const negatives, selector);
    const sf_item_index *index = self->spec.index;
    const sf_item_sampler *sampler = &index->sampler;
    sf_device_draws *draws = &compiler->device.draws;
    *draws = (sf_device_draws){.item_count = sampler->count,
                               .total_weight = sampler->total,
                               .users_at = SF_ABSENT,
                               .seed = self->spec.seed,
                               .no_token = SF_NO_TOKEN,
                               .host = self->spec.host,
                               .first_id = sampler->is_vocabulary ? SF_FIRST_TOKEN_ID : 0,
                               .is_fixed = self->spec.is_fixed};
    draws->aliases_at = sf_compiler_add_region(compiler, &sampler->aliases);
    if (index->spec.has_users) {
        draws->items_at =
            sf_compiler_add_region(compiler, &sampler->items) + sizeof(sf_weighted_item);
        draws->log_q_at = sf_compiler_add_region(compiler, &sampler->log_q);
        draws->users_at = sf_compiler_add_region(compiler, &index->seen.users);
        draws->excluded_at = sf_compiler_add_region(compiler, &index->exclusion.users);
        draws->buckets_at = sf_compiler_add_region(compiler, &index->exclusion.buckets);
    }
    const uint32_t arrays[] = {self->arrays.values, self->arrays.keys, self->arrays.log_q};
    for (uint32_t i = 0; i < SF_COUNT(arrays); i++)
        compiler->arrays[arrays[i]] = (sf_expression){
            .source = {.kind = SF_FROM_DRAWN_VALUES + i, .length = (int32_t)self->spec.count}};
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
    *self = (negatives){{.apply = draw, .compile = compile_draws, .free = free}, spec, *arrays};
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

static sf_result compile_log_q(const sf_selector *selector, sf_compiler *compiler, sf_error *error)
{
    const index_reader *self = SF_CONTAINER_OF(selector, const index_reader, selector);
    const sf_item_sampler *sampler = &self->index->sampler;
    sf_expression *made = &compiler->arrays[self->out];
    SF_TRY(sf_compiler_look_up(compiler, self->in, &sampler->numbers, sampler->count, self->out,
                               error));
    if (sampler->is_vocabulary) {
        made->lookup.kind = SF_BY_TOKEN_ID;
        made->lookup.first_id = SF_FIRST_TOKEN_ID;
    }
    made->take.kind = SF_TAKE_VALUES;
    made->take.length = 1;
    made->take.value_bytes = sizeof(float);
    made->take.values_at = sf_compiler_add_region(compiler, &sampler->log_q);
    made->take.offsets_at = SF_ABSENT;
    return SF_OK;
}

sf_result sf_columns_add_log_q(sf_columns *columns, const sf_item_index *index, uint32_t values,
                               uint32_t *log_q, sf_error *error)
{
    return add_reader(columns,
                      (index_reader){.selector = {.apply = find_log_q, .compile = compile_log_q},
                                     .index = index,
                                     .in = values},
                      log_q, error);
}

static sf_result list_seen(const sf_selector *selector, sf_pack_task *task, sf_error *error)
{
    const index_reader *self = SF_CONTAINER_OF(selector, const index_reader, selector);
    sf_array *array = &task->gathered.fields.at[self->out];
    const uint32_t *users = find_users(self->index, task).users;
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
