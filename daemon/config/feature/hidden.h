/* Hidden slots. A condition, a cross or a join needs a slot's values as they were before some of
 * its transforms, so the config adds a slot that reads the same cells. All of this happens before
 * the schemas are finished, and so goes by slots' places, which are the same in both. */
#pragma once

#include "daemon/config/config.h"

/* Zeroed memory that the dataset owns. NULL if it ran out. */
void *feature_allocate(dataset_config *dataset, size_t count, size_t item_bytes);

static inline const sf_slot *slot_at(const dataset_config *dataset, uint32_t slot)
{
    return &dataset->schema.slots.at[slot];
}

/* The slot's element of `slots`, which is the dataset's member. */
json_node slot_element_of(const dataset_config *dataset, const json_node *slots, uint32_t slot);

/* A member of that element, or NULL. */
json_t *slot_key(const dataset_config *dataset, uint32_t slot, const char *key);

/* A slot of numbers, or SF_NO_SLOT. One with "used": false is parsed from now on, but not served.
 */
uint32_t slot_find(dataset_config *dataset, const char *name);

/* The same for the name at `at`, which is required. */
sf_result slot_name_read(json_node at, dataset_config *dataset, uint32_t *slot, sf_error *error);

/* The same for a slot that says whose a record is: one of ids, without buckets. */
sf_result key_name_read(json_node at, dataset_config *dataset, uint32_t *slot, sf_error *error);

/* Adds a hidden slot, and gives its place. `at` is the key that wants it. */
sf_result hidden_slot_add(const json_node *at, dataset_config *dataset, hidden_slot wanted,
                          uint32_t *slot, sf_error *error);

/* The slot that has `slot`'s values before its vocabulary: a hidden one, or else itself. The first
 * adds one if it has to. */
sf_result key_slot_add(const json_node *at, dataset_config *dataset, uint32_t slot, uint32_t *key,
                       sf_error *error);
uint32_t key_slot_of(const dataset_config *dataset, uint32_t slot);

/* A slot's values as parsed. Where a format's values are final, they are the slot's own. */
typedef sf_result operand_source(const json_node *at, dataset_config *dataset, uint32_t origin,
                                 hidden_view view, sf_operand *operand, sf_error *error);
operand_source operand_add;

/* The same, but an id slot without transforms serves as it is, which saves 8 bytes a record. This
 * is not for "where", whose slots are converted before all others. */
operand_source operand_find_or_add;

/* ---- In the mapping ---- */

/* After the slots that the files have: gives each of the others its place. */
sf_result hidden_slots_place(const json_node *at, dataset_config *dataset, sf_error *error);

/* Once the mapping of their origins is final. */
sf_result hidden_slots_bind(dataset_config *dataset, sf_error *error);

/* For the names of cache entries; 0 if there are none. */
uint64_t hidden_slots_digest(const dataset_config *dataset);
