/* The AVX-512 levels, which only x86-64 builds define: Skylake's, and that of Ice Lake, Zen 4 and
 * later processors. */
#pragma once

#include "simd/simd.h"

extern const sf_simd_ops sf_simd_avx512, sf_simd_avx512_vbmi2;
