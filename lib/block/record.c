#include "block/record.h"

size_t sf_spans_total(const sf_span *spans, uint32_t fields)
{
    size_t total = 0;
    for (uint32_t field = 0; field < fields; field++)
        total += spans[field].length;
    return total;
}

/* Ids may widen; nothing narrows. */
static inline char *copy_span(char *to, sf_span span, size_t value_bytes)
{
    if (value_bytes == sizeof(uint64_t))
        for (uint32_t i = 0; i < span.length; i++) {
            ((uint64_t *)to)[i] = sf_span_id(span, i);
            __asm__("" : "+r"(i)); /* most lists are too short to repay vectors */
        }
    else if (span.length)
        memcpy(to, span.at, span.length * value_bytes);
    return to + span.length * value_bytes;
}

void sf_spans_copy(const sf_span *spans, const uint32_t fields[SF_KINDS],
                   const sf_reservation *reserved)
{
    char *const starts[SF_KINDS] = {(char *)reserved->ids, (char *)reserved->floats,
                                    reserved->text};
    uint32_t *lengths = reserved->lengths;
#pragma GCC unroll 3
    for (sf_kind kind = 0; kind < SF_KINDS; kind++) {
        char *to = starts[kind];
        for (const sf_span *end = spans + fields[kind]; spans < end; spans++) {
            to = copy_span(to, *spans, sf_value_bytes(kind));
            *lengths++ = spans->length;
        }
        reserved->totals->of[kind] = (uint32_t)((size_t)(to - starts[kind]) / sf_value_bytes(kind));
    }
}

size_t sf_spans_write(const sf_span *spans, const sf_block *layout, char *out)
{
    size_t bytes = layout->values_at;
    for (uint32_t field = 0; field < sf_block_fields(layout); field++) {
        size_t value_bytes = sf_block_value_bytes(layout, field);
        if (out) {
            sf_block_store_length(layout, out, field, spans[field].length);
            copy_span(out + bytes, spans[field], value_bytes);
        }
        bytes += spans[field].length * value_bytes;
    }
    return sf_round_up(bytes, layout->id_bytes);
}
