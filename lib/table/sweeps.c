/* Operations on every row of a table. No two slices share a row, so none takes a lock. */
#include <inttypes.h>
#include <string.h>

#include "table/operation.h"

static sf_slice positions(const sf_row_table *table, size_t item)
{
    return sf_slice_of(item, SF_SLICE_KEYS, table->rows);
}

#define EACH_POSITION(position, table, item)                                                       \
    for (uint32_t position = (uint32_t)positions(table, item).first,                               \
                  stop = (uint32_t)positions(table, item).stop;                                    \
         (position) < stop; (position)++)

static sf_result catch_up(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_operation *self = context;
    uint32_t now = (*self->table)->steps;
    EACH_POSITION (position, *self->table, item) {
        sf_row *row = sf_row_table_row(*self->table, position);
        if (row->decayed_to < now)
            sf_decay(self->spec, sf_row_values(row), (float)(now - row->decayed_to) * self->amount);
        row->decayed_to = now;
    }
    return SF_OK;
}

const sf_phase sf_catch_up_phases[] = {{sf_slices_of_table, catch_up}, {0}};

static sf_result shrink(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_operation *self = context;
    EACH_POSITION (position, *self->table, item)
        sf_shrink(sf_row_values(sf_row_table_row(*self->table, position)), self->spec->width,
                  self->amount);
    return SF_OK;
}

const sf_phase sf_shrink_phases[] = {{sf_slices_of_table, shrink}, {0}};

static sf_result clear(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_operation *self = context;
    sf_row_table *empty = sf_row_table_new((*self->table)->pool, self->spec);
    if (!empty)
        return sf_fail_memory(error);
    sf_row_table_free(*self->table);
    *self->table = empty;
    return SF_OK;
}

const sf_phase sf_clear_phases[] = {{NULL, clear}, {0}};

/* ---- Into the tray ---- */

static sf_result make_room_for_all(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_operation *self = context;
    uint64_t rows = (*self->table)->rows;
    self->counts = (sf_shm_counts){rows, .rows = rows, sf_row_floats(self->spec)};
    return self->make_room(self, error);
}

static sf_result list(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_operation *self = context;
    sf_shm_arrays shm = sf_operation_arrays(self);
    size_t width = self->counts.width;
    EACH_POSITION (position, *self->table, item) {
        const sf_row *row = sf_row_table_row(*self->table, position);
        shm.keys[position] = row->key;
        memcpy(shm.rows + position * width, sf_row_values(row), width * sizeof(float));
    }
    return SF_OK;
}

const sf_phase sf_list_phases[] = {{NULL, make_room_for_all}, {sf_slices_of_table, list}, {0}};

static sf_result add_to_dense(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_operation *self = context;
    float *dense = sf_operation_arrays(self).rows;
    size_t width = self->counts.width;
    EACH_POSITION (position, *self->table, item) {
        const sf_row *row = sf_row_table_row(*self->table, position);
        if (row->key >= self->counts.rows)
            return sf_fail(error, SF_INVALID,
                           "the key %" PRIu64 " is not below the matrix's height of %" PRIu64,
                           row->key, self->counts.rows);
        sf_add_floats(dense + row->key * width, sf_row_values(row), 1, width);
    }
    return SF_OK;
}

const sf_phase sf_add_to_dense_phases[] = {{sf_slices_of_table, add_to_dense}, {0}};

/* ---- From another table ---- */

static size_t slices_of_other(void *context)
{
    return sf_ceil_div(((sf_operation *)context)->other->rows, SF_SLICE_KEYS);
}

static sf_result admit_other(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_operation *self = context;
    EACH_POSITION (position, self->other, item)
        SF_TRY(sf_row_table_admit(*self->table, self->spec,
                                  sf_row_table_row(self->other, position)->key, false,
                                  &(int64_t){0}, error));
    return SF_OK;
}

static sf_result add_other(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_operation *self = context;
    sf_row_table *table = *self->table;
    EACH_POSITION (position, self->other, item) {
        const sf_row *from = sf_row_table_row(self->other, position);
        sf_row *to = sf_row_table_row(table, (uint32_t)sf_row_table_find(table, from->key));
        sf_add_floats(sf_row_values(to), sf_row_values(from), 1, self->spec->width);
    }
    return SF_OK;
}

const sf_phase sf_add_table_phases[] = {
    {slices_of_other, admit_other, true}, {slices_of_other, add_other}, {0}};
