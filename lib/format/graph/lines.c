#include "format/graph/lines.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>

#include "format/graph/cells.h"

#define CHOOSE_COLUMNS                                                                             \
    "; the edge type's \"columns\" can skip columns, as in [\"source\", \"target\", \"...\"]"

static sf_result read_id(sf_line cell, uint64_t *id, sf_error *why)
{
    sf_number parsed = sf_parse_whole(cell.start, cell.end, '.', DBL_MANT_DIG, id);
    if (SF_LIKELY(parsed == SF_NUMBER_OK))
        return SF_OK;
    const char *cause = "";
    if (parsed == SF_NUMBER_ROUNDED)
        cause = "; it was rounded on its way: export the column as whole numbers";
    else if (cell.start < cell.end && (unsigned char)*cell.start >= 'A')
        cause = "; nodes that have names must be numbered first";
    return sf_fail(why, SF_DATA, "'%.*s' is not an id (a whole number of 64 bits)%s",
                   SF_SHOWN(cell), cause);
}

/* For an id of a line that is known to be good. */
static inline sf_result count_wrapped(const sf_record_writer *writer, size_t field, sf_line cell,
                                      sf_error *why)
{
    if (SF_UNLIKELY(sf_is_negative_id(cell.start, cell.end)) &&
        !sf_parse_stats_add_values(writer->stats, field, (sf_value_stats){.wrapped = 1}))
        return sf_fail_memory(why);
    return SF_OK;
}

/* ---- Edges ---- */

typedef struct {
    sf_line source, target;
    sf_line weight; /* NULL if it has none */
} edge_cells;

/* `start` is where the line was before it was trimmed. */
static sf_result split_by_position(const char *start, sf_line line, edge_cells *edge, sf_error *why)
{
    const char *tab = memchr(line.start, '\t', (size_t)(line.end - line.start));
    if (tab && (*start == '\t' || tab[1] == '\t'))
        return sf_fail(why, SF_DATA, "a cell between tabs is empty, and columns go by position");
    sf_line attributes = line.end[-1] == '}' ? sf_take_attributes(&line) : (sf_line){0};
    sf_tokenizer cells = sf_tokenizer_of(line);
    if (!sf_tokenizer_next(&cells, &edge->source) || !sf_tokenizer_next(&cells, &edge->target))
        return sf_fail(why, SF_DATA, "an edge is two ids, between tabs, spaces or commas");
    if (attributes.start != attributes.end)
        edge->weight = attributes;
    else
        sf_tokenizer_next(&cells, &edge->weight);
    return cells.ended
               ? SF_OK
               : sf_fail(why, SF_DATA, "there is more than two ids and a weight" CHOOSE_COLUMNS);
}

/* Commas in the rest of a line separate nothing, if spaces have separated the named cells. */
static sf_tokenizer tokenizer_of_columns(const sf_edge_columns *columns, const char *start,
                                         sf_line line)
{
    sf_tokenizer cells = sf_tokenizer_of_table(start, line), words = {.rest = line};
    sf_line word;
    if (cells.delimiter != ',' || !columns->has_rest)
        return cells;
    for (uint32_t i = 0; i < columns->count; i++)
        if (!sf_tokenizer_next(&words, &word) || sf_line_has(word, ','))
            return cells;
    return (sf_tokenizer){.rest = line};
}

static sf_result split_by_columns(const sf_edge_columns *columns, const char *start, sf_line line,
                                  edge_cells *edge, sf_error *why)
{
    sf_line attributes = sf_take_attributes(&line), cell;
    sf_tokenizer cells = tokenizer_of_columns(columns, start, line);
    uint32_t count = 0;
    for (; sf_tokenizer_next(&cells, &cell); count++) {
        if (count == columns->source)
            edge->source = cell;
        else if (count == columns->target)
            edge->target = cell;
        else if (count == columns->weight && cell.start < cell.end)
            edge->weight = cell;
    }
    if (attributes.start < attributes.end && count++ == columns->weight)
        edge->weight = attributes;
    /* Empty cells have been trimmed off the end. Between spaces, a missing one shifts the others.
     */
    bool is_short = !cells.delimiter && count + (count == columns->weight) < columns->count;
    if (!edge->source.start || !edge->target.start || is_short ||
        (count > columns->count && !columns->has_rest))
        return sf_fail(why, SF_DATA,
                       "the line has %" PRIu32 " cells, and \"columns\" names %" PRIu32 "%s", count,
                       columns->count,
                       count > columns->count ? "; a last name of \"...\" takes the rest" : "");
    return SF_OK;
}

/* The value of 'weight' among networkx's attributes, or NULL. NumPy 2 prints np.float64(2.0). */
static sf_line weight_among(sf_line attributes)
{
    size_t bytes = (size_t)(attributes.end - attributes.start), key_bytes = strlen("'weight':");
    const char *key = memmem(attributes.start, bytes, "'weight':", key_bytes);
    if (!key && !(key = memmem(attributes.start, bytes, "\"weight\":", key_bytes)))
        return (sf_line){0};
    const char *start = key + key_bytes, *end = start;
    for (; *end != ',' && *end != '}' && *end != ')'; end++)
        start = *end == '(' ? end + 1 : start;
    return sf_line_trim(start, end);
}

static sf_result read_weight(sf_line cell, float *weight, sf_error *why)
{
    *weight = 1;
    if (cell.start < cell.end && *cell.start == '{' && cell.end[-1] == '}')
        cell = weight_among(cell);
    if (!cell.start ||
        (sf_parse_float(cell.start, cell.end, weight) == SF_NUMBER_OK && *weight >= 0))
        return SF_OK;
    return sf_fail(why, SF_DATA,
                   "'%.*s' is not a weight: a number from 0, with a decimal point" CHOOSE_COLUMNS,
                   SF_SHOWN(cell));
}

static sf_result read_edge(const sf_record_writer *writer, const sf_graph_format_spec *spec,
                           const edge_cells *edge, const sf_reservation *reserved, sf_error *why)
{
    SF_TRY(read_id(edge->source, &reserved->ids[0], why));
    SF_TRY(read_id(edge->target, &reserved->ids[1], why));
    SF_TRY(read_weight(edge->weight, reserved->floats, why));
    reserved->lengths[SF_ENDS_FIELD] = 2;
    reserved->lengths[writer->input_schema->fields[SF_IDS]] = spec->keeps_weights;
    *reserved->totals = (sf_totals){{2, spec->keeps_weights}};
    SF_TRY(count_wrapped(writer, SF_ENDS_FIELD, edge->source, why));
    return count_wrapped(writer, SF_ENDS_FIELD, edge->target, why);
}

/* ---- Nodes ---- */

/* With `positions` NULL, only counts each field's values. */
static sf_result read_features(const sf_record_writer *writer, sf_tokenizer words,
                               const sf_reservation *reserved, sf_span *positions, sf_error *why)
{
    for (sf_line word, value; sf_tokenizer_next(&words, &word);) {
        const char *colon = memrchr(word.start, ':', (size_t)(word.end - word.start));
        char name[SF_MAX_NAME + 1];
        if (!colon)
            return sf_fail(why, SF_DATA, "'%.*s' is not slot:value,value...", SF_SHOWN(word));
        snprintf(name, sizeof name, "%.*s", (int)(colon - word.start), word.start);
        const sf_slot *slot = sf_schema_find(writer->input_schema, name);
        writer->stats->unknown_tokens += !slot && positions;
        sf_tokenizer values = {
            .rest = {colon + 1, word.end}, .delimiter = ',', .ended = colon + 1 == word.end};
        while (slot && sf_tokenizer_next(&values, &value)) {
            uint64_t id;
            SF_TRY(read_id(value, &id, why));
            if (positions) {
                reserved->ids[positions[slot->field].length++] = id;
                SF_TRY(count_wrapped(writer, slot->field, value, why));
            } else {
                reserved->lengths[slot->field]++;
            }
        }
    }
    return SF_OK;
}

static sf_result read_node(const sf_record_writer *writer, const sf_graph_format_spec *spec,
                           sf_line line, const sf_reservation *reserved, sf_error *why)
{
    sf_tokenizer words =
        sf_line_has(line, ':') ? (sf_tokenizer){.rest = line} : sf_tokenizer_of(line);
    sf_line type, id;
    if (!sf_tokenizer_next(&words, &type) || !sf_tokenizer_next(&words, &id))
        return sf_fail(why, SF_DATA, "a node is a type and an id, between tabs or spaces");
    SF_TRY(read_id(id, &reserved->ids[0], why));
    size_t number = 0, bytes = (size_t)(type.end - type.start);
    for (char **name = spec->node_types.at;
         strlen(name[number]) != bytes || memcmp(name[number], type.start, bytes) != 0;)
        if (++number == spec->node_types.count)
            return sf_fail(why, SF_DATA, "no edge type has nodes of the type '%.*s'",
                           SF_SHOWN(type));
    reserved->ids[1] = reserved->ids[0];
    reserved->ids[2] = number;
    reserved->lengths[SF_ENDS_FIELD] = 2;
    reserved->lengths[SF_TYPE_FIELD] = 1;
    SF_TRY(read_features(writer, words, reserved, NULL, why));
    uint32_t total = 0;
    for (uint32_t field = 0; field < writer->input_schema->fields[SF_IDS]; field++) {
        writer->spans[field].length = total;
        total += reserved->lengths[field];
    }
    *reserved->totals = (sf_totals){{total}};
    SF_TRY(count_wrapped(writer, SF_ENDS_FIELD, id, why));
    return read_features(writer, words, reserved, writer->spans, why);
}

/* ---- Lines ---- */

/* `columns` is NULL for a node. `start` is where the line was before it was trimmed. */
static sf_result read_line(const sf_record_writer *writer, const sf_graph_format_spec *spec,
                           const sf_edge_columns *columns, const char *start, sf_line line,
                           const sf_reservation *reserved, sf_error *why)
{
    memset(reserved->lengths, 0, writer->input_schema->field_count * sizeof *reserved->lengths);
    if (sf_line_has(line, '\r'))
        return sf_fail(why, SF_DATA, "%s", sf_stray_return);
    if (*line.start == '%' && sf_graph_line_is_matrix_market(line))
        return sf_refuse_matrix_market(line, why);
    if (!columns)
        return read_node(writer, spec, line, reserved, why);
    edge_cells edge = {0};
    SF_TRY(columns->count ? split_by_columns(columns, start, line, &edge, why)
                          : split_by_position(start, line, &edge, why));
    return read_edge(writer, spec, &edge, reserved, why);
}

static bool reject(sf_record_writer *writer, sf_line line, const sf_error *why)
{
    sf_error reason;
    sf_error_set(&reason, SF_DATA, "%s (line: '%.*s')",
                 sf_line_has(line, '\0') ? "the file is UTF-16 or binary: save it as UTF-8"
                                         : why->message,
                 SF_SHOWN(line));
    return sf_parse_stats_reject(writer->stats, writer->stats->lines, reason.message);
}

/* False if memory ran out. */
static bool take_record(sf_record_writer *writer, const sf_graph_format_spec *spec,
                        const sf_edge_columns *columns, const char *start, sf_line line)
{
    sf_reservation reserved;
    sf_error why;
    if (!sf_record_writer_reserve(writer, 1, (size_t)(line.end - line.start) + 2, 0, &reserved))
        return false;
    sf_result result = read_line(writer, spec, columns, start, line, &reserved, &why);
    if (result == SF_OK)
        return sf_record_writer_keep(writer, &reserved, 1, &writer->stats->lines);
    return result == SF_DATA && reject(writer, line, &why);
}

/* A bad line is no failure, but a file whose columns are in doubt is. */
static sf_result parse(sf_parser *parser, const sf_file_split *split, sf_error *error)
{
    const sf_graph_format_spec *spec = parser->spec->options;
    sf_record_writer *writer = &parser->writer;
    sf_chunk chunk = split->chunk;
    size_t pattern = split->pattern;
    sf_parse_stats *stats = writer->stats;
    const sf_edge_columns *columns =
        pattern < spec->edge_patterns ? &spec->columns.at[pattern] : NULL;
    sf_graph_header file_header = {0};
    if (split->is_first &&
        sf_graph_header_read(chunk, columns, spec->keeps_weights, &file_header, error) != SF_OK) {
        stats->fatal_line = file_header.line;
        return error->result;
    }
    for (const char *at = chunk.text;
         at < chunk.text + chunk.bytes && !sf_record_writer_stops_at(writer, at);) {
        const char *start = at;
        sf_line line = sf_line_take(&at);
        stats->lines++;
        if (sf_graph_line_is_blank(line))
            stats->blank++;
        else if (start < chunk.text + file_header.bytes ||
                 (*line.start < '0' && sf_graph_line_is_comment(line)))
            stats->headers++;
        else if (!take_record(writer, spec, columns, start, line))
            return sf_fail_memory(error);
    }
    return SF_OK;
}

const sf_format_ops sf_format_graph = {
    .name = "graph",
    .stored_id = 9,
    .count_splits = sf_lines_count_splits,
    .read_split = sf_lines_read_split,
    .parse = parse,
};
