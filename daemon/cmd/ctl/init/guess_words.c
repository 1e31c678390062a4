#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "base/text.h"
#include "daemon/cmd/ctl/init/guess.h"
#include "format/lines.h"

/* Moves on to the line's next word. */
static bool take_word(sf_line line, sf_line *word)
{
    word->start = word->end ? word->end : line.start;
    while (word->start < line.end && sf_is_space(*word->start))
        word->start++;
    for (word->end = word->start; word->end < line.end && !sf_is_space(*word->end);)
        word->end++;
    return word->start < word->end;
}

/* Moves on to the next line that is neither blank nor a comment. */
static bool take_line(sf_chunk sample, const char **at, sf_line *line)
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

static column_summary *numbered_column(survey *seen, const char *stem, size_t number, int64_t from)
{
    char name[32];
    return survey_column(
        seen, (sf_line){name, name + snprintf(name, sizeof name, "%s%zu", stem, number)}, from);
}

/* ---- Pairs and triples ---- */

typedef struct {
    size_t most_bare, pairs, triples, others, falls;
    size_t words[2];   /* on the left of the colon, and on the right */
    json_t *values[2]; /* those that differ, as keys */
    bool has_qid, has_fractional_label;
} key_counter;

static void count_pair(key_counter *all, sf_line word, const char *colon, uint64_t *last)
{
    sf_line sides[] = {{word.start, colon}, {colon + 1, word.end}};
    uint64_t index = strtoull(word.start, NULL, 10);
    if (strncmp(word.start, "qid:", 4) == 0) {
        all->has_qid = true;
        return;
    }
    ++*(find(sides[1], ':') ? &all->triples : &all->pairs);
    all->falls += index < *last;
    *last = index + 1;
    for (size_t i = 0; i < SF_COUNT(sides); i++) {
        all->words[i] += content_of(sides[i]) == WORDS;
        json_object_setn_new_nocheck(all->values[i], sides[i].start,
                                     (size_t)(sides[i].end - sides[i].start), json_null());
    }
}

static void take_key_counter(sf_chunk sample, key_counter *all)
{
    sf_line line;
    for (const char *at = sample.text; take_line(sample, &at, &line);) {
        uint64_t last = 0;
        size_t place = 0, bare = 0;
        for (sf_line word = {0}; take_word(line, &word) && *word.start != '#'; place++) {
            const char *colon = find(word, ':');
            all->others += !colon && (place > bare || find(word, ',') || find(word, ';'));
            all->has_fractional_label |=
                !colon && (content_of(word) == FRACTIONS || *word.start == '-');
            bare += !colon;
            if (colon)
                count_pair(all, word, colon, &last);
        }
        all->most_bare = sf_max(all->most_bare, bare);
    }
}

static void add_features(const key_counter *all, bool has_fields, json_t *dataset)
{
    set(dataset, "format", json_string(has_fields ? "libffm" : "libsvm"));
    json_t *slots = needed(json_pack("[{ss ss} {ss ss}]", "name", "ids", "type", "uint64", "name",
                                     "weights", "type", "float"));
    if (has_fields || all->has_qid)
        json_array_insert_new(
            slots, 0,
            needed(json_pack("{ss ss}", "name", has_fields ? "fields" : "qid", "type", "uint64")));
    if (all->most_bare)
        json_array_insert_new(
            slots, 0,
            needed(json_pack("{ss ss s[i]}", "name", "label", "type",
                             all->has_fractional_label ? "float" : "uint64", "shape", 1)));
    set(dataset, "slots", slots);
}

static int compare_columns(const void *a, const void *b)
{
    const char *one = ((const column_summary *)a)->name, *other = ((const column_summary *)b)->name;
    int numbers_last = (one[0] <= '9') - (other[0] <= '9');
    return numbers_last ? numbers_last : strverscmp(one, other);
}

/* Numbered slots that the sample lacks are likely to turn up later. */
static void fill_gaps(survey *seen)
{
    size_t least = SIZE_MAX, most = 0;
    for (const column_summary *each = seen->columns.at;
         each < seen->columns.at + seen->columns.count; each++) {
        if (!each->name[strspn(each->name, SF_DIGITS)]) {
            least = sf_min(least, strtoull(each->name, NULL, 10));
            most = sf_max(most, strtoull(each->name, NULL, 10));
        }
    }
    for (size_t number = least; most - least < 4 * seen->columns.count && number < most; number++) {
        column_summary *each = numbered_column(seen, "", number, -1);
        each->content = (content)sf_max(each->content, WHOLE_NUMBERS);
    }
}

static void add_pairs(sf_chunk sample, bool name_first, json_t *dataset)
{
    survey seen = {0};
    sf_line line;
    for (const char *at = sample.text; take_line(sample, &at, &line); survey_end_row(&seen)) {
        size_t place = 0;
        for (sf_line word = {0}; take_word(line, &word); place++) {
            const char *colon = name_first
                                    ? find(word, ':')
                                    : memrchr(word.start, ':', (size_t)(word.end - word.start));
            sf_line left = {word.start, colon}, right = {colon ? colon + 1 : NULL, word.end};
            column_summary *named = colon ? survey_column(&seen, name_first ? left : right, -1)
                                          : numbered_column(&seen, "bare_", place, (int64_t)place);
            if (named)
                survey_cell(&seen, named, !colon ? word : name_first ? right : left);
        }
    }
    fill_gaps(&seen);
    if (seen.columns.count)
        qsort(seen.columns.at, seen.columns.count, sizeof(column_summary), compare_columns);
    set(dataset, "format", json_string(name_first ? "name:value" : "value:name"));
    add_survey(&seen, dataset);
    survey_free(&seen);
}

/* Names repeat more than values do. */
bool guess_words(sf_chunk sample, json_t *dataset)
{
    key_counter all = {.values = {needed(json_object()), needed(json_object())}};
    take_key_counter(sample, &all);
    size_t lefts = json_object_size(all.values[0]), rights = json_object_size(all.values[1]);
    json_decref(all.values[0]);
    json_decref(all.values[1]);
    if (all.others || all.pairs + all.triples == 0)
        return false;
    bool has_fields = !all.pairs && !all.words[0];
    if (all.most_bare <= 1 &&
        (has_fields || (all.most_bare && !all.falls && !all.words[0] && !all.words[1])))
        add_features(&all, has_fields, dataset);
    else
        add_pairs(sample,
                  !all.words[0] != !all.words[1] && lefts < 2 * rights ? all.words[0]
                                                                       : lefts <= rights,
                  dataset);
    return true;
}

/* ---- MultiSlot ---- */

static bool survey_line(survey *seen, sf_line line)
{
    size_t slot = 0, known = seen->columns.count;
    for (sf_line word = {0}; take_word(line, &word); slot++) {
        uint64_t count;
        column_summary *each = numbered_column(seen, "slot", slot, -1);
        if (sf_parse_id(word.start, word.end, &count) != SF_NUMBER_OK)
            return false;
        for (; count; count--) {
            if (!take_word(line, &word))
                return false;
            survey_cell(seen, each, word);
            if (find(word, '.') || (each->content == WHOLE_NUMBERS && find(word, 'e')))
                each->content = (content)sf_max(each->content, FRACTIONS);
        }
    }
    survey_end_row(seen);
    return !known || slot == known;
}

bool guess_multislot(sf_chunk sample, json_t *dataset)
{
    static const char *const prefixes[] = {"ins_id", "content", "logkey"};
    survey seen = {.is_positional = true};
    sf_line line;
    bool fits = true;
    for (const char *at = sample.text; fits && take_line(sample, &at, &line);)
        fits = survey_line(&seen, line);
    size_t texts = 0;
    for (size_t i = 0; i < seen.columns.count; i++)
        texts = seen.columns.at[i].content == WORDS ? i + 1 : texts;
    fits = fits && texts <= SF_COUNT(prefixes) && texts < seen.columns.count;
    if (fits && texts) {
        set(dataset, "prefix", json_array());
        for (size_t i = 0; i < texts; i++)
            json_array_append_new(json_object_get(dataset, "prefix"),
                                  needed(json_string(prefixes[i])));
    }
    survey slots = seen;
    slots.columns.at += fits ? texts : 0;
    slots.columns.count -= texts;
    if (fits)
        add_survey(&slots, dataset);
    survey_free(&seen);
    return fits;
}
