/* Chunks of any format to records. One thread owns a parser. */
#pragma once

#include "format/csv/header.h"
#include "format/format.h"
#include "format/graph/lines.h"
#include "transform/record_writer.h"

/* How bytes become records. */
typedef struct {
    sf_format format;
    sf_paddle_rules rules;
    bool portable; /* leaves vector instructions alone even if the CPU has them */
    const sf_mapping
        *mapping; /* NULL if lines are the slots in order, and values stay as they are */
    const sf_graph_format_spec *graph;
} sf_format_spec;

/* A chunk, and what its place in its file means for it. */
typedef struct {
    sf_chunk chunk;
    sf_sample sample;
    const sf_heading *heading; /* of CSV */
    size_t preface;
    bool is_first;
    size_t pattern; /* that its file was listed by */
    uint32_t skip;  /* see sf_record_writer */
} sf_file_split;

typedef struct sf_parser sf_parser;

/* All are borrowed, and `payer` may be NULL. */
sf_parser *sf_parser_new(const sf_schema *schema, const sf_format_spec *format_spec,
                         sf_growth_hook *growth_hook);
void sf_parser_free(sf_parser *parser);

/* About how much memory a parser takes for the slots alone, whatever the text. */
size_t sf_parser_bytes(const sf_schema *schema, const sf_format_spec *format_spec);

/* Gives every good line to the builder and counts every line. A bad line is no failure. It stops
 * early once the builder holds about `block_bytes`, and leaves in `passage` what it has not read.
 */
sf_result sf_parser_run(sf_parser *parser, sf_file_split *split, size_t block_bytes,
                        sf_builder *builder, sf_parse_stats *stats, sf_error *error);

sf_framing sf_parser_framing(const sf_schema *schema, const sf_format_spec *format_spec);

/* How many places of a sample it takes. */
uint64_t sf_parser_count(const sf_schema *schema, const sf_format_spec *format_spec,
                         const sf_file_split *split);

/* Fails if the text that `tally` sums up cannot be served together, though each file's can. */
sf_result sf_parser_check_total(const sf_schema *schema, const sf_format_spec *format_spec,
                                const sf_parse_stats *stats, sf_error *error);

/* "avx2" or "portable": what a parser uses on this CPU. */
const char *sf_parser_kind(bool portable);
