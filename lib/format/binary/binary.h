/* multislot-binary: for each slot of each record, a uint16 n and then n items, unpadded.
 *
 * The items are uint64 ids, float32s, or a prefix's bytes. A used slot with an inferred dimension
 * starts with that dimension, as a uint64 which n counts. Paddle also writes one, of 1, for the
 * batch's -1 in a fixed shape, and that is accepted. */
#pragma once

#include "source/chunk.h"
#include "transform/record_writer.h"

/* Its context is the written schema. */
sf_framer sf_binary_whole;

/* Fails if the chunk ends within a record. */
sf_result sf_binary_parse(sf_record_writer *writer, sf_chunk chunk, sf_error *error);
