/* The vectorized MultiSlot parser. It takes the lines that it can prove good and declines the rest,
 * which go to grammar.h, so it can make nothing legal or illegal. */
#pragma once

#include "simd/simd.h"
#include "source/chunk.h"
#include "transform/record_writer.h"

typedef struct sf_multislot_fast sf_multislot_fast;

static inline bool sf_multislot_fast_runs_on(const sf_simd_ops *simd)
{
    return simd->split_words && simd->parse_ids;
}

sf_multislot_fast *sf_multislot_fast_new(const sf_schema *schema, const sf_simd_ops *simd,
                                         sf_growth_hook *growth_hook);
void sf_multislot_fast_free(sf_multislot_fast *fast);

/* Takes all of the lines, which lie in order in one chunk, or none. */
bool sf_multislot_fast_parse(sf_multislot_fast *fast, const sf_line *lines, size_t count,
                             const sf_reservation *reserved);

/* Counts the negative ids of the lines that were just taken. False if memory ran out. */
bool sf_multislot_fast_count_wrapped(const sf_multislot_fast *fast, const sf_line *lines,
                                     size_t count, const sf_reservation *reserved,
                                     sf_parse_stats *stats);
