/* The CPU's inner loops: records scattered over a pass in, columns out. */
#pragma once

#include "block/block.h"
#include "pack/field_copy.h"

typedef struct {
    const sf_block *layout;
    const char *const *records;
    uint32_t count;
    const sf_field_copy *copies;
    uint32_t copy_count;
    uint32_t *written; /* zeroed scratch, by move */
    char *matrix;      /* scratch, for sf_transpose_lengths */
    char *data;
} sf_transposition;

/* The first is for no records, or a layout in which no field varies; the second for the rest. */
void sf_transpose_fixed(const sf_transposition *work);
void sf_transpose_varying(const sf_transposition *work);
