/* All that the levels take from the compiler and the processor. The tests also build every level
 * against another header of this name, which emulates the instructions. */
#pragma once

#if defined(__x86_64__)

#include <immintrin.h>

#define SF_HAS_X86_LEVELS
#define SF_TARGET(features) __attribute__((target(features)))
#define SF_CPU_HAS(feature) __builtin_cpu_supports(feature)
#define SF_HIDE_VALUE(vector) __asm__("" : "+v"(vector))

#elif defined(__aarch64__)

#include <arm_neon.h>

#define SF_HAS_NEON_LEVEL
#define SF_HIDE_VALUE(vector) __asm__("" : "+w"(vector))

#endif
