/* TFRecord files of tf.Example or tf.SequenceExample. A feature is an input column. One thread
 * follows a file's lengths, and any thread verifies and decodes the records. */
#include <inttypes.h>
#include <stdlib.h>

#include "format/first_bytes.h"
#include "format/format.h"
#include "format/tfrecord/record.h"
#include "format/tfrecord/row.h"

/* ---- Following the lengths ---- */

typedef struct {
    uint64_t records, bytes;
} file_position;

/* Only here are a record's number and offset known, so this is where a file is refused. */
static sf_result check_lengths(sf_format_file *file, sf_file_split *split, bool is_last,
                               sf_error *error)
{
    if (!file->state && !(file->state = calloc(1, sizeof(file_position))))
        return sf_fail_memory(error);
    file_position *position = file->state;
    if (split->is_first) {
        SF_TRY(sf_check_first_bytes(split->chunk, false, error));
        *position = (file_position){0};
    }
    const char *at = split->chunk.text, *end = at + split->chunk.bytes;
    for (sf_line data; sf_tfrecord_data(at, end, &data) && sf_tfrecord_header_is_sound(at);) {
        at = data.end + SF_TFRECORD_TRAILER;
        position->records++;
    }
    position->bytes += (uint64_t)(at - split->chunk.text);
    if (at == end)
        return SF_OK;
    bool is_cut = end - at < SF_TFRECORD_HEADER || sf_tfrecord_header_is_sound(at);
    if (!is_cut && position->records == 0)
        return sf_fail(
            error, SF_DATA,
            "it does not start as a TFRecord file does; an archive that is remote or goes "
            "through a command must be named .gz or .zst");
    return sf_fail(error, SF_DATA, "record %" PRIu64 ", at byte %" PRIu64 ", %s",
                   position->records + 1, position->bytes,
                   is_cut ? "is cut off" : "has a damaged length, so the rest cannot be found");
}

static void close_file(sf_format_file *file)
{
    free(file->state);
}

/* ---- Records ---- */

static sf_result parse(sf_parser *parser, const sf_file_split *split, sf_error *error)
{
    sf_record_writer *writer = &parser->writer;
    const char *at = split->chunk.text, *end = at + split->chunk.bytes;
    sf_line data;
    while (!parser->cells->failed && sf_tfrecord_data(at, end, &data) &&
           !sf_record_writer_stops_at(writer, at)) {
        writer->stats->lines++;
        if (sf_record_writer_wants(writer))
            sf_tfrecord_add_row(parser, data);
        at = data.end + SF_TFRECORD_TRAILER;
    }
    return SF_OK;
}

/* ---- The table ---- */

static sf_result resolve_column(const void *options, sf_mapping *mapping, sf_column_ref ref,
                                uint32_t *column, sf_error *error)
{
    if (!ref.name)
        return sf_fail(error, SF_INVALID, "a feature has a name, and no number");
    return sf_tfrecord_add_column(mapping, ref.name, column, error);
}

static sf_framing framing(const sf_format_spec *spec, const sf_schema *input_schema)
{
    return sf_tfrecord_framing;
}

static void parser_free(sf_parser *parser)
{
    free(parser->state);
}

const sf_format_ops sf_format_tfrecord = {
    .name = "tfrecord",
    .stored_id = 10,
    .resolve_column = resolve_column,
    .framing = framing,
    .read_header = check_lengths,
    .close_file = close_file,
    .parser_init = sf_tfrecord_parser_init,
    .parser_free = parser_free,
    .parse = parse,
};
