/* The definition in an export (lib/feature/export_file.h), which is JSON. A stored format:
 *
 *     {"dataset": NAME,
 *      "datasets": {NAME: {KEY: VALUE, ...}, ...},
 *      "tables": {NAME: {"rows": N, "columns": {SLOT: SECTION}, "keys": {SLOT: SECTION}}, ...}}
 *
 * "datasets" has the exported one and all that it joins, as in a config. Each of those has a table,
 * whose last row is for a miss. "keys" are the values that joins go by, before any vocabulary.
 * Arrays go by name, so the places of hidden slots are no part of the format. */
#pragma once

#include "daemon/config/config.h"

/* A new object with those of a dataset's keys that say what a record becomes. None of them names a
 * file, a command or a user. NULL if memory ran out. */
json_t *exported_keys(json_t *definition);

typedef struct {
    const char *group; /* "columns" or "keys" */
    const sf_slot *slot;
    uint32_t field;
} exported_array;

/* Goes through the arrays of a side dataset's table. `*cursor` starts at 0. False at the end. */
bool exported_array_next(const dataset_config *side, size_t *cursor, exported_array *array);
