/* TFRecord files of tf.Example or tf.SequenceExample. A feature is an input column. One thread
 * follows a file's lengths, and any thread verifies and decodes the records. */
#include <float.h>
#include <inttypes.h>
#include <stdlib.h>

#include "format/first_bytes.h"
#include "format/format.h"
#include "format/tfrecord/example.h"
#include "format/tfrecord/record.h"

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

/* ---- One record into one row ---- */

typedef enum {
    ADDED,
    MALFORMED,
    OTHER_TYPE, /* than the column has so far in the cell batch */
    IN_BOTH,    /* the context and the feature lists */
} outcome;

typedef struct {
    sf_cell_batch *batch;
    size_t row;
    bool *is_list;         /* by input column: where its cells in this row came from */
    uint32_t input_column; /* the last */
    uint64_t unknown;      /* features that no slot reads */
} row_decoder;

static bool has_values(const sf_cell_batch_column *column)
{
    for (size_t i = 0; column->has_gaps && i < column->cells.count; i++)
        if (!column->gaps.at[i])
            return true;
    return !column->has_gaps && column->cells.count;
}

/* Once a column has a gap, `gaps` has an item for each cell. A gap is also an empty token, so it
 * stays one whatever type the column turns out to have. */
static bool mark_gaps(sf_cell_batch_column *column, bool last_is_gap)
{
    if (!sf_vec_reserve(&column->gaps, column->cells.count - column->gaps.count))
        return false;
    column->has_gaps = true;
    for (size_t i = column->gaps.count; i < column->cells.count; i++) {
        sf_token token = column->cells.at[i].token;
        column->gaps.at[i] = column->type == SF_TOKENS && token.after - token.before == 1;
    }
    column->gaps.count = column->cells.count;
    if (last_is_gap)
        column->gaps.at[column->gaps.count - 1] = true;
    return true;
}

static bool has_empty_token(const sf_cell *cells, size_t count)
{
    bool found = false;
    for (size_t i = 0; i < count; i++)
        found |= cells[i].token.after - cells[i].token.before == 1;
    return found;
}

/* A step of a list that has no values keeps its place as a gap, or a paired list would shift. */
static outcome add_values(row_decoder *self, sf_line feature, bool is_step)
{
    sf_cell_batch_column *column = &self->batch->columns[self->input_column];
    if (!sf_vec_reserve(&column->cells, (size_t)(feature.end - feature.start) + SF_VECTOR_SLACK)) {
        self->batch->failed = true;
        return ADDED;
    }
    sf_cell *cells = column->cells.at + column->cells.count;
    sf_cell_type type = column->type;
    size_t count;
    if (!sf_feature_decode(feature, self->batch->text, &type, cells, &count))
        return MALFORMED;
    bool has_empty = type == SF_TOKENS && has_empty_token(cells, count);
    if (has_empty && count == 1) /* an empty string alone is missing, and no list */
        count = 0;
    if (count && type != column->type) {
        if (has_values(column))
            return OTHER_TYPE;
        column->type = type;
        column->exact_bits = type == SF_REALS ? FLT_MANT_DIG : 0;
    }
    bool is_gap = is_step && !count;
    if (is_gap)
        cells[count++].token = (sf_token){0, 1};
    column->cells.count += count;
    column->counts[self->row] += (uint32_t)count;
    if (SF_UNLIKELY(count && (is_gap || has_empty || column->has_gaps)))
        self->batch->failed |= !mark_gaps(column, is_gap);
    return ADDED;
}

static void drop_cells(sf_cell_batch_column *column, size_t row)
{
    column->cells.count -= column->counts[row];
    column->gaps.count = sf_min(column->gaps.count, column->cells.count);
    column->counts[row] = 0;
}

static outcome add_feature(row_decoder *self, sf_named_feature feature)
{
    sf_cell_batch_column *column = &self->batch->columns[self->input_column];
    if (SF_UNLIKELY(column->counts[self->row])) {
        if (self->is_list[self->input_column] != feature.is_list)
            return IN_BOTH;
        drop_cells(column, self->row); /* in a protobuf map, a key's last entry wins */
    }
    self->is_list[self->input_column] = feature.is_list;
    if (!feature.is_list)
        return add_values(self, feature.value, false);
    outcome result = ADDED;
    for (sf_line step; result == ADDED && sf_feature_list_next(&feature.value, &step);)
        result = add_values(self, step, true);
    return feature.value.start ? result : MALFORMED;
}

static outcome add_example(row_decoder *self, sf_line data)
{
    sf_example example = {.rest = data};
    self->unknown = 0;
    for (sf_named_feature feature; sf_example_next(&example, &feature);) {
        size_t bytes = (size_t)(feature.name.end - feature.name.start);
        self->input_column =
            bytes ? sf_mapping_find_token(self->batch->mapping, feature.name.start, bytes)
                  : SF_NOWHERE;
        self->unknown += self->input_column == SF_NOWHERE;
        outcome result = self->input_column == SF_NOWHERE ? ADDED : add_feature(self, feature);
        if (result != ADDED)
            return result;
    }
    return example.rest.start ? ADDED : MALFORMED;
}

/* A cell batch has one type for each column, so a record with another starts the next batch. */
static void move_to_new_batch(row_decoder *self, sf_record_assembler *assembler)
{
    sf_cell_batch *batch = self->batch;
    for (size_t i = 0; i < batch->mapping->input_columns.count; i++)
        drop_cells(&batch->columns[i], self->row);
    batch->rows--;
    bool has_failed = !sf_record_assembler_finish(assembler);
    self->row = sf_record_assembler_add_row(assembler, (sf_line){0});
    batch->failed = has_failed;
}

static void add_record(sf_parser *parser, sf_line data)
{
    sf_cell_batch *batch = parser->cells;
    row_decoder self = {.batch = batch,
                        .row = sf_record_assembler_add_row(parser->assembler, (sf_line){0}),
                        .is_list = parser->state};
    if (!sf_tfrecord_data_is_sound(data)) {
        sf_cell_batch_reject(batch, self.row, "the record is damaged: its checksum is wrong");
        return;
    }
    *(char *)data.end = '\n'; /* the checksum could pass for more digits of the last token */
    outcome result = add_example(&self, data);
    if (result == OTHER_TYPE && self.row > 0) {
        move_to_new_batch(&self, parser->assembler);
        result = add_example(&self, data);
    }
    if (result == ADDED)
        parser->writer.stats->unknown_tokens += self.unknown;
    else if (result == MALFORMED)
        sf_cell_batch_reject(batch, self.row, "the record is not a tf.Example or SequenceExample");
    else
        sf_cell_batch_reject(batch, self.row, "feature '%s': %s",
                             batch->mapping->input_columns.at[self.input_column].name,
                             result == IN_BOTH ? "it is in both the context and the feature lists"
                                               : "its steps differ in type");
}

static sf_result parse(sf_parser *parser, const sf_file_split *split, sf_error *error)
{
    sf_record_writer *writer = &parser->writer;
    const char *at = split->chunk.text, *end = at + split->chunk.bytes;
    sf_line data;
    while (!parser->cells->failed && sf_tfrecord_data(at, end, &data) &&
           !sf_record_writer_stops_at(writer, at)) {
        writer->stats->lines++;
        if (sf_record_writer_wants(writer))
            add_record(parser, data);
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
    return sf_mapping_add(mapping, ref.name, 0, column, error);
}

static sf_framing framing(const sf_format_spec *spec, const sf_schema *input_schema)
{
    return sf_tfrecord_framing;
}

static bool parser_init(sf_parser *parser)
{
    parser->state = calloc(parser->spec->mapping->input_columns.count, sizeof(bool));
    return parser->state != NULL;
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
    .parser_init = parser_init,
    .parser_free = parser_free,
    .parse = parse,
};
