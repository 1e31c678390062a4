/* MultiSlot text, Paddle's format: for each slot in order, a count and that many values. */
#include "format/lines.h"
#include "format/multislot/fast.h"
#include "format/multislot/grammar.h"

/* Lines are parsed in groups, which fills vectors and shares the cost of starting each loop. A
 * group's tokens still fit the L1 cache. */
enum {
    GROUP_LINES = 32,
    GROUP_BYTES = 4096
};

typedef struct {
    sf_line lines[GROUP_LINES];
    uint64_t numbers[GROUP_LINES];
    size_t count, most;
} group;

/* Returns where the next group starts. */
static const char *take_group(sf_record_writer *writer, const char *at, const char *end,
                              group *next)
{
    next->count = 0;
    for (end = at + sf_min((size_t)(end - at), GROUP_BYTES);
         at < end && next->count < next->most;) {
        sf_line line = next->lines[next->count] = sf_line_take(&at);
        next->numbers[next->count] = ++writer->stats->lines;
        next->count += line.start != line.end && sf_record_writer_wants(writer);
        writer->stats->blank += line.start == line.end;
    }
    return at;
}

/* If the fast parser declines the group, its lines are tried one at a time. */
static bool parse_group(sf_record_writer *writer, sf_multislot_fast *fast, const group *all)
{
    sf_line text = {all->lines[0].start, all->lines[all->count - 1].end};
    size_t bytes = (size_t)(text.end - text.start);
    size_t numbers = sf_min(bytes / 2, sf_line_most_words(text));
    fast = bytes > SF_LONG_LINE ? NULL : fast;
    for (size_t first = 0, count = fast ? all->count : 1; first < all->count;) {
        const sf_line *lines = all->lines + first;
        sf_reservation reserved;
        sf_error why;
        if (!sf_record_writer_reserve(writer, count, numbers, bytes, &reserved))
            return false;
        bool taken = fast && sf_multislot_fast_parse(fast, lines, count, &reserved);
        if (!taken && count > 1) {
            count = 1;
            continue;
        }
        if (taken && !sf_multislot_fast_count_wrapped(fast, lines, count, &reserved, writer->stats))
            return false;
        bool has_negative = false;
        taken = taken || sf_multislot_parse(writer->input_schema, *lines, &reserved, &has_negative,
                                            &why) == SF_OK;
        if (has_negative &&
            !sf_multislot_count_wrapped(writer->input_schema, *lines, writer->stats))
            return false;
        bool is_counted =
            taken ? sf_record_writer_keep(writer, &reserved, count, all->numbers + first)
                  : sf_parse_stats_reject(writer->stats, all->numbers[first], why.message);
        if (!is_counted)
            return false;
        first += count;
    }
    return true;
}

static sf_result parse(sf_parser *parser, const sf_file_split *split, sf_error *error)
{
    sf_record_writer *writer = &parser->writer;
    sf_line rest = sf_lines_of(split->chunk);
    if (parser->cells) {
        for (sf_line line; sf_lines_next(parser, &rest, &line);) {
            sf_lines_add_row(parser, line);
            sf_multislot_tokenize(parser->cells, line);
        }
        return SF_OK;
    }
    group next = {.most = sf_record_writer_group(writer, GROUP_LINES)};
    while (rest.start < rest.end && !sf_record_writer_stops_at(writer, rest.start)) {
        rest.start = take_group(writer, rest.start, rest.end, &next);
        if (next.count && !parse_group(writer, parser->state, &next))
            return sf_fail_memory(error);
    }
    return SF_OK;
}

/* The state is the fast parser, where it can be used. */
static bool parser_init(sf_parser *parser)
{
    if (parser->cells || !sf_multislot_fast_runs_on(parser->simd))
        return true;
    const sf_record_writer *writer = &parser->writer;
    parser->state = sf_multislot_fast_new(writer->input_schema, parser->simd, writer->growth_hook);
    return parser->state != NULL;
}

static void parser_free(sf_parser *parser)
{
    sf_multislot_fast_free(parser->state);
}

static sf_result resolve_column(const void *options, sf_mapping *mapping, sf_column_ref ref,
                                uint32_t *column, sf_error *error)
{
    return sf_mapping_add(mapping, NULL, ref.number, column, error);
}

const sf_format_ops sf_format_multislot = {
    .name = "multislot",
    .stored_id = 0,
    .flags = SF_FORMAT_IN_ORDER,
    .resolve_column = resolve_column,
    .count_splits = sf_lines_count_splits,
    .read_split = sf_lines_read_split,
    .parser_init = parser_init,
    .parser_free = parser_free,
    .parse = parse,
};
