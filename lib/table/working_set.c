/* The rows of a pass's keys, out to a trainer and back. Going out adds no key, since a new row is a
 * pure function of its key: until the commit, the table is as the last commit left it. */
#include <string.h>

#include "table/operation.h"

static size_t slices_of_keys(void *context)
{
    return sf_ceil_div(((sf_operation *)context)->keys->count, SF_SLICE_KEYS);
}

static sf_slice rows_of(const sf_operation *self, size_t item)
{
    return sf_slice_of(item, SF_SLICE_KEYS, self->keys->count);
}

static bool deserves_a_row(const sf_operation *self, size_t row)
{
    return !self->frozen && self->keys->counts[row] >= self->spec->min_count;
}

/* ---- Out ---- */

static sf_result make_room(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_operation *self = context;
    uint64_t count = self->keys->count;
    self->counts = (sf_shm_counts){count, count, .rows = count + 1,
                                   self->table ? sf_row_floats(self->spec) : 0};
    SF_TRY(self->make_room(self, error));
    memset(sf_operation_arrays(self).rows + count * self->counts.width, 0,
           self->counts.width * sizeof(float));
    return SF_OK;
}

static sf_result copy_keys(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_operation *self = context;
    sf_shm_arrays shm = sf_operation_arrays(self);
    sf_slice rows = rows_of(self, item);
    size_t bytes = (rows.stop - rows.first) * sizeof(uint64_t);
    memcpy(shm.keys + rows.first, self->keys->keys + rows.first, bytes);
    memcpy(shm.numbers + rows.first, self->keys->counts + rows.first, bytes);
    return SF_OK;
}

static sf_result copy_out(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_operation *self = context;
    const sf_row_table *table = *self->table;
    sf_slice rows = rows_of(self, item);
    size_t width = self->counts.width, newcomers = 0;
    float *out = sf_operation_arrays(self).rows + rows.first * width;
    for (size_t row = rows.first; row < rows.stop; row++, out += width) {
        uint64_t key = self->keys->keys[row];
        int64_t position = sf_row_table_find(table, key);
        if (position >= 0) {
            memcpy(out, sf_row_values(sf_row_table_row(table, (uint32_t)position)),
                   width * sizeof *out);
        } else if (deserves_a_row(self, row)) {
            SF_TRY(sf_initial_row(self->spec, key, out, error));
            newcomers++;
        } else {
            memset(out, 0, width * sizeof *out);
        }
    }
    self->newcomers += newcomers;
    return SF_OK;
}

/* Now, and not once the trainer has done its work. */
static sf_result check_room(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_operation *self = context;
    return self->newcomers
               ? sf_check_capacity(self->spec, (*self->table)->rows + self->newcomers, error)
               : SF_OK;
}

const sf_phase sf_copy_keys_phases[] = {{NULL, make_room}, {slices_of_keys, copy_keys}, {0}};

const sf_phase sf_begin_phases[] = {{NULL, make_room},
                                    {slices_of_keys, copy_keys},
                                    {slices_of_keys, copy_out},
                                    {NULL, check_room},
                                    {0}};

/* ---- Back ---- */

static sf_result admit(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_operation *self = context;
    sf_slice rows = rows_of(self, item);
    for (size_t row = rows.first; row < rows.stop; row++)
        if (deserves_a_row(self, row))
            SF_TRY(sf_row_table_admit(*self->table, self->spec, self->keys->keys[row], false,
                                      &(int64_t){0}, error));
    return SF_OK;
}

/* Nothing can fail from here on, so a commit changes all values or none. */
static sf_result copy_back(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_operation *self = context;
    const sf_row_table *table = *self->table;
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
    sf_operation *self = context;
    self->commit.number = (*self->table)->commit.number + 1;
    (*self->table)->commit = self->commit;
    return SF_OK;
}

const sf_phase sf_admit_phases[] = {{slices_of_keys, admit, true}, {0}};

const sf_phase sf_commit_phases[] = {
    {slices_of_keys, admit, true}, {slices_of_keys, copy_back}, {NULL, record}, {0}};
