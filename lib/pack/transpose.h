/* The CPU's inner loops: records scattered over a pass in, columns out. */
#pragma once

#include "pack/move.h"
#include "pool/block.h"

/* Adds each record's stored lengths to totals[layout->varying]. */
void sf_sum_lengths(const sf_block *layout, const char *const *records, uint32_t count,
                    uint64_t *totals);

typedef struct {
    const sf_block *layout;
    const char *const *records;
    uint32_t count;
    const sf_move *moves;
    uint32_t move_count;
    uint32_t *written; /* zeroed scratch, by move */
    char *data;
} sf_transposition;

void sf_transpose(const sf_transposition *work);
