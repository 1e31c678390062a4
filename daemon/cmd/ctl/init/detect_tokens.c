#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "base/text.h"
#include "daemon/cmd/ctl/init/detect.h"
#include "format/lines.h"

/* Moves on to the line's next word. */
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

static column_stats *numbered_column(sample_stats *stats, const char *stem, size_t number,
                                     int64_t from)
{
    char name[32];
    return sample_stats_column(
        stats, (sf_line){name, name + snprintf(name, sizeof name, "%s%zu", stem, number)}, from);
}

/* ---- Pairs and triples ---- */

typedef struct {
    size_t max_bare, pairs, triples, others, descents;
    size_t words[2];   /* on the left of the colon, and on the right */
    json_t *values[2]; /* those that differ, as keys */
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
    ++*(find(sides[1], ':') ? &tokens->triples : &tokens->pairs);
    tokens->descents += index < *last;
    *last = index + 1;
    for (size_t i = 0; i < SF_COUNT(sides); i++) {
        tokens->words[i] += value_type_of(sides[i]) == STRINGS;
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

static void add_features(const token_stats *tokens, bool has_fields, json_t *dataset)
{
    set_key(dataset, "format", json_string(has_fields ? "libffm" : "libsvm"));
    json_t *slots = or_exit(json_pack("[{ss ss} {ss ss}]", "name", "ids", "type", "uint64", "name",
                                      "weights", "type", "float"));
    if (has_fields || tokens->has_qid)
        json_array_insert_new(
            slots, 0,
            or_exit(json_pack("{ss ss}", "name", has_fields ? "fields" : "qid", "type", "uint64")));
    if (tokens->max_bare)
        json_array_insert_new(
            slots, 0,
            or_exit(json_pack("{ss ss s[i]}", "name", "label", "type",
                              tokens->has_fractional_label ? "float" : "uint64", "shape", 1)));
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
        column_stats *column = numbered_column(stats, "", number, -1);
        column->value_type = (value_type)sf_max(column->value_type, INTEGERS);
    }
}

static void add_pairs(sf_chunk sample, bool name_first, json_t *dataset)
{
    sample_stats stats = {0};
    sf_line line;
    for (const char *at = sample.text; next_line(sample, &at, &line);
         sample_stats_end_row(&stats)) {
        size_t place = 0;
        for (sf_line token = {0}; next_token(line, &token); place++) {
            const char *colon = name_first
                                    ? find(token, ':')
                                    : memrchr(token.start, ':', (size_t)(token.end - token.start));
            sf_line left = {token.start, colon}, right = {colon ? colon + 1 : NULL, token.end};
            column_stats *column = colon
                                       ? sample_stats_column(&stats, name_first ? left : right, -1)
                                       : numbered_column(&stats, "bare_", place, (int64_t)place);
            if (column)
                sample_stats_add_cell(&stats, column, !colon ? token : name_first ? right : left);
        }
    }
    fill_gaps(&stats);
    if (stats.columns.count)
        qsort(stats.columns.at, stats.columns.count, sizeof(column_stats), compare_columns);
    set_key(dataset, "format", json_string(name_first ? "name:value" : "value:name"));
    add_slots(&stats, dataset);
    sample_stats_free(&stats);
}

/* Names repeat more than values do. */
bool detect_tokens(sf_chunk sample, json_t *dataset)
{
    token_stats tokens = {.values = {or_exit(json_object()), or_exit(json_object())}};
    scan_tokens(sample, &tokens);
    size_t lefts = json_object_size(tokens.values[0]), rights = json_object_size(tokens.values[1]);
    json_decref(tokens.values[0]);
    json_decref(tokens.values[1]);
    if (tokens.others || tokens.pairs + tokens.triples == 0)
        return false;
    bool has_fields = !tokens.pairs && !tokens.words[0];
    if (tokens.max_bare <= 1 && (has_fields || (tokens.max_bare && !tokens.descents &&
                                                !tokens.words[0] && !tokens.words[1])))
        add_features(&tokens, has_fields, dataset);
    else
        add_pairs(sample,
                  !tokens.words[0] != !tokens.words[1] && lefts < 2 * rights ? tokens.words[0]
                                                                             : lefts <= rights,
                  dataset);
    return true;
}

/* ---- MultiSlot ---- */

static bool scan_line(sample_stats *stats, sf_line line)
{
    size_t slot = 0, known = stats->columns.count;
    for (sf_line token = {0}; next_token(line, &token); slot++) {
        uint64_t count;
        column_stats *column = numbered_column(stats, "slot", slot, -1);
        if (sf_parse_id(token.start, token.end, &count) != SF_NUMBER_OK)
            return false;
        for (; count; count--) {
            if (!next_token(line, &token))
                return false;
            sample_stats_add_cell(stats, column, token);
            if (find(token, '.') || (column->value_type == INTEGERS && find(token, 'e')))
                column->value_type = (value_type)sf_max(column->value_type, FLOATS);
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
        texts = stats.columns.at[i].value_type == STRINGS ? i + 1 : texts;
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
