#include "table/operation.h"

#include "table/table_file.h"

void sf_operation_finish(sf_operation *self)
{
    sf_numbering_free(&self->distinct);
    sf_meter_clear(&self->meter);
    sf_region_free(&self->scratch);
    sf_region_free(&self->snapshot.copy);
    sf_table_file_close(self->file);
    self->file = NULL;
}

static sf_result reserve(void *context, size_t lane, size_t item, sf_error *error)
{
    return ((sf_operation *)context)->make_room(context, error);
}

const sf_phase sf_reserve_phases[] = {{NULL, reserve}, {0}};

sf_tray_arrays sf_operation_arrays(const sf_operation *self)
{
    sf_tray_layout at = sf_tray_lay_out(self->counts);
    return (sf_tray_arrays){(uint64_t *)self->tray, (int64_t *)(self->tray + at.numbers),
                            (float *)(self->tray + at.weights), (float *)(self->tray + at.rows)};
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

void sf_decay(const sf_table_spec *spec, float *values, float rate_times_steps)
{
    if (spec->l1 > 0)
        sf_shrink(values, spec->width, rate_times_steps * spec->l1);
    float factor = 1 / (1 + rate_times_steps * spec->l2);
    for (size_t i = 0; spec->l2 > 0 && i < spec->width; i++)
        values[i] *= factor;
}
