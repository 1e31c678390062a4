/* A vocabulary gives all unknown tokens one id, but unknown users must not become one user. So a
 * pass's fitted block keeps their keys in its appendix, for each record's first value of a slot. */
#pragma once

#include "feature/apply.h"

/* As sf_fit_apply. The rows are the block's from `first` on. False if memory ran out. */
bool sf_fit_apply_keeping_unknown(const sf_fit_applier *applier, sf_arrays *arrays, uint32_t first,
                                  sf_bytes *appendix);

/* `ids` has a field's first value for each record of the block. This replaces each that stands for
 * an unknown token by a number that is that token's alone. */
void sf_restore_unknown(const sf_block *block, uint32_t field, uint64_t *ids);
