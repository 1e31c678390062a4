/* The splitting kernels of the two AVX-512 levels; see simd.h. */
#pragma once

#include "simd/simd.h"

size_t sf_avx512_split_words(const char *text, uint32_t start, uint32_t end, uint32_t *positions);
size_t sf_avx512_split_cells(const char *text, uint32_t start, uint32_t end, char delimiter,
                             uint32_t *positions, sf_row_marks *marks);
size_t sf_vbmi2_split_words(const char *text, uint32_t start, uint32_t end, uint32_t *positions);
size_t sf_vbmi2_split_cells(const char *text, uint32_t start, uint32_t end, char delimiter,
                            uint32_t *positions, sf_row_marks *marks);
