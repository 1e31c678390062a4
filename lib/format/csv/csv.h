/* CSV rows, cut into a sheet. */
#pragma once

#include "format/csv/header.h"
#include "transform/cell_batch.h"

/* Scratch. All zeros is an empty one. */
typedef struct {
    SF_VEC(uint32_t) places;
    sf_csv_row row;
} sf_csv_cutter;

void sf_csv_cutter_free(sf_csv_cutter *cutter);

/* `heading` may be NULL if all of the chunk is its `preface`. */
void sf_csv_cut(sf_csv_cutter *cutter, sf_cell_batch *batch, const sf_heading *heading,
                sf_chunk chunk, size_t preface);

/* The rows that are neither blank nor a header. */
uint64_t sf_csv_count(const sf_csv *csv, const sf_heading *heading, sf_chunk chunk, size_t preface);
