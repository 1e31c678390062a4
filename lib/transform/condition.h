/* Conditions on a record's values. Every value maps to a 64-bit key in the same order, so each
 * comparison is a test for a range of keys, and `in` is a search among them. */
#pragma once

#include <math.h>

#include "block/record.h"
#include "transform/tokens.h"

typedef enum {
    SF_AS_INTEGER, /* signed */
    SF_AS_FLOAT,
    SF_AS_DOUBLE, /* whose bits are an id */
} sf_operand_type;

/* A slot, by its place in the schema, and how to read its values. */
typedef struct {
    uint32_t slot;
    sf_operand_type type;
} sf_operand;

static inline uint64_t sf_key_of_integer(uint64_t integer)
{
    return integer ^ 1ULL << 63;
}

static inline uint64_t sf_key_of_real(double real)
{
    uint64_t bits;
    real += 0.0; /* minus zero is zero */
    memcpy(&bits, &real, sizeof bits);
    return bits >> 63 ? ~bits : bits | 1ULL << 63;
}

static inline double sf_real_of_key(uint64_t key)
{
    double real;
    memcpy(&real, &(uint64_t){key >> 63 ? key ^ 1ULL << 63 : ~key}, sizeof real);
    return real;
}

/* False if the value stands for a missing one. Ids have 8 bytes. */
static inline bool sf_operand_key(sf_operand_type type, const char *values, size_t nth,
                                  uint64_t *key)
{
    if (type == SF_AS_INTEGER) {
        *key = sf_key_of_integer(((const uint64_t *)values)[nth]);
        return *key != sf_key_of_integer(SF_NO_TOKEN);
    }
    double real;
    if (type == SF_AS_FLOAT)
        real = ((const float *)values)[nth];
    else
        memcpy(&real, values + nth * sizeof real, sizeof real);
    *key = sf_key_of_real(real);
    return !isnan(real);
}

typedef struct {
    sf_operand operand;
    uint64_t least, most; /* a value matches if its key is in this range, */
    const uint64_t *set;  /* and among these, which rise, unless this is NULL */
    size_t set_count;
    bool is_negated;       /* no value may match, where otherwise one must */
    bool holds_if_missing; /* as `not in` does in pyarrow */
} sf_condition;

/* All must hold. */
typedef struct {
    const sf_condition *at;
    size_t count;
} sf_conditions;

bool sf_condition_set_has(const sf_condition *condition, uint64_t key);

static inline bool sf_condition_holds(const sf_condition *condition, sf_span values)
{
    bool has_value = false, matches = false;
    for (uint32_t i = 0; i < values.length; i++) {
        uint64_t key;
        bool is_there = sf_operand_key(condition->operand.type, values.at, i, &key);
        has_value |= is_there;
        matches |= is_there & (key >= condition->least) & (key <= condition->most) &&
                   (!condition->set || sf_condition_set_has(condition, key));
    }
    return has_value ? matches != condition->is_negated : condition->holds_if_missing;
}
