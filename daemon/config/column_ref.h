/* Reads a slot's "from". The dataset's format resolves each item to an input column. */
#pragma once

#include "daemon/config/config.h"
#include "daemon/config/json.h"

typedef SF_VEC(uint32_t) input_column_list;

/* Of an element of "prefix" or "slots", which stands for the mapping's next `count` slots. */
sf_result column_refs_read(dataset_config *dataset, const json_node *element, const sf_slot *slots,
                           size_t count, input_column_list *out, sf_error *error);

/* Reads a list of names and runs of names. The caller frees `names`, even after a failure. */
sf_result column_names_read(json_node at, sf_strings *names, sf_error *error);

/* Takes off the last name's "...", which means that it has the rest of the line. */
sf_result column_names_take_rest(const json_node *at, sf_strings *names, bool *has_rest,
                                 sf_error *error);

/* The input column of one name, which `slot` will read. */
sf_result column_ref_resolve(dataset_config *dataset, const json_node *at, const sf_slot *slot,
                             const char *name, uint32_t *column, sf_error *error);
