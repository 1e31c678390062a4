/* libslotfeed-transform: the batches that a reader would give, from raw records and with no daemon.
 * It applies a file that `slotfeedctl export` wrote. Link with -lslotfeed-transform -lslotfeed.
 *
 * Any number of threads may use one transformer at once. It starts no thread or process. A call
 * gives a batch of all its records, to be released with sf_batch_release, or else fails with
 * SF_DATA and names the first bad one, counting from 1. */
#ifndef SLOTFEED_TRANSFORM_H
#define SLOTFEED_TRANSFORM_H

#include "slotfeed.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct sf_transformer sf_transformer;

typedef struct {
    size_t struct_size;
    const char *const *slots; /* as a reader's; a record needs only their columns */
    size_t slot_count;
    const char *header; /* of CSV that has one; by default, each text starts with its own */
    const char *pad, *pad_side, *stack; /* as a reader's */
} sf_transformer_options;

/* Reads and checks the whole file. `options` may be NULL. */
SF_API sf_result sf_transformer_open(const char *path, const sf_transformer_options *options,
                                     sf_transformer **transformer, sf_error *error);

/* One with other options, which shares the fit and the side tables. Close the two in any order. */
SF_API sf_result sf_transformer_derive(const sf_transformer *model,
                                       const sf_transformer_options *options,
                                       sf_transformer **transformer, sf_error *error);

/* Once no call is using it. Its batches stay valid. Takes NULL. */
SF_API void sf_transformer_close(sf_transformer *transformer);

/* Lines, or binary records, in the dataset's format. The last line needs no newline. For a format
 * that Arrow reads, or a plug-in's, this is sf_transform_json. */
SF_API sf_result sf_transform_text(sf_transformer *transformer, const char *text, size_t bytes,
                                   const sf_batch **batch, sf_error *error);

/* A JSON object on each line, whatever the dataset's format. */
SF_API sf_result sf_transform_json(sf_transformer *transformer, const char *text, size_t bytes,
                                   const sf_batch **batch, sf_error *error);

#ifdef __cplusplus
}
#endif

#endif
