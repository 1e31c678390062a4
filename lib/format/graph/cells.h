/* Splits a line of a graph's file into cells. */
#pragma once

#include <string.h>

#include "base/number.h"
#include "format/lines.h"

/* For "%.*s". */
#define SF_SHOWN(text) (int)sf_min((size_t)((text).end - (text).start), 80), (text).start

typedef struct {
    sf_line rest;
    char delimiter; /* or NUL, for cells between white space */
    bool ended;
} sf_tokenizer;

static inline bool sf_line_has(sf_line text, char wanted)
{
    return memchr(text.start, wanted, (size_t)(text.end - text.start)) != NULL;
}

/* Takes the next cell, without spaces or quotes around it. False after the last. */
static inline bool sf_tokenizer_next(sf_tokenizer *self, sf_line *cell)
{
    const char *at = self->rest.start, *end = self->rest.end;
    if (self->ended)
        return false;
    while (at < end && (self->delimiter ? *at != self->delimiter : !sf_is_space(*at)))
        at++;
    *cell = sf_line_trim(self->rest.start, at);
    if (cell->end - cell->start >= 2 && *cell->start == '"' && cell->end[-1] == '"')
        *cell = sf_line_trim(cell->start + 1, cell->end - 1);
    self->ended = at == end;
    for (at += !self->ended; !self->delimiter && at < end && sf_is_space(*at);)
        at++;
    self->rest.start = at;
    return true;
}

/* Splits a trimmed line at commas, or else at white space. A tab makes commas a part of the cells,
 * so that a decimal comma is not taken for a column. */
static inline sf_tokenizer sf_tokenizer_of(sf_line line)
{
    char comma = sf_line_has(line, ',') && !sf_line_has(line, '\t') ? ',' : '\0';
    while (comma && line.end > line.start && (line.end[-1] == comma || sf_is_space(line.end[-1])))
        line.end--;
    return (sf_tokenizer){.rest = line, .delimiter = comma, .ended = line.start == line.end};
}

/* The same, but where there are tabs a cell may be empty or hold spaces. `start` is where the line
 * was before it was trimmed. */
sf_tokenizer sf_tokenizer_of_table(const char *start, sf_line line);

/* Takes networkx's {'weight': 2.0} off the end of a line. Gives an empty text if it has none. */
sf_line sf_take_attributes(sf_line *line);

/* Compares without regard to case. */
bool sf_line_is(sf_line text, const char *word);

static inline bool sf_graph_line_is_blank(sf_line line)
{
    return line.start == line.end || (*line.start == ',' && sf_tokenizer_of(line).ended);
}

/* These take a line that is not blank. */
bool sf_graph_line_is_comment(sf_line line);
bool sf_graph_line_is_matrix_market(sf_line line);
