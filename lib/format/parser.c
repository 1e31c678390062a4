#include "format/parser.h"

#include <stdlib.h>

#include "format/binary/binary.h"
#include "format/csv/csv.h"
#include "format/lines.h"
#include "format/parquet/frames.h"
#include "format/plugin/frames.h"
#include "format/tokens/tokens.h"

struct sf_parser {
    sf_format format;
    sf_intake intake;
    const sf_graph_grammar *graph;

    /* As far as the format needs them. */
    sf_multislot_fast *fast;
    sf_sheet *sheet;
    sf_words *words;
    sf_csv_cutter csv;
};

const char *sf_parser_kind(bool portable)
{
    return !portable && sf_multislot_fast_available() ? "avx2" : "portable";
}

static const sf_schema *written_of(const sf_schema *schema, const sf_grammar *grammar)
{
    return grammar->rules.written ? grammar->rules.written : schema;
}

static bool equip(sf_parser *parser, const sf_grammar *grammar)
{
    sf_intake *intake = &parser->intake;
    bool vectors = !grammar->portable && sf_multislot_fast_available();
    if (!(intake->spans = calloc(intake->written->field_count, sizeof(sf_span))) ||
        (intake->written != intake->served &&
         !(intake->scratch = sf_builder_new(intake->written, intake->payer))))
        return false;
    if (!grammar->mapping)
        return grammar->format != SF_MULTISLOT || !vectors ||
               (parser->fast = sf_multislot_fast_new(intake->written, intake->payer));
    if (!(parser->sheet = sf_sheet_new(grammar->mapping, intake, vectors)))
        return false;
    return grammar->format >= SF_CSV ||
           (parser->words = sf_words_new(parser->sheet, grammar->format));
}

/* A sheet keeps a column of cells for each address, and of values for each binding. */
size_t sf_parser_bytes(const sf_schema *schema, const sf_grammar *grammar)
{
    const sf_mapping *mapping = grammar->mapping;
    size_t columns = mapping ? mapping->addresses.count + 2 * mapping->bindings.count : 0;
    return schema->slots.count * 128 + columns * SF_SHEET_ROWS * sizeof(sf_cell);
}

sf_parser *sf_parser_new(const sf_schema *schema, const sf_grammar *grammar, sf_payer *payer)
{
    bool is_paid = !payer || payer->pay(payer, sf_parser_bytes(schema, grammar));
    sf_parser *parser = is_paid ? malloc(sizeof *parser) : NULL;
    if (!parser)
        return NULL;
    *parser = (sf_parser){
        .format = grammar->format,
        .intake = {.rules = &grammar->rules,
                   .written = written_of(schema, grammar),
                   .served = schema,
                   .payer = payer},
        .graph = grammar->graph,
        .csv = {.places.payer = payer, .row.cells.payer = payer},
    };
    if (equip(parser, grammar))
        return parser;
    sf_parser_free(parser);
    return NULL;
}

void sf_parser_free(sf_parser *parser)
{
    if (!parser)
        return;
    sf_multislot_fast_free(parser->fast);
    sf_sheet_free(parser->sheet);
    sf_words_free(parser->words);
    sf_csv_cutter_free(&parser->csv);
    sf_builder_free(parser->intake.scratch);
    free(parser->intake.spans);
    free(parser);
}

static sf_result run_sheet(sf_parser *parser, const sf_passage *passage, sf_error *error)
{
    sf_sheet *sheet = parser->sheet;
    sheet->text = passage->chunk.text - 1; /* so that the first token has a byte before it */
    if (parser->format == SF_PARQUET)
        return sf_slabs_cut(sheet, passage->chunk, error);
    if (parser->format == SF_CSV)
        sf_csv_cut(&parser->csv, sheet, passage->heading, passage->chunk, passage->preface);
    else
        sf_words_cut(parser->words, passage->chunk);
    return sf_sheet_finish(sheet) ? SF_OK : sf_fail_memory(error);
}

static sf_result run_format(sf_parser *parser, const sf_passage *passage, sf_error *error)
{
    sf_intake *intake = &parser->intake;
    sf_chunk chunk = passage->chunk;
    if (parser->sheet)
        return run_sheet(parser, passage, error);
    if (parser->graph)
        return sf_graph_lines_parse(intake, parser->graph, chunk, passage->pattern,
                                    passage->is_first, error);
    if (parser->format == SF_MULTISLOT)
        return sf_lines_parse(intake, parser->fast, chunk) ? SF_OK : sf_fail_memory(error);
    return (parser->format == SF_PLUGIN ? sf_parcels_parse : sf_binary_parse)(intake, chunk, error);
}

sf_result sf_parser_run(sf_parser *parser, sf_passage *passage, size_t block_bytes,
                        sf_builder *builder, sf_tally *tally, sf_error *error)
{
    sf_intake *intake = &parser->intake;
    intake->builder = builder;
    intake->block_bytes = block_bytes;
    intake->tally = tally;
    intake->sample = passage->sample;
    intake->is_full = false;
    intake->rest = NULL;
    intake->skip = passage->skip;
    SF_TRY(run_format(parser, passage, error));

    sf_chunk chunk = passage->chunk;
    size_t taken = intake->rest ? (size_t)(intake->rest - chunk.text) : chunk.bytes;
    if (parser->format != SF_PLUGIN) /* which counts the text that it was given itself */
        tally->bytes += taken;
    passage->chunk = (sf_chunk){chunk.text + taken, chunk.bytes - taken};
    passage->sample = intake->sample;
    passage->skip = intake->skip;
    passage->preface = 0;
    passage->is_first = false;
    return SF_OK;
}

sf_framing sf_parser_framing(const sf_schema *schema, const sf_grammar *grammar)
{
    switch (grammar->format) {
    case SF_MULTISLOT_BINARY:
        return (sf_framing){sf_binary_whole, written_of(schema, grammar), true};
    case SF_PLUGIN: return (sf_framing){sf_parcels_whole, NULL, true, sf_parcels_bookmark};
    case SF_PARQUET: return (sf_framing){sf_slabs_whole, NULL, true};
    case SF_CSV: return (sf_framing){sf_csv_whole, &grammar->mapping->csv};
    default: return (sf_framing){0};
    }
}

uint64_t sf_parser_count(const sf_schema *schema, const sf_grammar *grammar,
                         const sf_passage *passage)
{
    sf_framing framing = sf_parser_framing(schema, grammar);
    uint64_t records = 0;
    if (grammar->format == SF_CSV)
        return sf_csv_count(&grammar->mapping->csv, passage->heading, passage->chunk,
                            passage->preface);
    if (!framing.whole)
        return sf_lines_count(passage->chunk);
    framing.whole(framing.context, passage->chunk.text, passage->chunk.bytes, &records);
    return records;
}

sf_result sf_parser_check_total(const sf_schema *schema, const sf_grammar *grammar,
                                const sf_tally *tally, sf_error *error)
{
    if (!grammar->mapping)
        return SF_OK;
    return sf_mapping_check_units(grammar->mapping, written_of(schema, grammar), tally, error);
}
