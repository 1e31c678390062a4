/* What a sample shows of each column, and the slots that would read them. */
#pragma once

#include <jansson.h>

#include "base/vec.h"
#include "source/chunk.h"

typedef enum {
    NOTHING_SEEN,
    WHOLE_NUMBERS,
    FRACTIONS,
    WORDS,
} content;

typedef struct {
    char *name;
    int64_t from; /* its number, if its name is ours; else -1 */
    content content;
    bool has_negative, has_large, has_more_than_flags;
    char split;
    uint64_t rows;              /* that have a value */
    uint32_t shortest, longest; /* among those */
    uint32_t in_this_row;
} column_summary;

/* All zeros is an empty one. */
typedef struct {
    SF_VEC(column_summary) columns;
    json_t *numbers; /* by name */
    json_t *missing; /* the words for nothing that were met, as keys */
    uint64_t rows;
    bool is_tabular;    /* a cell may be empty or hold a list */
    bool is_positional; /* MultiSlot, which has no keys but type and shape */
    bool decimal_comma, may_have_decimal_comma;
} survey;

/* Finds or adds it. The pointer holds until the next call. */
column_summary *survey_column(survey *self, sf_line name, int64_t from);
void survey_cell(survey *self, column_summary *seen, sf_line cell);
void survey_end_row(survey *self);

/* With runs such as C{1..26} where slots are alike. */
json_t *survey_slots(const survey *self);
json_t *survey_names(const survey *self);

void survey_free(survey *self);

content content_of(sf_line text);

/* The command is over in a moment and has printed nothing yet, so it exits if memory runs out. */
void *needed(void *memory);
void set(json_t *object, const char *name, json_t *value);
