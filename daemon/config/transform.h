/* Reads a slot's keys for what is done to its values. A constant may be a list, with an item for
 * each of the slot's columns. */
#pragma once

#include "daemon/config/json.h"
#include "transform/mapping.h"

#define TRANSFORM_KEYS                                                                             \
    "default", "parse", "hash", "modulo", "max_id", "offset", "scale", "clip", "log", "buckets"

/* One element of "slots", which may stand for a run. */
typedef struct {
    const json_node *at;
    sf_kind kind;
    size_t columns;
    sf_strings prefixes; /* of the hash, if they are a run; the caller frees them */
} slot_element;

/* Whether some constant is a list of that many. */
bool transform_has_list_of(const json_node *element, size_t columns);

bool transform_hashes_empty(const json_node *element);

/* Adds the transform of one column to the mapping's. */
sf_result transform_config_read(slot_element *element, size_t column, sf_mapping *mapping,
                                sf_error *error);
