#include "format/parser.h"

#include <stdlib.h>

#include "format/binary.h"
#include "format/lines.h"
#include "format/parcels.h"

struct sf_parser {
    sf_format format;
    sf_intake intake;
    sf_multislot_fast *fast; /* or NULL */
};

const char *sf_parser_kind(bool portable)
{
    return !portable && sf_multislot_fast_available() ? "avx2" : "portable";
}

static const sf_schema *written_of(const sf_schema *schema, const sf_grammar *grammar)
{
    return grammar->rules.written ? grammar->rules.written : schema;
}

sf_parser *sf_parser_new(const sf_schema *schema, const sf_grammar *grammar)
{
    sf_parser *parser = malloc(sizeof *parser);
    if (!parser)
        return NULL;
    const sf_schema *written = written_of(schema, grammar);
    bool has_rules = written != schema;
    bool is_fast =
        grammar->format == SF_MULTISLOT && !grammar->portable && sf_multislot_fast_available();
    *parser =
        (sf_parser){grammar->format,
                    {&grammar->rules, written, schema, has_rules ? sf_builder_new(written) : NULL,
                     calloc(written->field_count, sizeof(sf_span))},
                    is_fast ? sf_multislot_fast_new(written) : NULL};
    if (parser->intake.spans && (parser->intake.scratch || !has_rules) &&
        (parser->fast || !is_fast))
        return parser;
    sf_parser_free(parser);
    return NULL;
}

void sf_parser_free(sf_parser *parser)
{
    if (!parser)
        return;
    sf_multislot_fast_free(parser->fast);
    sf_builder_free(parser->intake.scratch);
    free(parser->intake.spans);
    free(parser);
}

sf_result sf_parser_run(sf_parser *parser, sf_chunk chunk, sf_sample sample, sf_builder *builder,
                        sf_tally *tally, sf_error *error)
{
    sf_intake *intake = &parser->intake;
    intake->builder = builder;
    intake->tally = tally;
    intake->sample = sample;
    if (parser->format == SF_MULTISLOT)
        return sf_lines_parse(intake, parser->fast, chunk) ? SF_OK : sf_fail_memory(error);
    return (parser->format == SF_PLUGIN ? sf_parcels_parse : sf_binary_parse)(intake, chunk, error);
}

sf_framing sf_parser_framing(const sf_schema *schema, const sf_grammar *grammar)
{
    if (grammar->format == SF_MULTISLOT)
        return (sf_framing){0};
    return (sf_framing){grammar->format == SF_PLUGIN ? sf_parcels_whole : sf_binary_whole,
                        written_of(schema, grammar)};
}

uint64_t sf_parser_count(sf_framing framing, sf_chunk chunk)
{
    uint64_t records = 0;
    if (!framing.whole)
        return sf_lines_count(chunk);
    framing.whole(framing.schema, chunk.text, chunk.bytes, &records);
    return records;
}
