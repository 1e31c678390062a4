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
    sf_record_writer writer;
    const sf_graph_format_spec *graph;

    /* As far as the format needs them. */
    sf_multislot_fast *fast;
    sf_cell_batch *batch;
    sf_words *words;
    sf_csv_cutter csv;
};

const char *sf_parser_kind(bool portable)
{
    return !portable && sf_multislot_fast_available() ? "avx2" : "portable";
}

static const sf_schema *written_of(const sf_schema *schema, const sf_format_spec *format_spec)
{
    return format_spec->rules.input_schema ? format_spec->rules.input_schema : schema;
}

static bool equip(sf_parser *parser, const sf_format_spec *format_spec)
{
    sf_record_writer *writer = &parser->writer;
    bool vectors = !format_spec->portable && sf_multislot_fast_available();
    if (!(writer->spans = calloc(writer->input_schema->field_count, sizeof(sf_span))) ||
        (writer->input_schema != writer->output_schema &&
         !(writer->scratch = sf_builder_new(writer->input_schema, writer->growth_hook))))
        return false;
    if (!format_spec->mapping)
        return format_spec->format != SF_MULTISLOT || !vectors ||
               (parser->fast = sf_multislot_fast_new(writer->input_schema, writer->growth_hook));
    if (!(parser->batch = sf_cell_batch_new(format_spec->mapping, writer, vectors)))
        return false;
    return format_spec->format >= SF_CSV ||
           (parser->words = sf_words_new(parser->batch, format_spec->format));
}

/* A sheet keeps a column of cells for each address, and of values for each binding. */
size_t sf_parser_bytes(const sf_schema *schema, const sf_format_spec *format_spec)
{
    const sf_mapping *mapping = format_spec->mapping;
    size_t columns = mapping ? mapping->input_columns.count + 2 * mapping->bindings.count : 0;
    return schema->slots.count * 128 + columns * SF_CELL_BATCH_ROWS * sizeof(sf_cell);
}

sf_parser *sf_parser_new(const sf_schema *schema, const sf_format_spec *format_spec,
                         sf_growth_hook *growth_hook)
{
    bool is_paid =
        !growth_hook || growth_hook->charge(growth_hook, sf_parser_bytes(schema, format_spec));
    sf_parser *parser = is_paid ? malloc(sizeof *parser) : NULL;
    if (!parser)
        return NULL;
    *parser = (sf_parser){
        .format = format_spec->format,
        .writer = {.rules = &format_spec->rules,
                   .input_schema = written_of(schema, format_spec),
                   .output_schema = schema,
                   .growth_hook = growth_hook},
        .graph = format_spec->graph,
        .csv = {.places.growth_hook = growth_hook, .row.cells.growth_hook = growth_hook},
    };
    if (equip(parser, format_spec))
        return parser;
    sf_parser_free(parser);
    return NULL;
}

void sf_parser_free(sf_parser *parser)
{
    if (!parser)
        return;
    sf_multislot_fast_free(parser->fast);
    sf_cell_batch_free(parser->batch);
    sf_words_free(parser->words);
    sf_csv_cutter_free(&parser->csv);
    sf_builder_free(parser->writer.scratch);
    free(parser->writer.spans);
    free(parser);
}

static sf_result run_batch(sf_parser *parser, const sf_file_split *split, sf_error *error)
{
    sf_cell_batch *batch = parser->batch;
    batch->text = split->chunk.text - 1; /* so that the first token has a byte before it */
    if (parser->format == SF_PARQUET)
        return sf_column_frames_cut(batch, split->chunk, error);
    if (parser->format == SF_CSV)
        sf_csv_cut(&parser->csv, batch, split->heading, split->chunk, split->preface);
    else
        sf_words_cut(parser->words, split->chunk);
    return sf_cell_batch_finish(batch) ? SF_OK : sf_fail_memory(error);
}

static sf_result run_format(sf_parser *parser, const sf_file_split *split, sf_error *error)
{
    sf_record_writer *writer = &parser->writer;
    sf_chunk chunk = split->chunk;
    if (parser->batch)
        return run_batch(parser, split, error);
    if (parser->graph)
        return sf_graph_lines_parse(writer, parser->graph, chunk, split->pattern, split->is_first,
                                    error);
    if (parser->format == SF_MULTISLOT)
        return sf_lines_parse(writer, parser->fast, chunk) ? SF_OK : sf_fail_memory(error);
    return (parser->format == SF_PLUGIN ? sf_plugin_frames_parse : sf_binary_parse)(writer, chunk,
                                                                                    error);
}

sf_result sf_parser_run(sf_parser *parser, sf_file_split *split, size_t block_bytes,
                        sf_builder *builder, sf_parse_stats *stats, sf_error *error)
{
    sf_record_writer *writer = &parser->writer;
    writer->builder = builder;
    writer->block_bytes = block_bytes;
    writer->stats = stats;
    writer->sample = split->sample;
    writer->is_full = false;
    writer->rest = NULL;
    writer->skip = split->skip;
    SF_TRY(run_format(parser, split, error));

    sf_chunk chunk = split->chunk;
    size_t taken = writer->rest ? (size_t)(writer->rest - chunk.text) : chunk.bytes;
    if (parser->format != SF_PLUGIN) /* which counts the text that it was given itself */
        stats->bytes += taken;
    split->chunk = (sf_chunk){chunk.text + taken, chunk.bytes - taken};
    split->sample = writer->sample;
    split->skip = writer->skip;
    split->preface = 0;
    split->is_first = false;
    return SF_OK;
}

sf_framing sf_parser_framing(const sf_schema *schema, const sf_format_spec *format_spec)
{
    switch (format_spec->format) {
    case SF_MULTISLOT_BINARY:
        return (sf_framing){sf_binary_whole, written_of(schema, format_spec), true};
    case SF_PLUGIN:
        return (sf_framing){sf_plugin_frames_whole, NULL, true, sf_plugin_frames_bookmark};
    case SF_PARQUET: return (sf_framing){sf_column_frames_whole, NULL, true};
    case SF_CSV: return (sf_framing){sf_csv_whole, &format_spec->mapping->csv};
    default: return (sf_framing){0};
    }
}

uint64_t sf_parser_count(const sf_schema *schema, const sf_format_spec *format_spec,
                         const sf_file_split *split)
{
    sf_framing framing = sf_parser_framing(schema, format_spec);
    uint64_t records = 0;
    if (format_spec->format == SF_CSV)
        return sf_csv_count(&format_spec->mapping->csv, split->heading, split->chunk,
                            split->preface);
    if (!framing.whole)
        return sf_lines_count(split->chunk);
    framing.whole(framing.context, split->chunk.text, split->chunk.bytes, &records);
    return records;
}

sf_result sf_parser_check_total(const sf_schema *schema, const sf_format_spec *format_spec,
                                const sf_parse_stats *stats, sf_error *error)
{
    if (!format_spec->mapping)
        return SF_OK;
    return sf_mapping_check_units(format_spec->mapping, written_of(schema, format_spec), stats,
                                  error);
}
