/* What a sample shows of each column, and the slots that would read them. */
#pragma once

#include <jansson.h>

#include "base/vec.h"
#include "source/chunk.h"

typedef enum {
    NO_VALUES,
    INTEGERS,
    FLOATS,
    STRINGS,
} value_type;

typedef struct {
    char *name;
    int64_t from; /* its number, if its name is ours; else -1 */
    value_type value_type;
    bool has_negative, has_large, has_non_flag;
    char split;
    uint64_t rows;              /* that have a value */
    uint32_t shortest, longest; /* among those */
    uint32_t in_this_row;
} column_stats;

/* All zeros is an empty one. */
typedef struct {
    SF_VEC(column_stats) columns;
    json_t *index_of; /* by name */
    json_t *missing;  /* the words for nothing that were met, as keys */
    uint64_t rows;
    bool is_tabular;    /* a cell may be empty or hold a list */
    bool is_positional; /* MultiSlot, which has no keys but type and shape */
    bool decimal_comma, may_have_decimal_comma;
} sample_stats;

/* Finds or adds it. The pointer holds until the next call. */
column_stats *sample_stats_column(sample_stats *self, sf_line name, int64_t from);
void sample_stats_add_cell(sample_stats *self, column_stats *column, sf_line cell);
void sample_stats_end_row(sample_stats *self);

/* With runs such as C{1..26} where slots are alike. */
json_t *slots_of(const sample_stats *self);
json_t *column_names_of(const sample_stats *self);

void sample_stats_free(sample_stats *self);

value_type value_type_of(sf_line text);

/* The command is over in a moment and has printed nothing yet, so it exits if memory runs out. */
void *or_exit(void *memory);
void set_key(json_t *object, const char *name, json_t *value);
