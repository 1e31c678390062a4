/* Operations on the keys that a client names. A write gives all its keys rows before it changes
 * any, so one that fails leaves the values as they were. */
#include <string.h>

#include "table/operation.h"

static size_t slices_of_shm(void *context)
{
    return sf_ceil_div(((sf_operation *)context)->counts.keys, SF_SLICE_KEYS);
}

static size_t slices_of_distinct(void *context)
{
    return sf_ceil_div(((sf_operation *)context)->distinct.keys.count, SF_SLICE_KEYS);
}

/* With a minimum count, only a pass or a write can vouch for a key. */
static bool grows_on_use(const sf_operation *self)
{
    return !self->frozen && self->spec->min_count <= 1;
}

/* Under the key's lock. */
static sf_result locate(sf_operation *self, uint64_t key, bool grow, int64_t *position,
                        sf_error *error)
{
    if (grow)
        return sf_row_table_admit(*self->table, self->spec, key, false, position, error);
    *position = sf_row_table_find(*self->table, key);
    return SF_OK;
}

/* ---- Reading ---- */

static sf_result read_slice(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_operation *self = context;
    sf_row_table *table = *self->table;
    sf_shm_arrays shm = sf_operation_arrays(self);
    sf_slice slice = sf_slice_of(item, SF_SLICE_KEYS, self->counts.keys);
    size_t width = self->counts.width;
    for (size_t i = slice.first; i < slice.stop; i++) {
        uint64_t key = shm.keys[i];
        int64_t position;
        sf_row_table_lock(table, key);
        sf_result result = locate(self, key, grows_on_use(self), &position, error);
        if (self->counts.numbers)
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

const sf_phase sf_read_phases[] = {{slices_of_shm, read_slice, true}, {0}};

/* ---- Writing. The scratch holds a row for each distinct key. ---- */

static sf_result check_offsets(const sf_operation *self, sf_error *error)
{
    const int64_t *offsets = sf_operation_arrays(self).numbers;
    bool good = offsets[0] == 0 && (uint64_t)offsets[self->counts.rows] == self->counts.keys;
    for (size_t i = 0; i < self->counts.rows; i++)
        good &= offsets[i] <= offsets[i + 1];
    return good ? SF_OK
                : sf_fail(error, SF_INVALID, "offsets must rise from 0 to the number of keys");
}

static void combine(sf_operation *self, const uint32_t *numbers, bool summing)
{
    sf_shm_arrays shm = sf_operation_arrays(self);
    size_t width = self->counts.width, next = 0;
    for (size_t row = 0; row < self->counts.rows; row++) {
        const float *from = shm.rows + row * width;
        size_t stop = self->counts.numbers ? (size_t)shm.numbers[row + 1] : row + 1;
        for (stop = sf_min(stop, self->counts.keys); next < stop; next++) {
            float *to = (float *)self->scratch.at + numbers[next] * width;
            if (summing)
                sf_add_floats(to, from, self->counts.weights ? shm.weights[next] : 1, width);
            else
                memcpy(to, from, width * sizeof *to);
        }
    }
}

static sf_result number_keys(sf_operation *self, uint32_t *numbers, sf_error *error)
{
    self->tracker = sf_tracker_of(self->pool, SF_TABLES);
    self->distinct.keys.growth_hook = self->distinct.slots.growth_hook = &self->tracker.growth_hook;
    if (!sf_id_map_add(&self->distinct, sf_operation_arrays(self).keys, self->counts.keys, numbers))
        return sf_tracker_explain(&self->tracker, sf_fail_memory(error), error);
    size_t bytes = self->distinct.keys.count * self->counts.width * sizeof(float);
    return sf_region_allocate(&self->scratch, self->pool, SF_TABLES, bytes, error);
}

static sf_result merge(sf_operation *self, bool summing, sf_error *error)
{
    sf_region numbers;
    if (self->counts.numbers)
        SF_TRY(check_offsets(self, error));
    SF_TRY(sf_region_allocate(&numbers, self->pool, SF_TABLES, self->counts.keys * sizeof(uint32_t),
                              error));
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
    sf_operation *self = context;
    sf_slice slice = sf_slice_of(item, SF_SLICE_KEYS, self->distinct.keys.count);
    for (size_t i = slice.first; i < slice.stop; i++) {
        uint64_t key = self->distinct.keys.at[i];
        sf_row_table_lock(*self->table, key);
        sf_result result = locate(self, key, true, &(int64_t){0}, error);
        sf_row_table_unlock(*self->table, key);
        SF_TRY(result);
    }
    return SF_OK;
}

static size_t slices_to_admit(void *context)
{
    return grows_on_use(context) ? slices_of_distinct(context) : 0;
}

typedef void row_change(const sf_operation *self, sf_row *row, const float *given);

SF_ALWAYS_INLINE sf_result change_slice(sf_operation *self, size_t item, row_change *change)
{
    sf_row_table *table = *self->table;
    sf_slice slice = sf_slice_of(item, SF_SLICE_KEYS, self->distinct.keys.count);
    for (size_t i = slice.first; i < slice.stop; i++) {
        uint64_t key = self->distinct.keys.at[i];
        sf_row_table_lock(table, key);
        int64_t position = sf_row_table_find(table, key);
        if (position < 0)
            self->ignored++;
        else
            change(self, sf_row_table_row(table, (uint32_t)position),
                   (const float *)self->scratch.at + i * self->counts.width);
        sf_row_table_unlock(table, key);
    }
    return SF_OK;
}

static void set_row(const sf_operation *self, sf_row *row, const float *given)
{
    memcpy(sf_row_values(row), given, self->counts.width * sizeof *given);
    row->decayed_to = (*self->table)->steps;
}

static void add_row(const sf_operation *self, sf_row *row, const float *given)
{
    sf_add_floats(sf_row_values(row), given, 1, self->counts.width);
}

/* A later push may have come to the row first. */
static void step_row(const sf_operation *self, sf_row *row, const float *gradient)
{
    float *values = sf_row_values(row);
    if (row->decayed_to < self->step)
        sf_decay(self->spec, values, (float)(self->step - row->decayed_to) * self->amount);
    sf_add_floats(values, gradient, -self->amount, self->spec->width);
    if (row->decayed_to <= self->step) {
        sf_decay(self->spec, values, self->amount);
        row->decayed_to = self->step + 1;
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
    sf_operation *self = context;
    if ((*self->table)->steps >= INT32_MAX)
        return sf_fail(error, SF_LIMIT, "there have been %d pushes, which is the limit", INT32_MAX);
    self->step = (*self->table)->steps++;
    return SF_OK;
}

const sf_phase sf_set_phases[] = {
    {NULL, keep_last}, {slices_of_distinct, admit, true}, {slices_of_distinct, set_slice}, {0}};

const sf_phase sf_add_phases[] = {
    {NULL, sum_repeats}, {slices_of_distinct, admit, true}, {slices_of_distinct, add_slice}, {0}};

const sf_phase sf_push_phases[] = {{NULL, sum_repeats},
                                   {slices_to_admit, admit, true},
                                   {NULL, take_step},
                                   {slices_of_distinct, step_slice},
                                   {0}};
