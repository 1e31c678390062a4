/* Reads "histories". */
#pragma once

#include "daemon/config/config.h"

/* After the joins. */
sf_result histories_read(const json_node *at, dataset_config *dataset, sf_error *error);

/* Once all of the dataset has been read: refuses what they do not go with. */
sf_result histories_check(const json_node *at, const dataset_config *dataset, sf_error *error);

/* The history whose name is the first `bytes` of `name`, or NULL. */
const history_config *history_find(const dataset_config *dataset, const char *name, size_t bytes);

/* A slot's number among a history's; `spec.slot_count` if it is not there. */
size_t history_column_of(const history_config *history, uint32_t slot);

/* Refuses the key at `at`, which needs the records resident, and numbered as they are in the files.
 */
sf_result require_plain_records(const json_node *at, const dataset_config *dataset,
                                sf_error *error);

/* A host's share is fitted before its records are exchanged, so it keeps a copy of the keys that
 * histories and groups go by. */
bool is_shared(const json_node *dataset_at);
