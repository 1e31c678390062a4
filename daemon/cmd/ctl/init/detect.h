/* Each of these says whether the sample is of its format, and if so adds the dataset's keys. */
#pragma once

#include "daemon/cmd/ctl/init/sample_stats.h"

bool detect_tokens(sf_chunk sample, json_t *dataset);
bool detect_multislot(sf_chunk sample, json_t *dataset);
bool detect_csv(sf_chunk sample, json_t *dataset);

/* From the Parquet reader's list of columns. */
void detect_parquet(const json_t *columns, json_t *dataset);

/* Adds "missing" and "slots". */
void add_slots(const sample_stats *stats, json_t *dataset);
