/* The digest of a run of records. It is a stored format, since fingerprints are made of it.
 *
 * A record's hash is a chain of XXH3, each seeded by the one before: over its lengths (uint32, by
 * field), ids (uint64), floats and text, leaving out the parts that are empty. A run's digest is
 * the polynomial in SF_DIGEST_BASE of those hashes, modulo 2^64. Runs can thus be joined, and the
 * result owes nothing to where blocks were cut or how they were laid out. */
#pragma once

#include "base/core.h"

#define SF_DIGEST_BASE 0x9E3779B97F4A7C15ULL

/* The digest of `head` followed by the `tail_records` that gave `tail`. */
static inline uint64_t sf_digest_join(uint64_t head, uint64_t tail, uint64_t tail_records)
{
    for (uint64_t power = SF_DIGEST_BASE; tail_records; tail_records >>= 1, power *= power)
        if (tail_records & 1)
            head *= power;
    return head + tail;
}
