/* A fit: all that a dataset's fitted transforms have learned. Its image has no pointers, and is the
 * same in a fit file, in an export and in memory. A stored format, little-endian:
 *
 *     sf_fit_header
 *     sf_fit_entry[entries]
 *     each entry's data, padded to 8 bytes
 *
 *     vocabulary   uint64 keys[count], counts[count], ends[count]; then the texts end to end.
 *                  Token n has the id n + 2. A number has no text, unless it has a minus sign.
 *     standardize  for each column, a double mean and deviation
 *     quantiles    for each column, `count` doubles that rise, and are infinite where there are
 *                  fewer boundaries
 */
#pragma once

#include "feature/key_table.h"
#include "schema/schema.h"

#define SF_FIT_MAGIC 0x54464653U /* "SFFT" */
#define SF_FIT_VERSION 1

enum {
    SF_PADDING_ID, /* also for a missing value */
    SF_UNKNOWN_ID,
    SF_FIRST_TOKEN_ID,
};
#define SF_MAX_TOKENS (INT32_MAX - SF_FIRST_TOKEN_ID)

typedef enum {
    SF_VOCABULARY,
    SF_STANDARDIZE,
    SF_QUANTILES,
} sf_fit_kind;

typedef struct {
    uint32_t magic, version;
    uint64_t checksum; /* XXH3 of all that follows it */
    uint64_t bytes;
    uint64_t records; /* that it was fitted on */
    uint64_t entries;
} sf_fit_header;

typedef struct {
    char name[SF_MAX_NAME]; /* of a slot; padded with NULs */
    uint32_t kind, columns;
    uint64_t recipe; /* a digest of the transforms that came before */
    uint64_t count;
    uint64_t at, bytes; /* of its data */
} sf_fit_entry;

/* An image that has been checked, with what lookups need. Read-only, so threads may share it. */
typedef struct {
    const sf_fit_header *header;
    const sf_fit_entry *entries;
    sf_key_table *ids; /* by entry: of a vocabulary, each key's id plus 1 */
} sf_fit;

/* Borrows the image, which is aligned to 8 and need not be trusted. Close the fit even on failure.
 */
sf_result sf_fit_open(sf_fit *fit, const void *image, size_t bytes, sf_pool *pool, sf_error *error);
void sf_fit_close(sf_fit *fit);

/* NULL if there is none, or `fit` is NULL. */
const sf_fit_entry *sf_fit_find(const sf_fit *fit, const char *name);

static inline const void *sf_fit_data(const sf_fit *fit, const sf_fit_entry *entry)
{
    return (const char *)fit->header + entry->at;
}

uint64_t sf_fit_checksum(const sf_fit_header *header);

typedef struct {
    uint64_t key, count;
    const char *text;
    size_t bytes;
} sf_fit_token;

sf_fit_token sf_fit_token_at(const sf_fit *fit, const sf_fit_entry *vocabulary, uint64_t nth);

/* The largest id that a vocabulary or quantiles can give. */
uint64_t sf_fit_max_id(const sf_fit *fit, const sf_fit_entry *entry);

/* ---- What a dataset fits ---- */

/* Until it is fitted, such a slot holds a vocabulary's keys, or reals: floats in a float slot, and
 * else doubles' bits. SF_NO_TOKEN and NaN stand for a missing value. */
typedef struct {
    uint32_t slot; /* its place in the schema */
    sf_fit_kind kind;
    uint32_t owner;   /* the fitted slot whose vocabulary it shares; else its own number */
    uint32_t columns; /* that are fitted apart: a fixed shape's values, or 1 */
    uint64_t recipe;
    uint64_t min_count, max_size;
    uint32_t quantiles;
    const union sf_value *missing; /* by column: what a missing value becomes */
} sf_fitted_slot;

typedef struct {
    const sf_schema *schema;
    const sf_fitted_slot *at;
    size_t count;
} sf_fitted_slots;

static inline const sf_slot *sf_fitted_slot_of(const sf_fitted_slots *fitted, size_t nth)
{
    return &fitted->schema->slots.at[fitted->at[nth].slot];
}

/* The entry for the nth, or why the fit has none that suits it: SF_NOT_FOUND or SF_INVALID. */
sf_result sf_fit_match(const sf_fit *fit, const sf_fitted_slots *fitted, size_t nth,
                       const sf_fit_entry **entry, sf_error *error);
