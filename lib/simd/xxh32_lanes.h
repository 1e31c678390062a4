/* XXH32 of a vector of keys, as its specification has it for fewer than 16 bytes: up to three
 * words, up to three bytes and the avalanche. All keys take the steps that any needs, and keep only
 * their own.
 *
 * A level first defines TARGET, the vector types `u32s` and `i32s`, and the functions `any`, of a
 * comparison's lanes, and `choose`. */
#pragma once

#define PRIME_1 0x9E3779B1U
#define PRIME_2 0x85EBCA77U
#define PRIME_3 0xC2B2AE3DU
#define PRIME_4 0x27D4EB2FU
#define PRIME_5 0x165667B1U

enum {
    KEY_BYTES = 16
};

/* The constant is hidden, or the compiler would make a dozen shifts and additions of it. */
TARGET SF_ALWAYS_INLINE u32s times(u32s values, uint32_t prime)
{
    u32s factor = (u32s){0} + prime;
    SF_HIDE_VALUE(factor);
    return values * factor;
}

TARGET SF_ALWAYS_INLINE u32s step(u32s hash, u32s input, uint32_t before, int rotation,
                                  uint32_t after)
{
    hash += times(input, before);
    return times(hash << rotation | hash >> (32 - rotation), after);
}

TARGET SF_ALWAYS_INLINE u32s hash_of(const u32s words[4], i32s bytes, uint32_t seed)
{
    u32s hash = (u32s)bytes + (seed + PRIME_5), tail = words[0];
#pragma GCC unroll 3
    for (int word = 0; word < 3; word++) {
        i32s is_whole = bytes > 4 * word + 3;
        if (!any(is_whole))
            break;
        hash = choose(is_whole, step(hash, words[word], PRIME_3, 17, PRIME_4), hash);
        tail = choose(is_whole, words[word + 1], tail);
    }
    for (int byte = 0; byte < 3 && any((bytes & 3) > byte); byte++, tail >>= 8)
        hash = choose((bytes & 3) > byte, step(hash, tail & 0xFF, PRIME_5, 11, PRIME_1), hash);
    hash = times(hash ^ hash >> 15, PRIME_2);
    hash = times(hash ^ hash >> 13, PRIME_3);
    return hash ^ hash >> 16;
}
