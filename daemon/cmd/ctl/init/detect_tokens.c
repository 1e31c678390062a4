/* Detects the formats whose lines are tokens between white space. */
#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "base/text.h"
#include "daemon/cmd/ctl/init/detect.h"
#include "daemon/cmd/ctl/init/slots.h"
#include "format/lines.h"

/* Moves on to the line's next token. */
static bool next_token(sf_line line, sf_line *token)
{
    token->start = token->end ? token->end : line.start;
    while (token->start < line.end && sf_is_space(*token->start))
        token->start++;
    for (token->end = token->start; token->end < line.end && !sf_is_space(*token->end);)
        token->end++;
    return token->start < token->end;
}

/* Moves on to the next line that is neither blank nor a comment. */
static bool next_line(sf_chunk sample, const char **at, sf_line *line)
{
    while (*at < sample.text + sample.bytes) {
        *line = sf_line_take(at);
        if (line->start < line->end && *line->start != '#')
            return true;
    }
    return false;
}

static const char *find(sf_line text, char byte)
{
    return memchr(text.start, byte, (size_t)(text.end - text.start));
}

/* ---- Pairs and triples ---- */

typedef struct {
    size_t max_bare;       /* the most tokens without a colon on one line */
    size_t pairs, triples; /* tokens with one colon, and with more */
    size_t others;         /* tokens that none of these formats has */
    size_t descents;       /* indices that do not rise, as libsvm's must */
    size_t strings[2];     /* non-numbers on the left of the colon, and on the right */
    json_t *values[2];     /* the sets of distinct texts there */
    bool has_qid, has_fractional_label;
} token_stats;

static void count_pair(token_stats *tokens, sf_line token, const char *colon, uint64_t *last)
{
    sf_line sides[] = {{token.start, colon}, {colon + 1, token.end}};
    uint64_t index = strtoull(token.start, NULL, 10);
    if (strncmp(token.start, "qid:", 4) == 0) {
        tokens->has_qid = true;
        return;
    }
    if (find(sides[1], ':'))
        tokens->triples++;
    else
        tokens->pairs++;
    tokens->descents += index < *last;
    *last = index + 1;
    for (size_t i = 0; i < SF_COUNT(sides); i++) {
        tokens->strings[i] += value_type_of(sides[i]) == STRINGS;
        json_object_setn_new_nocheck(tokens->values[i], sides[i].start,
                                     (size_t)(sides[i].end - sides[i].start), json_null());
    }
}

static void scan_tokens(sf_chunk sample, token_stats *tokens)
{
    sf_line line;
    for (const char *at = sample.text; next_line(sample, &at, &line);) {
        uint64_t last = 0;
        size_t place = 0, bare = 0;
        for (sf_line token = {0}; next_token(line, &token) && *token.start != '#'; place++) {
            const char *colon = find(token, ':');
            tokens->others += !colon && (place > bare || find(token, ',') || find(token, ';'));
            tokens->has_fractional_label |=
                !colon && (value_type_of(token) == FLOATS || *token.start == '-');
            bare += !colon;
            if (colon)
                count_pair(tokens, token, colon, &last);
        }
        tokens->max_bare = sf_max(tokens->max_bare, bare);
    }
}

static void prepend_slot(json_t *slots, json_t *slot)
{
    json_array_insert_new(slots, 0, or_exit(slot));
}

static void add_features(const token_stats *tokens, bool has_fields, json_t *dataset)
{
    set_key(dataset, "format", json_string(has_fields ? "libffm" : "libsvm"));
    json_t *slots = or_exit(json_pack("[{ss ss} {ss ss}]", "name", "ids", "type", "uint64", "name",
                                      "weights", "type", "float"));
    const char *group = has_fields ? "fields" : "qid";
    const char *label = tokens->has_fractional_label ? "float" : "uint64";
    if (has_fields || tokens->has_qid)
        prepend_slot(slots, json_pack("{ss ss}", "name", group, "type", "uint64"));
    if (tokens->max_bare)
        prepend_slot(slots, json_pack("{ss ss s[i]}", "name", "label", "type", label, "shape", 1));
    set_key(dataset, "slots", slots);
}

static int compare_columns(const void *a, const void *b)
{
    const char *one = ((const column_stats *)a)->name, *other = ((const column_stats *)b)->name;
    int numbers_last = (one[0] <= '9') - (other[0] <= '9');
    return numbers_last ? numbers_last : strverscmp(one, other);
}

/* Numbered slots that the sample lacks are likely to turn up later. */
static void fill_gaps(sample_stats *stats)
{
    size_t least = SIZE_MAX, most = 0;
    for (const column_stats *column = stats->columns.at;
         column < stats->columns.at + stats->columns.count; column++) {
        if (!column->name[strspn(column->name, SF_DIGITS)]) {
            least = sf_min(least, strtoull(column->name, NULL, 10));
            most = sf_max(most, strtoull(column->name, NULL, 10));
        }
    }
    for (size_t number = least; most - least < 4 * stats->columns.count && number < most;
         number++) {
        column_stats *column = sample_stats_numbered(stats, "", number, -1);
        column_widen(column, INTEGERS);
    }
}

static void add_token(sample_stats *stats, sf_line token, size_t place, bool name_first)
{
    const char *colon = name_first ? find(token, ':')
                                   : memrchr(token.start, ':', (size_t)(token.end - token.start));
    if (!colon) {
        column_stats *bare = sample_stats_numbered(stats, "bare_", place, (int64_t)place);
        sample_stats_add_cell(stats, bare, token);
        return;
    }
    sf_line left = {token.start, colon}, right = {colon + 1, token.end};
    column_stats *column = sample_stats_column(stats, name_first ? left : right, -1);
    if (column)
        sample_stats_add_cell(stats, column, name_first ? right : left);
}

static void add_pairs(sf_chunk sample, bool name_first, json_t *dataset)
{
    sample_stats stats = {0};
    sf_line line;
    for (const char *at = sample.text; next_line(sample, &at, &line);) {
        size_t place = 0;
        for (sf_line token = {0}; next_token(line, &token); place++)
            add_token(&stats, token, place, name_first);
        sample_stats_end_row(&stats);
    }
    fill_gaps(&stats);
    if (stats.columns.count)
        qsort(stats.columns.at, stats.columns.count, sizeof(column_stats), compare_columns);
    set_key(dataset, "format", json_string(name_first ? "name:value" : "value:name"));
    add_slots(&stats, dataset);
    sample_stats_free(&stats);
}

bool detect_tokens(sf_chunk sample, json_t *dataset)
{
    token_stats tokens = {.values = {or_exit(json_object()), or_exit(json_object())}};
    scan_tokens(sample, &tokens);
    size_t lefts = json_object_size(tokens.values[0]), rights = json_object_size(tokens.values[1]);
    json_decref(tokens.values[0]);
    json_decref(tokens.values[1]);
    if (tokens.others || tokens.pairs + tokens.triples == 0)
        return false;
    bool left_strings = tokens.strings[0] > 0, right_strings = tokens.strings[1] > 0;
    bool is_libffm = !tokens.pairs && !left_strings;
    bool is_libsvm = tokens.max_bare && !tokens.descents && !left_strings && !right_strings;
    /* Names repeat more than values do, and are more often strings. */
    bool strings_decide = left_strings != right_strings && lefts < 2 * rights;
    bool name_first = strings_decide ? left_strings : lefts <= rights;
    if (tokens.max_bare <= 1 && (is_libffm || is_libsvm))
        add_features(&tokens, is_libffm, dataset);
    else
        add_pairs(sample, name_first, dataset);
    return true;
}

/* ---- MultiSlot ---- */

static bool scan_line(sample_stats *stats, sf_line line)
{
    size_t slot = 0, known = stats->columns.count;
    for (sf_line token = {0}; next_token(line, &token); slot++) {
        uint64_t count;
        column_stats *column = sample_stats_numbered(stats, "slot", slot, -1);
        if (sf_parse_id(token.start, token.end, &count) != SF_NUMBER_OK)
            return false;
        for (; count; count--) {
            if (!next_token(line, &token))
                return false;
            sample_stats_add_cell(stats, column, token);
            if (find(token, '.') || (column->type == INTEGERS && find(token, 'e')))
                column_widen(column, FLOATS);
        }
    }
    sample_stats_end_row(stats);
    return !known || slot == known;
}

bool detect_multislot(sf_chunk sample, json_t *dataset)
{
    static const char *const prefixes[] = {"ins_id", "content", "logkey"};
    sample_stats stats = {.is_positional = true};
    sf_line line;
    bool fits = true;
    for (const char *at = sample.text; fits && next_line(sample, &at, &line);)
        fits = scan_line(&stats, line);
    size_t texts = 0;
    for (size_t i = 0; i < stats.columns.count; i++)
        texts = stats.columns.at[i].type == STRINGS ? i + 1 : texts;
    fits = fits && texts <= SF_COUNT(prefixes) && texts < stats.columns.count;
    if (fits && texts) {
        set_key(dataset, "prefix", json_array());
        for (size_t i = 0; i < texts; i++)
            json_array_append_new(json_object_get(dataset, "prefix"),
                                  or_exit(json_string(prefixes[i])));
    }
    sample_stats slots = stats;
    slots.columns.at += fits ? texts : 0;
    slots.columns.count -= texts;
    if (fits)
        add_slots(&slots, dataset);
    sample_stats_free(&stats);
    return fits;
}
