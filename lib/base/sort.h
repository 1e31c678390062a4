#pragma once

#include "base/core.h"

/* An LSD radix sort that skips the bits in which no number differs. `spare` has room for as many.
 */
void sf_sort_numbers(uint64_t *numbers, size_t count, uint64_t *spare);
