/* The decoders that are between jobs, so that loads share them and pay for their start once. An
 * idle one ends after a minute, or as soon as the pool needs its memory. Thread-safe. */
#pragma once

#include "load/decoder.h"

typedef struct sf_decoders sf_decoders;

/* Becomes the pool's reclaimer. NULL if memory ran out. */
sf_decoders *sf_decoders_new(sf_pool *pool);

/* Once all have been given back. Takes NULL. */
void sf_decoders_free(sf_decoders *decoders);

/* An idle decoder or a new one, charged to `pool`: the same pool, or a budget within it. Unless one
 * `is_needed`, it gives SF_LIMIT if that is not affordable. */
sf_result sf_decoders_take(sf_decoders *decoders, const char *python, const char *directory,
                           sf_pool *pool, bool is_needed, sf_decoder **decoder, sf_error *error);

/* Closes it if it is busy, which may wait for the process to die. Takes NULL. */
void sf_decoders_give_back(sf_decoders *decoders, sf_decoder *decoder);
