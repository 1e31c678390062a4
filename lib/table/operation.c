#include "table/operation.h"

#include "table/table_file.h"

void sf_operation_finish(sf_operation *self)
{
    sf_id_map_free(&self->distinct);
    sf_tracker_clear(&self->tracker);
    sf_region_free(&self->scratch);
    sf_region_free(&self->snapshot.copy);
    sf_row_table_file_close(self->file);
    self->file = NULL;
}

static sf_result reserve(void *context, size_t lane, size_t item, sf_error *error)
{
    return ((sf_operation *)context)->make_room(context, error);
}

const sf_phase sf_reserve_phases[] = {{NULL, reserve}, {0}};

sf_shm_arrays sf_operation_arrays(const sf_operation *self)
{
    sf_shm_layout at = sf_shm_lay_out(self->counts);
    return (sf_shm_arrays){(uint64_t *)self->shm, (int64_t *)(self->shm + at.numbers),
                           (float *)(self->shm + at.weights), (float *)(self->shm + at.rows)};
}

size_t sf_slices_of_table(void *context)
{
    return sf_ceil_div((*((sf_operation *)context)->table)->rows, SF_SLICE_KEYS);
}

void sf_shrink(float *values, size_t count, float amount)
{
    for (size_t i = 0; i < count; i++)
        values[i] -= values[i] > amount ? amount : values[i] < -amount ? -amount : values[i];
}

void sf_decay(const sf_row_table_spec *spec, float *values, float rate_times_steps)
{
    if (spec->l1 > 0)
        sf_shrink(values, spec->width, rate_times_steps * spec->l1);
    float factor = 1 / (1 + rate_times_steps * spec->l2);
    for (size_t i = 0; spec->l2 > 0 && i < spec->width; i++)
        values[i] *= factor;
}
