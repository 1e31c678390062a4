/* Scalar parsing of numbers. A token is [start, end), and needs no terminator, though the byte at
 * `end` may be read. */
#pragma once

#include "base/core.h"

typedef enum {
    SF_NUMBER_OK,
    SF_NUMBER_MALFORMED,
    SF_NUMBER_OUT_OF_RANGE, /* an id past 64 bits; a float, still stored, that is not finite */
    SF_NUMBER_ROUNDED,      /* an id that has lost its last digits, or may have */
} sf_number;

static inline bool sf_is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

/* A decimal from -2^63 to 2^64 - 1; a negative one wraps. */
sf_number sf_parse_id(const char *start, const char *end, uint64_t *id);

/* Like sf_parse_id, but also takes a whole number written as a float: tables write 260 as 260.0
 * once its column has a gap, and NumPy as 2.600e+02. That form gives SF_NUMBER_ROUNDED unless its
 * digits reach the units and it is below 2^`exact_bits`. */
sf_number sf_parse_whole(const char *start, const char *end, char point, unsigned exact_bits,
                         uint64_t *id);

/* The token is known to be an id. Minus zero is not negative. */
static inline bool sf_is_negative_id(const char *start, const char *end)
{
    if (start == end || *start++ != '-')
        return false;
    while (start < end && (*start == '0' || *start == '.' || *start == ','))
        start++;
    return start < end && *start >= '1' && *start <= '9';
}

/* Up to 16 digits, with or without "0x". */
sf_number sf_parse_hex(const char *start, const char *end, uint64_t *id);

/* Bit for bit the results of strtof and strtod. */
sf_number sf_parse_float(const char *start, const char *end, float *value);
sf_number sf_parse_double(const char *start, const char *end, double *value);

/* Sets the top bit if a float's bits are NaN or infinity: an exponent of all ones carries. */
static inline uint32_t sf_sign_unless_finite(uint32_t bits)
{
    return (bits & 0x7F800000) + 0x00800000;
}

/* Double rounding: a double within a few units in the last place of a decimal rounds to the same
 * float as the decimal does, unless it lies this close to halfway between two floats. */
#define SF_DROPPED_BITS 0x1FFFFFFF
#define SF_HALFWAY 0x10000000
#define SF_HALFWAY_MARGIN 16
