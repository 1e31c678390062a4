/* A selection's records, copied whole and in order into a block of their own. */
#pragma once

#include "pack/pack_task.h"

/* Locates the records, and says how large the block will be. */
sf_result sf_gather_bytes(sf_pack_task *task, size_t *bytes, sf_error *error);

/* `block` has the size that sf_gather_bytes gave. It is only written, so it may be shared memory,
 * and all of it, so it shows nothing that was there before. The block's digest is not computed. */
void sf_gather(const sf_pack_task *task, sf_block *block);
