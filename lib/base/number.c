#include "base/number.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    SAFE_DIGITS = 19,  /* cannot overflow 64 bits */
    EXACT_POWERS = 22, /* 10^22 is the last power of ten that a double holds */
};

/* Appends digits to `*value`, which may wrap. In a column of strings, the next one's digits may
 * follow `end`. */
static inline const char *take_digits(const char *at, const char *end, uint64_t *value)
{
    uint64_t sum = *value;
    for (unsigned digit; at < end && (digit = (unsigned char)*at - (unsigned)'0') <= 9; at++)
        sum = sum * 10 + digit;
    *value = sum;
    return at;
}

static inline const char *take_sign(const char *at, bool *negative)
{
    *negative = *at == '-';
    return at + (*at == '-' || *at == '+');
}

sf_number sf_parse_id(const char *start, const char *end, uint64_t *id)
{
    static const char most[] = "18446744073709551615";
    bool negative;
    uint64_t value = 0;
    const char *digits = take_sign(start, &negative);
    if (digits >= end || take_digits(digits, end, &value) != end)
        return SF_NUMBER_MALFORMED;
    while (end - digits > SAFE_DIGITS && *digits == '0')
        digits++;
    size_t count = (size_t)(end - digits);
    if (count > sizeof most - 1 || (count == sizeof most - 1 && memcmp(digits, most, count) > 0) ||
        (negative && value > 1ULL << 63))
        return SF_NUMBER_OUT_OF_RANGE;
    *id = negative ? -value : value;
    return SF_NUMBER_OK;
}

static inline const char *skip_digits(const char *at, const char *end)
{
    return take_digits(at, end, &(uint64_t){0});
}

static sf_number parse_float_as_id(const char *start, const char *end, char point,
                                   unsigned exact_bits, uint64_t *id)
{
    bool negative;
    const char *digits = take_sign(start, &negative), *mark = skip_digits(digits, end);
    if (mark == digits || mark >= end)
        return SF_NUMBER_MALFORMED;
    if (*mark != point && mark[1] != '+') /* 12e0 may be hexadecimal, but R's 1e+05 is not */
        return SF_NUMBER_MALFORMED;
    const char *fraction = mark + (*mark == point), *stop = skip_digits(fraction, end);
    uint64_t exponent = 0, value = 0;
    if (stop != end) {
        const char *first = stop + 1 + (stop[1] == '+');
        if ((*stop | 0x20) != 'e' || first >= end || end - first > 3 ||
            take_digits(first, end, &exponent) != end)
            return SF_NUMBER_MALFORMED;
    }
    if (exponent > (uint64_t)(stop - fraction))
        return SF_NUMBER_ROUNDED;
    const char *whole_end = fraction + exponent;
    for (const char *at = whole_end; at < stop; at++)
        if (*at != '0')
            return SF_NUMBER_MALFORMED;
    for (const char *at = digits; at < whole_end; at++)
        if (at != mark && (__builtin_mul_overflow(value, 10, &value) ||
                           __builtin_add_overflow(value, *at - '0', &value)))
            return SF_NUMBER_OUT_OF_RANGE;
    if (exact_bits < 64 && value >> exact_bits)
        return SF_NUMBER_ROUNDED;
    *id = negative ? -value : value;
    return negative && value > 1ULL << 63 ? SF_NUMBER_OUT_OF_RANGE : SF_NUMBER_OK;
}

sf_number sf_parse_whole(const char *start, const char *end, char point, unsigned exact_bits,
                         uint64_t *id)
{
    sf_number parsed = sf_parse_id(start, end, id);
    return parsed == SF_NUMBER_MALFORMED ? parse_float_as_id(start, end, point, exact_bits, id)
                                         : parsed;
}

sf_number sf_parse_hex(const char *start, const char *end, uint64_t *id)
{
    if (end - start > 2 && start[0] == '0' && (start[1] | 0x20) == 'x')
        start += 2;
    bool valid = true;
    uint64_t sum = 0;
    for (const char *at = start; at < end; at++) {
        unsigned byte = (unsigned char)*at;
        valid &= (byte - '0' < 10) | ((byte | 0x20) - 'a' < 6);
        sum = sum << 4 | ((byte & 0xF) + 9 * (byte >> 6)); /* a branch would be unpredictable */
    }
    *id = sum;
    return !valid ? SF_NUMBER_MALFORMED : end - start > 16 ? SF_NUMBER_OUT_OF_RANGE : SF_NUMBER_OK;
}

/* Clinger's fast path. False for anything but a plain decimal whose digits make at most `most`. Up
 * to 2^53 the result is rounded only once, and so is correct. */
SF_ALWAYS_INLINE bool parse_plain(const char *at, const char *end, uint64_t most, double *value)
{
    static const double powers[EXACT_POWERS + 1] = {
        1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
        1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
    };
    bool negative;
    uint64_t mantissa = 0;
    const char *whole = take_sign(at, &negative);
    at = take_digits(whole, end, &mantissa);
    int64_t digits = at - whole, exponent = 0;
    if (at < end && *at == '.') {
        const char *fraction = at + 1;
        at = take_digits(fraction, end, &mantissa);
        digits += at - fraction;
        exponent = fraction - at;
    }
    if (at < end && (*at | 0x20) == 'e') {
        bool down;
        uint64_t written = 0;
        const char *first = take_sign(at + 1, &down);
        at = take_digits(first, end, &written);
        if (at == first || at - first > 3)
            return false;
        exponent += down ? -(int64_t)written : (int64_t)written;
    }
    if (at != end || digits == 0 || digits > SAFE_DIGITS || llabs(exponent) > EXACT_POWERS ||
        mantissa > most)
        return false;
    double size =
        exponent < 0 ? (double)mantissa / powers[-exponent] : (double)mantissa * powers[exponent];
    *value = negative ? -size : size;
    return true;
}

/* Whether rounding `near` again, to a float, gives what strtof would; see SF_HALFWAY. */
static bool is_safe_to_narrow(double near)
{
    uint64_t bits;
    memcpy(&bits, &near, sizeof bits);
    return llabs((int64_t)(bits & SF_DROPPED_BITS) - SF_HALFWAY) > SF_HALFWAY_MARGIN &&
           fabs(near) < 1e38;
}

/* strtod needs a terminator. A number too long to copy must have one of its own. */
#define LONGEST_COPY 511
static bool terminate(const char **start, const char **end, char copy[LONGEST_COPY + 1])
{
    size_t bytes = (size_t)(*end - *start);
    if (bytes > LONGEST_COPY)
        return !isalnum((unsigned char)**end) && **end != '.';
    *(char *)mempcpy(copy, *start, bytes) = '\0';
    *start = copy;
    *end = copy + bytes;
    return true;
}

sf_number sf_parse_float(const char *start, const char *end, float *value)
{
    double near;
    if (parse_plain(start, end, UINT64_MAX, &near) && is_safe_to_narrow(near)) {
        *value = (float)near;
        return SF_NUMBER_OK;
    }
    char copy[LONGEST_COPY + 1], *stop;
    if (!terminate(&start, &end, copy))
        return SF_NUMBER_MALFORMED;
    *value = strtof(start, &stop); /* the daemon never leaves the C locale */
    if (stop != end)
        return SF_NUMBER_MALFORMED;
    return isfinite(*value) ? SF_NUMBER_OK : SF_NUMBER_OUT_OF_RANGE;
}

sf_number sf_parse_double(const char *start, const char *end, double *value)
{
    if (parse_plain(start, end, 1ULL << 53, value))
        return SF_NUMBER_OK;
    char copy[LONGEST_COPY + 1], *stop;
    if (!terminate(&start, &end, copy))
        return SF_NUMBER_MALFORMED;
    *value = strtod(start, &stop);
    if (stop != end)
        return SF_NUMBER_MALFORMED;
    return isfinite(*value) ? SF_NUMBER_OK : SF_NUMBER_OUT_OF_RANGE;
}
