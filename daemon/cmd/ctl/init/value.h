/* What one value's text looks like, judged by the parsers that a load would use. */
#pragma once

#include "daemon/cmd/ctl/init/span.h"

/* Up to WORD, each is less likely to mean a missing value than the one before. */
typedef enum {
    EMPTY,
    NULL_WORD,   /* as programs write for nothing: NA, null, \N */
    PLACEHOLDER, /* as people do: a dash, "unknown" */
    WORD,
    TIME, /* ISO 8601 */
    WHOLE,
    WHOLE_AS_FLOAT, /* 260.0 */
    ROUNDED,        /* whole, but short of its last digits: 1.23457E+18 */
    FRACTION,
    BARE_EXPONENT, /* 12e5, which may also be hexadecimal */
    NON_FINITE,
    VALUE_KINDS
} value_kind;

typedef struct {
    value_kind kind;
    double number;
} value;

value value_of(sf_line text, bool decimal_comma);

static inline bool is_number(sf_line text)
{
    return value_of(text, false).kind >= WHOLE;
}

/* Whether it is digits in groups of three, as 1,234.75 and 1.234,75 and 1 234 are. */
bool has_thousands_marks(sf_line text);

/* Whether it is a number as a ledger or a word processor has it: (1.5), 1.5-, with U+2212 for a
 * minus, or in full-width digits. */
bool is_typeset_number(sf_line text);

/* What a column's name says of its whole numbers. */
typedef enum {
    NO_HINT,
    LABEL,
    ID,
    CATEGORY, /* also an id, but the name is weaker evidence */
    QUANTITY,
} name_hint;

name_hint hint_of(const char *name);
