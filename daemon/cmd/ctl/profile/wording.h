/* The report's figures as text, for both the terminal and the page. All of it is free of control
 * characters. `figures` is what the report has for one slot in one part. */
#pragma once

#include "daemon/cmd/ctl/ctl.h"

typedef struct {
    char text[1024];
} phrase;

/* A slot's table has a row for each part, and those of these columns that have a cell. */
#define TABLE_COLUMNS 11
const char *table_heading(size_t column);
bool table_has_column(const json_t *slot, size_t column);
phrase table_cell(const json_t *figures, size_t column);

phrase phrase_of_records(const json_t *part);
phrase phrase_of_kind(const json_t *slot);

/* What is known only of the whole files, or "". */
phrase phrase_of_files(const json_t *slot);

phrase phrase_of_number(double number);
phrase phrase_of_share(uint64_t count, uint64_t total);

/* A number, or a token, which is shortened if it is long. */
phrase phrase_of_value(const json_t *value);

/* The share of one of the commonest values. */
phrase phrase_of_commonest(const json_t *figures, const json_t *item);

/* The percentiles, mean and deviation of "numbers" or of "lengths". */
phrase phrase_of_distribution(const json_t *figures, const char *key);

/* Whether any list has several values. If not, the count of empty ones says all about lengths. */
bool has_lists(const json_t *slot);

extern const char drift_legend[], marks_legend[];

/* Whether any figure has one of the marks that marks_legend explains. */
bool report_has_marks(const json_t *report);
