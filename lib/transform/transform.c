#include "transform/transform.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/number.h"

enum {
    KEY_BYTES = 256,
    STAGED = 64,          /* values that go through each step together */
    STAGED_BYTES = 32,    /* of a token */
    LONGEST_NUMBER = 255, /* with a decimal comma */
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
        *bytes = (size_t)snprintf(digits, SF_DIGITS_BYTES, "%.17g", cell.real);
        return digits;
    }
    char *at = write_digits(cell.whole, cells->type == SF_SIGNED && cell.whole > INT64_MAX, digits);
    *bytes = (size_t)(digits + SF_DIGITS_BYTES - at);
    return at;
}

/* ---- Ids ---- */

static uint64_t hash_in_parts(const sf_transform *how, const char *text, size_t bytes)
{
    if (how->hash == SF_XXH32) {
        XXH32_state_t state;
        XXH32_reset(&state, (uint32_t)how->seed);
        XXH32_update(&state, how->prefix, how->prefix_bytes);
        XXH32_update(&state, text, bytes);
        return XXH32_digest(&state);
    }
    if (how->hash == SF_XXH64) {
        XXH64_state_t state;
        XXH64_reset(&state, how->seed);
        XXH64_update(&state, how->prefix, how->prefix_bytes);
        XXH64_update(&state, text, bytes);
        return XXH64_digest(&state);
    }
    XXH3_state_t state = {0};
    XXH3_64bits_reset_withSeed(&state, how->seed);
    XXH3_64bits_update(&state, how->prefix, how->prefix_bytes);
    XXH3_64bits_update(&state, text, bytes);
    return XXH3_64bits_digest(&state);
}

SF_ALWAYS_INLINE uint64_t hash_key(sf_hash hash, uint64_t seed, const char *key, size_t bytes)
{
    return hash == SF_XXH32   ? XXH32(key, bytes, (uint32_t)seed)
           : hash == SF_XXH64 ? XXH64(key, bytes, seed)
                              : XXH3_64bits_withSeed(key, bytes, seed);
}

static uint64_t hash_of(const sf_transform *how, const char *text, size_t bytes)
{
    char key[KEY_BYTES];
    if (how->prefix_bytes) {
        if (bytes > KEY_BYTES - SF_MAX_HASH_PREFIX)
            return hash_in_parts(how, text, bytes);
        memcpy(key, how->prefix, SF_MAX_HASH_PREFIX);
        memcpy(key + how->prefix_bytes, text, bytes);
        text = key;
        bytes += how->prefix_bytes;
    }
    return hash_key(how->hash, how->seed, text, bytes);
}

uint64_t sf_transform_hash(const sf_transform *how, const char *text, size_t bytes)
{
    uint64_t id = hash_of(how, text, bytes);
    return how->modulo ? id % how->modulo : id;
}

static sf_cell_error read_whole(const sf_transform *how, const sf_cells *cells, sf_cell cell,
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
    char point = how->decimal_comma ? ',' : '.';
    sf_number parsed = how->notation == SF_HEX
                           ? sf_parse_hex(start, end, whole)
                           : sf_parse_whole(start, end, point, cells->exact_bits, whole);
    *negative = parsed == SF_NUMBER_OK && *start == '-' && *whole;
    return parsed == SF_NUMBER_OK             ? SF_CELL_OK
           : parsed == SF_NUMBER_OUT_OF_RANGE ? SF_TOO_WIDE
           : parsed == SF_NUMBER_ROUNDED      ? SF_ROUNDED
           : how->notation == SF_HEX          ? SF_NOT_HEX
                                              : SF_NOT_AN_ID;
}

static sf_cell_error make_id(const sf_transform *how, const sf_cells *cells, size_t nth,
                             uint64_t *id)
{
    char digits[SF_DIGITS_BYTES];
    if (how->notation == SF_UNPARSED && cells->type == SF_TOKENS) {
        size_t bytes;
        const char *text = sf_cell_text(cells, nth, digits, &bytes);
        *id = hash_of(how, text, bytes);
    } else {
        bool negative;
        sf_cell_error cell_error = read_whole(how, cells, cells->at[nth], id, &negative);
        if (cell_error)
            return cell_error;
        if (how->hash) {
            const char *text = write_digits(*id, negative, digits);
            *id = hash_of(how, text, (size_t)(digits + SF_DIGITS_BYTES - text));
        }
    }
    *id = how->modulo ? *id % how->modulo : *id;
    return *id > how->max_id ? SF_ABOVE_MAX_ID : SF_CELL_OK;
}

/* ---- Floats ---- */

static sf_number read_real(const sf_transform *how, const sf_cells *cells, sf_cell cell,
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
    if (how->decimal_comma) { /* a point may then be a thousands mark */
        if (bytes > LONGEST_NUMBER || memchr(start, '.', bytes))
            return SF_NUMBER_MALFORMED;
        start = memcpy(pointed, start, bytes);
        *strchrnul(pointed, ',') = '.';
        pointed[bytes] = '\0';
    }
    if (how->notation == SF_DOUBLE)
        return sf_parse_double(start, start + bytes, real);
    float narrow;
    sf_number parsed = sf_parse_float(start, start + bytes, &narrow);
    *real = narrow;
    return parsed;
}

/* How many boundaries are at or below it. */
static inline size_t bucket_of(const sf_transform *how, double real)
{
    const double *first = how->boundaries;
    for (size_t left = how->boundary_count; left > 1; left -= left / 2)
        first += first[left / 2] <= real ? left / 2 : 0;
    return (size_t)(first - how->boundaries) + (*first <= real);
}

SF_ALWAYS_INLINE double rescale(const sf_transform *how, double real)
{
    real = (real + how->offset) * how->times / how->over;
    real = real < how->least ? how->least : real;
    return real > how->most ? how->most : real;
}

static sf_cell_error make_real(const sf_transform *how, const sf_slot *slot, const sf_cells *cells,
                               size_t nth, sf_value *value)
{
    double real;
    sf_number parsed = read_real(how, cells, cells->at[nth], &real);
    bool must_be_finite = !slot->non_finite || how->boundaries;
    if (parsed == SF_NUMBER_MALFORMED)
        return SF_NOT_A_NUMBER;
    if (parsed == SF_NUMBER_OUT_OF_RANGE && must_be_finite)
        return SF_NOT_FINITE;
    if (how->notation == SF_DOUBLE)
        real = how->log ? log(rescale(how, real)) : rescale(how, real);
    if (must_be_finite && !(how->boundaries ? isfinite(real) : isfinite((float)real)))
        return how->notation == SF_DOUBLE ? SF_MADE_NOT_FINITE : SF_NOT_FINITE;
    if (!how->boundaries)
        value->real = (float)real;
    else if (slot->kind == SF_IDS)
        value->id = bucket_of(how, real);
    else
        value->real = (float)bucket_of(how, real);
    return SF_CELL_OK;
}

sf_cell_error sf_transform_one(const sf_transform *how, const sf_slot *slot, const sf_cells *cells,
                               size_t nth, sf_value *value)
{
    return how->notation >= SF_FLOAT ? make_real(how, slot, cells, nth, value)
                                     : make_id(how, cells, nth, &value->id);
}

/* ---- In bulk. Gaps come at random, so none may decide a branch. ---- */

SF_ALWAYS_INLINE uint32_t bytes_of(sf_token token)
{
    return token.after - token.before - 1;
}

/* Keys are all written before any is read, or each read would wait for the two stores it spans. */
SF_ALWAYS_INLINE void hash_tokens(const sf_transform *how, const char *text, const sf_token *tokens,
                                  size_t count, uint64_t *ids)
{
    char keys[STAGED][SF_MAX_HASH_PREFIX + STAGED_BYTES];
    uint32_t prefix_bytes = how->prefix_bytes;
    for (size_t i = 0; prefix_bytes && i < STAGED; i++)
        memcpy(keys[i], how->prefix, SF_MAX_HASH_PREFIX);
    for (size_t first = 0; first < count; first += STAGED) {
        size_t end = sf_min(first + STAGED, count);
        for (size_t i = first; prefix_bytes && i < end; i++)
            memcpy(keys[i - first] + prefix_bytes, text + tokens[i].before + 1, STAGED_BYTES);
        for (size_t i = first; i < end; i++) {
            const char *start = text + tokens[i].before + 1;
            uint32_t bytes = bytes_of(tokens[i]);
            ids[i] = prefix_bytes && bytes > STAGED_BYTES
                         ? hash_of(how, start, bytes)
                         : hash_key(how->hash, how->seed, prefix_bytes ? keys[i - first] : start,
                                    prefix_bytes + bytes);
        }
    }
}

SF_ALWAYS_INLINE bool make_ids(const sf_simd_ops *simd, const sf_transform *how, const char *text,
                               sf_token *tokens, size_t count, uint64_t *restrict ids,
                               bool *has_negative)
{
    bool is_reduced = !how->modulo, is_above = false;
    sf_short_hash short_hash = {.prefix = how->prefix,
                                .prefix_bytes = how->prefix_bytes,
                                .seed = (uint32_t)how->seed,
                                .modulo = how->modulo};
    if (how->notation == SF_DECIMAL) {
        if (how->hash || !simd->parse_ids(text, tokens, count, ids, has_negative))
            return false;
    } else if (how->notation == SF_HEX) {
        for (size_t i = 0; i < count; i++)
            if (how->hash ||
                sf_parse_hex(text + tokens[i].before + 1, text + tokens[i].after, &ids[i]))
                return false;
    } else if (how->hash == SF_XXH32 && simd->xxh32 &&
               simd->xxh32(text, tokens, count, &short_hash, ids)) {
        is_reduced = true;
    } else {
        hash_tokens(how, text, tokens, count, ids);
    }
    if (!is_reduced) {
        sf_divisor modulo = sf_divisor_of(how->modulo);
        for (size_t i = 0; i < count; i++)
            ids[i] = sf_remainder(ids[i], modulo);
    }
    uint64_t fill = how->fill.id, most = how->max_id;
    for (size_t i = 0; i < count; i++)
        ids[i] ^= (ids[i] ^ fill) & -(uint64_t)(bytes_of(tokens[i]) == 0);
    for (size_t i = 0; most < UINT64_MAX && i < count; i++)
        is_above |= ids[i] > most;
    return !is_above;
}

SF_ALWAYS_INLINE bool make_floats(const sf_simd_ops *simd, const sf_transform *given,
                                  const char *text, sf_token *tokens, size_t count,
                                  float *restrict floats)
{
    const sf_transform how = *given;
    if (how.notation == SF_FLOAT && !simd->parse_floats(text, tokens, count, floats))
        return false;
    for (size_t first = 0; how.notation == SF_DOUBLE && first < count; first += STAGED) {
        size_t part = sf_min(count - first, STAGED);
        double reals[STAGED];
        if (!simd->parse_doubles(text, tokens + first, part, reals))
            return false;
        for (size_t i = 0; i < part; i++)
            reals[i] = rescale(&how, reals[i]);
        for (size_t i = 0; how.log && i < part; i++)
            reals[i] = log(reals[i]);
        for (size_t i = 0; i < part; i++)
            floats[first + i] = (float)reals[i];
    }
    uint32_t fill = (uint32_t)how.fill.id, exponents = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t bits;
        memcpy(&bits, &floats[i], sizeof bits);
        bits ^= (bits ^ fill) & -(uint32_t)(bytes_of(tokens[i]) == 0);
        exponents |= sf_sign_unless_finite(bits);
        memcpy(&floats[i], &bits, sizeof bits);
    }
    return exponents <= INT32_MAX;
}

SF_TARGET_CLONES bool sf_transform_all(const sf_transform *how, sf_cells cells,
                                       const sf_simd_ops *simd, void *values, bool *has_negative)
{
    if (!simd->parse_ids || cells.type != SF_TOKENS || how->decimal_comma || how->boundaries)
        return false;
    return how->notation >= SF_FLOAT
               ? make_floats(simd, how, cells.text, &cells.at->token, cells.count, values)
               : make_ids(simd, how, cells.text, &cells.at->token, cells.count, values,
                          has_negative);
}
