/* Takes the place of lib/simd/intrinsics.h, so that any processor runs every level: SIMDe has the
 * instructions in plain C. */
#pragma once
#pragma GCC system_header /* it declares names that are the compiler's */

#define SIMDE_NO_NATIVE
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/arm/neon.h>
#include <simde/x86/avx512.h>
#include <string.h>

#define SF_HAS_X86_LEVELS
#define SF_HAS_NEON_LEVEL
#define SF_TARGET(features)
#define SF_CPU_HAS(feature) true
#define SF_HIDE_VALUE(vector) (void)(vector)

/* ---- What SIMDe 0.7 lacks or misspells. A later version's aliases give way to these. ---- */

typedef simde__mmask8 __mmask8;
typedef simde__mmask16 __mmask16;
typedef simde__mmask64 __mmask64;

#define EMULATED static inline __attribute__((unused))
#define LANES(type, bytes) type __attribute__((vector_size(bytes)))

/* As the instructions do, these touch no memory outside the mask. */
EMULATED void copy_masked(void *to, const void *from, unsigned mask, size_t lane_bytes)
{
    for (size_t at = 0; mask; mask >>= 1, at += lane_bytes)
        if (mask & 1)
            memcpy((char *)to + at, (const char *)from + at, lane_bytes);
}

EMULATED __m512i load_masked(__m512i others, unsigned mask, const void *from)
{
    copy_masked(&others, from, mask, 8);
    return others;
}

EMULATED __m512i compress_bytes_emulated(__m512i others, uint64_t mask, __m512i from)
{
    for (size_t count = 0; mask; mask &= mask - 1)
        ((char *)&others)[count++] = ((const char *)&from)[__builtin_ctzll(mask)];
    return others;
}

EMULATED __m512i align_words(__m512i high, __m512i low, size_t words)
{
    __m512i both[] = {low, high};
    return _mm512_loadu_si512((const uint32_t *)both + words);
}

EMULATED uint64_t low_bits(uint64_t value, unsigned count)
{
    return (uint8_t)count < 64 ? value & ((1ULL << (uint8_t)count) - 1) : value;
}

#undef _blsr_u32
#define _blsr_u32(value) ((value) & ((value)-1))
#undef _tzcnt_u32
#define _tzcnt_u32(value) ((value) ? (unsigned)__builtin_ctz(value) : 32)
#undef _bzhi_u32
#define _bzhi_u32 (uint32_t) low_bits
#undef _bzhi_u64
#define _bzhi_u64 low_bits
#undef _mm_popcnt_u64
#define _mm_popcnt_u64 __builtin_popcountll
#undef _mm512_alignr_epi32
#define _mm512_alignr_epi32 align_words
#undef _mm512_mask_compress_epi8
#define _mm512_mask_compress_epi8 compress_bytes_emulated
#undef _mm512_mask_loadu_epi64
#define _mm512_mask_loadu_epi64 load_masked
#undef _mm512_mask_storeu_epi64
#define _mm512_mask_storeu_epi64(to, mask, from) copy_masked(to, (__m512i[]){from}, mask, 8)
#undef _mm512_mask_storeu_pd
#define _mm512_mask_storeu_pd(to, mask, from) copy_masked(to, (__m512d[]){from}, mask, 8)
#undef _mm256_mask_storeu_ps
#define _mm256_mask_storeu_ps(to, mask, from) copy_masked(to, (__m256[]){from}, mask, 4)
#undef _mm512_cvtepi64_pd
#define _mm512_cvtepi64_pd(from) __builtin_convertvector(from, __m512d)
#undef _mm512_cvtpd_ps
#define _mm512_cvtpd_ps(from) __builtin_convertvector(from, __m256)
#undef _mm512_cvtepu32_epi64
#define _mm512_cvtepu32_epi64(from) __builtin_convertvector((LANES(uint32_t, 32))(from), __m512i)
#undef _mm512_cvtepu8_epi32
#define _mm512_cvtepu8_epi32(from)                                                                 \
    (__m512i) __builtin_convertvector((LANES(uint8_t, 16))(from), LANES(int32_t, 64))
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#undef _mm512_shuffle_i64x2
#define _mm512_shuffle_i64x2 _mm512_shuffle_i32x4 /* with no mask, they are one */
