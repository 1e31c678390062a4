/* The selector for a reader of some of a pass's records: a split's members, of which the marked
 * ones may be down-sampled. The plan orders positions among those, and this makes them records.
 *
 * The sample has exactly its share of the marked records, so every epoch is as long. It is drawn by
 * selection sampling (Knuth's Algorithm S), and is a stored format: a checkpoint is a position in
 * it. */
#pragma once

#include "pack/columns.h"
#include "pass/split_step.h"

typedef struct {
    const sf_blocks *blocks;
    const sf_members *members;
    const sf_downsampling *downsampling;
    const uint8_t *marks; /* by record */
} sf_subset;

/* The positions in an epoch. */
uint64_t sf_subset_size(const sf_subset *subset);

/* All that it points to is borrowed. It must be the first selector. `pool` pays for a sample. */
sf_result sf_columns_add_subset(sf_columns *columns, const sf_subset *subset, sf_pool *pool,
                                sf_error *error);

/* Adds the gathered slot that has each record's chance of being in the sample. */
sf_result sf_columns_add_sample_rate(sf_columns *columns, const sf_subset *subset, sf_error *error);
