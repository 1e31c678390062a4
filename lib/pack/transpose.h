/* The CPU's inner loops: records scattered over a pass in, columns out. */
#pragma once

#include "pack/move.h"
#include "pool/block.h"

typedef struct {
    const sf_block *layout;
    const char *const *records;
    uint32_t count;
    const sf_move *moves;
    uint32_t move_count;
    uint32_t *written; /* zeroed scratch, by move */
    char *data;
} sf_transposition;

/* For a layout in which no field varies, and for any other. */
void sf_transpose_fixed(const sf_transposition *work);
void sf_transpose_varying(const sf_transposition *work);

/* Adds each record's stored lengths to totals[layout->varying]. */
void sf_sum_lengths(const sf_block *layout, const char *const *records, uint32_t count,
                    uint64_t *totals);
