/* Text to records. One thread owns a parser. */
#pragma once

#include "pool/builder.h"
#include "source/chunk.h"

/* Enough to show what is wrong with a file; the rest are only counted. */
#define SF_BAD_LINES_KEPT 20

typedef struct {
    uint64_t line; /* from 1 */
    char reason[504];
} sf_bad_line;

/* lines = records + blank + rejected. All zeros is an empty one. */
typedef struct {
    uint64_t bytes, lines, records, blank, rejected;
    SF_VEC(sf_bad_line) bad;
} sf_tally;

/* Adds `next`, the tally of the text that follows. False if memory ran out. */
bool sf_tally_append(sf_tally *tally, const sf_tally *next);

typedef struct sf_parser sf_parser;

/* With `portable`, it leaves vector instructions alone even if the CPU has them. */
sf_parser *sf_parser_new(const sf_schema *schema, bool portable);
void sf_parser_free(sf_parser *parser);

/* Gives every good line to the builder and counts every line. Fails only for lack of memory. */
sf_result sf_parser_run(sf_parser *parser, sf_chunk chunk, sf_builder *builder, sf_tally *tally,
                        sf_error *error);

/* "avx2" or "portable": what a parser uses on this CPU. */
const char *sf_parser_kind(bool portable);
