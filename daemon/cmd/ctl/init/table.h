/* A sample's cells, by column and as text. Every format is brought into this form, so that one set
 * of rules chooses the slots. */
#pragma once

#include "base/vec.h"
#include "daemon/cmd/ctl/init/or_exit.h"
#include "daemon/cmd/ctl/init/value.h"

typedef struct {
    sf_line text;
    size_t row;
} cell;

typedef SF_VEC(cell) cell_list;

/* What the format says of a column, whatever its cells look like. */
typedef enum {
    UNDECLARED,
    DECLARED_IDS,
    DECLARED_FLOATS,
    DECLARED_TEXT,
} declared_type;

typedef struct {
    char *name;
    int64_t number;  /* by which a slot can read it, or -1 */
    bool is_unnamed; /* a slot must then go by the number */
    bool may_be_label, is_partition;
    bool is_verbatim;  /* text in which no word means a missing value */
    bool is_list;      /* by the format, and so not split */
    const char *split; /* if the format has one */
    int fill;          /* for a missing float */
    declared_type type;
    const char *unit; /* of times that are stored as numbers, or NULL */
    cell_list cells;  /* in the order of their rows, which may have any number each */
} column;

/* All zeros is an empty table. */
typedef struct {
    SF_VEC(column) columns;
    size_t rows;
    bool is_literal;  /* no word means a missing value, and no cell holds a list */
    bool is_in_order; /* MultiSlot, whose slots have no keys but type and shape */
    bool is_sparse;   /* a column is often absent, so that its gaps say nothing */
    bool has_no_header;
    char delimiter; /* of CSV, or 0 */

    json_t *index_of; /* from a name to its index in `columns` */
    sf_strings kept;
} table;

/* Each gives a pointer that holds until a column is added. */
column *table_add(table *self, sf_line name);
column *table_find_or_add(table *self, sf_line name);
column *table_numbered(table *self, const char *stem, size_t number); /* finds or adds */

/* To the row `rows`. The table borrows the text. */
void table_put(table *self, column *to, sf_line text);

/* A copy of the text that lasts as long as the table. */
sf_line table_keep(table *self, sf_line text);

/* Names in natural order, and then numbers. No column can be found afterwards. */
void table_sort(table *self);
void table_free(table *self);
