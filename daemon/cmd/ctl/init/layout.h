/* Marks within cells. A comma may part a list's items, a number's fraction or its thousands, or be
 * plain text, and only the whole column can tell which. */
#pragma once

#include "daemon/cmd/ctl/init/table.h"
#include "transform/mapping.h"

typedef struct {
    char split[SF_MAX_SEPARATOR]; /* "" unless cells hold lists */
    bool has_pairs;
    sf_line grouped; /* a cell that may be one number with thousands marks, if there is one */
    bool is_surely_grouped;
} layout;

layout layout_of(const table *from, const column *of, bool decimal_comma);

/* The column's items, or one side of each, as a slot would get them. The caller frees the list. */
cell_list items_of(const column *of, const layout *how, sf_pair_side side);

/* A cell that shows the table's decimal mark to be a comma, or NULL. */
const cell *find_decimal_comma(const table *in);
