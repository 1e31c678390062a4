#include "table/lookups.h"

#include <string.h>

#include "table/row_math.h"

static size_t slices_of_shm(void *context)
{
    return sf_ceil_div(((sf_lookup_op *)context)->shm->counts.keys, SF_SLICE_ROWS);
}

static size_t slices_of_distinct(void *context)
{
    return sf_ceil_div(((sf_lookup_op *)context)->scratch.distinct.keys.count, SF_SLICE_ROWS);
}

/* With a minimum count, only a pass, a set or an add gives a key a row. */
static bool grows_on_use(const sf_lookup_op *self)
{
    return !self->frozen && self->spec->min_count <= 1;
}

/* Under the key's lock. */
static sf_result locate(sf_lookup_op *self, uint64_t key, bool grow, int64_t *position,
                        sf_error *error)
{
    if (grow)
        return sf_row_table_admit(self->table, self->spec, key, false, position, error);
    *position = sf_row_table_find(self->table, key);
    return SF_OK;
}

/* ---- Reading ---- */

static sf_result read_slice(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_lookup_op *self = context;
    sf_row_table *table = self->table;
    sf_shm_arrays shm = sf_shm_arrays_of(self->shm);
    sf_slice slice = sf_slice_of(item, SF_SLICE_ROWS, self->shm->counts.keys);
    size_t width = self->shm->counts.width;
    for (size_t i = slice.first; i < slice.stop; i++) {
        uint64_t key = shm.keys[i];
        int64_t position;
        sf_row_table_lock(table, key);
        sf_result result = locate(self, key, grows_on_use(self), &position, error);
        if (self->shm->counts.numbers)
            shm.numbers[i] = position;
        else if (position < 0)
            memset(shm.rows + i * width, 0, width * sizeof(float));
        else
            memcpy(shm.rows + i * width, sf_row_values(sf_row_table_row(table, (uint32_t)position)),
                   width * sizeof(float));
        sf_row_table_unlock(table, key);
        SF_TRY(result);
    }
    return SF_OK;
}

const sf_phase sf_read_phases[] = {{.count = slices_of_shm, .work = read_slice, .in_order = true},
                                   {0}};

/* ---- Writing ---- */

static sf_result check_offsets(const sf_lookup_op *self, sf_error *error)
{
    const int64_t *offsets = sf_shm_arrays_of(self->shm).numbers;
    bool good =
        offsets[0] == 0 && (uint64_t)offsets[self->shm->counts.rows] == self->shm->counts.keys;
    for (size_t i = 0; i < self->shm->counts.rows; i++)
        good &= offsets[i] <= offsets[i + 1];
    return good ? SF_OK
                : sf_fail(error, SF_INVALID, "offsets must rise from 0 to the number of keys");
}

/* Reduces the rows to one for each distinct key. The client may have changed the offsets since they
 * were checked, so they are clamped. */
static void combine(sf_lookup_op *self, const uint32_t *numbers, bool summing)
{
    sf_shm_arrays shm = sf_shm_arrays_of(self->shm);
    size_t width = self->shm->counts.width, next = 0;
    for (size_t row = 0; row < self->shm->counts.rows; row++) {
        const float *from = shm.rows + row * width;
        size_t stop = self->shm->counts.numbers ? (size_t)shm.numbers[row + 1] : row + 1;
        for (stop = sf_min(stop, self->shm->counts.keys); next < stop; next++) {
            float *to = (float *)self->scratch.rows.at + numbers[next] * width;
            if (summing)
                sf_add_floats(to, from, self->shm->counts.weights ? shm.weights[next] : 1, width);
            else
                memcpy(to, from, width * sizeof *to);
        }
    }
}

static sf_result number_keys(sf_lookup_op *self, uint32_t *numbers, sf_error *error)
{
    sf_id_map *distinct = &self->scratch.distinct;
    sf_tracker *tracker = &self->scratch.tracker;
    *tracker = sf_tracker_of(self->pool, SF_TABLES);
    distinct->keys.growth_hook = distinct->slots.growth_hook = &tracker->growth_hook;
    if (!sf_id_map_add(distinct, sf_shm_arrays_of(self->shm).keys, self->shm->counts.keys, numbers))
        return sf_tracker_explain(tracker, sf_fail_memory(error), error);
    size_t bytes = distinct->keys.count * self->shm->counts.width * sizeof(float);
    return sf_region_allocate(&self->scratch.rows, self->pool, SF_TABLES, bytes, error);
}

static sf_result merge(sf_lookup_op *self, bool summing, sf_error *error)
{
    sf_region numbers;
    if (self->shm->counts.numbers)
        SF_TRY(check_offsets(self, error));
    SF_TRY(sf_region_allocate(&numbers, self->pool, SF_TABLES,
                              self->shm->counts.keys * sizeof(uint32_t), error));
    sf_result result = number_keys(self, numbers.at, error);
    if (result == SF_OK)
        combine(self, numbers.at, summing);
    sf_region_free(&numbers);
    return result;
}

static sf_result keep_last(void *context, size_t lane, size_t item, sf_error *error)
{
    return merge(context, false, error);
}

static sf_result sum_repeats(void *context, size_t lane, size_t item, sf_error *error)
{
    return merge(context, true, error);
}

static sf_result admit(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_lookup_op *self = context;
    sf_slice slice = sf_slice_of(item, SF_SLICE_ROWS, self->scratch.distinct.keys.count);
    for (size_t i = slice.first; i < slice.stop; i++) {
        uint64_t key = self->scratch.distinct.keys.at[i];
        sf_row_table_lock(self->table, key);
        sf_result result = locate(self, key, true, &(int64_t){0}, error);
        sf_row_table_unlock(self->table, key);
        SF_TRY(result);
    }
    return SF_OK;
}

static size_t slices_to_admit(void *context)
{
    return grows_on_use(context) ? slices_of_distinct(context) : 0;
}

typedef void row_change(const sf_lookup_op *self, sf_row *row, const float *given);

SF_ALWAYS_INLINE sf_result change_slice(sf_lookup_op *self, size_t item, row_change *change)
{
    sf_row_table *table = self->table;
    sf_slice slice = sf_slice_of(item, SF_SLICE_ROWS, self->scratch.distinct.keys.count);
    for (size_t i = slice.first; i < slice.stop; i++) {
        uint64_t key = self->scratch.distinct.keys.at[i];
        sf_row_table_lock(table, key);
        int64_t position = sf_row_table_find(table, key);
        if (position < 0)
            self->ignored++;
        else
            change(self, sf_row_table_row(table, (uint32_t)position),
                   (const float *)self->scratch.rows.at + i * self->shm->counts.width);
        sf_row_table_unlock(table, key);
    }
    return SF_OK;
}

static void set_row(const sf_lookup_op *self, sf_row *row, const float *given)
{
    memcpy(sf_row_values(row), given, self->shm->counts.width * sizeof *given);
    row->decayed_to = self->table->steps;
}

static void add_row(const sf_lookup_op *self, sf_row *row, const float *given)
{
    sf_add_floats(sf_row_values(row), given, 1, self->shm->counts.width);
}

/* Pushes run concurrently, so a later step may already have decayed the row. */
static void step_row(const sf_lookup_op *self, sf_row *row, const float *gradient)
{
    float *values = sf_row_values(row);
    if (row->decayed_to < self->scratch.step)
        sf_decay(self->spec, values,
                 (float)(self->scratch.step - row->decayed_to) * self->learning_rate);
    sf_add_floats(values, gradient, -self->learning_rate, self->spec->width);
    if (row->decayed_to <= self->scratch.step) {
        sf_decay(self->spec, values, self->learning_rate);
        row->decayed_to = self->scratch.step + 1;
    }
}

static sf_result set_slice(void *context, size_t lane, size_t item, sf_error *error)
{
    return change_slice(context, item, set_row);
}

static sf_result add_slice(void *context, size_t lane, size_t item, sf_error *error)
{
    return change_slice(context, item, add_row);
}

static sf_result step_slice(void *context, size_t lane, size_t item, sf_error *error)
{
    return change_slice(context, item, step_row);
}

static sf_result take_step(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_lookup_op *self = context;
    if (self->table->steps >= INT32_MAX)
        return sf_fail(error, SF_LIMIT, "there have been %d pushes, which is the limit", INT32_MAX);
    self->scratch.step = self->table->steps++;
    return SF_OK;
}

const sf_phase sf_set_phases[] = {{.work = keep_last},
                                  {.count = slices_of_distinct, .work = admit, .in_order = true},
                                  {.count = slices_of_distinct, .work = set_slice},
                                  {0}};

const sf_phase sf_add_phases[] = {{.work = sum_repeats},
                                  {.count = slices_of_distinct, .work = admit, .in_order = true},
                                  {.count = slices_of_distinct, .work = add_slice},
                                  {0}};

const sf_phase sf_push_phases[] = {{.work = sum_repeats},
                                   {.count = slices_to_admit, .work = admit, .in_order = true},
                                   {.work = take_step},
                                   {.count = slices_of_distinct, .work = step_slice},
                                   {0}};

void sf_lookup_op_finish(sf_lookup_op *self)
{
    sf_id_map_free(&self->scratch.distinct);
    sf_tracker_clear(&self->scratch.tracker);
    sf_region_free(&self->scratch.rows);
}
