#include "format/tokens/svm.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "format/columns.h"
#include "format/tokens/words.h"

typedef struct {
    sf_words words;
    bool has_fields;                                         /* libffm */
    uint32_t label, label_weight, qid, ids, weights, fields; /* input columns, or SF_NOWHERE */
} svm_parser;

/* ---- Features with a part that the dataset lists as "missing" ---- */

static bool is_missing(const sf_mapping *mapping, const char *start, const char *end)
{
    return sf_strings_have(&mapping->missing, start, (size_t)(end - start));
}

static bool reads_any(const sf_mapping *mapping, const sf_slot_mapping *slot_mapping,
                      const uint32_t columns[3])
{
    for (uint32_t i = 0; i < slot_mapping->binding_count; i++) {
        uint32_t column = mapping->bindings.at[slot_mapping->binding + i].input_column;
        if (column == columns[0] || column == columns[1] || column == columns[2])
            return true;
    }
    return false;
}

/* Whether these columns must all do without the feature, because a slot has no default for its
 * part. If so, it is counted for each slot that reads them. */
static bool drop_feature(sf_cell_batch *batch, const uint32_t columns[3])
{
    const sf_mapping *mapping = batch->mapping;
    const sf_slot *slots = batch->writer->input_schema->slots.at;
    bool is_dropped = false;
    for (size_t i = 0; i < mapping->slots.count; i++)
        is_dropped |= slots[i].used && !mapping->slots.at[i].has_fill &&
                      reads_any(mapping, &mapping->slots.at[i], columns);
    for (size_t i = 0; is_dropped && i < mapping->slots.count; i++)
        if (slots[i].used && reads_any(mapping, &mapping->slots.at[i], columns))
            batch->failed |= !sf_parse_stats_add_values(batch->writer->stats, slots[i].field,
                                                        (sf_value_stats){.dropped = 1});
    return is_dropped;
}

/* ---- Words ---- */

/* An id and its weight come together or not at all. False if the word is no feature. */
static inline bool take_feature(svm_parser *self, sf_line word)
{
    sf_cell_batch *batch = self->words.batch;
    const sf_mapping *mapping = batch->mapping;
    const char *id = word.start, *colon = sf_first_colon(id, word.end);
    if (colon == id + 3 && memcmp(id, SF_SVM_QID, 3) == 0) {
        sf_words_put(&self->words, self->qid, colon + 1, word.end);
        return true;
    }
    if (self->has_fields && colon) {
        id = colon + 1;
        colon = sf_first_colon(id, word.end);
    }
    if (!colon || colon == id || colon + 1 == word.end || sf_first_colon(colon + 1, word.end))
        return false;
    bool has_gap = SF_UNLIKELY(mapping->missing.count) &&
                   (is_missing(mapping, id, colon) || is_missing(mapping, colon + 1, word.end) ||
                    (self->has_fields && is_missing(mapping, word.start, id - 1)));
    if (!has_gap || !drop_feature(batch, (uint32_t[]){self->ids, self->weights, self->fields})) {
        sf_words_put(&self->words, self->ids, id, colon);
        sf_words_put(&self->words, self->weights, colon + 1, word.end);
        if (self->has_fields)
            sf_words_put(&self->words, self->fields, word.start, id - 1);
    }
    if (!self->has_fields)
        return true;
    uint32_t field = sf_words_find(&self->words, word.start, id - 1);
    bool is_number = (unsigned char)*word.start - (unsigned)'0' <= 9;
    if (field != SF_NOWHERE && is_number &&
        (!has_gap || !drop_feature(batch, (uint32_t[]){field, field + 1, SF_NOWHERE}))) {
        sf_words_put(&self->words, field, id, colon);
        sf_words_put(&self->words, field + 1, colon + 1, word.end);
    }
    batch->writer->stats->unknown_tokens += field == SF_NOWHERE && self->ids == SF_NOWHERE;
    return is_number;
}

/* XGBoost reads label:weight, which looks like the first feature of a line that has no
 * label; scikit-learn starts such a line with a space. False if the word is a feature. */
static bool take_label(svm_parser *self, sf_line word)
{
    const char *colon = sf_first_colon(word.start, word.end);
    if (!colon) {
        sf_words_put(&self->words, self->label, word.start, word.end);
        return true;
    }
    char before = word.start[self->words.prefixes ? -2 : -1];
    if (before == ' ' || before == '\t' || sf_first_colon(colon + 1, word.end) ||
        strncmp(word.start, SF_SVM_QID ":", 4) == 0)
        return false;
    if (self->label_weight != SF_NOWHERE) {
        sf_words_put(&self->words, self->label, word.start, colon);
        sf_words_put(&self->words, self->label_weight, colon + 1, word.end);
        return true;
    }
    if (self->label == SF_NOWHERE || self->has_fields)
        return false;
    char shown[64];
    sf_escape(shown, sizeof shown, word.start, (size_t)(word.end - word.start));
    sf_cell_batch_reject(self->words.batch, self->words.batch->rows - 1,
                         "slot 'label', from column %" PRIu32 ": the value is missing, or '%s' is "
                         "label:weight. For that, add the slot {\"name\": \"" SF_SVM_LABEL_WEIGHT
                         "\", \"type\": \"float\"}; if lines have no label, leave out its slot",
                         self->words.prefixes, shown);
    return true;
}

SF_TARGET_CLONES static void take_features(svm_parser *self, const uint32_t *positions,
                                           size_t count)
{
    for (size_t i = 0, taken = 0; i < count; i++) {
        sf_line word = sf_words_at(&self->words, positions + i);
        if (word.start == word.end)
            continue;
        if (*word.start == '#')
            return;
        bool is_label = taken++ == 0 && take_label(self, word);
        if (!is_label && !take_feature(self, word))
            sf_words_reject(&self->words, word);
    }
}

static sf_result parse(sf_parser *parser, const sf_file_split *split, sf_error *error)
{
    svm_parser *self = parser->state;
    for (sf_line rest = sf_lines_of(split->chunk), line; sf_lines_next(parser, &rest, &line);) {
        if (*line.start == '#') {
            parser->writer.stats->headers++;
            continue;
        }
        size_t count;
        const uint32_t *positions = sf_words_add_row(&self->words, parser, line, &count);
        if (positions)
            take_features(self, positions, count);
    }
    return SF_OK;
}

static bool parser_init(sf_parser *parser)
{
    const sf_mapping *mapping = parser->spec->mapping;
    uint32_t prefixes = parser->writer.input_schema->fields[SF_TEXT];
    bool has_fields = parser->spec->format == &sf_format_libffm;
    const char *shape = has_fields ? "field:index:value" : "index:value";
    svm_parser *self = parser->state = malloc(sizeof *self);
    if (self)
        *self = (svm_parser){.words = sf_words_of(parser, shape, true, prefixes),
                             .has_fields = has_fields,
                             .label = sf_mapping_find(mapping, NULL, prefixes),
                             .label_weight = sf_mapping_find(mapping, SF_SVM_LABEL_WEIGHT, 0),
                             .qid = sf_mapping_find(mapping, SF_SVM_QID, 0),
                             .ids = sf_mapping_find(mapping, SF_SVM_IDS, 0),
                             .weights = sf_mapping_find(mapping, SF_SVM_WEIGHTS, 0),
                             .fields = sf_mapping_find(mapping, SF_SVM_FIELDS, 0)};
    return self != NULL;
}

static void parser_free(sf_parser *parser)
{
    svm_parser *self = parser->state;
    free(self->words.positions.at);
    free(self);
}

/* ---- Columns ---- */

static sf_result resolve(bool has_fields, sf_mapping *mapping, sf_column_ref ref, uint32_t *column,
                         sf_error *error)
{
    static const char *const parts[] = {SF_SVM_FIELDS, SF_SVM_IDS,          SF_SVM_WEIGHTS,
                                        SF_SVM_QID,    SF_SVM_LABEL_WEIGHT, NULL};
    uint32_t label = ref.schema->fields[SF_TEXT], ids;
    if (!ref.name && ref.number > label)
        return sf_fail(error, SF_INVALID,
                       "a number means a prefix or the label; a libffm field is a string");
    if (!ref.name || sf_column_ref_is_bare_prefix(ref) ||
        sf_word_index(parts + !has_fields, ref.name) >= 0)
        return sf_resolve_named_column(NULL, mapping, ref, column, error);
    if (strcmp(ref.name, "label") == 0)
        return sf_mapping_add(mapping, NULL, label, column, error);
    if (!has_fields || !sf_column_name_is_number(ref.name, &ref.number))
        return sf_fail(
            error, SF_INVALID,
            "'%s' is no part of a line: the slot's \"from\" is label, label_weight, qid, ids%s",
            ref.name,
            has_fields ? ", weights, fields, or a field's number in quotes" : " or weights");
    char weights[16];
    snprintf(weights, sizeof weights, "%s:", ref.name);
    SF_TRY(sf_mapping_add(mapping, ref.name, 0, &ids, error));
    SF_TRY(sf_mapping_add(mapping, weights, 0, column, error));
    if (!ref.wants_floats)
        *column = ids;
    return SF_OK;
}

static sf_result resolve_libsvm(const void *options, sf_mapping *mapping, sf_column_ref ref,
                                uint32_t *column, sf_error *error)
{
    return resolve(false, mapping, ref, column, error);
}

static sf_result resolve_libffm(const void *options, sf_mapping *mapping, sf_column_ref ref,
                                uint32_t *column, sf_error *error)
{
    return resolve(true, mapping, ref, column, error);
}

const sf_format_ops sf_format_libsvm = {
    .name = "libsvm",
    .stored_id = 5,
    .flags = SF_FORMAT_WEIGHTED_LABEL,
    .resolve_column = resolve_libsvm,
    .count_splits = sf_lines_count_splits,
    .read_split = sf_lines_read_split,
    .parser_init = parser_init,
    .parser_free = parser_free,
    .parse = parse,
};

const sf_format_ops sf_format_libffm = {
    .name = "libffm",
    .stored_id = 6,
    .resolve_column = resolve_libffm,
    .count_splits = sf_lines_count_splits,
    .read_split = sf_lines_read_split,
    .parser_init = parser_init,
    .parser_free = parser_free,
    .parse = parse,
};
