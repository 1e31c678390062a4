/* generate WORKLOAD BYTES SEED: writes at least BYTES of MultiSlot text to standard output. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../unit/random.h"

static uint64_t written;
#define EMIT(...) (written += (uint64_t)printf(__VA_ARGS__))

/* Scaled counts, printed as Python prints them at 12 digits; the smallest get an exponent. */
static void label_and_dense(random_state *random)
{
    static const double ranges[] = {20, 603, 100, 50, 64000, 500, 100, 50, 500, 10, 10, 10, 50};
    EMIT("1 %d 13", random_below(random, 4) == 0);
    for (size_t i = 0; i < sizeof ranges / sizeof *ranges; i++) {
        double count =
            floor(exp(log(ranges[i]) * (double)random_below(random, 1 << 20) / (1 << 20)));
        if (random_below(random, 10) < 3)
            EMIT(" 0.0");
        else
            EMIT(" %.12g", count / (i % 3 == 2 ? ranges[i] + 3 : ranges[i]));
    }
}

static void id_list(random_state *random, uint64_t length, uint64_t below)
{
    EMIT(" %" PRIu64, length);
    while (length--)
        EMIT(" %" PRIu64, below ? random_below(random, below) : random_next(random));
}

static void criteo(random_state *random)
{
    label_and_dense(random);
    for (int slot = 0; slot < 26; slot++)
        id_list(random, 1, 1000000);
}

static void wide(random_state *random)
{
    EMIT("1 %d", random_below(random, 4) == 0);
    for (int slot = 0; slot < 300; slot++)
        id_list(random, random_below(random, 100) < 85 ? 1 : 2 + random_below(random, 7), 0);
}

static void mlperf(random_state *random)
{
    static const uint64_t lengths[26] = {3, 2, 1, 2, 6, 1, 1,  1,   1,  7,  3, 8, 1,
                                         6, 9, 5, 1, 1, 1, 12, 100, 27, 10, 3, 1, 1};
    label_and_dense(random);
    for (int slot = 0; slot < 26; slot++)
        id_list(random, lengths[slot], 40000000);
}

int main(int argc, char **argv)
{
    void (*record)(random_state *) = argc != 4                        ? NULL
                                     : strcmp(argv[1], "criteo") == 0 ? criteo
                                     : strcmp(argv[1], "wide") == 0   ? wide
                                     : strcmp(argv[1], "mlperf") == 0 ? mlperf
                                                                      : NULL;
    if (!record) {
        fputs("usage: generate criteo|wide|mlperf BYTES SEED\n", stderr);
        return 2;
    }
    random_state random = {strtoull(argv[3], NULL, 10)};
    for (uint64_t bytes = strtoull(argv[2], NULL, 10); written < bytes && !ferror(stdout);
         EMIT("\n"))
        record(&random);
    return fflush(stdout) != 0 || ferror(stdout);
}
