/* The formats name:value and value:name: some bare words, and then such pairs in any order. */
#include <stdlib.h>

#include "format/columns.h"
#include "format/tokens/words.h"

/* Matches a name and its colon against the 16 bytes at a word's start, or at its end. Logs give
 * their names in much the same order on every line, so the next name is predicted from the last,
 * and a lookup is seldom needed. */
typedef struct {
    uint64_t bytes[2], mask[2];
    uint32_t name_bytes;
    uint32_t next; /* the input column that came after this one last time */
} name_pattern;

typedef struct {
    sf_words words;
    name_pattern patterns[]; /* by input column, and then one for a line's start */
} pairs_parser;

static name_pattern pattern_of(sf_input_column column, bool name_first)
{
    name_pattern pattern = {.name_bytes = column.number};
    if (!column.name || column.number >= sizeof pattern.bytes) {
        pattern.bytes[0] = 1; /* under an empty mask, so that nothing matches */
        return pattern;
    }
    size_t at = name_first ? 0 : sizeof pattern.bytes - column.number - 1;
    memset((char *)pattern.bytes + at, ':', column.number + 1);
    memcpy((char *)pattern.bytes + at + !name_first, column.name, column.number);
    memset((char *)pattern.mask + at, 0xFF, column.number + 1);
    return pattern;
}

SF_ALWAYS_INLINE bool matches(const name_pattern *name, const char *text, const uint32_t *position,
                              bool name_first)
{
    uint64_t bytes[2];
    memcpy(bytes, name_first ? text + position[0] + 1 : text + position[1] - sizeof bytes,
           sizeof bytes);
    return !(((bytes[0] & name->mask[0]) ^ name->bytes[0]) |
             ((bytes[1] & name->mask[1]) ^ name->bytes[1]));
}

/* Takes the word at `position`, and those after it that have the same name. Returns where it
 * stopped. */
SF_ALWAYS_INLINE const uint32_t *take_run(sf_cell_batch_column *column, size_t row,
                                          const name_pattern *name, const char *text,
                                          const uint32_t *position, const uint32_t *end,
                                          bool name_first)
{
    sf_cell *first = column->cells.at + column->cells.count, *out = first;
    const sf_cell *full = column->cells.at + column->cells.capacity - SF_VECTOR_SLACK;
    uint32_t named = name->name_bytes + 1;
    do {
        sf_token value = {position[0] + (name_first ? named : 0),
                          position[1] - (name_first ? 0 : named)};
        if (SF_UNLIKELY(value.after - value.before == 1))
            column->has_gaps = true;
        out++->token = value;
    } while (++position < end && matches(name, text, position, name_first) && out < full);
    column->cells.count += (size_t)(out - first);
    column->counts[row] += (uint32_t)(out - first);
    return position;
}

/* Returns whether a slot reads any of the words. */
SF_ALWAYS_INLINE bool take_pairs(pairs_parser *parser, const uint32_t *position, size_t count,
                                 bool name_first)
{
    sf_words *self = &parser->words;
    sf_cell_batch *batch = self->batch;
    const char *text = batch->text;
    name_pattern *patterns = parser->patterns,
                 *start = patterns + batch->mapping->input_columns.count, *last = start;
    size_t row = batch->rows - 1;
    for (const uint32_t *end = position + count; position < end;) {
        uint32_t input_column = last->next;
        if (SF_UNLIKELY(!matches(&patterns[input_column], text, position, name_first))) {
            if ((input_column = sf_words_column_of(self, sf_words_at(self, position))) >=
                SF_NO_PAIR) {
                batch->writer->stats->unknown_tokens += input_column == SF_NOWHERE;
                if (input_column == SF_NO_PAIR && position[0] + 1 < position[1])
                    sf_words_reject(self, sf_words_at(self, position));
                position++;
                continue;
            }
            last->next = input_column;
        }
        sf_cell_batch_column *column = &batch->columns[input_column];
        if (SF_UNLIKELY(!sf_vec_reserve(&column->cells, SF_VECTOR_SLACK + 1)))
            return batch->failed = true;
        last = &patterns[input_column];
        position = take_run(column, row, last, text, position, end, name_first);
    }
    return last != start;
}

SF_TARGET_CLONES static void tokenize(pairs_parser *parser, const uint32_t *positions, size_t count)
{
    const sf_words *words = &parser->words;
    bool is_any_read = words->name_first ? take_pairs(parser, positions, count, true)
                                         : take_pairs(parser, positions, count, false);
    if (!is_any_read && words->bare == words->prefixes)
        sf_cell_batch_reject(words->batch, words->batch->rows - 1,
                             "no token has the name of a slot; check \"from\", and whether "
                             "\"format\" is name:value or value:name");
}

static sf_result parse(sf_parser *parser, const sf_file_split *split, sf_error *error)
{
    pairs_parser *self = parser->state;
    for (sf_line rest = sf_lines_of(split->chunk), line; sf_lines_next(parser, &rest, &line);) {
        size_t count;
        const uint32_t *positions = sf_words_add_row(&self->words, parser, line, &count);
        if (positions)
            tokenize(self, positions, count);
    }
    return SF_OK;
}

static bool init(sf_parser *parser, bool name_first)
{
    const sf_mapping *mapping = parser->spec->mapping;
    size_t columns = mapping->input_columns.count;
    pairs_parser *self = parser->state =
        calloc(1, sizeof *self + (columns + 1) * sizeof(name_pattern));
    if (!self)
        return false;
    self->words = sf_words_of(parser, parser->spec->format->name, name_first, mapping->numbered);
    for (size_t i = 0; i < columns; i++)
        self->patterns[i] = pattern_of(mapping->input_columns.at[i], name_first);
    return true;
}

static bool init_name_value(sf_parser *parser)
{
    return init(parser, true);
}

static bool init_value_name(sf_parser *parser)
{
    return init(parser, false);
}

static void parser_free(sf_parser *parser)
{
    pairs_parser *self = parser->state;
    free(self->words.positions.at);
    free(self);
}

static sf_result resolve_column(const void *options, sf_mapping *mapping, sf_column_ref ref,
                                uint32_t *column, sf_error *error)
{
    if (ref.name && strpbrk(ref.name, ": \t\n\v\f\r"))
        return sf_fail(error, SF_INVALID, "a token's name has no colon or space, as '%s' has",
                       ref.name);
    return sf_resolve_named_column(options, mapping, ref, column, error);
}

const sf_format_ops sf_format_name_value = {
    .name = "name:value",
    .stored_id = 3,
    .resolve_column = resolve_column,
    .count_splits = sf_lines_count_splits,
    .read_split = sf_lines_read_split,
    .parser_init = init_name_value,
    .parser_free = parser_free,
    .parse = parse,
};

const sf_format_ops sf_format_value_name = {
    .name = "value:name",
    .stored_id = 4,
    .resolve_column = resolve_column,
    .count_splits = sf_lines_count_splits,
    .read_split = sf_lines_read_split,
    .parser_init = init_value_name,
    .parser_free = parser_free,
    .parse = parse,
};
