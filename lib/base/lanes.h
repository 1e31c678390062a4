/* Four integers at once, on any CPU. They may lie anywhere that one of them may. */
#pragma once

#include "base/core.h"

typedef uint32_t sf_u32x4 __attribute__((vector_size(16), aligned(4), may_alias));
typedef uint64_t sf_u64x4 __attribute__((vector_size(32), aligned(8), may_alias));

/* Spelled out, since GCC makes one instruction of this and three of __builtin_convertvector. */
#define SF_WIDEN(four) ((sf_u64x4){(four)[0], (four)[1], (four)[2], (four)[3]})
#define SF_NARROW(four) __builtin_convertvector(four, sf_u32x4)
