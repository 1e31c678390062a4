/* The grammar of a list within a cell: items between separators or, in brackets, a list as Python,
 * JSON, NumPy or PostgreSQL prints it. Only in brackets may an item be quoted. */
#pragma once

#include "base/number.h"
#include "source/chunk.h"

typedef struct {
    sf_line text;     /* without quotes, or spaces around it; empty for a gap */
    bool has_escapes; /* it was quoted, and holds a backslash */
} sf_item;

/* An iterator over a cell's items. */
typedef struct {
    sf_line rest;
    const char *separator;
    size_t separator_bytes;
    bool is_bracketed, is_past_separator, has_ended;
    bool has_trailing_separator; /* known once it has ended */
} sf_items;

static inline sf_line sf_item_trim(const char *start, const char *end)
{
    while (start < end && sf_is_space(*start))
        start++;
    while (start < end && sf_is_space(end[-1]))
        end--;
    return (sf_line){start, end};
}

/* The separator is not empty. */
sf_items sf_items_of(sf_line cell, const char *separator);

/* False after the last. A trailing separator leaves no gap, nor does a run of spaces where spaces
 * separate. */
bool sf_items_next(sf_items *items, sf_item *item);

typedef struct {
    sf_item key, value; /* either may be empty */
} sf_pair;

/* Splits key:value at its last colon. An item with none is a key. */
sf_pair sf_pair_of(sf_item item);

/* As sf_items_next, for a list of pairs, or a dictionary as Python or JSON prints it. */
bool sf_items_next_pair(sf_items *items, sf_pair *pair);

/* Decodes the backslash escapes of JSON and Python into UTF-8, which is never longer than `text`.
 * Returns the end of the output. */
char *sf_item_unescape(sf_line text, char *out);
