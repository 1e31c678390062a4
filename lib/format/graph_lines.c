#include "format/graph_lines.h"

#include <stdio.h>
#include <strings.h>

#include "format/lines.h"
#include "format/number.h"

#define MATRIX_MARKET "%%MatrixMarket"
#define SHOWN(text) (int)sf_min((size_t)((text).end - (text).start), 80), (text).start

enum {
    MOST_HEADINGS = 2 /* a title and a header */
};

/* ---- Cells ---- */

typedef struct {
    sf_line rest;
    char comma; /* or NUL, for cells between white space */
    bool ended;
} cutter;

static bool has(sf_line text, char wanted)
{
    return memchr(text.start, wanted, (size_t)(text.end - text.start)) != NULL;
}

static bool take_cell(cutter *self, sf_line *cell)
{
    const char *at = self->rest.start, *end = self->rest.end;
    if (self->ended)
        return false;
    while (at < end && (self->comma ? *at != self->comma : !sf_is_space(*at)))
        at++;
    *cell = sf_line_trim(self->rest.start, at);
    if (cell->end - cell->start >= 2 && *cell->start == '"' && cell->end[-1] == '"')
        *cell = sf_line_trim(cell->start + 1, cell->end - 1);
    self->ended = at == end;
    self->rest = sf_line_trim(at + !self->ended, end);
    return true;
}

/* A tab makes commas a part of the cells, so that a decimal comma is not taken for a column. */
static cutter cut_edge(sf_line line)
{
    char comma = has(line, ',') && !has(line, '\t') ? ',' : '\0';
    while (line.end > line.start && (line.end[-1] == comma || sf_is_space(line.end[-1])) && comma)
        line.end--;
    return (cutter){line, comma, line.start == line.end};
}

static bool is_named(sf_line text, const char *name)
{
    size_t bytes = (size_t)(text.end - text.start);
    return strlen(name) == bytes && strncasecmp(text.start, name, bytes) == 0;
}

static sf_result read_id(sf_line cell, uint64_t *id, sf_error *why)
{
    if (sf_parse_id(cell.start, cell.end, id) == SF_NUMBER_OK ||
        sf_parse_id(cell.start, sf_before_zero_fraction(cell.start, cell.end, '.'), id) ==
            SF_NUMBER_OK)
        return SF_OK;
    return sf_fail(why, SF_DATA, "'%.*s' is not an id (a whole number of 64 bits)", SHOWN(cell));
}

/* ---- Edges ---- */

static sf_result read_edge(const sf_intake *intake, const sf_graph_grammar *grammar, sf_line line,
                           const sf_draft *draft, sf_error *why)
{
    cutter cells = cut_edge(line);
    sf_line source, target, weight;
    if (!take_cell(&cells, &source) || !take_cell(&cells, &target))
        return sf_fail(why, SF_DATA, "an edge is two ids, between tabs, spaces or commas");
    SF_TRY(read_id(source, &draft->ids[0], why));
    SF_TRY(read_id(target, &draft->ids[1], why));
    draft->floats[0] = 1;
    if (take_cell(&cells, &weight) &&
        (sf_parse_float(weight.start, weight.end, draft->floats) != SF_NUMBER_OK ||
         !(draft->floats[0] >= 0)))
        return sf_fail(why, SF_DATA,
                       "'%.*s' is not a weight: a number from 0, with a decimal point",
                       SHOWN(weight));
    if (!cells.ended)
        return sf_fail(why, SF_DATA, "there is more than two ids and a weight");
    draft->lengths[SF_ENDS_FIELD] = 2;
    draft->lengths[intake->written->fields[SF_IDS]] = grammar->keeps_weights;
    *draft->totals = (sf_totals){{2, grammar->keeps_weights}};
    return SF_OK;
}

/* ---- Nodes ---- */

/* With `places` NULL it only counts each field's values. */
static sf_result read_features(const sf_intake *intake, cutter words, const sf_draft *draft,
                               sf_span *places, sf_error *why)
{
    for (sf_line word, value; take_cell(&words, &word);) {
        const char *colon = memrchr(word.start, ':', (size_t)(word.end - word.start));
        char name[SF_MAX_NAME + 1];
        if (!colon)
            return sf_fail(why, SF_DATA, "'%.*s' is not slot:value,value...", SHOWN(word));
        snprintf(name, sizeof name, "%.*s", (int)(colon - word.start), word.start);
        const sf_slot *slot = sf_schema_find(intake->written, name);
        intake->tally->strangers += !slot && places;
        cutter values = {{colon + 1, word.end}, ',', colon + 1 == word.end};
        while (slot && take_cell(&values, &value)) {
            uint64_t id;
            SF_TRY(read_id(value, &id, why));
            if (places)
                draft->ids[places[slot->field].length++] = id;
            else
                draft->lengths[slot->field]++;
        }
    }
    return SF_OK;
}

static sf_result read_node(const sf_intake *intake, const sf_graph_grammar *grammar, sf_line line,
                           const sf_draft *draft, sf_error *why)
{
    cutter words = has(line, ':') ? (cutter){line} : cut_edge(line);
    sf_line type, id;
    if (!take_cell(&words, &type) || !take_cell(&words, &id))
        return sf_fail(why, SF_DATA, "a node is a type and an id, between tabs or spaces");
    SF_TRY(read_id(id, &draft->ids[0], why));
    size_t number = 0, bytes = (size_t)(type.end - type.start);
    for (char **name = grammar->node_types.at;
         strlen(name[number]) != bytes || memcmp(name[number], type.start, bytes) != 0;)
        if (++number == grammar->node_types.count)
            return sf_fail(why, SF_DATA, "no edge type has nodes of the type '%.*s'", SHOWN(type));
    draft->ids[1] = draft->ids[0];
    draft->ids[2] = number;
    draft->lengths[SF_ENDS_FIELD] = 2;
    draft->lengths[SF_TYPE_FIELD] = 1;
    SF_TRY(read_features(intake, words, draft, NULL, why));
    uint32_t total = 0;
    for (uint32_t field = 0; field < intake->written->fields[SF_IDS]; field++) {
        intake->spans[field].length = total;
        total += draft->lengths[field];
    }
    *draft->totals = (sf_totals){{total}};
    return read_features(intake, words, draft, intake->spans, why);
}

/* ---- Lines ---- */

/* Neither of its first cells is a number, and it does not name the columns in another order. */
static bool is_heading(cutter cells, bool of_nodes)
{
    static const char *const later[] = {"target", "dst", "destination", "to", "weight", "id"};
    sf_line cell;
    for (size_t column = 0; column < 2 && take_cell(&cells, &cell); column++) {
        if (sf_parse_float(cell.start, cell.end, &(float){0}) != SF_NUMBER_MALFORMED ||
            (column == 1 && is_named(cell, "weight")) || has(cell, ';') || has(cell, '\0'))
            return false;
        for (size_t i = 0; column == 0 && i < SF_COUNT(later) - !of_nodes; i++)
            if (is_named(cell, later[i]))
                return false;
    }
    return true;
}

/* A spreadsheet's #N/A or #DIV/0! is none. */
static bool is_comment(sf_line line)
{
    if (*line.start != '#' && *line.start != '%')
        return false;
    cutter cells = cut_edge(line);
    sf_line first = line;
    take_cell(&cells, &first);
    bool is_shouted = first.end - first.start > 1 && first.start[1] >= 'A' && first.start[1] <= 'Z';
    return !is_named(first, "#N/A") && !is_named(first, MATRIX_MARKET) &&
           !(is_shouted && strchr("!?", first.end[-1]));
}

/* `start` is where the line was before it was trimmed. */
static sf_result read_line(const sf_intake *intake, const sf_graph_grammar *grammar, bool of_nodes,
                           const char *start, sf_line line, const sf_draft *draft, sf_error *why)
{
    memset(draft->lengths, 0, intake->written->field_count * sizeof *draft->lengths);
    if (has(line, '\r'))
        return sf_fail(why, SF_DATA, "%s", sf_stray_return);
    if (strncasecmp(line.start, MATRIX_MARKET, strlen(MATRIX_MARKET)) == 0)
        return sf_fail(why, SF_DATA,
                       "its line of sizes would be taken for an edge: set \"pipe_command\": "
                       "\"grep -v ^%% | tail -n +2\"");
    if (of_nodes)
        return read_node(intake, grammar, line, draft, why);
    const char *tab = memchr(line.start, '\t', (size_t)(line.end - line.start));
    if (tab && (*start == '\t' || tab[1] == '\t'))
        return sf_fail(why, SF_DATA, "a cell between tabs is empty, and columns go by position");
    return read_edge(intake, grammar, line, draft, why);
}

static bool reject(sf_intake *intake, sf_line line, bool may_be_header, const sf_error *why)
{
    sf_error reason;
    sf_error_set(
        &reason, SF_DATA, "%s%s (line: '%.*s')",
        has(line, '\0') ? "the file is UTF-16 or binary: save it as UTF-8" : why->message,
        may_be_header ? "; the columns are source, target and weight, whatever a header says" : "",
        SHOWN(line));
    return sf_tally_reject(intake->tally, intake->tally->lines, reason.message);
}

bool sf_graph_lines_parse(sf_intake *intake, const sf_graph_grammar *grammar, sf_chunk chunk,
                          size_t pattern, bool is_first)
{
    sf_tally *tally = intake->tally;
    bool of_nodes = pattern >= grammar->edge_patterns;
    size_t headings_left = is_first ? MOST_HEADINGS : 0;
    tally->bytes += chunk.bytes;
    for (const char *at = chunk.text; at < chunk.text + chunk.bytes;) {
        const char *start = at;
        sf_line line = sf_line_take(&at);
        tally->lines++;
        if (line.start == line.end || (*line.start == ',' && cut_edge(line).ended)) {
            tally->blank++;
            continue;
        }
        bool heads = headings_left && *line.start != '%' && is_heading(cut_edge(line), of_nodes) &&
                     is_heading((cutter){line}, of_nodes);
        if ((is_comment(line) || heads) && !has(line, '\r')) {
            headings_left -= !is_comment(line);
            tally->headers++;
            continue;
        }
        sf_draft draft;
        sf_error why;
        if (!sf_intake_draft(intake, 1, (size_t)(line.end - line.start) + 2, 0, &draft))
            return false;
        if (read_line(intake, grammar, of_nodes, start, line, &draft, &why) == SF_OK
                ? !sf_intake_keep(intake, &draft, 1, &tally->lines)
                : !reject(intake, line,
                          headings_left && !of_nodes && (*line.start >= 'A' || *line.start == ','),
                          &why))
            return false;
        headings_left = 0;
    }
    return true;
}
