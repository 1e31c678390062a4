#include "daemon/cmd/ctl/ctl.h"
#include "daemon/cmd/ctl/init/detect.h"
#include "daemon/cmd/ctl/init/dialect.h"
#include "daemon/cmd/ctl/init/foreign.h"
#include "daemon/cmd/ctl/init/partitions.h"
#include "daemon/cmd/ctl/init/slots.h"
#include "schema/brace_expand.h"
#include "transform/list_items.h"

/* The largest file shows the most, and is not just a header. */
static const file_sample *largest_of(const sample *from)
{
    const file_sample *largest = from->files.at;
    for (const file_sample *each = largest; each < from->files.at + from->files.count; each++)
        largest = length_of(each->text) > length_of(largest->text) ? each : largest;
    return largest;
}

/* Unescaping writes, and the sample must stay as it is for the trial. */
static void unescape(row_reader *reader, table *rows)
{
    if (!reader->row.has_escapes)
        return;
    exit_unless(sf_csv_split(reader->csv, table_keep(rows, reader->line), &reader->row));
    sf_csv_unescape(&reader->row);
}

/* Adds the dataset's "columns". `has_rest` says whether the last ended in "...". */
static sf_result add_named_columns(table *rows, const json_t *columns, bool *has_rest,
                                   sf_error *error)
{
    sf_strings names = {0};
    sf_result result = SF_OK;
    for (size_t i = 0; result == SF_OK && i < json_array_size(columns); i++) {
        const char *pattern = json_string_value(json_array_get(columns, i));
        result = pattern ? sf_brace_expand(pattern, &names, error) : SF_INVALID;
    }
    *has_rest = names.count && sf_ends_with(names.at[names.count - 1], "...");
    if (*has_rest)
        strchr(names.at[names.count - 1], '\0')[-3] = '\0';
    for (size_t i = 0; i < names.count; i++)
        table_find_or_add(rows, span_of(names.at[i]))->number = (int64_t)i;
    bool are_good = result == SF_OK && names.count && rows->columns.count == names.count;
    sf_strings_free(&names);
    if (!are_good)
        return sf_fail(error, SF_INVALID, "\"columns\" must be a list of different names");
    rows->columns.at[0].may_be_label = true;
    return SF_OK;
}

/* ---- Lines that are lists ---- */

/* The one mark between the words of every line, if those are numbers or codes, and lines differ in
 * length. Else NULL. */
static const char *list_separator(const sample *from)
{
    static const char *const marks[] = {"\t", ",", " ", NULL};
    for (const char *const *mark = marks; *mark; mark++) {
        size_t words = 0, codes = 0, shortest = SIZE_MAX, longest = 0;
        for (size_t i = 0; i < from->lines.count; i++) {
            size_t before = words;
            sf_items items = sf_items_of(from->lines.at[i], *mark);
            for (sf_item item; sf_items_next(&items, &item); words++)
                codes += count_bytes(item.text, SF_DIGITS) && !count_bytes(item.text, "\t,; \"");
            shortest = sf_min(shortest, words - before);
            longest = sf_max(longest, words - before);
        }
        if (shortest < longest && 100 * codes >= 99 * words)
            return *mark;
    }
    return NULL;
}

/* The last column takes the rest of each line. */
static sf_result add_lists(const sample *from, table *rows, const char *mark, guess *out,
                           sf_error *error)
{
    column *last = &rows->columns.at[rows->columns.count - 1];
    last->split = mark;
    bool has_header = json_is_true(json_object_get(out->dataset, "header"));
    for (size_t i = has_header; i < from->lines.count; i++, rows->rows++) {
        sf_line line = from->lines.at[i];
        for (column *each = rows->columns.at; each < last; each++) {
            const char *end = memmem(line.start, length_of(line), mark, strlen(mark));
            table_put(rows, each, (sf_line){line.start, end ? end : line.end});
            line.start = end ? end + strlen(mark) : line.end;
        }
        table_put(rows, last, line);
    }
    json_t *keys =
        json_pack("{ss ss sb}", "format", "csv", "delimiter", mark, "header", has_header);
    exit_unless(json_object_update_new(out->dataset, keys) == 0);
    return add_slots(rows, out, error);
}

sf_result detect_lists(const sample *from, guess *out, sf_error *error)
{
    const char *delimiter = text_in(out->dataset, "delimiter");
    const char *mark = delimiter ? delimiter : list_separator(from);
    if (!mark || !*mark)
        return SF_END;
    json_t *known = json_object_get(out->dataset, "columns");
    json_t *columns = known ? json_incref(known) : or_exit(json_pack("[ss]", "c0", "c1..."));
    if (!known)
        guess_doubt(out, "lines differ in length, so each is taken for one value and then a list");
    table rows = {0};
    bool has_rest;
    sf_result result = add_named_columns(&rows, columns, &has_rest, error);
    if (result == SF_OK)
        result = has_rest ? add_lists(from, &rows, mark, out, error) : SF_END;
    set_key(out->dataset, "columns", columns);
    table_free(&rows);
    return result;
}

/* ---- Tables ---- */

/* Of columns that share a name, the first keeps it, and all go by their numbers. */
static void name_columns(table *rows, const sf_csv_row *header)
{
    for (size_t i = 0; i < header->cells.count; i++) {
        column *added = table_find_or_add(rows, header->cells.at[i]);
        if (rows->columns.count == i) {
            added->is_unnamed = true;
            added = table_add(rows, span_of(""));
        }
        added->number = (int64_t)i;
        added->split = sf_ends_with(added->name, "_seq") && strchr(added->name, ':') ? " " : NULL;
    }
}

/* Each file has its own order of columns. NULL for one that the first file lacks. */
static column *column_named(table *rows, sf_line name, size_t index)
{
    column *same_place = index < rows->columns.count ? &rows->columns.at[index] : NULL;
    if (same_place && (!same_place->name[0] || is_same(name, span_of(same_place->name))))
        return same_place;
    for (column *each = rows->columns.at; each < rows->columns.at + rows->columns.count; each++)
        if (strlen(each->name) == length_of(name) &&
            strncasecmp(each->name, name.start, length_of(name)) == 0)
            return each;
    return NULL;
}

static void add_file(table *rows, const file_sample *file, sf_csv csv, guess *out)
{
    dialect own = rows->columns.count && csv.header ? dialect_of(file->text, NULL) : (dialect){0};
    if (own.csv.width > 1 && strcmp(own.csv.delimiter, csv.delimiter) == 0)
        csv.width = own.csv.width;
    row_reader reader = {.csv = &csv, .rest = file->text};
    size_t *targets = or_exit(calloc(csv.width + 1, sizeof *targets));
    sf_line header = span_of("");
    bool has_header = csv.header && first_row(&reader);
    if (has_header) {
        header = reader.line;
        unescape(&reader, rows);
        if (!rows->columns.count)
            name_columns(rows, &reader.row);
    }
    for (size_t i = 0; i < csv.width; i++) {
        column *target = has_header ? column_named(rows, reader.row.cells.at[i], i) : NULL;
        targets[i] = !csv.header ? i : target ? (size_t)(target - rows->columns.at) : SIZE_MAX;
        if (has_header && !target && length_of(reader.row.cells.at[i]))
            guess_doubt(out, "left out '%s', a column of %s that not every file has",
                        excerpt_of(reader.row.cells.at[i]).text,
                        excerpt_of(span_of(basename(file->path))).text);
    }
    while (next_row(&reader)) {
        if (reader.row.fault || reader.row.cells.count != csv.width || is_same(reader.line, header))
            continue;
        unescape(&reader, rows);
        for (size_t i = 0; i < csv.width; i++)
            if (targets[i] != SIZE_MAX)
                table_put(rows, &rows->columns.at[targets[i]], reader.row.cells.at[i]);
        rows->rows++;
    }
    free(targets);
    free(reader.row.cells.at);
}

static void add_files(table *rows, const sample *from, const file_sample *first, const sf_csv *csv,
                      guess *out)
{
    for (size_t i = rows->columns.count; !csv->header && i < csv->width; i++)
        table_numbered(rows, "c", i)->number = (int64_t)i;
    for (size_t i = 0, start = (size_t)(first - from->files.at); i < from->files.count; i++) {
        const file_sample *file = &from->files.at[(start + i) % from->files.count];
        size_t before = rows->rows;
        add_file(rows, file, *csv, out);
        add_partitions(rows, file, before);
    }
    if (rows->columns.count)
        rows->columns.at[0].may_be_label = true;
}

static void set_dialect(const sf_csv *csv, guess *out)
{
    set_key(out->dataset, "format", json_string("csv"));
    set_key(out->dataset, "delimiter", json_string(csv->delimiter));
    set_key(out->dataset, "header", json_boolean(csv->header));
    if (!csv->quoting && !json_object_get(out->dataset, "quoting")) {
        set_key(out->dataset, "quoting", json_false());
        guess_doubt(out,
                    "quotes do not pair up within rows, so \"quoting\": false keeps them as text");
    }
    if (!csv->header && !json_object_get(out->dataset, "columns"))
        set_key(out->dataset, "columns",
                json_pack("[o]", csv->width == 1 ? json_string("c0")
                                                 : json_sprintf("c{0..%u}", csv->width - 1)));
}

/* Any text is a table of one column, and prose may be one of words. */
static bool is_plausible(const sample *from, const sf_csv *csv)
{
    size_t odd = 0;
    for (size_t i = csv->header; i < from->lines.count; i++) {
        sf_line line = from->lines.at[i];
        if (csv->width > 1)
            odd += csv->delimiter[0] == ' ' && !count_bytes(line, SF_DIGITS);
        else if (csv->header && !count_bytes(from->lines.at[0], " ,;\t"))
            odd += find(line, ' ') && !count_bytes(line, SF_DIGITS "\"");
        else
            odd += count_bytes(line, " ,;\t") && *line.start != '"' &&
                   value_of(line, false).kind != TIME;
    }
    return 2 * odd < sf_max(from->lines.count - csv->header, 1) || (csv->width == 2 && csv->header);
}

/* Whether most lines have runs of spaces, and as many words as each other. */
static bool is_aligned(const sample *from)
{
    size_t padded = 0, alike = 0, first = 0;
    for (size_t i = 0; i < from->lines.count; i++) {
        sf_line line = from->lines.at[i];
        size_t words = 0;
        for (sf_line word = {0}; next_word(line, &word);)
            words++;
        first = i ? first : words;
        alike += words == first && words > 1 && !count_bytes(line, ",;|\t");
        padded += count_bytes(line, " ") >= words || line.start[-1] == ' ';
    }
    return padded && alike == from->lines.count;
}

/* SF_END if the user's columns end in a list. */
static sf_result add_known_columns(table *rows, const sf_csv *csv, const guess *out,
                                   sf_error *error)
{
    const json_t *columns = json_object_get(out->dataset, "columns");
    if (!columns)
        return SF_OK;
    bool has_rest;
    SF_TRY(add_named_columns(rows, columns, &has_rest, error));
    if (has_rest)
        return SF_END;
    if (csv->header)
        return sf_fail(error, SF_INVALID, "\"columns\" is for files without a header");
    if (rows->columns.count != csv->width)
        return sf_fail(error, SF_DATA, "\"columns\" has %zu names, but most rows have %u cells",
                       rows->columns.count, csv->width);
    return SF_OK;
}

sf_result detect_csv(const sample *from, guess *out, sf_error *error)
{
    if (!from->lines.count)
        return SF_END;
    const file_sample *largest = largest_of(from);
    dialect found = dialect_of(largest->text, out->dataset);
    const sf_csv *csv = &found.csv;
    if ((csv->width == 1 || csv->delimiter[0] == ' ') && is_aligned(from))
        return refuse_with_command(from, "its columns are lined up by runs of spaces",
                                   "tr -s ' ' | sed 's/^ //; s/ *$//'", error);
    bool is_ragged = !csv->header && (found.share < 0.9 || csv->width == 1);
    bool is_known = json_object_get(out->dataset, "format");
    if ((is_ragged && list_separator(from)) || (!is_known && !is_plausible(from, csv)))
        return SF_END;
    size_t units = line_of_units(largest->text, csv);
    if (units) {
        char sed[32];
        snprintf(sed, sizeof sed, "sed %zud", units);
        return refuse_with_command(from, "the row below its header has units or types", sed, error);
    }

    table rows = {.delimiter = csv->delimiter[0], .has_no_header = !csv->header};
    sf_result result = add_known_columns(&rows, csv, out, error);
    if (result != SF_OK) {
        table_free(&rows);
        return result;
    }
    add_files(&rows, from, largest, csv, out);
    set_dialect(csv, out);
    if (!found.is_header_sure)
        guess_doubt(out, csv->header ? "the first row is taken for a header, but may be a record"
                                     : "the first row is taken for a record, but may be a header");
    result = rows.rows ? add_slots(&rows, out, error)
                       : sf_fail(error, SF_DATA, "it has a header, but no records");
    table_free(&rows);
    return result;
}
