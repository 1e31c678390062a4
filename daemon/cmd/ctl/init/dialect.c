#include "daemon/cmd/ctl/init/dialect.h"

#include "daemon/cmd/ctl/ctl.h"
#include "format/csv/header.h"

#define ROWS 200 /* that are looked at */

bool next_row(row_reader *self)
{
    while (self->rest.start < self->rest.end) {
        self->line = sf_csv_take(self->csv, &self->rest.start, self->rest.end, true);
        if (sf_csv_is_blank(self->csv, self->line))
            continue;
        exit_unless(sf_csv_split(self->csv, self->line, &self->row));
        return true;
    }
    return false;
}

static bool is_full_width(const row_reader *self)
{
    return !self->row.fault && self->row.cells.count == self->csv->width;
}

static size_t count_cells(const sf_csv_row *row, value_kind least, value_kind most)
{
    size_t count = 0;
    for (size_t i = 0; i < row->cells.count; i++) {
        value_kind kind = value_of(row->cells.at[i], false).kind;
        count += kind >= least && kind <= most;
    }
    return count;
}

/* A spreadsheet pads a title to the table's width. A row that is mostly empty is one only if names
 * follow it, and else a record. */
bool first_row(row_reader *self)
{
    sf_line first = {0};
    size_t width = self->csv->width, fullest = 0;
    for (size_t titles = 0; titles <= SF_MOST_TITLES && next_row(self);) {
        if (!is_full_width(self))
            continue;
        size_t filled = width - count_cells(&self->row, EMPTY, EMPTY);
        bool has_names = count_cells(&self->row, WORD, WORD) == filled;
        if (titles++ && has_names && filled > fullest && 2 * filled > width)
            return true;
        first = first.start ? first : self->line;
        fullest = sf_max(fullest, filled);
        if (filled == width || filled > 2 || value_of(self->row.cells.at[0], false).kind != WORD)
            break;
    }
    self->rest.start = first.start ? first.start : self->rest.end;
    return next_row(self);
}

/* ---- The delimiter ---- */

typedef struct {
    sf_csv csv;
    size_t rows, alike; /* those of the commonest width */
    double purity;      /* the share of their cells that hold no other delimiter */
} delimiter_score;

static void measure(sf_line text, delimiter_score *score)
{
    size_t widths[ROWS] = {0}, cells = 0, pure = 0;
    row_reader reader = {.csv = &score->csv, .rest = text};
    for (score->rows = score->alike = 0; score->rows < ROWS && next_row(&reader); score->rows++) {
        widths[score->rows] = reader.row.fault ? 0 : reader.row.cells.count;
        for (size_t i = 0; i < reader.row.cells.count; i++, cells++) {
            sf_line each = reader.row.cells.at[i];
            pure += !count_bytes(each, ",;|\t") || value_of(each, true).kind >= WHOLE;
        }
    }
    free(reader.row.cells.at);
    score->purity = (double)pure / (double)sf_max(cells, 1);
    for (size_t i = score->rows; i-- > 0;) {
        size_t alike = 0;
        for (size_t j = 0; widths[i] > 1 && j < score->rows; j++)
            alike += widths[j] == widths[i];
        if (alike > score->alike) {
            score->alike = alike;
            score->csv.width = (uint32_t)widths[i];
        }
    }
    /* Titles do not count against it. */
    for (size_t i = 0; score->alike > 1 && i < SF_MOST_TITLES && widths[i] == 1; i++)
        score->rows--;
}

/* Whether quotes are plain text: they merge or spoil lines that are whole rows without them. */
static bool has_stray_quotes(sf_line text, const sf_csv *plain)
{
    sf_csv quoted = *plain;
    quoted.quoting = true;
    row_reader reader = {.csv = &quoted, .rest = text};
    size_t spoilt = 0, needed = 0;
    bool swallows = false;
    while (!swallows && next_row(&reader)) {
        if (!find(reader.line, '"'))
            continue;
        bool is_whole = is_full_width(&reader);
        swallows = sf_csv_swallows_rows(&quoted, reader.line, &reader.row, plain->width);
        exit_unless(sf_csv_split(plain, reader.line, &reader.row));
        spoilt += !is_whole && is_full_width(&reader);
        needed += is_whole && !is_full_width(&reader);
    }
    free(reader.row.cells.at);
    return swallows || spoilt > needed;
}

static delimiter_score score_of(sf_line text, const char *delimiter)
{
    delimiter_score plain = {0};
    snprintf(plain.csv.delimiter, sizeof plain.csv.delimiter, "%s", delimiter);
    delimiter_score quoted = plain;
    quoted.csv.quoting = true;
    measure(text, &quoted);
    if (!find(text, '"'))
        return quoted;
    measure(text, &plain);
    bool agree = plain.csv.width == quoted.csv.width ||
                 (2 * quoted.alike <= quoted.rows && !strchr(", ;|", *delimiter));
    return agree && plain.alike && has_stray_quotes(text, &plain.csv) ? plain : quoted;
}

/* The one that gives the most rows of one width. Among equals, a tab is seldom inside a cell and a
 * space often; the others go by the purity of their cells. */
static delimiter_score best_delimiter(sf_line text)
{
    static const char *const delimiters[] = {"\t", "\1", "::", "||", ";", ",", "|", " "};
    delimiter_score best = {.csv = {.delimiter = ",", .quoting = true, .width = 1}};
    double best_share = 0.5;
    for (size_t i = 0; i < SF_COUNT(delimiters); i++) {
        if (!memmem(text.start, length_of(text), delimiters[i], strlen(delimiters[i])))
            continue;
        delimiter_score score = score_of(text, delimiters[i]);
        double share = (double)score.alike / (double)sf_max(score.rows, 1);
        bool is_purer = best.alike && best.csv.delimiter[0] > ' ' && !best.csv.delimiter[1] &&
                        *delimiters[i] != ' ' && score.purity > best.purity;
        bool is_as_good = share >= best_share && score.alike >= best.alike;
        if (is_as_good && (share > best_share || score.alike > best.alike || is_purer)) {
            best = score;
            best_share = share;
        }
    }
    return best;
}

/* ---- The header ----
 * As in Python's csv.Sniffer, each column votes by how its first cell differs from those below. */

typedef struct {
    sf_line first;
    size_t cells, numbers, with_digits, fractions;
    bool is_repeated;
} column_vote;

static void add_cell(column_vote *vote, sf_line text)
{
    value_kind kind = value_of(text, false).kind;
    vote->is_repeated |= is_same(text, vote->first);
    if (kind <= PLACEHOLDER)
        return;
    vote->cells++;
    vote->with_digits += count_bytes(text, SF_DIGITS) > 0;
    vote->numbers += kind > WORD || consists_of(text, "[]-+.,:;| " SF_DIGITS);
    vote->fractions += kind > WHOLE;
}

typedef struct {
    size_t header, record;
    size_t numbered;    /* whole numbers that rise from left to right, as names would */
    size_t over_floats; /* those of them that stand above a column of floats */
    double last;
} tally;

static bool is_usual_name(sf_line text)
{
    char name[SF_MAX_NAME];
    snprintf(name, sizeof name, "%.*s", (int)length_of(text), text.start);
    return hint_of(name) != NO_HINT || is_among(text, " name title text query url ");
}

static void add_vote(tally *votes, const column_vote *vote)
{
    value first = value_of(vote->first, false);
    bool has_digits = count_bytes(vote->first, SF_DIGITS);
    if (first.kind == EMPTY)
        return;
    if (first.kind == WHOLE && first.number > votes->last) {
        votes->numbered++;
        votes->over_floats += vote->cells && vote->fractions == vote->cells;
        votes->last = first.number;
    } else if (first.kind != WORD || vote->is_repeated ||
               consists_of(vote->first, "[]-+.,:;| " SF_DIGITS)) {
        votes->record++;
    } else if (2 * vote->numbers > vote->cells || (!has_digits && is_usual_name(vote->first)) ||
               (!has_digits && vote->cells && vote->with_digits == vote->cells && !vote->numbers &&
                !consists_of(vote->first, "abcdefABCDEF"))) {
        votes->header++;
    } else if (has_digits && vote->with_digits == vote->cells && !is_usual_name(vote->first)) {
        votes->record += vote->cells > 0;
    }
}

static void find_header(sf_line text, dialect *self)
{
    sf_csv *csv = &self->csv;
    row_reader reader = {.csv = csv, .rest = text};
    column_vote *columns = or_exit(calloc(csv->width, sizeof *columns));
    bool has_rows = first_row(&reader);
    sf_line first = reader.line;
    for (size_t i = 0; i < csv->width; i++)
        columns[i].first = has_rows ? reader.row.cells.at[i] : span_of("");
    for (size_t rows = 0; rows < 10 * ROWS && next_row(&reader); rows++)
        for (size_t i = 0; is_full_width(&reader) && !is_same(reader.line, first) && i < csv->width;
             i++)
            add_cell(&columns[i], reader.row.cells.at[i]);
    tally votes = {.last = -1};
    for (size_t i = 0; i < csv->width; i++)
        add_vote(&votes, &columns[i]);
    bool is_enumeration = /* pandas's names for columns that have none */
        csv->width > 2 && votes.numbered == csv->width && votes.last + 1 == csv->width;
    if (is_enumeration)
        csv->header = votes.over_floats || csv->width > 4;
    else if (votes.header)
        csv->header = votes.header > votes.record;
    else
        csv->header = !votes.record && !votes.numbered;
    self->is_header_sure = csv->header ? votes.header && !votes.record && !votes.numbered
                                       : !votes.header && !is_enumeration;
    free(columns);
    free(reader.row.cells.at);
}

dialect dialect_of(sf_line text, const json_t *known)
{
    const char *delimiter = text_in(known, "delimiter");
    const json_t *quoting = json_object_get(known, "quoting");
    const json_t *header = json_object_get(known, "header");
    delimiter_score best =
        delimiter && *delimiter ? score_of(text, delimiter) : best_delimiter(text);
    if (quoting) {
        best.csv.quoting = json_is_true(quoting);
        measure(text, &best);
    }
    dialect self = {.csv = best.csv,
                    .share = best.alike ? (double)best.alike / (double)best.rows : 1,
                    .is_header_sure = true};
    self.csv.width = (uint32_t)sf_max(self.csv.width, 1);
    self.csv.header = json_is_true(header);
    if (!header && !json_object_get(known, "columns"))
        find_header(text, &self);
    return self;
}

/* It has no number, and stands above several columns of numbers, one of them with a word. */
size_t line_of_units(sf_line text, const sf_csv *csv)
{
    row_reader reader = {.csv = csv, .rest = text};
    column_vote *columns = or_exit(calloc(csv->width, sizeof *columns));
    bool may_be_units = csv->header && first_row(&reader) && next_row(&reader) &&
                        is_full_width(&reader) && !count_cells(&reader.row, TIME, NON_FINITE);
    size_t line = count_bytes((sf_line){text.start, reader.line.start}, "\n") + 1;
    for (size_t i = 0; may_be_units && i < csv->width; i++)
        columns[i].first = reader.row.cells.at[i];
    for (size_t rows = 0; may_be_units && rows < ROWS && next_row(&reader); rows++)
        for (size_t i = 0; is_full_width(&reader) && i < csv->width; i++)
            add_cell(&columns[i], reader.row.cells.at[i]);
    size_t numeric = 0, words = 0;
    for (const column_vote *each = columns; may_be_units && each < columns + csv->width; each++) {
        if (each->cells < 2 || each->numbers < each->cells)
            continue;
        numeric++;
        words += value_of(each->first, false).kind == WORD && !count_bytes(each->first, SF_DIGITS);
    }
    free(columns);
    free(reader.row.cells.at);
    return numeric > 1 && words ? line : 0;
}
