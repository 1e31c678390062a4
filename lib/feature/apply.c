#include "feature/apply.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "transform/transform.h"

sf_result sf_fit_applier_open(sf_fit_applier *self, const sf_fitted_slots *fitted,
                              const sf_fit *fit, sf_error *error)
{
    *self = (sf_fit_applier){.fitted = fitted,
                             .fit = fit,
                             .entries = calloc(fitted->count + 1, sizeof(sf_fit_entry *)),
                             .unknown = calloc(fitted->count + 1, sizeof *self->unknown)};
    if (!self->entries || !self->unknown)
        return sf_fail_memory(error);
    for (size_t i = 0; i < fitted->count; i++)
        SF_TRY(sf_fit_match(fit, fitted, i, &self->entries[i], error));
    return SF_OK;
}

void sf_fit_applier_close(sf_fit_applier *self)
{
    free(self->entries);
    free((void *)self->unknown);
    *self = (sf_fit_applier){0};
}

static uint64_t look_up(const sf_key_table *ids, uint64_t missing, uint64_t *values, size_t count)
{
    uint64_t unknown = sf_key_table_look_up(ids, values, count, UINT64_MAX, SF_UNKNOWN_ID, values);
    for (size_t i = 0; missing != SF_PADDING_ID && i < count; i++)
        values[i] = values[i] == SF_PADDING_ID ? missing : values[i];
    return unknown;
}

/* A value far from all that were fitted on stays finite. */
SF_TARGET_CLONES static void standardize(const double *moments, float missing, float *values,
                                         size_t count, size_t stride)
{
    double mean = moments[0], deviation = moments[1];
    for (size_t i = 0; i < count; i += stride) {
        double scaled = (values[i] - mean) / deviation;
        scaled = scaled < -FLT_MAX ? -FLT_MAX : scaled > FLT_MAX ? FLT_MAX : scaled;
        values[i] = isnan(values[i]) ? missing : (float)scaled;
    }
}

static void bucketize(const double *boundaries, size_t boundary_count, sf_value missing,
                      sf_array *array, size_t first, size_t stride)
{
    size_t count = sf_array_count(array);
    float *floats = (float *)array->values.at;
    sf_cell *cells = (sf_cell *)array->values.at;
    for (size_t i = first; array->value_bytes == sizeof *floats && i < count; i += stride)
        floats[i] = isnan(floats[i]) ? missing.real
                                     : (float)sf_bucket_of(boundaries, boundary_count, floats[i]);
    for (size_t i = first; array->value_bytes == sizeof *cells && i < count; i += stride)
        cells[i].whole = isnan(cells[i].real)
                             ? missing.id
                             : sf_bucket_of(boundaries, boundary_count, cells[i].real);
}

/* With few records, only the lookups of different slots can overlap their cache misses. */
static void prefetch_first_keys(const sf_fit_applier *self, const sf_arrays *arrays)
{
    for (size_t nth = 0; nth < self->fitted->count; nth++) {
        const sf_array *array = &arrays->fields.at[sf_fitted_slot_of(self->fitted, nth)->field];
        if (self->fitted->at[nth].kind == SF_VOCABULARY && sf_array_count(array))
            sf_key_table_prefetch(&self->fit->ids[self->entries[nth] - self->fit->entries],
                                  sf_array_ids(array)[0]);
    }
}

uint64_t sf_fit_apply_slot(const sf_fit_applier *self, size_t nth, sf_array *array)
{
    const sf_fitted_slot *fitted = &self->fitted->at[nth];
    const sf_fit_entry *entry = self->entries[nth];
    size_t count = sf_array_count(array);
    if (fitted->kind == SF_VOCABULARY) {
        uint64_t unknown = look_up(&self->fit->ids[entry - self->fit->entries], fitted->missing->id,
                                   sf_array_ids(array), count);
        if (unknown)
            atomic_fetch_add_explicit(&self->unknown[nth], unknown, memory_order_relaxed);
        return unknown;
    }
    const double *learned = sf_fit_data(self->fit, entry);
    for (size_t column = 0; column < sf_min(fitted->columns, count);
         column++, learned += entry->count) {
        if (fitted->kind == SF_STANDARDIZE)
            standardize(learned, fitted->missing[column].real, (float *)array->values.at + column,
                        count - column, fitted->columns);
        else
            bucketize(learned, entry->count, fitted->missing[column], array, column,
                      fitted->columns);
    }
    return 0;
}

void sf_fit_apply(const sf_fit_applier *self, sf_arrays *arrays)
{
    prefetch_first_keys(self, arrays);
    for (size_t nth = 0; nth < self->fitted->count; nth++)
        sf_fit_apply_slot(self, nth,
                          &arrays->fields.at[sf_fitted_slot_of(self->fitted, nth)->field]);
}
