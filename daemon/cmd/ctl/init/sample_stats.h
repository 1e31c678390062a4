/* Statistics of each column in a sample of a file, from which init chooses the slots. */
#pragma once

#include "base/vec.h"
#include "daemon/cmd/ctl/init/or_exit.h"
#include "source/chunk.h"

/* Each type can hold the values of those before it. */
typedef enum {
    NO_VALUES,
    INTEGERS,
    FLOATS,
    STRINGS,
} value_type;

typedef struct {
    char *name;
    int64_t from; /* the column's number, if its name cannot identify it; else -1 */
    value_type type;
    bool has_negative, has_large;
    bool has_non_flag;          /* a value other than 0, 1 and -1 */
    char split;                 /* the separator inside its cells, or 0 */
    uint64_t rows;              /* that have a value */
    uint32_t shortest, longest; /* values in a row, among those rows */
    uint32_t in_this_row;
} column_stats;

/* All zeros is an empty sample. */
typedef struct {
    SF_VEC(column_stats) columns;
    json_t *index_of; /* from a name to its index in `columns` */
    json_t *missing;  /* the set of words, such as "NA", that stood for a missing value */
    uint64_t rows;
    bool is_tabular;    /* columns go by position, so a repeated or unusable name is replaced */
    bool is_positional; /* MultiSlot, whose slots have no keys but type and shape */
    bool has_no_order;  /* so the first column is not taken for a label */
    bool decimal_comma, may_have_decimal_comma;
} sample_stats;

/* Finds or adds a column; NULL if the name is unusable. The pointer holds until the next call. */
column_stats *sample_stats_column(sample_stats *self, sf_line name, int64_t from);

/* The same for the name `stem` followed by `number`. */
column_stats *sample_stats_numbered(sample_stats *self, const char *stem, size_t number,
                                    int64_t from);

void sample_stats_add_cell(sample_stats *self, column_stats *column, sf_line cell);
void sample_stats_end_row(sample_stats *self);
void sample_stats_free(sample_stats *self);

value_type value_type_of(sf_line text);

static inline void column_widen(column_stats *column, value_type type)
{
    column->type = (value_type)sf_max(column->type, type);
}
