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
} address_book;

typedef SF_VEC(uint32_t) address_list;

sf_result addresses_name_columns(address_book *book, key columns, sf_error *error);

/* Of an element of "prefix" or "slots", which stands for the mapping's next `count` slots. */
sf_result addresses_read(address_book *book, const key *entry, const sf_slot *slots, size_t count,
                         address_list *out, sf_error *error);
