/* The AVX-512 level, which only x86-64 builds define. It needs VBMI2, and so leaves to AVX2 the
 * older processors, which slow their clocks for wide vectors. */
#pragma once

#include "simd/simd.h"

extern const sf_simd_ops sf_simd_avx512;
