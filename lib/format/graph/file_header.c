#include "format/graph/file_header.h"

#include "base/text.h"
#include "format/graph/column_names.h"

enum {
    MOST_HEADINGS = 2, /* a title and a header */
    SAMPLE_EDGES = 256,
    LEAST_TRIPLES = 8, /* to judge by */
};

typedef struct {
    const char *start; /* before it was trimmed; NULL if there is no such line */
    sf_line text;
    uint64_t number;
} top_line;

typedef struct {
    const char *at, *end;
    uint64_t lines;
    top_line comment; /* the last that was skipped */
} scanner;

/* Moves on to the next line that is neither blank nor a comment. */
static bool take_line(scanner *scan, top_line *line)
{
    while (scan->at < scan->end) {
        *line = (top_line){.start = scan->at, .number = ++scan->lines};
        line->text = sf_line_take(&scan->at);
        if (sf_graph_line_is_blank(line->text))
            continue;
        if (!sf_graph_line_is_comment(line->text))
            return true;
        scan->comment = *line;
    }
    *line = (top_line){0};
    return false;
}

sf_result sf_refuse_matrix_market(sf_line banner, sf_error *error)
{
    bool is_general = memmem(banner.start, (size_t)(banner.end - banner.start), "general", 7);
    return sf_fail(error, SF_DATA,
                   "its line of sizes would be taken for an edge: give the dataset, beside "
                   "\"graph\", \"pipe_command\": \"awk 'NR == 1 {m = /^%%+ *MatrixMarket/} "
                   "m {m = /^%%/ || !NF; next} 1'\"%s",
                   is_general ? ""
                              : "; and as the file lists each edge one way only, give the edge "
                                "type \"symmetric\": true");
}

/* ---- Titles and headers ---- */

static bool starts_with_words(sf_tokenizer cells)
{
    sf_line cell;
    for (size_t column = 0; column < 2 && sf_tokenizer_next(&cells, &cell); column++) {
        bool is_index = column == 0 && cell.start == cell.end; /* pandas gives it no name */
        if (!is_index && sf_parse_float(cell.start, cell.end, &(float){0}) != SF_NUMBER_MALFORMED)
            return false;
    }
    return true;
}

static bool is_heading(top_line line, const sf_edge_columns *columns)
{
    sf_line text = line.text;
    if (sf_line_has(text, ';') || sf_line_has(text, '\0') || sf_line_has(text, '\r') ||
        sf_graph_line_is_matrix_market(text))
        return false;
    sf_line untrimmed = {line.start, text.end};
    if (sf_line_is(untrimmed, ",0,1") || sf_line_is(untrimmed, "\t0\t1"))
        return true; /* of a frame whose columns have no names either */
    sf_tokenizer cells = sf_tokenizer_of(text);
    if (!starts_with_words(cells) || !starts_with_words((sf_tokenizer){.rest = text}))
        return false;
    sf_line cell = text;
    if (!columns) /* a node's type comes first */
        return sf_tokenizer_next(&cells, &cell) && cell.start < cell.end && !sf_line_is(cell, "id");
    cells =
        sf_tokenizer_of_table(line.start, text); /* an edge's first cells may be words to skip */
    for (size_t i = 0; i < columns->count && sf_tokenizer_next(&cells, &cell); i++)
        if (i == columns->source &&
            sf_parse_id(cell.start, cell.end, &(uint64_t){0}) == SF_NUMBER_OK)
            return false;
    return true;
}

static bool has_digit(sf_line text)
{
    for (const char *at = text.start; at < text.end; at++)
        if (*at >= '0' && *at <= '9')
            return true;
    return false;
}

static sf_edge_header header_of(top_line line)
{
    return sf_edge_header_of(sf_tokenizer_of_table(line.start, line.text));
}

/* Whether two lines of words look like two edges. A line of types, as int,int, repeats its word. */
static bool are_alike(top_line first, top_line second)
{
    sf_edge_header above = header_of(first), below = header_of(second);
    size_t bytes = (size_t)(below.names[0].end - below.names[0].start);
    bool repeats = below.count >= 2 &&
                   (size_t)(below.names[1].end - below.names[1].start) == bytes &&
                   memcmp(below.names[0].start, below.names[1].start, bytes) == 0;
    return above.count == below.count && above.delimiter == below.delimiter && !repeats;
}

/* SNAP's files name their columns in a comment. Gives no names unless it is clearly such a one. */
static sf_edge_header header_in_comment(top_line comment)
{
    comment.text =
        sf_line_trim(comment.text.start + strspn(comment.text.start, "#%"), comment.text.end);
    comment.start = comment.text.start;
    sf_edge_header header = header_of(comment);
    return header.known >= 2 && !sf_line_has(comment.text, ':') ? header : (sf_edge_header){0};
}

/* ---- The first edges ---- */

typedef struct {
    size_t count;
    bool is_whole; /* it has three cells, which are these numbers */
    uint64_t numbers[3];
} edge_cells;

static edge_cells cells_of(sf_line line)
{
    edge_cells edge = {.is_whole = true};
    sf_take_attributes(&line);
    sf_tokenizer cells = sf_tokenizer_of(line);
    for (sf_line cell; sf_tokenizer_next(&cells, &cell); edge.count++)
        edge.is_whole &= edge.count < 3 &&
                         sf_parse_whole(cell.start, cell.end, '.', 64, &edge.numbers[edge.count]) ==
                             SF_NUMBER_OK;
    edge.is_whole &= edge.count == 3;
    return edge;
}

/* From 1989 to 2096, in seconds, ms, us or ns since 1970. */
static bool is_time(uint64_t number)
{
    while (number >= 4000000000)
        number /= 1000;
    return number >= 600000000;
}

static size_t count_distinct(const edge_cells *edges, size_t count, size_t column)
{
    size_t distinct = 0;
    for (size_t i = 0, first; i < count; i++) {
        for (first = 0; edges[first].numbers[column] != edges[i].numbers[column];)
            first++;
        distinct += first == i;
    }
    return distinct;
}

/* In head, relation, tail, the outer columns share a range, and the middle has a few small values.
 */
static bool are_triples(edge_cells first, scanner scan)
{
    edge_cells edges[SAMPLE_EDGES] = {first};
    uint64_t most[3] = {0};
    size_t count = 1;
    for (top_line line; count < SAMPLE_EDGES && take_line(&scan, &line);)
        if (!(edges[count++] = cells_of(line.text)).is_whole)
            return false;
    for (size_t i = 0; i < 3 * count; i++)
        most[i % 3] = sf_max(most[i % 3], edges[i / 3].numbers[i % 3]);
    if (count < LEAST_TRIPLES || most[1] > most[2] / 4 || most[0] / 2 > most[2] ||
        most[2] / 2 > most[0])
        return false;
    size_t tails = count_distinct(edges, count, 2);
    return 2 * tails >= count && 2 * count_distinct(edges, count, 1) <= tails;
}

static sf_result refuse_columns(const char *suspicion, const char *columns, sf_error *error)
{
    return sf_fail(error, SF_DATA,
                   "%s: name the edge type's columns, as in \"columns\": %s or [\"source\", "
                   "\"target\", \"weight\"]",
                   suspicion, columns);
}

/* Checks a first edge of three whole numbers, which no header explains. `scan` is past it. */
static sf_result check_numbers(edge_cells first, scanner scan, bool uses_weights, sf_error *error)
{
    top_line next;
    scanner ahead = scan;
    if (first.numbers[0] == first.numbers[1] && take_line(&ahead, &next) &&
        cells_of(next.text).count == 2)
        return sf_fail(error, SF_DATA,
                       "this looks like a matrix's line of sizes: delete it, or if it is an edge, "
                       "give the edge type \"columns\": [\"source\", \"target\", \"weight\"]");
    if (uses_weights && is_time(first.numbers[2]))
        return refuse_columns("the third column looks like a time",
                              "[\"source\", \"target\", \"time\"]", error);
    if (are_triples(first, scan))
        return refuse_columns("the second column looks like a relation",
                              "[\"source\", \"relation\", \"target\"]", error);
    return SF_OK;
}

/* Gives no names if the line is a title. */
static sf_edge_header header_above(top_line heading, size_t columns)
{
    sf_edge_header header = header_of(heading);
    bool is_header =
        header.count >= 2 && !sf_edge_header_is_title(&header, columns) &&
        (header.count == columns || header.known >= 2 || header.kinds[0] == SF_NAMES_TARGET);
    return is_header ? header : (sf_edge_header){0};
}

/* Checks each line from `top` to the first edge, and sets `*best` to the header with the most known
 * names. Words between spaces beside a better header are a title. */
static sf_result check_headings(scanner top, top_line edge, bool uses_weights, sf_edge_header *best,
                                top_line *blamed, sf_error *error)
{
    size_t columns = cells_of(edge.text).count;
    top_line line;
    for (scanner scan = top; take_line(&scan, &line) && line.start < edge.start;) {
        sf_edge_header header = header_above(line, columns);
        if (header.count && header.known >= best->known)
            *best = header;
    }
    while (take_line(&top, &line) && line.start < edge.start) {
        sf_edge_header header = header_above(line, columns);
        *blamed = line;
        if (header.delimiter || header.known == best->known || header.kinds[0] == SF_NAMES_TARGET)
            SF_TRY(sf_edge_header_check(&header, uses_weights, error));
    }
    if (best->known || !top.comment.start)
        return SF_OK;
    sf_edge_header header = header_in_comment(top.comment);
    if (header.count != columns || sf_edge_header_is_title(&header, columns))
        return SF_OK;
    *best = header;
    *blamed = top.comment;
    return sf_edge_header_check(best, uses_weights, error);
}

/* `scan` is past the first edge. Sets `*blamed` to the line that a failure is about. */
static sf_result check_columns(scanner top, top_line edge, scanner scan, bool uses_weights,
                               top_line *blamed, sf_error *error)
{
    sf_edge_header header = {0};
    SF_TRY(check_headings(top, edge, uses_weights, &header, blamed, error));
    edge_cells first = cells_of(edge.text);
    *blamed = edge;
    if (!first.is_whole || header.kinds[2] == SF_NAMES_WEIGHT)
        return SF_OK;
    if (header.count == 2 && first.numbers[0] <= 1) /* as R writes a table */
        return refuse_columns(
            "the header has two names, and the first column looks like a row's number",
            "[\"row\", \"source\", \"target\"]", error);
    bool has_only_unknown_names = !header.kinds[0] && !header.kinds[1] && !header.kinds[2];
    if (header.count == 3 && has_only_unknown_names && header.delimiter)
        return refuse_columns("the header does not show that the first two columns are the nodes",
                              "[\"source\", \"target\", \"skip\"]", error);
    return check_numbers(first, scan, uses_weights, error);
}

static sf_result blame(top_line line, sf_graph_header *file_header, sf_error *error)
{
    sf_error why = *error;
    char message[sizeof why.message], shown[64];
    file_header->line = line.number;
    sf_escape(message, sizeof message, why.message, strlen(why.message));
    sf_escape(shown, sizeof shown, line.text.start, (size_t)(line.text.end - line.text.start));
    return sf_fail(error, SF_DATA, "%s (line: '%s')", message, shown);
}

sf_result sf_graph_header_read(sf_chunk chunk, const sf_edge_columns *columns, bool uses_weights,
                               sf_graph_header *file_header, sf_error *error)
{
    const char *newline = memrchr(chunk.text, '\n', sf_min(chunk.bytes, SF_GRAPH_HEADER_BYTES));
    scanner top = {.at = chunk.text, .end = newline ? newline + 1 : chunk.text}, scan = top;
    top_line line, headings[MOST_HEADINGS] = {0}, blamed = {0};
    size_t count = 0, all_bytes = 0, known_bytes = 0;
    for (; take_line(&scan, &line) && is_heading(line, columns); count++) {
        if (count >= MOST_HEADINGS)
            continue;
        headings[count] = line;
        all_bytes = (size_t)(scan.at - chunk.text);
        if (header_of(line).known && !has_digit(line.text))
            known_bytes = all_bytes;
    }
    /* With no numbers below them, several lines of words may be edges whose ids are words. */
    bool may_be_edges =
        !line.start &&
        (count > MOST_HEADINGS || (count == MOST_HEADINGS && are_alike(headings[0], headings[1])));
    *file_header = (sf_graph_header){.bytes = may_be_edges ? known_bytes : all_bytes};
    if (!line.start || !columns)
        return SF_OK;
    if (sf_graph_line_is_matrix_market(line.text)) {
        sf_refuse_matrix_market(line.text, error);
        return blame(line, file_header, error);
    }
    if (!columns->count && check_columns(top, line, scan, uses_weights, &blamed, error) != SF_OK)
        return blame(blamed, file_header, error);
    return SF_OK;
}
