/* Compiler attributes, sizes and integer arithmetic, for all C and CUDA code. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "blocks and fingerprints are little-endian"
#endif

/* A function that GPU kernels call too. */
#ifdef __CUDACC__
#define SF_HOST_DEVICE static inline __host__ __device__
#else
#define SF_HOST_DEVICE static inline
#endif

/* A loop body that is compiled anew for each caller's constants. */
#define SF_ALWAYS_INLINE static inline __attribute__((always_inline))

/* Plain C that is also compiled for AVX2. The dynamic linker chooses a version before a sanitizer's
 * runtime has started, so sanitized builds go without. */
#if defined(__x86_64__) && !defined(SF_SANITIZED) && !defined(__clang__)
#define SF_TARGET_CLONES __attribute__((target_clones("avx2", "default")))
#else
#define SF_TARGET_CLONES
#endif

#define SF_LIKELY(x) __builtin_expect(!!(x), 1)
#define SF_UNLIKELY(x) __builtin_expect(!!(x), 0)
#define SF_PRINTF(text, first) __attribute__((format(printf, text, first)))
#define SF_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define SF_CONTAINER_OF(pointer, type, member)                                                     \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

#define SF_KIB ((size_t)1 << 10)
#define SF_MIB ((size_t)1 << 20)
#define SF_GIB ((size_t)1 << 30)
#define SF_CACHE_LINE 64

SF_HOST_DEVICE uint64_t sf_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

SF_HOST_DEVICE uint64_t sf_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

SF_HOST_DEVICE uint64_t sf_ceil_div(uint64_t a, uint64_t b)
{
    return a / b + (a % b != 0);
}

/* `unit` is a power of two. */
SF_HOST_DEVICE uint64_t sf_round_up(uint64_t n, uint64_t unit)
{
    return (n + unit - 1) & ~(unit - 1);
}

/* Fibonacci hashing: a key's index in a table of 2^bits, with bits from 1 to 64. Never stored. */
SF_HOST_DEVICE uint64_t sf_hash_key(uint64_t key, unsigned bits)
{
    return (key ^ key >> 32) * 0x9E3779B97F4A7C15ULL >> (64 - bits);
}

/* ceil(log2(n)), but at least 1. */
static inline unsigned sf_bits_for(uint64_t n)
{
    return n <= 2 ? 1 : 64 - (unsigned)__builtin_clzll(n - 1);
}

/* Barrett reduction: many remainders by one divisor, several times as fast as by division. */
typedef struct {
    uint64_t value, inverse;
} sf_divisor;

static inline sf_divisor sf_divisor_of(uint64_t value)
{
    return (sf_divisor){value, UINT64_MAX / value};
}

static inline uint64_t sf_remainder(uint64_t n, sf_divisor by)
{
    uint64_t rest = n - (uint64_t)((__uint128_t)n * by.inverse >> 64) * by.value;
    return sf_min(rest, rest - by.value);
}
