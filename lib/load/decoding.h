/* One split on its way through a decoder, which gives its frames one after another. If the decoder
 * dies or stalls and the dataset has `retries`, another goes on from the same row. */
#pragma once

#include "load/decoders.h"
#include "load/load_spec.h"

typedef struct sf_decoding sf_decoding;

typedef struct {
    const sf_load_spec *load_spec;
    const sf_file *file;
    sf_decoders *decoders;
    sf_pool *pool;
} sf_decoding_spec;

/* Appends a word for each input column, each ending in NUL, as _decoder/columns.py reads them.
 * False if memory ran out. */
bool sf_decoding_name_columns(const sf_mapping *mapping, sf_bytes *words);

/* Copies the split's text, and leaves its chunk empty. Close it even if this fails. */
sf_result sf_decoding_open(sf_decoding_spec spec, sf_file_split *split, sf_decoding **decoding,
                           sf_error *error);

/* May wait for a decoder to die. Takes NULL. */
void sf_decoding_close(sf_decoding *decoding);

/* As sf_decoder_read; the frame becomes the split's chunk. If a decoder failed and another has been
 * started, it gives SF_PENDING, sets `*retrying` and leaves the failure in `error`. */
sf_result sf_decoding_read(sf_decoding *decoding, bool is_needed, sf_file_split *split,
                           bool *retrying, sf_error *error);

/* After SF_PENDING, runs `task` when there is reason to read again. */
sf_result sf_decoding_watch(sf_decoding *decoding, sf_workers *workers, sf_task *task,
                            sf_error *error);

/* Ends a watch early. */
void sf_decoding_wake(sf_decoding *decoding);
