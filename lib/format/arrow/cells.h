/* Moves a run of a frame's rows into a cell batch, one whole column at a time. */
#pragma once

#include "format/arrow/frame.h"
#include "transform/cell_batch.h"

/* The dataset's `missing` words that are numbers, which typed cells are compared with. */
typedef struct {
    bool has_nan;
    SF_VEC(double) reals;
    SF_VEC(uint64_t) signed_ids, unsigned_ids;
} sf_missing_numbers;

/* False if memory ran out; free it either way. */
bool sf_missing_numbers_init(sf_missing_numbers *numbers, const sf_strings *words);
void sf_missing_numbers_free(sf_missing_numbers *numbers);

/* Gives the batch's columns the types and dictionaries of a sound frame. This and the next set the
 * batch's `failed` if memory ran out. */
void sf_arrow_cells_open(sf_cell_batch *batch, const sf_frame *frame);

/* Fills the batch's rows, which are the frame's from `first` on. */
void sf_arrow_cells_fill(sf_cell_batch *batch, const sf_frame *frame, uint32_t first,
                         const sf_missing_numbers *missing);
