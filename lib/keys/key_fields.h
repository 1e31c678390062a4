/* Which of a record's ids are keys: for finding a pass's keys, and for a reader's key columns. */
#pragma once

#include "keys/keys.h"
#include "pack/slots.h"

typedef struct {
    bool *fields; /* by id field; only lists can hold keys */
    sf_padding padding;
    uint64_t shards;
} sf_key_fields;

/* The source borrows both arguments. */
sf_key_source sf_keys_of_records(const sf_blocks *blocks, const sf_key_fields *key_fields);

/* Adds columns that are parallel to SF_ALL_IDS. With `keys`, SF_KEY_ROWS; without, SF_INVERSE and
 * SF_UNIQUE_IDS. The columns borrow `key_fields` and `keys`. */
sf_result sf_columns_add_keys(sf_columns *columns, const sf_schema *schema,
                              const sf_key_fields *key_fields, const sf_keys *keys,
                              sf_error *error);

/* What that does with one block. */
sf_result sf_count_block_keys(const sf_block *block, const sf_key_fields *fields,
                              sf_local_counter *counter, sf_error *error);
