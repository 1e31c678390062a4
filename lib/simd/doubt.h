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

/* Into `floats[at]` if `narrow`, and else into `doubles[at]`. */
static inline bool sf_settle_real(const char *text, sf_token token, size_t at, float *floats,
                                  double *doubles, bool narrow)
{
    const char *start = text + token.before + 1, *end = text + token.after;
    return (narrow ? sf_parse_float(start, end, &floats[at])
                   : sf_parse_double(start, end, &doubles[at])) == SF_NUMBER_OK;
}
