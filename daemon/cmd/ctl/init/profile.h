/* Statistics of one column's items. */
#pragma once

#include "daemon/cmd/ctl/init/table.h"

typedef struct {
    size_t count[VALUE_KINDS];
    sf_line example[VALUE_KINDS];
    size_t values, numbers;   /* among the items that are not missing */
    size_t numeric_words;     /* that are nearly all digits, as $12.50 and 1/2/2024 are */
    size_t rows;              /* that have a value */
    size_t shortest, longest; /* values in one of those */
    size_t gaps;              /* missing items of lists */
    double least, most;
    bool has_padded_number; /* 007 */
    bool words_have_digits;
    bool has_time_before_1970;
    size_t second_digits; /* the most in a time's fraction */

    /* The set of words that stand for a missing value. NULL if they are too many, or not UTF-8. */
    json_t *missing;
} profile;

/* Items of the kinds up to `missing` are missing values. The caller drops that set. */
profile profile_of(const cell_list *items, value_kind missing, bool is_list, bool decimal_comma);
