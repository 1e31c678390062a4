/* xxhash.h chooses its vectors as it is compiled, so this file compiles it for AVX2. */
#include "base/checksum.h"

#if defined(__x86_64__) && !defined(__clang__)

#pragma GCC target("avx2")
#define XXH_PREFETCH_DIST 4096 /* long inputs mostly come from main memory */
#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t sf_checksum_avx2(const void *data, size_t bytes)
{
    return XXH3_64bits(data, bytes);
}

#endif
