/* Walks a tf.Example or a tf.SequenceExample in protobuf's wire format, in place. protobuf-c would
 * allocate an object for every feature. In short, with field numbers:
 *
 *     Example          1: Features
 *     SequenceExample  1: Features   2: FeatureLists
 *     Features         1: repeated {1: name, 2: Feature}
 *     FeatureLists     1: repeated {1: name, 2: {1: repeated Feature}}
 *     Feature          one of 1: {1: repeated bytes}  2: {1: repeated float}  3: {1: repeated
 * int64}
 *
 * Unknown fields are skipped. Nothing is trusted. A function that meets a malformed message returns
 * false, and leaves the message that it was walking with `start` NULL. */
#pragma once

#include "source/chunk.h"
#include "transform/transform.h"

/* Start it as {.rest = the record's data}. */
typedef struct {
    sf_line rest;
    sf_line entries; /* what is left of the current Features or FeatureLists */
    bool in_lists;
} sf_example;

typedef struct {
    sf_line name;
    sf_line value; /* a Feature, or with `is_list` the steps of a FeatureList */
    bool is_list;
} sf_named_feature;

/* False at the end. */
bool sf_example_next(sf_example *example, sf_named_feature *feature);

/* Its two parts, for a caller that takes some `entries` itself: the first moves on until there are
 * some, and the second takes one of them. */
bool sf_example_next_map(sf_example *example);
bool sf_example_next_entry(sf_example *example, sf_named_feature *feature);

/* Takes the next Feature of a FeatureList. False at the end. */
bool sf_feature_list_next(sf_line *steps, sf_line *feature);

/* Decodes a Feature's values into `cells`, which has room for one for each of its bytes. Tokens
 * count from `text`. `*type` is left alone if the Feature does not say. False if it is malformed.
 */
bool sf_feature_decode(sf_line feature, const char *text, sf_cell_type *type, sf_cell *cells,
                       size_t *count);
