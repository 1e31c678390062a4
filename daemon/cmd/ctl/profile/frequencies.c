#include "daemon/cmd/ctl/profile/frequencies.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    REGISTER_BITS = 14, /* a standard error of 0.8% */
    REGISTERS = 1 << REGISTER_BITS,
};

static void note_keys(const sf_key_table *table, uint8_t *registers)
{
    const sf_key_entry *entries = sf_key_table_entries(table);
    for (size_t i = 0; i < sf_key_table_size(table); i++) {
        if (!entries[i].value)
            continue;
        uint64_t hash = XXH3_64bits(&entries[i].key, sizeof entries[i].key);
        uint8_t *cell = &registers[hash % REGISTERS];
        *cell = (uint8_t)sf_max(*cell, (uint64_t)__builtin_clzll(hash | 1) + 1);
    }
}

static uint64_t count_above(const sf_key_table *table, uint64_t least)
{
    uint64_t count = 0;
    for (size_t i = 0; i < sf_key_table_size(table); i++)
        count += sf_key_table_entries(table)[i].value > least;
    return count;
}

/* Takes as much from every count as drops half of the keys. */
static sf_result shrink(frequencies *self, sf_error *error)
{
    if (!self->registers && !(self->registers = calloc(REGISTERS, 1)))
        return sf_fail_memory(error);
    note_keys(&self->counts, self->registers);
    uint64_t taken = 1;
    while (count_above(&self->counts, taken) > self->limit / 2)
        taken *= 2;
    sf_key_table fewer = {.pool = self->counts.pool};
    SF_TRY(sf_key_table_reserve(&fewer, self->limit, error));
    const sf_key_entry *entries = sf_key_table_entries(&self->counts);
    for (size_t i = 0; i < sf_key_table_size(&self->counts); i++)
        if (entries[i].value > taken)
            sf_key_table_add(&fewer, entries[i].key, entries[i].value - taken);
    sf_key_table_free(&self->counts);
    self->counts = fewer;
    self->error += taken;
    return SF_OK;
}

sf_result frequencies_add(frequencies *self, uint64_t key, uint64_t count, sf_error *error)
{
    SF_TRY(sf_key_table_reserve(&self->counts, 1, error));
    sf_key_table_add(&self->counts, key, count);
    self->total += count;
    return self->counts.count > self->limit ? shrink(self, error) : SF_OK;
}

uint64_t frequencies_of(const frequencies *self, uint64_t key)
{
    return sf_key_table_size(&self->counts) ? sf_key_table_probe(&self->counts, key)->value : 0;
}

/* Few keys leave registers empty, and are better told by linear counting. */
uint64_t frequencies_distinct(const frequencies *self)
{
    if (!self->registers)
        return self->counts.count;
    uint8_t registers[REGISTERS];
    memcpy(registers, self->registers, sizeof registers);
    note_keys(&self->counts, registers);
    double sum = 0, empty = 0, size = REGISTERS;
    for (size_t i = 0; i < REGISTERS; i++) {
        sum += ldexp(1, -registers[i]);
        empty += !registers[i];
    }
    double estimate = 0.7213 / (1 + 1.079 / size) * size * size / sum;
    if (estimate < 3 * size && empty > 0)
        estimate = size * log(size / empty);
    return sf_min(sf_max((uint64_t)estimate, self->limit + 1), self->total);
}

static bool precedes(sf_key_entry one, sf_key_entry other)
{
    return one.value != other.value ? one.value > other.value : one.key < other.key;
}

size_t frequencies_top(const frequencies *self, sf_key_entry *top, size_t most)
{
    size_t count = 0;
    for (size_t i = 0; i < sf_key_table_size(&self->counts); i++) {
        sf_key_entry entry = sf_key_table_entries(&self->counts)[i];
        if (entry.value <= self->error || (count == most && !precedes(entry, top[most - 1])))
            continue;
        size_t at = count < most ? count++ : most - 1;
        for (; at && precedes(entry, top[at - 1]); at--)
            top[at] = top[at - 1];
        top[at] = entry;
    }
    return count;
}

void frequencies_free(frequencies *self)
{
    sf_key_table_free(&self->counts);
    free(self->registers);
}
