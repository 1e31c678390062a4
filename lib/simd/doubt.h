/* A "doubt" is a token whose value vector code cannot prove right. The scalar parsers settle it. */
#pragma once

#include "base/number.h"
#include "simd/simd.h"

static inline bool sf_settle_id(const char *text, sf_token token, uint64_t *id, bool *has_negative)
{
    const char *start = text + token.before + 1, *end = text + token.after;
    *id = 0;
    *has_negative |= start != end && *start == '-';
    return start == end || sf_parse_id(start, end, id) == SF_NUMBER_OK;
}

/* Settles the tokens below `count` that have a bit in `doubted`, whose lowest is that of `first`:
 * into `floats` if `narrow`, and else into `doubles`. */
SF_ALWAYS_INLINE bool sf_settle_reals(const char *text, const sf_token *tokens, size_t count,
                                      size_t first, uint64_t doubted, float *floats,
                                      double *doubles, bool narrow)
{
    for (size_t at; doubted && (at = first + (size_t)__builtin_ctzll(doubted)) < count;
         doubted &= doubted - 1) {
        const char *start = text + tokens[at].before + 1, *end = text + tokens[at].after;
        if ((narrow ? sf_parse_float(start, end, &floats[at])
                    : sf_parse_double(start, end, &doubles[at])) != SF_NUMBER_OK)
            return false;
    }
    return true;
}
