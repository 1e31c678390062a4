#include "format/csv/row.h"

#include <string.h>

#include "base/number.h"
#include "format/lines.h"

static inline bool is_padding(const sf_csv *csv, char byte)
{
    return (byte == ' ' || byte == '\t') && byte != csv->delimiter[0];
}

static inline const char *skip_padding(const sf_csv *csv, const char *at, const char *end)
{
    while (at < end && is_padding(csv, *at))
        at++;
    return at;
}

static inline const char *find(const char *at, const char *end, char byte)
{
    return memchr(at, byte, (size_t)(end - at));
}

static inline bool is_delimiter(const sf_csv *csv, const char *at, const char *end)
{
    const char *wanted = csv->delimiter;
    while (*wanted && at < end && *at == *wanted)
        at++, wanted++;
    return !*wanted;
}

static const char *closing_quote(const char *opening, const char *end, bool *has_escapes)
{
    const char *quote = find(opening + 1, end, '"');
    for (; quote && quote + 1 < end && quote[1] == '"'; *has_escapes = true)
        quote = find(quote + 2, end, '"');
    return quote;
}

/* ---- Where a row ends ---- */

sf_line sf_csv_trim(const char *start, const char *newline)
{
    if (SF_UNLIKELY(*start == SF_BYTE_ORDER_MARK[0]) && newline - start >= 3 &&
        memcmp(start, SF_BYTE_ORDER_MARK, 3) == 0)
        start += 3;
    while (newline > start && newline[-1] == '\r')
        newline--;
    return (sf_line){start, newline};
}

static bool opens_cell(const sf_csv *csv, const char *start, const char *quote)
{
    while (quote > start && is_padding(csv, quote[-1]))
        quote--;
    ptrdiff_t bytes = (ptrdiff_t)strlen(csv->delimiter);
    return quote == start || (quote - start >= bytes && is_delimiter(csv, quote - bytes, quote));
}

static bool closes_cell(const sf_csv *csv, const char *quote, const char *end)
{
    const char *next = skip_padding(csv, quote + 1, end);
    return *next == '\r' || *next == '\n' || is_delimiter(csv, next, end);
}

sf_line sf_csv_take(const sf_csv *csv, const char **at, const char *end, bool is_all)
{
    const char *newline = rawmemchr(*at, '\n'), *start = sf_csv_trim(*at, newline).start;
    for (const char *quote = start; csv->quoting && (quote = find(quote, newline, '"')); quote++) {
        if (!opens_cell(csv, start, quote))
            continue;
        const char *close = closing_quote(quote, end, &(bool){false});
        if (!close || close > newline) {
            bool is_near = (size_t)((close ? close : end) - quote) < SF_CSV_LONGEST_CELL;
            if (!close && is_near && !is_all) {
                *at = NULL;
                return (sf_line){0};
            }
            if (!close || !is_near || !closes_cell(csv, close, end))
                break;
            newline = rawmemchr(close, '\n');
        }
        quote = close;
    }
    sf_line line = sf_csv_trim(*at, newline);
    *at = newline + 1;
    return line;
}

/* The start of a row, as late in the data as can be proved without walking it. Within a quoted
 * cell quotes come in pairs, so a newline lies in one only if the nearest odd run of quotes before
 * it opens that cell. Mostly that run has closed one. */
static const char *late_row_start(const sf_csv *csv, const char *data, const char *end)
{
    for (const char *at = end, *last; (last = memrchr(data, '"', (size_t)(at - data)));) {
        for (at = last; at > data && at[-1] == '"';)
            at--;
        if ((last - at) % 2)
            continue;
        const char *newline = memrchr(data, '\n', (size_t)(at - data)),
                   *line = newline ? newline + 1 : data;
        if (!opens_cell(csv, sf_csv_trim(line, last).start, at))
            break;
        at = end = line;
    }
    return end;
}

size_t sf_csv_whole(const void *context, const char *data, size_t bytes, uint64_t *records)
{
    const sf_csv *csv = context;
    const char *end = memrchr(data, '\n', bytes);
    if (!end)
        return 0;
    end++;
    const char *at = csv->quoting ? late_row_start(csv, data, end) : end;
    for (const char *quote; csv->quoting && (quote = find(at, end, '"'));) {
        const char *before = memrchr(at, '\n', (size_t)(quote - at));
        const char *row = at = before ? before + 1 : at;
        sf_csv_take(csv, &at, end, false);
        if (!at)
            return (size_t)(row - data);
    }
    return (size_t)(end - data);
}

/* ---- A row's cells ---- */

bool sf_csv_is_blank(const sf_csv *csv, sf_line line)
{
    for (const char *at = line.start; at < line.end; at++) {
        if (csv->quoting && at[0] == '"' && at[1] == '"' && at[2] != '"')
            at++;
        else if (is_delimiter(csv, at, line.end))
            at += strlen(csv->delimiter) - 1;
        else if (!is_padding(csv, *at))
            return false;
    }
    return true;
}

static inline sf_line trim(const sf_csv *csv, const char *start, const char *end)
{
    start = skip_padding(csv, start, end);
    while (end > start && is_padding(csv, end[-1]))
        end--;
    return (sf_line){start, end};
}

/* Returns where the cell stops. */
static const char *take_quoted(const sf_csv *csv, const char *at, const char *end, sf_csv_row *row,
                               sf_line *cell)
{
    bool has_escapes = false;
    const char *close = closing_quote(at, end, &has_escapes);
    const char *stop = close ? skip_padding(csv, close + 1, end) : end;
    *cell =
        has_escapes && close ? (sf_line){at, close + 1} : trim(csv, at + 1, close ? close : end);
    row->has_escapes |= has_escapes;
    if (close && (stop == end || is_delimiter(csv, stop, end)))
        return stop;
    row->fault =
        close ? "text follows a cell's closing quote; if quotes are plain text, set \"quoting\": "
                "false"
              : "a cell's quote is not closed; if quotes are plain text, set \"quoting\": false";
    return end;
}

bool sf_csv_split(const sf_csv *csv, sf_line line, sf_csv_row *row)
{
    size_t delimiter_bytes = strlen(csv->delimiter);
    row->cells.count = row->past_quotes = 0;
    row->fault = NULL;
    row->has_escapes = false;
    if (csv->has_rest && csv->delimiter[0] == ' ') /* or an indent would shift every column */
        line.start += strspn(line.start, " ");
    for (const char *at = line.start;; at += delimiter_bytes) {
        sf_line cell;
        const char *start = at = skip_padding(csv, at, line.end);
        if (csv->quoting && at < line.end && *at == '"') {
            at = take_quoted(csv, at, line.end, row, &cell);
            row->past_quotes = row->cells.count + 1;
        } else {
            for (; at < line.end && !is_delimiter(csv, at, line.end); at++)
                if (SF_UNLIKELY(*at == '\r'))
                    row->fault = sf_stray_return;
            cell = trim(csv, start, at);
        }
        if (!sf_vec_push(&row->cells, cell))
            return false;
        if (at == line.end)
            return true;
    }
}

/* No other cell of a row that has quoting can start with a quote. */
void sf_csv_unescape(sf_csv_row *row)
{
    for (size_t i = 0; row->has_escapes && !row->fault && i < row->cells.count; i++) {
        sf_line *cell = &row->cells.at[i];
        if (cell->start == cell->end || *cell->start != '"')
            continue;
        const char *at = cell->start + 1, *end = cell->end - 1;
        at += strspn(at, " ");
        while (end[-1] == ' ')
            end--;
        char *out = (char *)cell->start;
        for (; at < end; at += 1 + (*at == '"'))
            *out++ = *at;
        memset(out, ' ', (size_t)(cell->end - out)); /* so that no newline is left twice */
        cell->end = out;
    }
}

/* ---- The rest of a line ---- */

static bool is_empty(sf_line cell)
{
    return cell.start == cell.end;
}

/* Closes up the cells, which have lost their quotes. Returns the end of the last. */
static const char *close_up(const sf_csv *csv, sf_line *cell, const sf_line *end, sf_csv_row *row)
{
    size_t delimiter_bytes = strlen(csv->delimiter);
    for (char *out = (char *)cell->start;; out = mempcpy(out, csv->delimiter, delimiter_bytes)) {
        size_t bytes = (size_t)(cell->end - cell->start);
        if (memmem(cell->start, bytes, csv->delimiter, delimiter_bytes) ||
            find(cell->start, cell->end, '\n'))
            row->fault = "a quoted cell in the rest of the line holds the delimiter or a line "
                         "ending; if quotes are plain text, set \"quoting\": false";
        if (row->fault)
            return out;
        out = (char *)memmove(out, cell->start, bytes) + bytes;
        if (++cell == end) {
            if (out < end[-1].end) /* what is left there could pass for more digits */
                *out = ' ';
            return out;
        }
    }
}

bool sf_csv_join_rest(const sf_csv *csv, sf_line line, sf_csv_row *row)
{
    size_t last = csv->width - 1;
    while (row->cells.count > last && is_empty(row->cells.at[row->cells.count - 1]))
        row->cells.count--;
    if (row->cells.count == last)
        return sf_vec_push(&row->cells, ((sf_line){line.end, line.end}));
    for (size_t i = 0; i < last; i++)
        if (csv->delimiter[0] == ' ' && is_empty(row->cells.at[i]))
            row->fault = "two spaces in a row may or may not be an empty column: if they are not, "
                         "set \"pipe_command\": \"tr -s ' '\"";
    sf_line *first = row->cells.at + last, *end = row->cells.at + row->cells.count;
    bool has_quotes = row->past_quotes > last;
    first->end = has_quotes && end - first > 1 ? close_up(csv, first, end, row) : end[-1].end;
    row->cells.count = csv->width;
    return true;
}

/* ---- Stray quotes ---- */

static bool is_number(sf_line cell)
{
    return cell.start < cell.end && *cell.start <= '9' &&
           sf_parse_double(cell.start, cell.end, &(double){0}) == SF_NUMBER_OK;
}

/* Counts a line's cells as if quotes were plain text. `*numbers` gets a bit for each of the first
 * 64 that is a number, or empty. */
static size_t count_plain_cells(const sf_csv *csv, sf_line line, uint64_t *numbers)
{
    size_t count = 0;
    *numbers = 0;
    for (const char *at = line.start;; at += strlen(csv->delimiter)) {
        const char *start = at;
        while (at < line.end && !is_delimiter(csv, at, line.end))
            at++;
        sf_line cell = trim(csv, start, at);
        if (count < 64 && (cell.start == cell.end || is_number(cell)))
            *numbers |= 1ULL << count;
        count++;
        if (at == line.end)
            return count;
    }
}

static bool has_width(const sf_csv *csv, size_t cells, size_t width)
{
    return csv->has_rest ? cells >= width : cells == width;
}

bool sf_csv_swallows_rows(const sf_csv *csv, sf_line line, const sf_csv_row *row, size_t width)
{
    if (csv->trusts_quotes || width < 2 || !find(line.start, line.end, '\n'))
        return false;
    uint64_t numbers = 0, shared = UINT64_MAX;
    for (const char *at = line.start, *newline; at < line.end; at = newline + 1) {
        uint64_t own;
        newline = rawmemchr(at, '\n');
        sf_line each = sf_csv_trim(at, newline);
        if (each.start == each.end)
            continue;
        if (!has_width(csv, count_plain_cells(csv, each, &own), width))
            return false;
        shared &= own;
    }
    for (size_t i = 0; has_width(csv, row->cells.count, width) && i < sf_min(width, 64); i++)
        numbers |= (uint64_t)is_number(row->cells.at[i]) << i;
    return !numbers || numbers & shared;
}
