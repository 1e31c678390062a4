#include "base/id_map.h"

#include <stdlib.h>
#include <string.h>

/* The table grows with the distinct keys and not with their total, so skewed ids keep it in cache.
 */
enum {
    KEYS_PER_STEP = 256,
    SLOTS_PER_KEY = 4
};

void sf_id_map_clear(sf_id_map *self)
{
    if (self->keys.count)
        memset(self->slots.at, 0, sizeof(uint32_t) << self->bits);
    self->keys.count = 0;
}

static inline uint32_t *slot_of(uint32_t *slots, unsigned bits, const uint64_t *keys, uint64_t key)
{
    uint64_t at = sf_hash_key(key, bits);
    while (slots[at] && SF_UNLIKELY(keys[slots[at] - 1] != key))
        at = (at + 1) & ((1ULL << bits) - 1);
    return &slots[at];
}

static bool make_room(sf_id_map *self)
{
    size_t most = self->keys.count + KEYS_PER_STEP;
    unsigned bits = sf_bits_for(most * SLOTS_PER_KEY);
    if (most > SF_ID_MAP_CAPACITY || !sf_vec_reserve(&self->keys, KEYS_PER_STEP))
        return false;
    if (bits <= self->bits)
        return true;
    if (!sf_vec_reserve(&self->slots, 1ULL << bits))
        return false;
    self->bits = bits;
    memset(self->slots.at, 0, sizeof(uint32_t) << bits);
    for (uint32_t number = 0; number < self->keys.count; number++)
        *slot_of(self->slots.at, bits, self->keys.at, self->keys.at[number]) = number + 1;
    return true;
}

/* Whether a key is new decides no branch: it is first put where a new key goes, and an empty slot
 * leads there. */
bool sf_id_map_add(sf_id_map *self, const uint64_t *keys, size_t count, uint32_t *numbers)
{
    for (size_t first = 0; first < count; first += KEYS_PER_STEP) {
        if (!make_room(self))
            return false;
        uint64_t *distinct = self->keys.at;
        uint32_t *slots = self->slots.at, known = (uint32_t)self->keys.count;
        unsigned bits = self->bits;
        for (size_t i = first, stop = sf_min(first + KEYS_PER_STEP, count); i < stop; i++) {
            uint64_t key = distinct[known] = keys[i];
            uint32_t *slot = &slots[sf_hash_key(key, bits)];
            uint32_t number = (uint32_t)sf_min(*slot - 1, known);
            if (SF_UNLIKELY(distinct[number] != key)) {
                slot = slot_of(slots, bits, distinct, key);
                number = (uint32_t)sf_min(*slot - 1, known);
            }
            *slot = (numbers[i] = number) + 1;
            known += number == known;
        }
        self->keys.count = known;
    }
    return true;
}

void sf_id_map_free(sf_id_map *self)
{
    free(self->keys.at);
    free(self->slots.at);
    *self = (sf_id_map){0};
}
