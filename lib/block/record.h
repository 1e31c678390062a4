/* One record's fields, for the code that makes new records out of old ones. */
#pragma once

#include <string.h>

#include "block/builder.h"

typedef struct {
    const char *at;
    uint32_t length;
    uint32_t value_bytes;
} sf_span;

/* The size of a value in a reservation. */
static inline uint32_t sf_value_bytes(sf_kind kind)
{
    return kind == SF_IDS ? sizeof(uint64_t) : kind == SF_FLOATS ? sizeof(float) : 1;
}

static inline uint64_t sf_span_id(sf_span span, uint32_t nth)
{
    return span.value_bytes == 4 ? ((const uint32_t *)span.at)[nth]
                                 : ((const uint64_t *)span.at)[nth];
}

/* Fills `spans` for the first `fields`. */
static inline void sf_record_spans(const sf_block *block, const char *record, uint32_t fields,
                                   sf_span *spans)
{
    const char *at = record + block->values_at;
    for (uint32_t field = 0; field < fields; field++) {
        spans[field] = (sf_span){at, sf_block_length(block, record, field),
                                 sf_block_value_bytes(block, field)};
        at += (size_t)spans[field].length * spans[field].value_bytes;
    }
}

static inline sf_span sf_record_span(const sf_block *block, const char *record, uint32_t field)
{
    const char *at = record + block->values_at;
    for (uint32_t before = 0; before < field; before++)
        at += (size_t)sf_block_length(block, record, before) * sf_block_value_bytes(block, before);
    return (sf_span){at, sf_block_length(block, record, field), sf_block_value_bytes(block, field)};
}

/* The values in all of a record's spans, which bounds those of each kind. */
size_t sf_spans_total(const sf_span *spans, uint32_t fields);

/* Writes the spans as the reservation's first record. */
void sf_spans_copy(const sf_span *spans, const uint32_t fields[SF_KINDS],
                   const sf_reservation *reserved);

/* Writes the spans as a record of `layout`, which must be able to hold them, and returns its size.
 * With `out` NULL it only measures. */
size_t sf_spans_write(const sf_span *spans, const sf_block *layout, char *out);
