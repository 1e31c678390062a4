/* The NEON level, which only AArch64 builds define. */
#pragma once

#include "simd/simd.h"

extern const sf_simd_ops sf_simd_neon;
