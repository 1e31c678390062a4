/* One binding's cells, in all of a sheet's rows, as values. */
#pragma once

#include "format/sheet.h"

/* Memory for the whole sheet. All zeros is an empty one. */
typedef struct {
    SF_VEC(sf_cell) items; /* scratch */
    sf_bytes values;
} sf_converter;

typedef struct {
    size_t at;      /* in the converter's values */
    uint32_t least; /* 1 if a row that has none still has a place there, with the fill in it */
    uint32_t counts[SF_SHEET_ROWS]; /* of ids, floats or bytes */
} sf_converted;

/* Rejects the rows of cells that have a flaw, whose values are then arbitrary. False if memory ran
 * out. */
bool sf_convert(sf_converter *converter, sf_sheet *sheet, const sf_slot *slot,
                const sf_supply *supply, const sf_binding *binding, sf_converted *out);

/* "slot 'dense', from 'I3'" */
typedef struct {
    char text[SF_MAX_NAME + sizeof(sf_cell_address_text) + 16];
} sf_binding_text;
sf_binding_text sf_binding_describe(const sf_sheet *sheet, const sf_slot *slot,
                                    const sf_binding *binding);
