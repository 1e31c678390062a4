/* Copying values from a record to a column. `in` and `out` are their sizes in bytes, and are
 * constants wherever these are used. */
#pragma once

#include <string.h>

#include "base/vector_types.h"

#define SF_BURST 4 /* values in one vector copy */

/* Calls `function(..., in, out)` with each pair of sizes that a field can have. */
#define SF_FOR_SIZES(in, out, function, ...)                                                       \
    ((out) == 8   ? (in) == 4 ? function(__VA_ARGS__, 4, 8) : function(__VA_ARGS__, 8, 8)          \
       : (out) == 4 ? (in) == 4 ? function(__VA_ARGS__, 4, 4) : function(__VA_ARGS__, 8, 4)        \
                    : function(__VA_ARGS__, 1, 1))

SF_ALWAYS_INLINE void sf_copy_one(char *to, const char *from, size_t in, size_t out)
{
    uint64_t value = 0;
    memcpy(&value, from, in);
    memcpy(to, &value, out);
}

SF_ALWAYS_INLINE void sf_copy_burst(char *to, const char *from, size_t in, size_t out)
{
    if (in == 1)
        memcpy(to, from, 4);
    else if (in == 4 && out == 4)
        *(sf_u32x4 *)to = *(const sf_u32x4 *)from;
    else if (in == 8 && out == 8)
        *(sf_u64x4 *)to = *(const sf_u64x4 *)from;
    else if (in == 4)
        *(sf_u64x4 *)to = SF_WIDEN(*(const sf_u32x4 *)from);
    else
        *(sf_u32x4 *)to = SF_NARROW(*(const sf_u64x4 *)from);
}

/* The last address in a column after which a whole burst still fits. */
SF_ALWAYS_INLINE const char *sf_burst_limit(const char *column, size_t values, size_t out)
{
    return column + values * out - SF_BURST * out;
}

/* Copies whole bursts, so that a short list's length decides no branch; the next list overwrites
 * the excess. Past `limit`, where the excess would reach another column, the copy is exact. */
SF_ALWAYS_INLINE void sf_copy_list(char *to, const char *limit, const char *from, size_t length,
                                   size_t in, size_t out)
{
    if (SF_UNLIKELY(to + length * out > limit)) {
        for (size_t i = 0; i < length; i++) {
            sf_copy_one(to + i * out, from + i * in, in, out);
            __asm__("" : "+r"(i)); /* vectorizing these few would cost the caller its registers */
        }
        return;
    }
    sf_copy_burst(to, from, in, out);
    if (SF_LIKELY(length <= SF_BURST))
        return;
    sf_copy_burst(to + SF_BURST * out, from + SF_BURST * in, in, out);
    for (size_t done = 2 * SF_BURST; done < length; done += SF_BURST)
        sf_copy_burst(to + done * out, from + done * in, in, out);
}

SF_ALWAYS_INLINE void sf_prefetch(const char *start, size_t bytes)
{
    for (size_t line = 0; line < bytes; line += SF_CACHE_LINE)
        __builtin_prefetch(start + line);
    __builtin_prefetch(start + bytes - 1);
}
