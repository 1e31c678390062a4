/* XXH3 of long inputs, with the widest vectors that the processor has. */
#pragma once

#include "base/core.h"

uint64_t sf_checksum(const void *data, size_t bytes);

/* For that function alone. Only GCC's builds for x86-64 define it. */
uint64_t sf_checksum_avx2(const void *data, size_t bytes);
