/* The NEON kernels that transpose 32-bit words; see simd.h. */
#pragma once

#include "simd/simd.h"

bool sf_neon_xxh32(const char *text, sf_token *tokens, size_t count, const sf_short_hash *params,
                   uint64_t *ids);
void sf_neon_transpose(const char *const *records, size_t at, char *const columns[4], bool widen);
