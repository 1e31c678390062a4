/* Decodes one record's features into one row of a cell batch. */
#pragma once

#include "format/format.h"

/* Adds a feature's input column. NAME.lengths also means how many values each step of the feature
 * list NAME has, in a record with no feature of the full name. */
sf_result sf_tfrecord_add_column(sf_mapping *mapping, const char *name, uint32_t *column,
                                 sf_error *error);

/* Sets the parser's state, which is one allocation. False if memory ran out. */
bool sf_tfrecord_parser_init(sf_parser *parser);

/* Verifies the record's data, and adds a row for it, which may be bad. */
void sf_tfrecord_add_row(sf_parser *parser, sf_line data);
