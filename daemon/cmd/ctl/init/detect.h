/* Format detection. Each function that takes a sample says whether the sample is in its format, and
 * if so adds the dataset's keys. */
#pragma once

#include <jansson.h>

#include "source/chunk.h"

/* libsvm, libffm, name:value or value:name. */
bool detect_tokens(sf_chunk sample, json_t *dataset);
bool detect_multislot(sf_chunk sample, json_t *dataset);
bool detect_csv(sf_chunk sample, json_t *dataset);

/* `columns` is the Parquet reader's list of the file's columns. */
void detect_parquet(const json_t *columns, json_t *dataset);

/* The sample is whole records. */
void detect_tfrecord(sf_chunk sample, json_t *dataset);
