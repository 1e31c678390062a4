#include "format/parser.h"

#include <stdlib.h>

#include "format/first_bytes.h"
#include "format/lines.h"

/* A cell batch has cells for each input column, and the assembler has values for each binding. */
size_t sf_parser_bytes(const sf_schema *schema, const sf_format_spec *spec)
{
    const sf_mapping *mapping = spec->mapping;
    size_t columns = mapping ? mapping->input_columns.count + 2 * mapping->bindings.count : 0;
    return schema->slots.count * 128 + columns * SF_CELL_BATCH_ROWS * sizeof(sf_cell);
}

static bool init(sf_parser *parser, const sf_schema *schema, sf_growth_hook *growth_hook)
{
    const sf_format_spec *spec = parser->spec;
    const sf_format_ops *format = sf_format_of(spec);
    if (!sf_record_writer_init(&parser->writer, schema, &spec->stages, growth_hook))
        return false;
    if (spec->mapping) {
        bool is_grid = format->flags & SF_FORMAT_GRID;
        parser->cells = sf_cell_batch_new(spec->mapping, &parser->writer, parser->simd, is_grid);
        if (!parser->cells || !(parser->assembler = sf_record_assembler_new(parser->cells)))
            return false;
    }
    return !format->parser_init || format->parser_init(parser);
}

sf_parser *sf_parser_new(const sf_schema *schema, const sf_format_spec *spec,
                         sf_growth_hook *growth_hook)
{
    if (growth_hook && !growth_hook->charge(growth_hook, sf_parser_bytes(schema, spec)))
        return NULL;
    sf_parser *parser = malloc(sizeof *parser);
    if (!parser)
        return NULL;
    *parser = (sf_parser){.spec = spec, .simd = spec->simd ? spec->simd : sf_simd_select(false)};
    if (init(parser, schema, growth_hook))
        return parser;
    sf_parser_free(parser);
    return NULL;
}

void sf_parser_free(sf_parser *parser)
{
    if (!parser)
        return;
    if (parser->state)
        sf_format_of(parser->spec)->parser_free(parser);
    sf_record_assembler_free(parser->assembler);
    sf_cell_batch_free(parser->cells);
    sf_record_writer_free(&parser->writer);
    free(parser);
}

/* A format that reads a header has checked them there. */
static sf_result check_first_bytes(const sf_parser *parser, sf_chunk first, sf_error *error)
{
    const sf_format_ops *format = sf_format_of(parser->spec);
    if (format->read_header || sf_check_first_bytes(first, !format->framing, error) == SF_OK)
        return SF_OK;
    parser->writer.stats->fatal_line = 1;
    return error->result;
}

sf_result sf_parser_run(sf_parser *parser, sf_file_split *split, size_t block_bytes,
                        sf_builder *builder, sf_parse_stats *stats, sf_error *error)
{
    const sf_format_ops *format = sf_format_of(parser->spec);
    sf_record_writer *writer = &parser->writer;
    sf_chunk chunk = split->chunk;
    writer->omits_texts = parser->spec->omits_texts;
    writer->builder = builder;
    writer->block_bytes = block_bytes;
    writer->stats = stats;
    writer->sample = split->sample;
    writer->is_full = false;
    writer->rest = NULL;
    writer->skip = split->skip;
    if (parser->cells)
        parser->cells->text = chunk.text - 1; /* so that the first token has a byte before it */
    if (split->is_first)
        SF_TRY(check_first_bytes(parser, chunk, error));
    SF_TRY(format->parse(parser, split, error));
    if (parser->assembler && !sf_record_assembler_finish(parser->assembler))
        return sf_fail_memory(error);

    size_t taken = writer->rest ? (size_t)(writer->rest - chunk.text) : chunk.bytes;
    if (!(format->flags & SF_FORMAT_COUNTS_BYTES))
        stats->bytes += taken;
    split->chunk = (sf_chunk){chunk.text + taken, chunk.bytes - taken};
    split->sample = writer->sample;
    split->skip = writer->skip;
    split->header_bytes = 0;
    split->is_first = false;
    return SF_OK;
}

sf_framing sf_parser_framing(const sf_schema *schema, const sf_format_spec *spec)
{
    const sf_format_ops *format = sf_format_of(spec);
    if (!format->framing)
        return (sf_framing){0};
    return format->framing(spec, sf_stages_input_schema(&spec->stages, schema));
}

uint64_t sf_parser_count(const sf_schema *schema, const sf_format_spec *spec,
                         const sf_file_split *split)
{
    const sf_format_ops *format = sf_format_of(spec);
    if (format->count_records)
        return format->count_records(spec, split);
    sf_framing framing = sf_parser_framing(schema, spec);
    if (!framing.whole)
        return sf_lines_count(split->chunk);
    uint64_t records = 0;
    framing.whole(framing.context, split->chunk.text, split->chunk.bytes, &records);
    return records;
}

sf_result sf_parser_check_total(const sf_schema *schema, const sf_format_spec *spec,
                                const sf_parse_stats *stats, sf_error *error)
{
    if (!spec->mapping)
        return SF_OK;
    const sf_schema *input_schema = sf_stages_input_schema(&spec->stages, schema);
    return sf_mapping_check_units(spec->mapping, input_schema, stats, error);
}
