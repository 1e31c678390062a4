/* The list of levels. To add one, write its kernels in a file beside avx2.c and list it here. */
#include "simd/avx2.h"
#include "simd/avx512.h"
#include "simd/intrinsics.h"
#include "simd/neon.h"
#include "simd/simd.h"

static const sf_simd_ops scalar = {.name = "portable"};

static const sf_simd_ops *const levels[] = {
#ifdef SF_HAS_X86_LEVELS
    &sf_simd_avx512_vbmi2,
    &sf_simd_avx512,
    &sf_simd_avx2,
#endif
#ifdef SF_HAS_NEON_LEVEL
    &sf_simd_neon,
#endif
    &scalar,
};

const sf_simd_ops *sf_simd_level(size_t nth)
{
    for (size_t i = 0; i < SF_COUNT(levels); i++) {
        bool is_supported = !levels[i]->is_supported || levels[i]->is_supported();
        if (is_supported && nth-- == 0)
            return levels[i];
    }
    return NULL;
}

const sf_simd_ops *sf_simd_select(bool portable)
{
    return portable ? &scalar : sf_simd_level(0);
}
