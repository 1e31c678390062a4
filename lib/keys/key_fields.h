/* Which of a record's ids are keys: for finding a pass's, and for a reader's columns of them. */
#pragma once

#include "keys/keys.h"
#include "pack/slots.h"

typedef struct {
    bool *fields; /* by id field; only lists are ever keyed */
    sf_padding padding;
    uint64_t shards;
} sf_key_fields;

/* It borrows both. */
sf_key_source sf_keys_of_records(const sf_blocks *blocks, const sf_key_fields *key_fields);

/* Adds columns that run beside SF_ALL_IDS. With `keys`, SF_KEY_ROWS; without, SF_INVERSE and
 * SF_UNIQUE_IDS. It borrows `keyed` and `keys`. */
sf_result sf_columns_add_keys(sf_columns *columns, const sf_schema *schema,
                              const sf_key_fields *key_fields, const sf_keys *keys,
                              sf_error *error);
