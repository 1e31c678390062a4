/* What a slot's "from" means in each format. */
#pragma once

#include "daemon/config/json.h"
#include "format/format.h"
#include "transform/mapping.h"

typedef struct {
    sf_mapping *mapping;
    sf_format format;
    uint32_t prefixes;
    sf_strings columns; /* of a CSV file that has no header; the caller frees them */
} input_column_book;

typedef SF_VEC(uint32_t) input_column_list;

sf_result input_columns_name_columns(input_column_book *book, json_node columns, sf_error *error);

/* Of an element of "prefix" or "slots", which stands for the mapping's next `count` slots. */
sf_result input_columns_read(input_column_book *book, const json_node *entry, const sf_slot *slots,
                             size_t count, input_column_list *out, sf_error *error);
