/* Converts a dictionary-encoded column: each entry is hashed or parsed once for each binding, and
 * the cells then only look their values up. */
#pragma once

#include "transform/cell_batch.h"

/* The converted entries. All zeros is empty. */
typedef struct {
    uint64_t version;      /* the cell batch's dictionary_version that they are for */
    SF_VEC(size_t) starts; /* by binding, in `values` */
    SF_VEC(uint64_t) values;
} sf_dictionaries;

/* Gives the values of the binding's cells. Declines where sf_transform_all does for the whole
 * dictionary, if an entry is a negative id, which must be counted, or if memory ran out. */
bool sf_dictionaries_convert(sf_dictionaries *dictionaries, const sf_cell_batch *batch,
                             const sf_binding *binding, void *values);

void sf_dictionaries_free(sf_dictionaries *dictionaries);
