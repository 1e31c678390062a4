#include "transform/transform.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/number.h"
#include "transform/farmhash.h"
#include "transform/tokens.h"

enum {
    KEY_BYTES = 256,
    GROUP = 64,             /* values that go through each step together */
    SHORT_TOKEN_BYTES = 32, /* a longer token is hashed on its own */
    LONGEST_NUMBER = 255,   /* with a decimal comma */
};

static char *write_digits(uint64_t whole, bool negative, char digits[SF_DIGITS_BYTES])
{
    char *at = digits + SF_DIGITS_BYTES;
    whole = negative ? -whole : whole;
    do
        *--at = (char)('0' + whole % 10);
    while (whole /= 10);
    at[-1] = '-';
    return at - negative;
}

const char *sf_cell_text(const sf_cells *cells, size_t nth, char digits[SF_DIGITS_BYTES],
                         size_t *bytes)
{
    sf_cell cell = cells->at[nth];
    if (cells->type == SF_TOKENS) {
        *bytes = cell.token.after - cell.token.before - 1;
        return cells->text + cell.token.before + 1;
    }
    if (cells->type == SF_REALS) {
        bool is_narrow = cells->exact_bits <= FLT_MANT_DIG;
        for (int precision = is_narrow ? FLT_DIG : DBL_DIG;; precision++) {
            *bytes = (size_t)snprintf(digits, SF_DIGITS_BYTES, "%.*g", precision, cell.real);
            double read = is_narrow ? strtof(digits, NULL) : strtod(digits, NULL);
            if (read == cell.real || precision == DBL_DECIMAL_DIG)
                return digits;
        }
    }
    char *at = write_digits(cell.whole, cells->type == SF_SIGNED && cell.whole > INT64_MAX, digits);
    *bytes = (size_t)(digits + SF_DIGITS_BYTES - at);
    return at;
}

/* ---- Ids ---- */

static uint64_t hash_in_parts(const sf_transform *transform, const char *text, size_t bytes)
{
    if (transform->hash == SF_XXH32) {
        XXH32_state_t state;
        XXH32_reset(&state, (uint32_t)transform->seed);
        XXH32_update(&state, transform->prefix, transform->prefix_bytes);
        XXH32_update(&state, text, bytes);
        return XXH32_digest(&state);
    }
    if (transform->hash == SF_XXH64) {
        XXH64_state_t state;
        XXH64_reset(&state, transform->seed);
        XXH64_update(&state, transform->prefix, transform->prefix_bytes);
        XXH64_update(&state, text, bytes);
        return XXH64_digest(&state);
    }
    XXH3_state_t state = {0};
    XXH3_64bits_reset_withSeed(&state, transform->seed);
    XXH3_64bits_update(&state, transform->prefix, transform->prefix_bytes);
    XXH3_64bits_update(&state, text, bytes);
    return XXH3_64bits_digest(&state);
}

SF_ALWAYS_INLINE uint64_t hash_key(sf_hash hash, uint64_t seed, const char *key, size_t bytes)
{
    return hash == SF_XXH32   ? XXH32(key, bytes, (uint32_t)seed)
           : hash == SF_XXH64 ? XXH64(key, bytes, seed)
           : hash == SF_XXH3  ? XXH3_64bits_withSeed(key, bytes, seed)
                              : sf_farmhash(key, bytes);
}

static uint64_t hash_of(const sf_transform *transform, const char *text, size_t bytes)
{
    char key[KEY_BYTES];
    if (transform->prefix_bytes) {
        if (bytes > KEY_BYTES - SF_MAX_HASH_PREFIX)
            return hash_in_parts(transform, text, bytes);
        memcpy(key, transform->prefix, SF_MAX_HASH_PREFIX);
        memcpy(key + transform->prefix_bytes, text, bytes);
        text = key;
        bytes += transform->prefix_bytes;
    }
    return hash_key(transform->hash, transform->seed, text, bytes);
}

__attribute__((nonnull)) uint64_t sf_transform_hash(const sf_transform *transform, const char *text,
                                                    size_t bytes)
{
    uint64_t id = hash_of(transform, text, bytes);
    return transform->modulo ? id % transform->modulo : id;
}

static sf_cell_error read_whole(const sf_transform *transform, const sf_cells *cells, sf_cell cell,
                                uint64_t *whole, bool *negative)
{
    if (cells->type == SF_REALS) {
        if (!isfinite(cell.real) || cell.real != trunc(cell.real))
            return SF_NOT_AN_ID;
        if (fabs(cell.real) >= (double)(1ULL << sf_min(cells->exact_bits, DBL_MANT_DIG)))
            return SF_ROUNDED;
        cell.whole = (uint64_t)(int64_t)cell.real;
    }
    if (cells->type != SF_TOKENS) {
        *whole = cell.whole;
        *negative = cells->type != SF_UNSIGNED && cell.whole > INT64_MAX;
        return SF_CELL_OK;
    }
    const char *start = cells->text + cell.token.before + 1, *end = cells->text + cell.token.after;
    char point = transform->decimal_comma ? ',' : '.';
    sf_number parsed = transform->notation == SF_HEX
                           ? sf_parse_hex(start, end, whole)
                           : sf_parse_whole(start, end, point, cells->exact_bits, whole);
    *negative = parsed == SF_NUMBER_OK && *start == '-' && *whole;
    return parsed == SF_NUMBER_OK             ? SF_CELL_OK
           : parsed == SF_NUMBER_OUT_OF_RANGE ? SF_TOO_WIDE
           : parsed == SF_NUMBER_ROUNDED      ? SF_ROUNDED
           : transform->notation == SF_HEX    ? SF_NOT_HEX
                                              : SF_NOT_AN_ID;
}

static sf_cell_error make_id(const sf_transform *transform, const sf_cells *cells, size_t nth,
                             uint64_t *id)
{
    char digits[SF_DIGITS_BYTES];
    double real = cells->at[nth].real;
    bool is_fraction = cells->type == SF_REALS && isfinite(real) && real != trunc(real);
    if (cells->type == SF_TOKENS ? transform->notation >= SF_UNPARSED
                                 : is_fraction && transform->notation == SF_TOKEN) {
        size_t bytes;
        const char *text = sf_cell_text(cells, nth, digits, &bytes);
        *id = transform->hash ? hash_of(transform, text, bytes) : sf_token_key(text, bytes);
    } else {
        bool negative;
        sf_cell_error cell_error = read_whole(transform, cells, cells->at[nth], id, &negative);
        if (cell_error)
            return cell_error;
        if (transform->hash) {
            const char *text = write_digits(*id, negative, digits);
            *id = hash_of(transform, text, (size_t)(digits + SF_DIGITS_BYTES - text));
        }
    }
    *id = transform->modulo ? *id % transform->modulo : *id;
    return *id > transform->max_id ? SF_ABOVE_MAX_ID : SF_CELL_OK;
}

/* ---- Floats ---- */

static sf_number read_real(const sf_transform *transform, const sf_cells *cells, sf_cell cell,
                           double *real)
{
    if (cells->type != SF_TOKENS) {
        *real = cells->type == SF_REALS    ? cell.real
                : cells->type == SF_SIGNED ? (double)(int64_t)cell.whole
                                           : (double)cell.whole;
        return isfinite(*real) ? SF_NUMBER_OK : SF_NUMBER_OUT_OF_RANGE;
    }
    const char *start = cells->text + cell.token.before + 1;
    size_t bytes = cell.token.after - cell.token.before - 1;
    char pointed[LONGEST_NUMBER + 1] = "";
    if (transform->decimal_comma) { /* a point may then be a thousands mark */
        if (bytes > LONGEST_NUMBER || memchr(start, '.', bytes))
            return SF_NUMBER_MALFORMED;
        start = memcpy(pointed, start, bytes);
        *strchrnul(pointed, ',') = '.';
        pointed[bytes] = '\0';
    }
    if (transform->notation == SF_DOUBLE)
        return sf_parse_double(start, start + bytes, real);
    float narrow;
    sf_number parsed = sf_parse_float(start, start + bytes, &narrow);
    *real = narrow;
    return parsed;
}

SF_ALWAYS_INLINE double rescale(const sf_transform *transform, double real)
{
    real = (real + transform->offset) * transform->times / transform->over;
    real = real < transform->least ? transform->least : real;
    return real > transform->most ? transform->most : real;
}

static sf_cell_error make_real(const sf_transform *transform, const sf_slot *slot,
                               const sf_cells *cells, size_t nth, sf_value *value)
{
    double real;
    sf_number parsed = read_real(transform, cells, cells->at[nth], &real);
    bool must_be_finite = !slot->non_finite || transform->boundaries;
    if (parsed == SF_NUMBER_MALFORMED)
        return SF_NOT_A_NUMBER;
    if (parsed == SF_NUMBER_OUT_OF_RANGE && must_be_finite)
        return SF_NOT_FINITE;
    if (transform->notation == SF_DOUBLE)
        real = transform->log ? log(rescale(transform, real)) : rescale(transform, real);
    if (must_be_finite &&
        !(transform->boundaries || transform->is_wide ? isfinite(real) : isfinite((float)real)))
        return transform->notation == SF_DOUBLE ? SF_MADE_NOT_FINITE : SF_NOT_FINITE;
    if (transform->is_wide)
        value->id = (sf_cell){.real = real}.whole;
    else if (!transform->boundaries)
        value->real = (float)real;
    else if (slot->kind == SF_IDS)
        value->id = sf_bucket_of(transform->boundaries, transform->boundary_count, real);
    else
        value->real = (float)sf_bucket_of(transform->boundaries, transform->boundary_count, real);
    return SF_CELL_OK;
}

sf_cell_error sf_transform_one(const sf_transform *transform, const sf_slot *slot,
                               const sf_cells *cells, size_t nth, sf_value *value)
{
    return transform->notation >= SF_FLOAT ? make_real(transform, slot, cells, nth, value)
                                           : make_id(transform, cells, nth, &value->id);
}

/* ---- In bulk. Gaps come at random, so none may decide a branch. ---- */

SF_ALWAYS_INLINE uint32_t bytes_of(sf_token token)
{
    return token.after - token.before - 1;
}

/* Keys are all written before any is read, or each read would wait for the two stores it spans. */
SF_ALWAYS_INLINE void hash_tokens(const sf_transform *transform, const char *text,
                                  const sf_token *tokens, size_t count, uint64_t *ids)
{
    char keys[GROUP][SF_MAX_HASH_PREFIX + SHORT_TOKEN_BYTES];
    uint32_t prefix_bytes = transform->prefix_bytes;
    for (size_t i = 0; prefix_bytes && i < GROUP; i++)
        memcpy(keys[i], transform->prefix, SF_MAX_HASH_PREFIX);
    for (size_t first = 0; first < count; first += GROUP) {
        size_t end = sf_min(first + GROUP, count);
        for (size_t i = first; prefix_bytes && i < end; i++)
            memcpy(keys[i - first] + prefix_bytes, text + tokens[i].before + 1, SHORT_TOKEN_BYTES);
        for (size_t i = first; i < end; i++) {
            const char *start = text + tokens[i].before + 1;
            uint32_t bytes = bytes_of(tokens[i]);
            ids[i] = prefix_bytes && bytes > SHORT_TOKEN_BYTES
                         ? hash_of(transform, start, bytes)
                         : hash_key(transform->hash, transform->seed,
                                    prefix_bytes ? keys[i - first] : start, prefix_bytes + bytes);
        }
    }
}

__attribute__((noinline)) static uint64_t hash_long_key(uint64_t seed, const char *key,
                                                        size_t bytes)
{
    return XXH3_64bits_withSeed(key, bytes, seed);
}

/* With the hash's cases for short keys inlined. */
__attribute__((flatten)) static void
xxh3_tokens(uint64_t seed, const char *text, const sf_token *tokens, size_t count, uint64_t *ids)
{
    for (size_t i = 0; i < count; i++) {
        const char *start = text + tokens[i].before + 1;
        uint32_t bytes = bytes_of(tokens[i]);
        ids[i] = SF_LIKELY(bytes <= 16) ? XXH3_64bits_withSeed(start, bytes, seed)
                                        : hash_long_key(seed, start, bytes);
    }
}

SF_ALWAYS_INLINE void reduce(uint64_t *restrict ids, size_t count, uint64_t modulo)
{
    sf_divisor divisor = sf_divisor_of(modulo);
    for (size_t i = 0; i < count; i++)
        ids[i] = sf_remainder(ids[i], divisor);
}

SF_ALWAYS_INLINE bool all_at_most(const uint64_t *ids, size_t count, uint64_t most)
{
    bool is_above = false;
    for (size_t i = 0; most < UINT64_MAX && i < count; i++)
        is_above |= ids[i] > most;
    return !is_above;
}

SF_ALWAYS_INLINE bool convert_ids(const sf_simd_ops *simd, const sf_transform *transform,
                                  const char *text, sf_token *tokens, size_t count,
                                  uint64_t *restrict ids, bool *has_negative)
{
    bool is_reduced = !transform->modulo;
    sf_short_hash short_hash = {.prefix = transform->prefix,
                                .prefix_bytes = transform->prefix_bytes,
                                .seed = (uint32_t)transform->seed,
                                .modulo = transform->modulo};
    if (transform->notation == SF_DECIMAL) {
        if (transform->hash || !simd->parse_ids(text, tokens, count, ids, has_negative))
            return false;
    } else if (transform->notation == SF_HEX) {
        for (size_t i = 0; i < count; i++)
            if (transform->hash ||
                sf_parse_hex(text + tokens[i].before + 1, text + tokens[i].after, &ids[i]))
                return false;
    } else if (transform->notation == SF_TOKEN) {
        for (size_t i = 0; i < count; i++)
            ids[i] = sf_token_key(text + tokens[i].before + 1, bytes_of(tokens[i]));
    } else if (transform->hash == SF_XXH32 && simd->xxh32 &&
               simd->xxh32(text, tokens, count, &short_hash, ids)) {
        is_reduced = true;
    } else if (transform->hash == SF_XXH3 && !transform->prefix_bytes) {
        xxh3_tokens(transform->seed, text, tokens, count, ids);
    } else {
        hash_tokens(transform, text, tokens, count, ids);
    }
    if (!is_reduced)
        reduce(ids, count, transform->modulo);
    uint64_t fill = transform->fill.id;
    for (size_t i = 0; i < count; i++)
        ids[i] ^= (ids[i] ^ fill) & -(uint64_t)(bytes_of(tokens[i]) == 0);
    return all_at_most(ids, count, transform->max_id);
}

SF_ALWAYS_INLINE bool convert_floats(const sf_simd_ops *simd, const sf_transform *given,
                                     const char *text, sf_token *tokens, size_t count,
                                     float *restrict floats)
{
    const sf_transform transform = *given;
    if (transform.notation == SF_FLOAT && !simd->parse_floats(text, tokens, count, floats))
        return false;
    for (size_t first = 0; transform.notation == SF_DOUBLE && first < count; first += GROUP) {
        size_t part = sf_min(count - first, GROUP);
        double reals[GROUP];
        if (!simd->parse_doubles(text, tokens + first, part, reals))
            return false;
        for (size_t i = 0; i < part; i++)
            reals[i] = rescale(&transform, reals[i]);
        for (size_t i = 0; transform.log && i < part; i++)
            reals[i] = log(reals[i]);
        for (size_t i = 0; i < part; i++)
            floats[first + i] = (float)reals[i];
    }
    uint32_t fill = (uint32_t)transform.fill.id, exponents = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t bits;
        memcpy(&bits, &floats[i], sizeof bits);
        uint32_t is_gap = -(uint32_t)(bytes_of(tokens[i]) == 0);
        exponents |= sf_sign_unless_finite(bits & ~is_gap);
        bits ^= (bits ^ fill) & is_gap;
        memcpy(&floats[i], &bits, sizeof bits);
    }
    return exponents <= INT32_MAX;
}

/* ---- Typed cells in bulk. Each step is a loop that the compiler turns into vectors. ---- */

/* AVX2 cannot convert 64-bit integers, but adding this puts one of up to 51 bits in a double's low
 * bits. Larger ones are declined. */
#define SHIFT 0x1.8p52
#define SHIFT_BITS 0x4338000000000000ULL

SF_ALWAYS_INLINE bool reals_to_integers(const sf_cells *cells, uint64_t *restrict ids)
{
    double bound = (double)(1ULL << sf_min(cells->exact_bits, 51));
    uint64_t is_inexact = 0;
    for (size_t i = 0; i < cells->count; i++) {
        sf_cell shifted = {.real = cells->at[i].real + SHIFT};
        is_inexact |= (uint64_t)(shifted.real - SHIFT != cells->at[i].real) |
                      (uint64_t) !(fabs(cells->at[i].real) < bound);
        ids[i] = shifted.whole - SHIFT_BITS;
    }
    return !is_inexact;
}

SF_ALWAYS_INLINE bool integers_to_reals(const sf_cell *cells, size_t count, bool is_signed,
                                        sf_cell *restrict reals)
{
    uint64_t beyond = 0, bias = is_signed ? 1ULL << 51 : 0;
    for (size_t i = 0; i < count; i++) {
        beyond |= cells[i].whole + bias;
        sf_cell shifted = {.whole = cells[i].whole + SHIFT_BITS};
        reals[i].real = shifted.real - SHIFT;
    }
    return beyond < (1ULL << 51) + bias;
}

static void hash_integers(const sf_transform *transform, bool is_signed, uint64_t *ids,
                          size_t count)
{
    char digits[SF_DIGITS_BYTES];
    for (size_t i = 0; i < count; i++) {
        const char *text = write_digits(ids[i], is_signed && ids[i] > INT64_MAX, digits);
        ids[i] = hash_of(transform, text, (size_t)(digits + SF_DIGITS_BYTES - text));
    }
}

SF_ALWAYS_INLINE bool numbers_to_ids(const sf_transform *transform, const sf_cells *cells,
                                     uint64_t *restrict ids, bool *has_negative)
{
    const sf_cell *given = cells->at;
    const uint8_t *gaps = (const uint8_t *)cells->gaps;
    size_t count = cells->count;
    uint64_t signs = 0, fill = transform->fill.id;
    if (cells->type != SF_REALS)
        for (size_t i = 0; i < count; i++)
            signs |= ids[i] = given[i].whole;
    else if (reals_to_integers(cells, ids))
        for (size_t i = 0; i < count; i++)
            signs |= ids[i];
    else
        return false;
    bool is_signed = cells->type != SF_UNSIGNED;
    *has_negative =
        is_signed && signs > INT64_MAX && transform->notation == SF_DECIMAL && !transform->hash;
    if (transform->hash)
        hash_integers(transform, is_signed, ids, count);
    if (transform->modulo)
        reduce(ids, count, transform->modulo);
    for (size_t i = 0; gaps && i < count; i++)
        ids[i] ^= (ids[i] ^ fill) & -(uint64_t)gaps[i];
    return all_at_most(ids, count, transform->max_id);
}

SF_ALWAYS_INLINE bool numbers_to_floats(const sf_transform *transform, const sf_cells *cells,
                                        float *restrict floats)
{
    size_t count = cells->count;
    for (size_t first = 0; first < count; first += GROUP) {
        size_t part = sf_min(count - first, GROUP);
        sf_cell made[GROUP];
        const sf_cell *reals = cells->at + first;
        if (cells->type != SF_REALS) {
            if (!integers_to_reals(reals, part, cells->type == SF_SIGNED, made))
                return false;
            reals = made;
        }
        if (transform->notation == SF_DOUBLE) {
            const sf_transform steps = *transform;
            uint64_t is_infinite = 0; /* which a clip would hide */
            for (size_t i = 0; i < part; i++) {
                is_infinite |= (uint64_t) !(fabs(reals[i].real) <= DBL_MAX);
                made[i].real = rescale(&steps, reals[i].real);
            }
            if (is_infinite)
                return false;
            for (size_t i = 0; steps.log && i < part; i++)
                made[i].real = log(made[i].real);
            reals = made;
        }
        for (size_t i = 0; i < part; i++)
            floats[first + i] = (float)reals[i].real;
    }
    const uint8_t *gaps = (const uint8_t *)cells->gaps;
    uint32_t fill = (uint32_t)transform->fill.id, exponents = 0, bits;
    for (size_t i = 0; gaps && i < count; i++) {
        uint32_t is_gap = -(uint32_t)gaps[i];
        memcpy(&bits, &floats[i], sizeof bits);
        exponents |= sf_sign_unless_finite(bits & ~is_gap);
        bits ^= (bits ^ fill) & is_gap;
        memcpy(&floats[i], &bits, sizeof bits);
    }
    for (size_t i = 0; !gaps && i < count; i++) {
        memcpy(&bits, &floats[i], sizeof bits);
        exponents |= sf_sign_unless_finite(bits);
    }
    return exponents <= INT32_MAX;
}

SF_ALWAYS_INLINE bool numbers_to_doubles(const sf_transform *given, const sf_cells *cells,
                                         sf_cell *restrict reals)
{
    const sf_transform transform = *given;
    size_t count = cells->count;
    if (cells->type == SF_REALS)
        memcpy(reals, cells->at, count * sizeof *reals);
    else if (!integers_to_reals(cells->at, count, cells->type == SF_SIGNED, reals))
        return false;
    uint64_t is_infinite = 0;
    for (size_t i = 0; i < count; i++) {
        double made = rescale(&transform, reals[i].real);
        is_infinite |= (uint64_t) !(fabs(reals[i].real) + fabs(made) <= DBL_MAX);
        reals[i].real = made;
    }
    for (size_t i = 0; cells->gaps && i < count; i++)
        reals[i].whole = cells->gaps[i] ? transform.fill.id : reals[i].whole;
    return !is_infinite;
}

SF_TARGET_CLONES bool sf_transform_all(const sf_transform *transform, sf_cells cells,
                                       const sf_simd_ops *simd, void *values, bool *has_negative)
{
    if (!simd->parse_ids || transform->boundaries)
        return false;
    if (transform->is_wide)
        return cells.type != SF_TOKENS && !transform->log &&
               numbers_to_doubles(transform, &cells, values);
    if (cells.type != SF_TOKENS)
        return transform->notation >= SF_FLOAT
                   ? numbers_to_floats(transform, &cells, values)
                   : numbers_to_ids(transform, &cells, values, has_negative);
    if (transform->decimal_comma)
        return false;
    return transform->notation >= SF_FLOAT
               ? convert_floats(simd, transform, cells.text, &cells.at->token, cells.count, values)
               : convert_ids(simd, transform, cells.text, &cells.at->token, cells.count, values,
                             has_negative);
}
