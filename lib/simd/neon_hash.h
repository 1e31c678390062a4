/* The NEON level's hash kernel. */
#pragma once

#include "simd/simd.h"

bool sf_neon_xxh32(const char *text, sf_token *tokens, size_t count, const sf_short_hash *params,
                   uint64_t *ids);
