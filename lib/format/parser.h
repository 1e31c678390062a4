/* Chunks of any format to records. One thread owns a parser. */
#pragma once

#include "format/intake.h"
#include "source/chunk.h"

typedef enum {
    SF_MULTISLOT,
    SF_MULTISLOT_BINARY,
    SF_PLUGIN,
} sf_format;

/* How bytes become records. */
typedef struct {
    sf_format format;
    sf_rules rules;
    bool portable; /* leaves vector instructions alone even if the CPU has them */
} sf_grammar;

typedef struct sf_parser sf_parser;

/* Both are borrowed. */
sf_parser *sf_parser_new(const sf_schema *schema, const sf_grammar *grammar);
void sf_parser_free(sf_parser *parser);

/* Gives every good line to the builder and counts every line. A bad line is no failure. */
sf_result sf_parser_run(sf_parser *parser, sf_chunk chunk, sf_sample sample, sf_builder *builder,
                        sf_tally *tally, sf_error *error);

sf_framing sf_parser_framing(const sf_schema *schema, const sf_grammar *grammar);

/* How many places of a sample the chunk takes. */
uint64_t sf_parser_count(sf_framing framing, sf_chunk chunk);

/* "avx2" or "portable": what a parser uses on this CPU. */
const char *sf_parser_kind(bool portable);
