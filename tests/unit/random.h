/* Seeded random numbers for tests and generated data. */
#pragma once

#include <Random123/philox.h>

typedef struct {
    uint64_t seed, selector_state;
} random_state;

static inline uint64_t random_next(random_state *state)
{
    philox2x64_ctr_t counter = {{state->selector_state++, 0}};
    philox2x64_key_t key = {{state->seed}};
    return philox2x64_R(10, counter, key).v[0];
}

static inline uint64_t random_below(random_state *state, uint64_t limit)
{
    return random_next(state) % limit;
}
