/* The digest of a sequence of records. It is a stored format, since fingerprints are made of it.
 *
 * A record's hash joins two XXH3: of its lengths (uint32, by field), and of its ids, floats and
 * text end to end, the ids as uint32 if all of the record's fit and else as uint64. A sequence's
 * digest is the polynomial hash in SF_DIGEST_BASE of those hashes, modulo 2^64. Digests can thus be
 * joined, and the result does not depend on where blocks were cut or how they were laid out. */
#pragma once

#include "base/core.h"

#define SF_DIGEST_BASE 0x9E3779B97F4A7C15ULL

static inline uint64_t sf_record_hash(uint64_t lengths_hash, uint64_t values_hash)
{
    return (lengths_hash << 1 | lengths_hash >> 63) ^ values_hash;
}

/* The digest of `head` followed by the `tail_records` that gave `tail`. */
static inline uint64_t sf_digest_join(uint64_t head, uint64_t tail, uint64_t tail_records)
{
    for (uint64_t power = SF_DIGEST_BASE; tail_records; tail_records >>= 1, power *= power)
        if (tail_records & 1)
            head *= power;
    return head + tail;
}
