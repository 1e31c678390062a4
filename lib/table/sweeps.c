#include "table/sweeps.h"

#include <inttypes.h>
#include <string.h>

#include "table/row_math.h"

static size_t slices_of_table(void *context)
{
    return sf_ceil_div((*((sf_sweep_op *)context)->table)->rows, SF_SLICE_ROWS);
}

static sf_slice rows_of(const sf_row_table *table, size_t item)
{
    return sf_slice_of(item, SF_SLICE_ROWS, table->rows);
}

static sf_result catch_up(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_sweep_op *self = context;
    uint32_t now = (*self->table)->steps;
    sf_slice rows = rows_of(*self->table, item);
    for (uint32_t position = (uint32_t)rows.first; position < rows.stop; position++) {
        sf_row *row = sf_row_table_row(*self->table, position);
        if (row->decayed_to < now)
            sf_decay(self->spec, sf_row_values(row), (float)(now - row->decayed_to) * self->amount);
        row->decayed_to = now;
    }
    return SF_OK;
}

const sf_phase sf_catch_up_phases[] = {{.count = slices_of_table, .work = catch_up}, {0}};

static sf_result shrink(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_sweep_op *self = context;
    sf_slice rows = rows_of(*self->table, item);
    for (uint32_t position = (uint32_t)rows.first; position < rows.stop; position++)
        sf_shrink(sf_row_values(sf_row_table_row(*self->table, position)), self->spec->width,
                  self->amount);
    return SF_OK;
}

const sf_phase sf_shrink_phases[] = {{.count = slices_of_table, .work = shrink}, {0}};

static sf_result clear(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_sweep_op *self = context;
    sf_row_table *empty = sf_row_table_new((*self->table)->pool, self->spec);
    if (!empty)
        return sf_fail_memory(error);
    sf_row_table_free(*self->table);
    *self->table = empty;
    return SF_OK;
}

const sf_phase sf_clear_phases[] = {{.work = clear}, {0}};

/* ---- Into the shared buffer ---- */

static sf_result allocate_list(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_sweep_op *self = context;
    uint64_t rows = (*self->table)->rows;
    self->shm->counts =
        (sf_shm_counts){.keys = rows, .rows = rows, .width = sf_row_floats(self->spec)};
    return self->shm->allocate(self->shm, error);
}

static sf_result list(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_sweep_op *self = context;
    sf_shm_arrays shm = sf_shm_arrays_of(self->shm);
    size_t width = self->shm->counts.width;
    sf_slice rows = rows_of(*self->table, item);
    for (uint32_t position = (uint32_t)rows.first; position < rows.stop; position++) {
        const sf_row *row = sf_row_table_row(*self->table, position);
        shm.keys[position] = row->key;
        memcpy(shm.rows + position * width, sf_row_values(row), width * sizeof(float));
    }
    return SF_OK;
}

const sf_phase sf_list_phases[] = {
    {.work = allocate_list}, {.count = slices_of_table, .work = list}, {0}};

static sf_result add_to_dense(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_sweep_op *self = context;
    float *dense = sf_shm_arrays_of(self->shm).rows;
    size_t width = self->shm->counts.width;
    sf_slice rows = rows_of(*self->table, item);
    for (uint32_t position = (uint32_t)rows.first; position < rows.stop; position++) {
        const sf_row *row = sf_row_table_row(*self->table, position);
        if (row->key >= self->shm->counts.rows)
            return sf_fail(error, SF_INVALID,
                           "the key %" PRIu64 " is not below the matrix's height of %" PRIu64,
                           row->key, self->shm->counts.rows);
        sf_add_floats(dense + row->key * width, sf_row_values(row), 1, width);
    }
    return SF_OK;
}

const sf_phase sf_add_to_dense_phases[] = {{.count = slices_of_table, .work = add_to_dense}, {0}};

/* ---- From another table ---- */

static size_t slices_of_other(void *context)
{
    return sf_ceil_div(((sf_sweep_op *)context)->other->rows, SF_SLICE_ROWS);
}

static sf_result admit_other(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_sweep_op *self = context;
    sf_slice rows = rows_of(self->other, item);
    for (uint32_t position = (uint32_t)rows.first; position < rows.stop; position++)
        SF_TRY(sf_row_table_admit(*self->table, self->spec,
                                  sf_row_table_row(self->other, position)->key, false,
                                  &(int64_t){0}, error));
    return SF_OK;
}

static sf_result add_other(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_sweep_op *self = context;
    sf_row_table *table = *self->table;
    sf_slice rows = rows_of(self->other, item);
    for (uint32_t position = (uint32_t)rows.first; position < rows.stop; position++) {
        const sf_row *from = sf_row_table_row(self->other, position);
        sf_row *to = sf_row_table_row(table, (uint32_t)sf_row_table_find(table, from->key));
        sf_add_floats(sf_row_values(to), sf_row_values(from), 1, self->spec->width);
    }
    return SF_OK;
}

const sf_phase sf_add_table_phases[] = {
    {.count = slices_of_other, .work = admit_other, .in_order = true},
    {.count = slices_of_other, .work = add_other},
    {0}};
