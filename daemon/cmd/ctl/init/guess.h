/* Each of these says whether the sample is of its format, and if so adds the dataset's keys. */
#pragma once

#include "daemon/cmd/ctl/init/survey.h"

bool guess_words(sf_chunk sample, json_t *dataset);
bool guess_multislot(sf_chunk sample, json_t *dataset);
bool guess_csv(sf_chunk sample, json_t *dataset);

/* From the Parquet reader's list of columns. */
void guess_parquet(const json_t *columns, json_t *dataset);

/* Adds "missing" and "slots". */
void add_survey(const survey *seen, json_t *dataset);
