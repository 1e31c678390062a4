/* The CPU's inner loops, which transpose records scattered over a pass into columns. */
#pragma once

#include "block/block.h"
#include "pack/field_copy.h"

typedef struct {
    const sf_block *layout;
    const char *const *records;
    uint32_t count;
    const sf_field_copy *copies;
    uint32_t copy_count;
    uint32_t *written; /* zeroed scratch, by field: the values written so far */
    char *matrix;      /* scratch, for sf_transpose_lengths */
    char *data;
} sf_transposition;

/* For a layout in which no field varies, or for no records. */
void sf_transpose_fixed(const sf_transposition *work);

/* For all other batches. */
void sf_transpose_varying(const sf_transposition *work);
