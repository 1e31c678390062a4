#include "base/sort.h"

#include <string.h>

#define FEW 48 /* which are sorted by insertion */

static void insertion_sort(uint64_t *numbers, size_t count)
{
    for (size_t i = 1, place; i < count; i++) {
        uint64_t number = numbers[i];
        for (place = i; place && numbers[place - 1] > number; place--)
            numbers[place] = numbers[place - 1];
        numbers[place] = number;
    }
}

void sf_sort_numbers(uint64_t *numbers, size_t count, uint64_t *spare)
{
    if (count <= FEW) {
        insertion_sort(numbers, count);
        return;
    }
    uint64_t differing = 0, *from = numbers, *to = spare;
    for (size_t i = 0; i < count; i++)
        differing |= numbers[i] ^ numbers[0];
    while (differing) {
        unsigned shift = (unsigned)__builtin_ctzll(differing);
        size_t starts[257] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(from[i] >> shift & 255) + 1]++;
        for (size_t digit = 1; digit < 256; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[starts[from[i] >> shift & 255]++] = from[i];
        uint64_t *sorted = to;
        to = from;
        from = sorted;
        differing &= ~(255ULL << shift);
    }
    if (from != numbers)
        memcpy(numbers, from, count * sizeof *numbers);
}
