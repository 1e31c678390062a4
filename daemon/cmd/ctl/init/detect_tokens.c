/* Lines of bare fields and then tokens with colons. One grammar fits libsvm, name:value and
 * value:name, so the numbers must tell them apart. */
#include <float.h>

#include "daemon/cmd/ctl/ctl.h"
#include "daemon/cmd/ctl/init/detect.h"
#include "daemon/cmd/ctl/init/slots.h"

#define MOST_NAMES 1000 /* more are features of one slot, and not a slot each */

/* The left of the colons, or the right. */
typedef struct {
    size_t words, fractions, ones, large;
    size_t unsorted; /* lines in which it falls */
    size_t repeated; /* lines in which it stays the same from one token to the next */
    json_t *distinct;
} side_stats;

typedef struct {
    size_t lines, pairs, triples;
    size_t most_bare, most_tokens;
    size_t word_labels;
    size_t flag_first;    /* lines whose first token could be label:weight */
    size_t stray_first;   /* lines whose first token is out of the order of the others */
    size_t indented;      /* as scikit-learn writes a line with no label */
    unsigned first_flags; /* a bit for each of -1, 0 and 1 that a line starts with */
    bool has_qid;
    side_stats left, right;
} token_stats;

/* ---- The grammar ---- */

static bool next_token(sf_line line, sf_line *token)
{
    return next_word(line, token) && *token->start != '#';
}

/* Its first colon, unless it is a time or a URL. */
static const char *colon_of(sf_line token)
{
    const char *colon = find(token, ':');
    bool is_url = colon && colon + 1 < token.end && colon[1] == '/';
    return !colon || is_url || value_of(token, false).kind == TIME ? NULL : colon;
}

static bool is_qid(sf_line token)
{
    return strncmp(token.start, "qid:", 4) == 0;
}

/* A first field may be several labels, as in 3,7. */
static bool is_token_line(sf_line line)
{
    size_t bare = 0, pairs = 0;
    for (sf_line token = {0}; next_token(line, &token);) {
        const char *colon = colon_of(token);
        sf_line left = {token.start, colon ? colon : token.end};
        bool is_labels = !colon && !bare && consists_of(token, "," SF_DIGITS);
        if (colon ? !length_of(left) : pairs > 0)
            return false;
        if (count_bytes(left, ",;|\"\1") && !is_labels)
            return false;
        *(colon ? &pairs : &bare) += 1;
    }
    return pairs > 0;
}

/* ---- Statistics ---- */

typedef struct {
    double last;
    bool has_fallen, has_repeated;
} side_order;

static void count_side(side_stats *side, side_order *order, sf_line text)
{
    value parsed = value_of(text, false);
    bool is_nan = is_among(text, " nan -nan ");
    side->words += parsed.kind < WHOLE && !is_nan;
    side->fractions += parsed.kind > WHOLE || parsed.number < 0 || is_nan;
    side->ones += parsed.number == 1;
    side->large += parsed.kind == WHOLE && parsed.number > 1 << FLT_MANT_DIG;
    order->has_fallen |= parsed.number < order->last;
    order->has_repeated |= parsed.number == order->last;
    order->last = parsed.number;
    json_object_setn_new_nocheck(side->distinct, text.start, length_of(text), json_null());
}

static void count_first(token_stats *stats, sf_line line)
{
    sf_line first = {0}, second;
    next_token(line, &first);
    const char *colon = colon_of(first);
    stats->indented += colon && find((sf_line){line.start - 1, line.start}, ' ');
    if (!colon) {
        stats->word_labels += !is_number(first) && !consists_of(first, "," SF_DIGITS);
        return;
    }
    value label = value_of((sf_line){first.start, colon}, false);
    if (label.kind == WHOLE && label.number >= -1 && label.number <= 1) {
        stats->flag_first++;
        stats->first_flags |= 1U << (int)(label.number + 1);
    }
    second = first;
    stats->stray_first += label.kind > WHOLE || *first.start == '+' || *first.start == '-' ||
                          (next_token(line, &second) && strtod(second.start, NULL) <= label.number);
}

static void count_line(token_stats *stats, sf_line line)
{
    side_order left = {.last = -DBL_MAX}, right = left;
    size_t bare = 0, tokens = 0, place = 0;
    for (sf_line token = {0}; next_token(line, &token); place++) {
        const char *colon = colon_of(token);
        bare += !colon;
        stats->has_qid |= is_qid(token);
        if (!colon || is_qid(token))
            continue;
        tokens++;
        sf_line rest = {colon + 1, token.end};
        *(find(rest, ':') ? &stats->triples : &stats->pairs) += 1;
        count_side(&stats->left, &left, (sf_line){token.start, colon});
        count_side(&stats->right, &right, rest);
        if (!place) /* which may be a label */
            left.last = right.last = -DBL_MAX;
    }
    count_first(stats, line);
    stats->lines++;
    stats->most_bare = sf_max(stats->most_bare, bare);
    stats->most_tokens = sf_max(stats->most_tokens, tokens);
    stats->left.unsorted += left.has_fallen;
    stats->left.repeated += left.has_repeated;
    stats->right.unsorted += right.has_fallen;
}

static size_t distinct(const side_stats *side)
{
    return json_object_size(side->distinct);
}

/* ---- libsvm and libffm ---- */

typedef enum {
    LABELS,
    LABEL_WEIGHTS,
    QIDS,
    FIELDS,
    IDS,
    WEIGHTS,
} svm_part;

static void put_part(table *rows, svm_part part, const char *start, const char *end)
{
    table_put(rows, &rows->columns.at[part], (sf_line){start, end});
}

static void add_svm_line(table *rows, sf_line line, bool has_fields, bool has_label_weights)
{
    for (sf_line token = {0}; next_token(line, &token);) {
        const char *colon = find(token, ':'), *last = memrchr(token.start, ':', length_of(token));
        if (token.start == line.start && (!colon || has_label_weights)) {
            put_part(rows, LABELS, token.start, colon ? colon : token.end);
            if (colon)
                put_part(rows, LABEL_WEIGHTS, colon + 1, token.end);
        } else if (is_qid(token)) {
            put_part(rows, QIDS, token.start + 4, token.end);
        } else if (colon && has_fields == (colon < last)) {
            if (has_fields)
                put_part(rows, FIELDS, token.start, colon);
            put_part(rows, IDS, has_fields ? colon + 1 : token.start, last);
            put_part(rows, WEIGHTS, last + 1, token.end);
        }
    }
    rows->rows++;
}

static sf_result add_svm(const sample *from, const token_stats *stats, bool has_label_weights,
                         guess *out, sf_error *error)
{
    static const char *const names[] = {"label", "label_weight", "qid", "fields", "ids", "weights"};
    bool has_fields = stats->triples > stats->pairs;
    table rows = {.is_sparse = true};
    for (svm_part part = LABELS; part <= WEIGHTS; part++)
        table_add(&rows, span_of(names[part]))->is_list = part >= FIELDS;
    for (size_t i = 0; i < from->lines.count; i++)
        add_svm_line(&rows, from->lines.at[i], has_fields, has_label_weights);
    column *parts = rows.columns.at;
    parts[WEIGHTS].type = parts[LABEL_WEIGHTS].type = DECLARED_FLOATS;
    parts[LABEL_WEIGHTS].fill = 1;
    parts[IDS].type =
        10 * stats->left.words > stats->pairs + stats->triples ? UNDECLARED : DECLARED_IDS;
    parts[LABELS].type = parts[FIELDS].type = DECLARED_IDS;
    for (size_t i = 0; i < parts[LABELS].cells.count; i++) {
        sf_line label = parts[LABELS].cells.at[i].text;
        if (find(label, ','))
            parts[LABELS].split = ",";
        if (value_of(label, false).kind > WHOLE)
            parts[LABELS].type = DECLARED_FLOATS;
    }

    column used[SF_COUNT(names)];
    table present = rows;
    present.columns.at = used;
    present.columns.count = 0;
    for (svm_part part = LABELS; part <= WEIGHTS; part++)
        if (parts[part].cells.count)
            used[present.columns.count++] = parts[part];
    set_key(out->dataset, "format", json_string(has_fields ? "libffm" : "libsvm"));
    sf_result result = add_slots(&present, out, error);
    table_free(&rows);
    return result;
}

/* XGBoost's label:weight looks like a first feature, but is a flag, or out of order. */
static bool has_label_weights(const token_stats *stats)
{
    bool has_both_flags = stats->first_flags & (stats->first_flags - 1);
    if (stats->indented || stats->left.words || stats->triples > stats->pairs)
        return false;
    if (stats->most_bare)
        return stats->flag_first > 0;
    return stats->has_qid || (stats->stray_first && !stats->left.unsorted) ||
           (stats->flag_first == stats->lines && has_both_flags);
}

/* An index is whole and does not repeat. Its weight is often a fraction or 1, and never an id; if
 * it is none of these, only rising indices speak for libsvm. */
static bool is_libsvm(const token_stats *stats, bool has_label)
{
    const side_stats *left = &stats->left, *right = &stats->right;
    size_t rare = stats->pairs / 20;
    if (right->words > rare || right->large > rare || left->repeated > stats->lines / 2)
        return false;
    if (left->words > rare || (!has_label && !stats->indented && !stats->has_qid))
        return distinct(left) > MOST_NAMES && (right->fractions || right->ones == stats->pairs);
    if (right->fractions || right->ones == stats->pairs || stats->has_qid)
        return left->fractions <= stats->lines;
    return !left->fractions &&
           (2 * left->unsorted < stats->lines ||
            (2 * right->ones >= stats->pairs && right->unsorted)) &&
           (right->unsorted || !left->unsorted);
}

/* ---- name:value and value:name ---- */

/* Numbered slots that the sample lacks are likely to turn up later. */
static void fill_gaps(table *rows)
{
    size_t least = SIZE_MAX, most = 0, known = rows->columns.count;
    for (const column *each = rows->columns.at; each < rows->columns.at + known; each++) {
        if (each->name[0] && consists_of(span_of(each->name), SF_DIGITS)) {
            least = sf_min(least, strtoull(each->name, NULL, 10));
            most = sf_max(most, strtoull(each->name, NULL, 10));
        }
    }
    for (size_t number = least; most - least < 4 * known && number < most; number++) {
        column *each = table_numbered(rows, "", number);
        each->type = each->cells.count ? UNDECLARED : DECLARED_IDS;
    }
}

static void add_token(table *rows, sf_line token, size_t place, bool name_first)
{
    const char *colon = name_first ? find(token, ':') : memrchr(token.start, ':', length_of(token));
    if (colon) {
        sf_line left = {token.start, colon}, right = {colon + 1, token.end};
        table_put(rows, table_find_or_add(rows, name_first ? left : right),
                  name_first ? right : left);
        return;
    }
    column *bare = table_numbered(rows, "bare_", place);
    bare->number = (int64_t)place;
    bare->is_unnamed = bare->may_be_label = true;
    table_put(rows, bare, token);
}

/* Names repeat more than values do, are more often words, and are never fractions. */
static bool is_name_first(const token_stats *stats)
{
    const side_stats *left = &stats->left, *right = &stats->right;
    if (!left->words != !right->words && distinct(left) < 2 * distinct(right))
        return left->words > 0;
    if (!left->fractions != !right->fractions)
        return right->fractions > 0;
    return distinct(left) <= distinct(right) ||
           (left->words && !right->words && distinct(left) <= MOST_NAMES);
}

static sf_result add_pairs(const sample *from, bool name_first, guess *out, sf_error *error)
{
    table rows = {.is_sparse = true};
    for (size_t i = 0; i < from->lines.count; i++) {
        if (!is_token_line(from->lines.at[i]))
            continue;
        size_t place = 0;
        for (sf_line token = {0}; next_token(from->lines.at[i], &token); place++)
            add_token(&rows, token, place, name_first);
        rows.rows++;
    }
    fill_gaps(&rows);
    table_sort(&rows);
    if (rows.columns.count)
        rows.columns.at[0].may_be_label = true;
    set_key(out->dataset, "format", json_string(name_first ? "name:value" : "value:name"));
    sf_result result = add_slots(&rows, out, error);
    table_free(&rows);
    return result;
}

/* ---- Which of them ---- */

/* Its rows have as many tabs each, and pairs in just one cell, below a header or beside an id. */
static bool is_table(const sample *from, const token_stats *stats)
{
    sf_line first = from->lines.at[0], last = from->lines.at[from->lines.count - 1];
    size_t tabs = count_bytes(first, "\t");
    bool has_weights = !stats->left.words && stats->right.fractions;
    return tabs && tabs == count_bytes(last, "\t") &&
           (!is_token_line(first) || stats->most_tokens == 1 ||
            (has_weights && (stats->word_labels || stats->most_bare > 1)));
}

static sf_result add_tokens(const sample *from, const token_stats *stats, guess *out,
                            sf_error *error)
{
    const char *known = text_in(out->dataset, "format");
    bool is_weighted = has_label_weights(stats);
    if (known && strchr(known, ':'))
        return add_pairs(from, strcmp(known, "name:value") == 0, out, error);
    if (known)
        return add_svm(from, stats, is_weighted, out, error);
    bool may_be_svm = stats->most_bare <= 1 && 20 * stats->word_labels <= stats->lines;
    bool is_libffm = stats->triples > stats->pairs && !stats->left.words;
    bool is_svm = may_be_svm && (is_libffm || is_libsvm(stats, stats->most_bare || is_weighted));
    if (is_libffm && stats->most_tokens == 1) /* a time of day, or 1::2 */
        return SF_END;
    if (!stats->left.words && !stats->right.words && !stats->right.fractions &&
        stats->right.ones < stats->pairs && !stats->has_qid && !stats->left.large &&
        !stats->right.large)
        guess_doubt(out,
                    "whole numbers stand on both sides of the colons, so the \"format\" may be "
                    "any of libsvm, name:value and value:name");
    if (is_svm && is_weighted)
        guess_doubt(out, "each line's first token is taken for label:weight, and not a feature");
    return is_svm ? add_svm(from, stats, is_weighted, out, error)
                  : add_pairs(from, is_name_first(stats), out, error);
}

sf_result detect_tokens(const sample *from, guess *out, sf_error *error)
{
    token_stats stats = {.left.distinct = or_exit(json_object()),
                         .right.distinct = or_exit(json_object())};
    size_t lone_labels = 0;
    for (size_t i = 0; i < from->lines.count; i++) {
        if (is_token_line(from->lines.at[i]))
            count_line(&stats, from->lines.at[i]);
        else
            lone_labels += is_number(from->lines.at[i]);
    }
    bool is_likely = 2 * stats.lines > from->lines.count - lone_labels && !is_table(from, &stats);
    sf_result result = is_likely ? add_tokens(from, &stats, out, error) : SF_END;
    json_decref(stats.left.distinct);
    json_decref(stats.right.distinct);
    return result;
}
