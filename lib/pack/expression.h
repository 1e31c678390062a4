/* What a program's kernels compute (ring/program.h). An expression gives any value of any row by
 * itself, so a batch needs no array between its records and its columns:
 *
 *     source ──> lookup ──> take
 *
 * This is the kernels' ABI. Each `_at` is an offset in the program's tables, or SF_ABSENT. Those
 * start with an sf_device_program. */
#pragma once

#include "plan/order.h"
#include "ring/program.h"

#define SF_FUSED_WORDS (11 * 1024) /* of shared memory, for a tile's records */
#define SF_RECORD_ALIGN 16

typedef enum {
    SF_FROM_FIELD,
    SF_FROM_EVENTS, /* the record's history */
    SF_FROM_DRAWN_VALUES,
    SF_FROM_DRAWN_KEYS,
    SF_FROM_DRAWN_LOG_Q,
    SF_FROM_INDEX,
    SF_FROM_SAMPLE_RATE,
} sf_source_kind;

/* Each turns a value into a row of some table, or else into `miss`. */
typedef enum {
    SF_NO_LOOKUP,
    SF_BY_KEY_TABLE, /* feature/key_table.h */
    SF_BY_KEY_INDEX, /* keys/keys.h */
    SF_BY_TOKEN_ID,  /* a vocabulary's number, less `first_id` */
} sf_lookup_kind;

typedef enum {
    SF_NO_TAKE,
    SF_TAKE_VALUES,
    SF_TAKE_LENGTHS,
    SF_TAKE_MATCHES,
} sf_take_kind;

typedef struct {
    struct {
        sf_source_kind kind;
        int32_t length; /* of every row, or SF_VARIES */
        uint32_t value_bytes;
        uint32_t field, field_at;      /* the second only in records of one size */
        uint32_t last, event_width;    /* events */
        uint32_t rate_bits;            /* a float's */
        uint64_t places_at, values_at; /* events; the second also has the marks for a rate */
    } source;
    struct {
        sf_lookup_kind kind;
        uint32_t bits, first_id;
        uint64_t table_at, keys_at, miss; /* with no table, all values miss */
    } lookup;
    struct {
        sf_take_kind kind;
        uint32_t length, value_bytes; /* the first counts only if there are no offsets */
        uint64_t values_at, offsets_at;
    } take;
} sf_expression;

typedef enum {
    SF_AS_IT_IS,
    SF_PADDED, /* its last values, and zeros */
    SF_MASK,
} sf_output_form;

typedef struct {
    sf_output output;
    sf_expression of;
    sf_output_form form;
    uint32_t place_width; /* of a mask: the values for each of its places */
    bool pads_left;
} sf_device_output;

typedef struct {
    uint64_t aliases_at, items_at, log_q_at, item_count, total_weight;
    uint64_t users_at, excluded_at, buckets_at; /* the first is SF_ABSENT if nothing is left out */
    uint64_t seed, no_token;
    uint32_t host;
    uint32_t first_id; /* of a vocabulary; 0 without one */
    bool is_fixed;
} sf_device_draws;

/* A field that the fused kernel copies. */
typedef struct {
    uint32_t output;
    uint32_t word, in_words;    /* where it starts in a record, and the size of a value */
    uint32_t width, reciprocal; /* see sf_divide */
    uint32_t row_width, row_at; /* the first is `width`, if the output is a matrix by itself */
    uint32_t value_bytes;
} sf_fused_field;

/* Records of one size lie `pitch` apart. Otherwise each one starts with the offsets of its fields
 * and of its end, and their own offsets, as uint64, come first. */
typedef struct {
    uint32_t pitch; /* or 0 */
    uint32_t offset_bytes;
    uint32_t fused_count, fused_shift; /* 2^shift rows in a tile */
    uint32_t vectors_reciprocal;       /* of pitch / SF_RECORD_ALIGN */
    uint64_t outputs_at;               /* sf_device_output */
    uint64_t fused_at;                 /* sf_fused_field */
    uint64_t general_at, varying_at;   /* uint32: the numbers of those outputs */
    uint64_t members_at;               /* uint32: a split's records */
    sf_device_draws draws;
} sf_device_program;

/* What a step starts with; see sf_selection. */
typedef struct {
    sf_order order;
    uint64_t first, base, epoch;
    bool has_list;
} sf_device_selection;

/* Division by a multiplication, exact for numbers below 2^15. */
static inline uint32_t sf_reciprocal_of(uint32_t divisor)
{
    return (uint32_t)sf_ceil_div(1ULL << 31, divisor);
}

SF_HOST_DEVICE uint32_t sf_divide(uint32_t number, uint32_t reciprocal)
{
    return (uint32_t)((uint64_t)(2 * number) * reciprocal >> 32);
}
