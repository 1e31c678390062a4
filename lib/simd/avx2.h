/* The AVX2 level, which only x86-64 builds define. */
#pragma once

#include "simd/simd.h"

extern const sf_simd_ops sf_simd_avx2;
