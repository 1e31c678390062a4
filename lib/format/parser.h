/* Drives any format's parser: the part that formats have in common. */
#pragma once

#include "format/format.h"

/* All are borrowed, and `growth_hook` may be NULL. NULL if memory ran out. */
sf_parser *sf_parser_new(const sf_schema *schema, const sf_format_spec *spec,
                         sf_growth_hook *growth_hook);
void sf_parser_free(sf_parser *parser);

/* About how much memory a parser takes for the slots alone, whatever the text. */
size_t sf_parser_bytes(const sf_schema *schema, const sf_format_spec *spec);

/* Gives every good line to the builder and counts every line. A bad line is no failure. Stops early
 * once the builder holds about `block_bytes`, and leaves in `split` what has not been parsed. */
sf_result sf_parser_run(sf_parser *parser, sf_file_split *split, size_t block_bytes,
                        sf_builder *builder, sf_parse_stats *stats, sf_error *error);

/* The format's `framing` and `count_records`, or their defaults. */
sf_framing sf_parser_framing(const sf_schema *schema, const sf_format_spec *spec);
uint64_t sf_parser_count(const sf_schema *schema, const sf_format_spec *spec,
                         const sf_file_split *split);

/* Fails if the files that `stats` sums up cannot be served together, though each alone can. */
sf_result sf_parser_check_total(const sf_schema *schema, const sf_format_spec *spec,
                                const sf_parse_stats *stats, sf_error *error);
