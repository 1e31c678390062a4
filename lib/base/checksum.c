#include "base/checksum.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t sf_checksum(const void *data, size_t bytes)
{
#if defined(__x86_64__) && !defined(__clang__)
    if (__builtin_cpu_supports("avx2"))
        return sf_checksum_avx2(data, bytes);
#endif
    return XXH3_64bits(data, bytes);
}
