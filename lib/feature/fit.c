#include "feature/fit.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "transform/tokens.h"

_Static_assert(sizeof(sf_fit_header) == 40 && sizeof(sf_fit_entry) == 168, "a stored format");

#define TOKEN_BYTES (3 * sizeof(uint64_t))
#define PREFETCH_DISTANCE 16

uint64_t sf_fit_checksum(const sf_fit_header *header)
{
    return XXH3_64bits(&header->bytes, header->bytes - offsetof(sf_fit_header, bytes));
}

static bool is_sound_vocabulary(const sf_fit_entry *entry, const uint64_t *data)
{
    if (entry->count > SF_MAX_TOKENS || entry->count * TOKEN_BYTES > entry->bytes)
        return false;
    uint64_t last = 0;
    for (const uint64_t *end = data + 2 * entry->count; end < data + 3 * entry->count;
         last = *end++)
        if (*end < last)
            return false;
    return last <= entry->bytes - entry->count * TOKEN_BYTES;
}

static bool is_sound(const sf_fit *fit, const sf_fit_entry *entry)
{
    uint64_t bytes = fit->header->bytes, reals = entry->bytes / sizeof(double);
    if (!memchr(entry->name, '\0', sizeof entry->name) || entry->at % 8 || entry->at > bytes ||
        entry->bytes > bytes - entry->at || !entry->columns)
        return false;
    if (entry->kind == SF_VOCABULARY)
        return is_sound_vocabulary(entry, sf_fit_data(fit, entry));
    return entry->count && entry->count <= reals / entry->columns &&
           (entry->kind == SF_QUANTILES || (entry->kind == SF_STANDARDIZE && entry->count == 2));
}

static sf_result index_vocabulary(const sf_fit *fit, const sf_fit_entry *entry, sf_key_table *ids,
                                  sf_error *error)
{
    const uint64_t *keys = sf_fit_data(fit, entry);
    SF_TRY(sf_key_table_reserve(ids, entry->count + 1, error));
    sf_key_table_add(ids, SF_NO_TOKEN, SF_PADDING_ID + 1);
    for (uint64_t i = 0; i < entry->count; i++) {
        sf_key_table_prefetch(ids, keys[sf_min(i + PREFETCH_DISTANCE, entry->count - 1)]);
        if (sf_key_table_add(ids, keys[i], SF_FIRST_TOKEN_ID + i + 1))
            return sf_fail(error, SF_DATA, "the fit is damaged: a vocabulary has a token twice");
    }
    return SF_OK;
}

sf_result sf_fit_open(sf_fit *fit, const void *image, size_t bytes, sf_pool *pool, sf_error *error)
{
    const sf_fit_header *header = image;
    *fit = (sf_fit){0};
    if (bytes < sizeof *header || header->magic != SF_FIT_MAGIC)
        return sf_fail(error, SF_DATA, "it is not a fit file");
    if (header->version != SF_FIT_VERSION)
        return sf_fail(error, SF_DATA,
                       "the fit has version %" PRIu32 ", and this slotfeed reads %d",
                       header->version, SF_FIT_VERSION);
    if (header->bytes != bytes || header->checksum != sf_fit_checksum(header) ||
        header->entries > (bytes - sizeof *header) / sizeof(sf_fit_entry))
        return sf_fail(error, SF_DATA, "the fit is damaged or cut off");
    if (!(fit->ids = calloc(header->entries + 1, sizeof *fit->ids)))
        return sf_fail_memory(error);
    fit->header = header;
    fit->entries = (const sf_fit_entry *)(header + 1);
    for (size_t i = 0; i < header->entries; i++) {
        fit->ids[i].pool = pool;
        if (!is_sound(fit, &fit->entries[i]))
            return sf_fail(error, SF_DATA, "the fit is damaged: an entry contradicts itself");
        if (fit->entries[i].kind == SF_VOCABULARY)
            SF_TRY(index_vocabulary(fit, &fit->entries[i], &fit->ids[i], error));
    }
    return SF_OK;
}

void sf_fit_close(sf_fit *fit)
{
    for (size_t i = 0; fit->header && i < fit->header->entries; i++)
        sf_key_table_free(&fit->ids[i]);
    free(fit->ids);
    *fit = (sf_fit){0};
}

const sf_fit_entry *sf_fit_find(const sf_fit *fit, const char *name)
{
    for (size_t i = 0; fit && i < fit->header->entries; i++)
        if (strcmp(fit->entries[i].name, name) == 0)
            return &fit->entries[i];
    return NULL;
}

sf_fit_token sf_fit_token_at(const sf_fit *fit, const sf_fit_entry *vocabulary, uint64_t nth)
{
    const uint64_t *keys = sf_fit_data(fit, vocabulary), *counts = keys + vocabulary->count,
                   *ends = counts + vocabulary->count;
    uint64_t start = nth ? ends[nth - 1] : 0;
    return (sf_fit_token){.key = keys[nth],
                          .count = counts[nth],
                          .text = (const char *)(ends + vocabulary->count) + start,
                          .bytes = ends[nth] - start};
}

uint64_t sf_fit_max_id(const sf_fit *fit, const sf_fit_entry *entry)
{
    if (entry->kind == SF_VOCABULARY)
        return entry->count + SF_FIRST_TOKEN_ID - 1;
    const double *boundaries = sf_fit_data(fit, entry);
    uint64_t most = 0;
    for (uint64_t i = 0; i < entry->count * entry->columns; i++)
        most = sf_max(most, boundaries[i] == INFINITY ? 0 : i % entry->count + 1);
    return most;
}

sf_result sf_fit_match(const sf_fit *fit, const sf_fitted_slots *fitted, size_t nth,
                       const sf_fit_entry **out, sf_error *error)
{
    static const char *const nouns[] = {"a vocabulary", "a mean and deviation", "quantiles"};
    const sf_fitted_slot *wanted = &fitted->at[fitted->at[nth].owner];
    const char *name = sf_fitted_slot_of(fitted, fitted->at[nth].owner)->name;
    const sf_fit_entry *entry = *out = sf_fit_find(fit, name);
    if (!entry)
        return sf_fail(error, SF_NOT_FOUND, "it was fitted for other slots, and lacks %s for '%s'",
                       nouns[wanted->kind], name);
    if (entry->kind != wanted->kind)
        return sf_fail(error, SF_INVALID, "it has %s for slot '%s', which needs %s",
                       nouns[entry->kind], name, nouns[wanted->kind]);
    if (entry->columns != wanted->columns)
        return sf_fail(error, SF_INVALID,
                       "it was fitted on %" PRIu32 " columns of slot '%s', which now has %" PRIu32,
                       entry->columns, name, wanted->columns);
    if (entry->recipe != wanted->recipe)
        return sf_fail(
            error, SF_INVALID,
            "it was fitted when slot '%s' had another hash, modulo, unit, cross, offset, "
            "scale, clip or log",
            name);
    return SF_OK;
}
