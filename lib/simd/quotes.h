/* What the kernels that split CSV rows share: the parity of the quotes before each byte, as a
 * prefix XOR of their bits (Langdale and Lemire, "Parsing gigabytes of JSON per second"). */
#pragma once

#include "simd/simd.h"

/* A bit for each of up to 64 bytes of a row. */
typedef struct {
    uint64_t delimiters, quotes, spaces;
    uint64_t awkward; /* the control characters, and any quotes and spaces */
} sf_byte_classes;

/* Returns the delimiters that are not between quotes, and adds the other bytes to `marks`. */
SF_ALWAYS_INLINE uint64_t sf_unquoted_delimiters(sf_byte_classes bytes, sf_row_marks *marks)
{
    uint64_t quoted = bytes.quotes ^ (marks->quotes & 1);
    for (unsigned shift = 1; shift < 64; shift *= 2)
        quoted ^= quoted << shift;
    uint64_t found = bytes.delimiters & ~quoted;
    marks->quotes += (uint32_t)__builtin_popcountll(bytes.quotes);
    marks->has_spaces |= (bytes.spaces & ~found) != 0;
    marks->has_controls |= (bytes.awkward & ~(bytes.quotes | bytes.spaces | found)) != 0;
    return found;
}
