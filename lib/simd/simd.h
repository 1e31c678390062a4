/* AVX2 kernels for any text format: find a line's separators 64 bytes at a time, then convert its
 * tokens four at a time. They judge nothing: a token that they cannot prove right goes to the
 * one-at-a-time parsers. All read up to SF_TEXT_MARGIN bytes on either side of the line. */
#pragma once

#include "base/core.h"

#define SF_VECTOR_SLACK 48 /* items that a kernel may touch past the end of an array */

/* The places of the separators on either side. */
typedef struct {
    uint32_t before, after;
} sf_token;

/* Call nothing else here unless this is true. Only x86-64 has any of it, so elsewhere a call must
 * be behind SF_HAS_VECTORS too, to be compiled out. */
bool sf_vector_available(void);

#ifdef __x86_64__
#define SF_HAS_VECTORS true
#else
#define SF_HAS_VECTORS false
#endif

/* For each set of lanes out of eight, the shuffle that brings them to the front. */
typedef struct {
    uint8_t shuffles[256][8];
} sf_splitter;

void sf_splitter_init(sf_splitter *splitter);

/* Stores start - 1, and then the place of each white-space byte in text[start..end]. Returns the
 * count of those, or 0 if two are adjacent. */
size_t sf_vector_split(const sf_splitter *splitter, const char *text, uint32_t start, uint32_t end,
                       uint32_t *places);

/* The same for each delimiter in text[start..end), adjacent or not, and then `end`. Returns the
 * count of cells, or 0 if another byte is a quote, a space or a control character. */
size_t sf_vector_cells(const sf_splitter *splitter, const char *text, uint32_t start, uint32_t end,
                       char delimiter, uint32_t *places);

/* False if a token is malformed or out of range. An empty one gives 0. Nothing past the
 * tokens is written if their count is a multiple of four. An id with a minus sign sets
 * `*has_negative`, which costs the others nothing. */
bool sf_vector_ids(const char *text, sf_token *tokens, size_t count, uint64_t *ids,
                   bool *has_negative);
bool sf_vector_floats(const char *text, sf_token *tokens, size_t count, float *floats);
bool sf_vector_doubles(const char *text, sf_token *tokens, size_t count, double *doubles);

typedef struct {
    const char *prefix; /* 16 bytes of it may be read */
    uint32_t prefix_bytes, seed;
    uint64_t modulo; /* 0 for none */
} sf_short_hash;

/* XXH32 of the prefix and each token, eight at a time. False if one has 16 bytes or more with it.
 */
bool sf_vector_xxh32(const char *text, sf_token *tokens, size_t count, const sf_short_hash *how,
                     uint64_t *ids);
