#include "transform/time_unit.h"

const char *const sf_time_unit_names[] = {"", "days", "s", "ms", "us", "ns", NULL};

bool sf_time_convert(int64_t count, sf_time_unit from, sf_time_unit to, int64_t *out)
{
    static const int64_t nanoseconds[] = {[SF_DAYS] = 86400000000000,
                                          [SF_SECONDS] = 1000000000,
                                          [SF_MILLISECONDS] = 1000000,
                                          [SF_MICROSECONDS] = 1000,
                                          [SF_NANOSECONDS] = 1};
    if (from <= to)
        return !__builtin_mul_overflow(count, nanoseconds[from] / nanoseconds[to], out);
    int64_t ratio = nanoseconds[to] / nanoseconds[from];
    *out = count / ratio - (count % ratio < 0);
    return true;
}
