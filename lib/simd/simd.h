/* Vector kernels: they find a line's separators, convert its tokens in bulk, and transpose records
 * into columns. Each instruction set is a level, with one table of kernels.
 *
 * A kernel may decline its input, and a level may lack any kernel. The caller then uses its own
 * scalar code, which defines the result and words every error. Kernels read up to SF_TEXT_MARGIN
 * bytes on either side of the text. */
#pragma once

#include "base/core.h"

#define SF_VECTOR_SLACK 48 /* items that a kernel may touch past the end of an array */
#define SF_TRANSPOSED_ROWS 32

/* A token, as the positions in its text of the separators on either side. */
typedef struct {
    uint32_t before, after;
} sf_token;

/* What a row's cells hold besides plain text. */
typedef struct {
    uint32_t quotes;
    bool has_spaces, has_controls;
} sf_row_marks;

typedef struct {
    const char *prefix; /* 16 bytes of it may be read */
    uint32_t prefix_bytes, seed;
    uint64_t modulo; /* 0 for none */
} sf_short_hash;

typedef struct {
    const char *name;           /* as the status shows it */
    bool (*is_supported)(void); /* by this CPU; NULL if every CPU does */

    /* Stores start - 1, and then the position of each white-space byte in text[start..end]. Returns
     * the count of those, or 0 if two are adjacent. */
    size_t (*split_words)(const char *text, uint32_t start, uint32_t end, uint32_t *positions);

    /* The same for each delimiter in text[start..end) that follows an even count of quotes,
     * adjacent or not, and then `end`. Returns the count of cells. */
    size_t (*split_cells)(const char *text, uint32_t start, uint32_t end, char delimiter,
                          uint32_t *positions, sf_row_marks *marks);

    /* A level has all three of these or none. False if a token is malformed or out of range. An
     * empty token gives 0. Nothing past the tokens is written if their count is a multiple of four.
     * An id with a minus sign sets `*has_negative`. */
    bool (*parse_ids)(const char *text, sf_token *tokens, size_t count, uint64_t *ids,
                      bool *has_negative);
    bool (*parse_floats)(const char *text, sf_token *tokens, size_t count, float *floats);
    bool (*parse_doubles)(const char *text, sf_token *tokens, size_t count, double *doubles);

    /* XXH32 of the prefix and each token. False if the two together have 16 bytes or more. */
    bool (*xxh32)(const char *text, sf_token *tokens, size_t count, const sf_short_hash *hash,
                  uint64_t *ids);

    /* Writes the four 32-bit words at `at` in each of SF_TRANSPOSED_ROWS records to four columns,
     * with `widen` as 64-bit ones. */
    void (*transpose)(const char *const *records, size_t at, char *const columns[4], bool widen);
} sf_simd_ops;

/* The levels that this CPU supports, from the fastest to the scalar one, and then NULL. */
const sf_simd_ops *sf_simd_level(size_t nth);

/* The fastest level, or with `portable` the scalar one. */
const sf_simd_ops *sf_simd_select(bool portable);
