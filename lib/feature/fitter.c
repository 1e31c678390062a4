#include "feature/fitter.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "feature/moments.h"
#include "feature/quantiles.h"
#include "feature/vocabulary.h"
#include "transform/condition.h"

#define KEYS_AT_ONCE 1024

typedef struct {
    pthread_mutex_t lock;
    union {
        sf_quantiles quantiles;
        sf_moments moments;
    };
} column_summary;

/* Only a slot that owns its entry uses one. */
typedef struct {
    const sf_fit_entry *kept; /* in the earlier fit */
    sf_token_table counts;
    sf_region columns; /* of column_summary; none if the entry is kept as it is */
    sf_fit_entry entry;
    sf_region data;
} slot_state;

struct sf_fitter {
    const sf_fitted_slots *fitted;
    const sf_fit *earlier;
    sf_pool *pool;
    sf_token_table texts;
    _Atomic uint64_t records;
    slot_state slots[];
};

static sf_result open_slot(sf_fitter *self, size_t nth, size_t lanes, sf_error *error)
{
    const sf_fitted_slot *fitted = &self->fitted->at[nth];
    slot_state *slot = &self->slots[nth];
    if (sf_fit_match(self->earlier, self->fitted, nth, &slot->kept, error) == SF_INVALID)
        return SF_INVALID;
    *error = (sf_error){0};
    if (fitted->kind == SF_VOCABULARY)
        return sf_token_table_open(&slot->counts, self->pool, lanes, error);
    if (slot->kept)
        return SF_OK;
    SF_TRY(sf_region_allocate(&slot->columns, self->pool, SF_PASSES,
                              fitted->columns * sizeof(column_summary), error));
    column_summary *columns = slot->columns.at;
    for (size_t i = 0; i < fitted->columns; i++) {
        pthread_mutex_init(&columns[i].lock, NULL);
        if (fitted->kind == SF_QUANTILES)
            columns[i].quantiles.bins.pool = self->pool;
    }
    return SF_OK;
}

sf_result sf_fitter_new(const sf_fitted_slots *fitted, const sf_fit *earlier, sf_pool *pool,
                        size_t lanes, sf_fitter **out, sf_error *error)
{
    sf_fitter *self = *out = calloc(1, sizeof *self + fitted->count * sizeof(slot_state));
    if (!self)
        return sf_fail_memory(error);
    self->fitted = fitted;
    self->earlier = earlier;
    self->pool = pool;
    for (size_t i = 0; i < fitted->count; i++)
        if (fitted->at[i].owner == i)
            SF_TRY(open_slot(self, i, lanes, error));
    return sf_token_table_open(&self->texts, pool, lanes, error);
}

static void free_summaries(slot_state *slot, const sf_fitted_slot *fitted)
{
    column_summary *columns = slot->columns.at;
    for (size_t i = 0; columns && fitted->kind == SF_QUANTILES && i < fitted->columns; i++)
        sf_key_table_free(&columns[i].quantiles.bins);
    sf_region_free(&slot->columns);
    sf_token_table_close(&slot->counts);
}

void sf_fitter_free(sf_fitter *self)
{
    if (!self)
        return;
    for (size_t i = 0; i < self->fitted->count; i++) {
        free_summaries(&self->slots[i], &self->fitted->at[i]);
        sf_region_free(&self->slots[i].data);
    }
    sf_token_table_close(&self->texts);
    free(self);
}

/* ---- Adding ---- */

sf_result sf_fitter_add_texts(sf_fitter *self, const sf_block *block, sf_error *error)
{
    return sf_token_table_keep_texts(&self->texts, block, error);
}

static sf_result add_to_quantiles(sf_quantiles *quantiles, const sf_array *array, size_t first,
                                  size_t stride, sf_error *error)
{
    sf_operand_type type = array->value_bytes == sizeof(float) ? SF_AS_FLOAT : SF_AS_DOUBLE;
    for (size_t i = first, count = sf_array_count(array); i < count;) {
        uint64_t keys[KEYS_AT_ONCE];
        size_t taken = 0;
        for (; i < count && taken < KEYS_AT_ONCE; i += stride)
            taken += sf_operand_key(type, array->values.at, i, &keys[taken]);
        SF_TRY(sf_quantiles_add(quantiles, keys, taken, error));
    }
    return SF_OK;
}

static sf_result add_to_columns(column_summary *columns, const sf_fitted_slot *fitted,
                                const sf_array *array, sf_error *error)
{
    sf_result result = SF_OK;
    size_t count = sf_array_count(array);
    for (size_t i = 0; result == SF_OK && i < sf_min(fitted->columns, count); i++) {
        pthread_mutex_lock(&columns[i].lock);
        if (fitted->kind == SF_STANDARDIZE)
            sf_moments_add(&columns[i].moments, (const float *)array->values.at + i, count - i,
                           fitted->columns);
        else
            result = add_to_quantiles(&columns[i].quantiles, array, i, fitted->columns, error);
        pthread_mutex_unlock(&columns[i].lock);
    }
    return result;
}

sf_result sf_fitter_add(sf_fitter *self, const sf_arrays *arrays, sf_error *error)
{
    for (size_t i = 0; i < self->fitted->count; i++) {
        const sf_fitted_slot *fitted = &self->fitted->at[i];
        const sf_array *array = &arrays->fields.at[sf_fitted_slot_of(self->fitted, i)->field];
        slot_state *slot = &self->slots[fitted->owner];
        if (fitted->kind == SF_VOCABULARY)
            SF_TRY(sf_token_table_count(&slot->counts, sf_array_ids(array), sf_array_count(array),
                                        error));
        else if (!slot->kept)
            SF_TRY(add_to_columns(slot->columns.at, fitted, array, error));
    }
    atomic_fetch_add_explicit(&self->records, arrays->rows, memory_order_relaxed);
    return SF_OK;
}

/* ---- Finishing ---- */

uint64_t sf_fitter_records(const sf_fitter *self)
{
    return self->records;
}

static void drop_repeats(double *boundaries, size_t count)
{
    size_t kept = 1;
    for (size_t i = 1; i < count; i++)
        if (boundaries[i] > boundaries[kept - 1])
            boundaries[kept++] = boundaries[i];
    while (kept < count)
        boundaries[kept++] = INFINITY;
}

static sf_result finish_columns(sf_fitter *self, slot_state *slot, const sf_fitted_slot *fitted,
                                sf_error *error)
{
    size_t count = slot->entry.count = fitted->kind == SF_STANDARDIZE ? 2 : fitted->quantiles - 1;
    slot->entry.bytes = fitted->columns * count * sizeof(double);
    SF_TRY(sf_region_allocate(&slot->data, self->pool, SF_PASSES, slot->entry.bytes, error));
    column_summary *columns = slot->columns.at;
    for (size_t i = 0; i < fitted->columns; i++) {
        double *learned = (double *)slot->data.at + i * count;
        if (fitted->kind == SF_STANDARDIZE) {
            sf_moments_get(&columns[i].moments, learned);
        } else {
            sf_quantiles_finish(&columns[i].quantiles, fitted->quantiles, learned);
            drop_repeats(learned, count);
        }
    }
    return SF_OK;
}

sf_result sf_fitter_finish_slot(sf_fitter *self, size_t nth, sf_error *error)
{
    const sf_fitted_slot *fitted = &self->fitted->at[nth];
    const char *name = sf_fitted_slot_of(self->fitted, nth)->name;
    slot_state *slot = &self->slots[nth];
    if (fitted->owner != nth || (slot->kept && fitted->kind != SF_VOCABULARY))
        return SF_OK;
    slot->entry =
        (sf_fit_entry){.kind = fitted->kind, .columns = fitted->columns, .recipe = fitted->recipe};
    memcpy(slot->entry.name, name, strlen(name));
    sf_vocabulary_source source = {fitted, &slot->counts, &self->texts, self->earlier, slot->kept};
    sf_result result = fitted->kind == SF_VOCABULARY
                           ? sf_vocabulary_write(source, self->pool, &slot->data,
                                                 &slot->entry.bytes, &slot->entry.count, error)
                           : finish_columns(self, slot, fitted, error);
    free_summaries(slot, fitted);
    if (result != SF_OK)
        sf_error_within(error, "fitting slot '%s'", name);
    return result;
}

/* The new entries, and then those of the earlier fit that they do not replace. False past the last.
 */
static bool next_entry(const sf_fitter *self, size_t *cursor, sf_fit_entry *entry,
                       const void **data)
{
    size_t count = self->fitted->count;
    for (; *cursor < count; ++*cursor) {
        if (self->slots[*cursor].data.at) {
            *entry = self->slots[*cursor].entry;
            *data = self->slots[(*cursor)++].data.at;
            return true;
        }
    }
    while (self->earlier && *cursor - count < self->earlier->header->entries) {
        const sf_fit_entry *old = &self->earlier->entries[(*cursor)++ - count];
        bool is_replaced = false;
        for (const slot_state *slot = self->slots; slot < self->slots + count; slot++)
            is_replaced |= slot->kept == old && slot->data.at;
        *entry = *old;
        *data = sf_fit_data(self->earlier, old);
        if (!is_replaced)
            return true;
    }
    return false;
}

size_t sf_fitter_write(const sf_fitter *self, void *image)
{
    sf_fit_header header = {.magic = SF_FIT_MAGIC,
                            .version = SF_FIT_VERSION,
                            .records = self->records +
                                       (self->earlier ? self->earlier->header->records : 0)};
    sf_fit_entry entry;
    const void *data;
    for (size_t cursor = 0; next_entry(self, &cursor, &entry, &data);)
        header.entries++;
    header.bytes = sizeof header + header.entries * sizeof entry;
    for (size_t cursor = 0, nth = 0; next_entry(self, &cursor, &entry, &data); nth++) {
        entry.at = header.bytes;
        header.bytes += sf_round_up(entry.bytes, 8);
        if (image) {
            memcpy((char *)image + sizeof header + nth * sizeof entry, &entry, sizeof entry);
            memcpy((char *)image + entry.at, data, entry.bytes);
        }
    }
    if (image) {
        memcpy(image, &header, sizeof header);
        ((sf_fit_header *)image)->checksum = sf_fit_checksum(image);
    }
    return header.bytes;
}
