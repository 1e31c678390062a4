#include "feature/moments.h"

#include <math.h>
#include <string.h>

enum {
    FRACTION_BITS = 23,
    BIAS = 127 + FRACTION_BITS,
};

void sf_moments_add(sf_moments *self, const float *values, size_t count, size_t stride)
{
    float least = self->count ? self->least : INFINITY, most = self->count ? self->most : -INFINITY;
    uint64_t seen = 0;
    for (size_t i = 0; i < count; i += stride) {
        if (isnan(values[i]))
            continue;
        uint32_t bits;
        memcpy(&bits, &values[i], sizeof bits);
        uint32_t exponent = bits >> FRACTION_BITS & 0xFF;
        int64_t whole = (bits & ((1U << FRACTION_BITS) - 1)) | (uint32_t)(exponent > 0)
                                                                   << FRACTION_BITS;
        self->by_exponent[exponent].sum += bits >> 31 ? -whole : whole;
        self->by_exponent[exponent].squares += (uint64_t)(whole * whole);
        least = values[i] < least ? values[i] : least;
        most = values[i] > most ? values[i] : most;
        seen++;
    }
    self->count += seen;
    self->least = least;
    self->most = most;
}

void sf_moments_get(const sf_moments *self, double out[2])
{
    long double sum = 0, squares = 0, count = (long double)sf_max(self->count, 1);
    for (int exponent = 0; exponent < 256; exponent++) {
        int power = (exponent ? exponent : 1) - BIAS;
        sum += ldexpl((long double)self->by_exponent[exponent].sum, power);
        squares += ldexpl((long double)self->by_exponent[exponent].squares, 2 * power);
    }
    long double mean = sum / count, variance = squares / count - mean * mean;
    out[0] = (double)mean;
    out[1] = self->least < self->most && variance > 0 ? (double)sqrtl(variance) : 1;
}
