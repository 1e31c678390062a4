#include "table/working_set.h"

#include <string.h>

static size_t slices_of_keys(void *context)
{
    return sf_ceil_div(((sf_working_set_op *)context)->keys->count, SF_SLICE_ROWS);
}

static sf_slice rows_of(const sf_working_set_op *self, size_t item)
{
    return sf_slice_of(item, SF_SLICE_ROWS, self->keys->count);
}

static bool earns_a_row(const sf_working_set_op *self, size_t row)
{
    return !self->frozen && self->keys->counts[row] >= self->spec->min_count;
}

/* ---- Begin ---- */

static sf_result allocate_set(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_working_set_op *self = context;
    uint64_t count = self->keys->count;
    size_t width = self->table ? sf_row_floats(self->spec) : 0;
    self->shm->counts =
        (sf_shm_counts){.keys = count, .numbers = count, .rows = count + 1, .width = width};
    SF_TRY(self->shm->allocate(self->shm, error));
    memset(sf_shm_arrays_of(self->shm).rows + count * width, 0, width * sizeof(float));
    return SF_OK;
}

static sf_result copy_keys(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_working_set_op *self = context;
    sf_shm_arrays shm = sf_shm_arrays_of(self->shm);
    sf_slice rows = rows_of(self, item);
    size_t bytes = (rows.stop - rows.first) * sizeof(uint64_t);
    memcpy(shm.keys + rows.first, self->keys->keys + rows.first, bytes);
    memcpy(shm.numbers + rows.first, self->keys->counts + rows.first, bytes);
    return SF_OK;
}

static sf_result copy_out(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_working_set_op *self = context;
    const sf_row_table *table = self->table;
    sf_slice rows = rows_of(self, item);
    size_t width = self->shm->counts.width, new_rows = 0;
    float *out = sf_shm_arrays_of(self->shm).rows + rows.first * width;
    for (size_t row = rows.first; row < rows.stop; row++, out += width) {
        uint64_t key = self->keys->keys[row];
        int64_t position = sf_row_table_find(table, key);
        if (position >= 0) {
            memcpy(out, sf_row_values(sf_row_table_row(table, (uint32_t)position)),
                   width * sizeof *out);
        } else if (earns_a_row(self, row)) {
            SF_TRY(sf_initial_row(self->spec, key, out, error));
            new_rows++;
        } else {
            memset(out, 0, width * sizeof *out);
        }
    }
    self->new_rows += new_rows;
    return SF_OK;
}

/* A set that could not be committed fails now, and not after it has been trained. */
static sf_result check_capacity(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_working_set_op *self = context;
    return self->new_rows ? sf_check_capacity(self->spec, self->table->rows + self->new_rows, error)
                          : SF_OK;
}

const sf_phase sf_copy_keys_phases[] = {
    {.work = allocate_set}, {.count = slices_of_keys, .work = copy_keys}, {0}};

const sf_phase sf_begin_phases[] = {{.work = allocate_set},
                                    {.count = slices_of_keys, .work = copy_keys},
                                    {.count = slices_of_keys, .work = copy_out},
                                    {.work = check_capacity},
                                    {0}};

/* ---- Commit ---- */

static sf_result admit(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_working_set_op *self = context;
    sf_slice rows = rows_of(self, item);
    for (size_t row = rows.first; row < rows.stop; row++)
        if (earns_a_row(self, row))
            SF_TRY(sf_row_table_admit(self->table, self->spec, self->keys->keys[row], false,
                                      &(int64_t){0}, error));
    return SF_OK;
}

/* Nothing can fail from here on, so a commit changes all values or none. */
static sf_result copy_back(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_working_set_op *self = context;
    const sf_row_table *table = self->table;
    sf_slice rows = rows_of(self, item);
    size_t width = sf_row_floats(self->spec);
    for (size_t row = rows.first; row < rows.stop; row++) {
        uint64_t key = self->keys->keys[row];
        int64_t position = sf_row_table_find(table, key);
        if (position < 0)
            continue;
        sf_row *to = sf_row_table_row(table, (uint32_t)position);
        memcpy(sf_row_values(to), self->copies[key % self->copy_count] + row * width,
               width * sizeof(float));
        to->decayed_to = table->steps;
    }
    return SF_OK;
}

static sf_result record(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_working_set_op *self = context;
    self->commit.number = self->table->commit.number + 1;
    self->table->commit = self->commit;
    return SF_OK;
}

const sf_phase sf_admit_phases[] = {{.count = slices_of_keys, .work = admit, .in_order = true},
                                    {0}};

const sf_phase sf_commit_phases[] = {{.count = slices_of_keys, .work = admit, .in_order = true},
                                     {.count = slices_of_keys, .work = copy_back},
                                     {.work = record},
                                     {0}};
