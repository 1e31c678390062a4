#include "daemon/cmd/ctl/profile/column.h"

#include <float.h>
#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "transform/condition.h"

enum {
    MOST_COLUMNS = 64 /* a wider slot is an embedding or an image, and is taken as a whole */
};

/* ---- From the description ---- */

static column_kind kind_of(const json_t *slot)
{
    const json_t *transform = json_object_get(slot, "transform"),
                 *buckets = json_object_get(transform, "buckets");
    if (text_in(slot, "vocabulary"))
        return OF_TOKENS;
    if (buckets)
        return json_is_object(buckets) ? OF_QUANTILES : OF_BUCKETS;
    if (json_object_get(transform, "hash") || json_object_get(transform, "cross") ||
        json_object_get(transform, "modulo"))
        return OF_HASHES;
    if (strcmp(text_in(slot, "type"), sf_kind_name(SF_TEXT)) == 0)
        return OF_TEXT;
    bool is_float = strcmp(text_in(slot, "type"), sf_kind_name(SF_FLOATS)) == 0;
    return is_float || json_object_get(transform, "unit") ? OF_NUMBERS : OF_IDS;
}

/* 0 if it varies. */
static uint64_t width_of_shape(const json_t *shape)
{
    uint64_t width = json_is_array(shape);
    for (size_t i = 0; i < json_array_size(shape); i++) {
        json_int_t extent = json_integer_value(json_array_get(shape, i));
        width *= extent > 0 ? (uint64_t)extent : 0;
    }
    return width;
}

/* After how many values the transforms repeat. A joined column has its side's. */
static uint64_t period_of(const json_t *slot)
{
    uint64_t width = number_in(slot, "width");
    return width ? width : sf_max(width_of_shape(json_object_get(slot, "shape")), 1);
}

size_t slot_column_count(const json_t *slot)
{
    column_kind kind = kind_of(slot);
    bool is_numeric = kind == OF_NUMBERS || kind == OF_BUCKETS || kind == OF_QUANTILES;
    return is_numeric && period_of(slot) <= MOST_COLUMNS ? period_of(slot) : 1;
}

static const json_t *item_for(const json_t *transform, const char *key, size_t place)
{
    const json_t *items = json_object_get(transform, key);
    return json_array_get(items, json_array_size(items) > 1 ? place : 0);
}

static uint64_t bits_of(float real)
{
    uint32_t bits;
    memcpy(&bits, &real, sizeof bits);
    return bits;
}

static float served_bound(const column_place *place, const json_t *bound)
{
    return json_is_number(bound)
               ? (float)(((float)json_number_value(bound) - place->mean) / place->deviation)
               : NAN;
}

static column_place place_of(const column_profile *self, size_t nth)
{
    const json_t *transform = json_object_get(self->slot, "transform");
    const json_t *fill = item_for(transform, "default", nth),
                 *clip = item_for(transform, "clip", nth);
    column_place place = {.has_default = fill || self->kind == OF_TOKENS, .deviation = 1};
    if (fill)
        place.fill = self->is_float ? bits_of((float)json_number_value(fill))
                                    : strtoull(json_string_value(fill), NULL, 10);
    if (self->is_standardized) {
        const double *moments = sf_fit_data(self->fitted.fit, self->fitted.entry);
        place.mean = moments[2 * (nth % self->fitted.entry->columns)];
        place.deviation = moments[2 * (nth % self->fitted.entry->columns) + 1];
    }
    place.least = served_bound(&place, json_object_get(clip, "least"));
    place.most = served_bound(&place, json_object_get(clip, "most"));
    return place;
}

sf_result column_open(column_profile *self, const json_t *slot, size_t nth, slot_fit fitted,
                      sf_pool *pool, sf_error *error)
{
    const json_t *transform = json_object_get(slot, "transform");
    column_kind kind = kind_of(slot);
    uint64_t stride = slot_column_count(slot);
    uint64_t tokens = kind == OF_TOKENS ? fitted.entry->count + SF_FIRST_TOKEN_ID : 0;
    *self = (column_profile){
        .slot = slot,
        .kind = kind,
        .fitted = fitted,
        .is_float = strcmp(text_in(slot, "type"), sf_kind_name(SF_FLOATS)) == 0,
        .is_list = !width_of_shape(json_object_get(slot, "shape")),
        .is_standardized = fitted.entry && fitted.entry->kind == SF_STANDARDIZE,
        .is_clipped = kind == OF_NUMBERS && json_object_get(transform, "clip"),
        .first = nth,
        .stride = stride,
        .place_count = period_of(slot) / stride,
        .max_length = text_in(slot, "matches") ? 0 : number_in(transform, "max_length"),
        .counts = {.counts.pool = pool, .limit = sf_max(tokens, FREQUENCIES_LIMIT)},
        .numbers.histogram.bins.pool = pool,
        .lengths.histogram.bins.pool = pool};
    if (stride > 1)
        snprintf(self->name, sizeof self->name, "%s[%zu]", text_in(slot, "name"), nth);
    else
        snprintf(self->name, sizeof self->name, "%s", text_in(slot, "name"));
    if (!(self->places = calloc(self->place_count, sizeof *self->places)))
        return sf_fail_memory(error);
    for (size_t i = 0; i < self->place_count; i++)
        self->places[i] = place_of(self, nth + i);
    return SF_OK;
}

void column_free(column_profile *self)
{
    free(self->places);
    frequencies_free(&self->counts);
    distribution_free(&self->numbers);
    distribution_free(&self->lengths);
}

/* ---- Counting ---- */

/* `value` is an id, or a float's bits. */
static sf_result count_value(column_profile *self, const column_place *place, uint64_t value,
                             uint64_t count, sf_error *error)
{
    double number = id_is_negative(value) ? (double)(int64_t)value : (double)value;
    if (self->is_float) {
        float served;
        memcpy(&served, &(uint32_t){(uint32_t)value}, sizeof served);
        if (!isfinite(served)) {
            self->non_finite += count;
            return SF_OK;
        }
        self->at_bounds += served == place->least || served == place->most ? count : 0;
        number = served * place->deviation + place->mean;
        value = sf_key_of_real(number);
    }
    if (self->kind == OF_TOKENS && value == SF_UNKNOWN_ID) {
        self->unknown += count;
        return SF_OK;
    }
    if (self->kind != OF_TOKENS && self->kind != OF_HASHES)
        SF_TRY(distribution_add(&self->numbers, number, count, error));
    return frequencies_add(&self->counts, value, count, error);
}

static sf_result add_values(column_profile *self, const void *values, uint64_t count,
                            sf_error *error)
{
    size_t nth = 0;
    for (uint64_t i = self->first; i < count; i += self->stride) {
        column_place *place = &self->places[nth];
        nth = nth + 1 < self->place_count ? nth + 1 : 0;
        uint64_t value =
            self->is_float ? ((const uint32_t *)values)[i] : ((const uint64_t *)values)[i];
        self->values++;
        if (place->has_default && value == place->fill)
            place->defaults++;
        else
            SF_TRY(count_value(self, place, value, 1, error));
    }
    return SF_OK;
}

sf_result column_add(column_profile *self, const sf_batch *batch, sf_error *error)
{
    const sf_column *column = &batch->columns[self->source];
    const int32_t *lengths = sf_lengths(batch, column);
    const char *values = sf_values(batch, column);
    uint64_t width = row_width(column), total = 0;
    for (uint32_t row = 0; row < batch->size; row++) {
        uint64_t length = lengths ? (uint64_t)lengths[row] : width, own = length / self->stride;
        self->empty += !length;
        self->full += self->max_length && length == self->max_length;
        if (self->is_list)
            SF_TRY(distribution_add(&self->lengths, (double)own, 1, error));
        if (self->kind == OF_TEXT && length)
            SF_TRY(frequencies_add(&self->counts, XXH3_64bits(values + total, length), 1, error));
        total += length;
    }
    if (self->kind != OF_TEXT)
        return add_values(self, values, total, error);
    self->values = self->counts.total;
    return SF_OK;
}

sf_result column_sort(column_profile *self, sf_error *error)
{
    SF_TRY(distribution_sort(&self->lengths, error));
    return distribution_sort(&self->numbers, error);
}

uint64_t column_defaults(const column_profile *self)
{
    uint64_t count = 0;
    for (size_t i = 0; i < self->place_count; i++)
        count += self->places[i].defaults;
    return count;
}

sf_result column_count_defaults(column_profile *self, uint64_t count, sf_error *error)
{
    for (column_place *place = self->places; place < self->places + self->place_count; place++) {
        uint64_t taken = sf_min(count, place->defaults);
        if (taken)
            SF_TRY(count_value(self, place, place->fill, taken, error));
        place->defaults -= taken;
        count -= taken;
    }
    return column_sort(self, error);
}

bool column_default_is_apart(const column_profile *self)
{
    return self->is_standardized ||
           (self->kind == OF_TOKENS && self->places->fill == SF_PADDING_ID);
}

double column_tolerance(const column_profile *self, double number)
{
    return self->is_float ? fmax(fabs(number), fabs(number - self->places->mean)) * FLT_EPSILON / 2
                          : 0;
}
