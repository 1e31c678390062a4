/* generate WORKLOAD BYTES SEED: writes at least BYTES of text to standard output. */
#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../unit/random.h"

static uint64_t written, wanted;
#define EMIT(...) (written += (uint64_t)printf(__VA_ARGS__))

/* Scaled counts, printed as Python prints them at 12 digits; the smallest get an exponent. */
static void label_and_dense_as(random_state *random, bool is_named)
{
    static const double ranges[] = {20, 603, 100, 50, 64000, 500, 100, 50, 500, 10, 10, 10, 50};
    EMIT(is_named ? "click:%d" : "1 %d 13", random_below(random, 4) == 0);
    for (size_t i = 0; i < sizeof ranges / sizeof *ranges; i++) {
        double count =
            floor(exp(log(ranges[i]) * (double)random_below(random, 1 << 20) / (1 << 20)));
        EMIT(is_named ? " dense:" : " ");
        if (random_below(random, 10) < 3)
            EMIT("0.0");
        else
            EMIT("%.12g", count / (i % 3 == 2 ? ranges[i] + 3 : ranges[i]));
    }
}

static void label_and_dense(random_state *random)
{
    label_and_dense_as(random, false);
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

/* The records of criteo, as name:value. */
static void named(random_state *random)
{
    label_and_dense_as(random, true);
    for (int slot = 1; slot <= 26; slot++)
        EMIT(" C%d:%" PRIu64, slot, random_below(random, 1000000));
}

/* Criteo's own TSV, with about its share of empty cells. */
static void raw(random_state *random)
{
    EMIT("%d", random_below(random, 4) == 0);
    for (int column = 1; column < 40; column++) {
        EMIT("\t");
        if (random_below(random, 100) < (column < 14 ? 22 : 12))
            continue;
        if (column < 14)
            EMIT("%" PRIu64,
                 random_below(random, 2ULL << random_below(random, column == 5 ? 18 : 8)));
        else
            EMIT("%08" PRIx64, random_next(random) >> 32);
    }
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

/* Counts records in a scattered order, so that those which belong together lie far apart. */
static uint64_t next_scattered(void)
{
    static uint64_t count;
    return count++ * 2654435761 % (wanted / 350);
}

/* Two criteo records of one ins_id, each with half of the lists. */
static void halves(random_state *random)
{
    uint64_t number = next_scattered();
    EMIT("1 request-%016" PRIx64 " ", number / 2);
    label_and_dense(random);
    for (uint64_t slot = 0; slot < 26; slot++)
        id_list(random, 1, (slot + number) % 2 ? 1 : UINT32_MAX);
}

/* Page views of four criteo records. */
static void views(random_state *random)
{
    uint64_t number = next_scattered();
    EMIT("1 000000000000de%02" PRIx64 "%016" PRIx64 " ", number % 4 + 1,
         number / 4 * 0x9E3779B97F4A7C15);
    criteo(random);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*record)(random_state *);
        bool key_fields; /* it ends when its keys do, at about that size */
    } workloads[] = {{"criteo", criteo, false}, {"wide", wide, false},
                     {"mlperf", mlperf, false}, {"halves", halves, true},
                     {"views", views, true},    {"named", named, false},
                     {"raw", raw, false},       {0}};
    size_t which = 0;
    while (argc == 4 && workloads[which].name && strcmp(argv[1], workloads[which].name) != 0)
        which++;
    if (argc != 4 || !workloads[which].name) {
        fputs("usage: generate criteo|wide|mlperf|halves|views|named|raw BYTES SEED\n", stderr);
        return 2;
    }
    random_state random = {.seed = strtoull(argv[3], NULL, 10)};
    wanted = strtoull(argv[2], NULL, 10);
    for (uint64_t lines = 0;
         (workloads[which].key_fields ? lines < wanted / 350 : written < wanted) && !ferror(stdout);
         lines++) {
        workloads[which].record(&random);
        EMIT("\n");
    }
    return fflush(stdout) != 0 || ferror(stdout);
}
