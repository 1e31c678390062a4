/* What the token formats share: lines of words between white space. A line may start with bare
 * words, whose input columns go by number. The other words hold a colon. */
#pragma once

#include "format/lines.h"

#define SF_NO_PAIR (SF_NOWHERE - 1) /* in place of an input column: the word is not a pair */

/* The first member of a token format's parser state. */
typedef struct {
    sf_cell_batch *batch;
    const char *shape; /* of a word, for errors */
    bool name_first;   /* in a pair */
    uint32_t prefixes;
    uint32_t bare;              /* the count of words that a line starts with */
    SF_VEC(uint32_t) positions; /* word n lies between n and n + 1, and may be empty */
} sf_words;

sf_words sf_words_of(const sf_parser *parser, const char *shape, bool name_first, uint32_t bare);

/* Starts a row for the line, splits it, and adds its bare words. Returns the position before the
 * other words and sets their count. NULL if memory ran out. */
const uint32_t *sf_words_add_row(sf_words *self, sf_parser *parser, sf_line line, size_t *count);

/* Makes the row bad, because the word does not have the format's shape. */
void sf_words_reject(sf_words *self, sf_line word);

/* The input column that a pair names, SF_NOWHERE or SF_NO_PAIR. */
uint32_t sf_words_column_of(const sf_words *self, sf_line word);

static inline void sf_words_put(sf_words *self, uint32_t input_column, const char *start,
                                const char *end)
{
    sf_cell_batch *batch = self->batch;
    if (input_column != SF_NOWHERE)
        sf_cell_batch_add(batch, batch->rows - 1, input_column,
                          sf_cell_batch_token(batch, start, end));
}

static inline uint32_t sf_words_find(const sf_words *self, const char *start, const char *end)
{
    return start < end ? sf_mapping_find_token(self->batch->mapping, start, (size_t)(end - start))
                       : SF_NOWHERE;
}

/* The top bit of each colon among eight bytes. SWAR, as words are too short to repay a call of
 * memchr. */
static inline uint64_t sf_colons_at(const char *at)
{
    const uint64_t ones = UINT64_MAX / 0xFF, low_bits = 0x7F * ones;
    uint64_t bytes;
    memcpy(&bytes, at, sizeof bytes);
    bytes ^= ':' * ones;
    return ~(((bytes & low_bits) + low_bits) | bytes | low_bits);
}

static inline const char *sf_first_colon(const char *start, const char *end)
{
    uint64_t colons;
    while (!(colons = sf_colons_at(start)) && start + 8 < end)
        start += 8;
    return colons && (start += (unsigned)__builtin_ctzll(colons) / 8) < end ? start : NULL;
}

static inline const char *sf_last_colon(const char *start, const char *end)
{
    uint64_t colons;
    while (!(colons = sf_colons_at(end - 8)) && end - 8 > start)
        end -= 8;
    return colons && (end -= (unsigned)__builtin_clzll(colons) / 8 + 1) >= start ? end : NULL;
}

static inline sf_line sf_words_at(const sf_words *self, const uint32_t *position)
{
    return (sf_line){self->batch->text + position[0] + 1, self->batch->text + position[1]};
}
