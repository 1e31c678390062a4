#include "format/tokens/tokens.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/number.h"
#include "base/text.h"
#include "format/lines.h"

#define NO_PAIR (SF_NOWHERE - 1) /* in place of an address */

/* The 16 bytes at a word's start, or at its end, if it has a certain name. Logs give their names in
 * much the same order on every line, so the next is guessed, and a lookup is seldom needed. */
typedef struct {
    uint64_t bytes[2], inside[2];
    uint32_t name_bytes;
    uint32_t next; /* the address that came after this one last time */
} spelling;

struct sf_words {
    sf_cell_batch *batch;
    sf_format format;
    uint32_t prefixes;
    uint32_t bare; /* words that a line starts with; libsvm's label is not among them */
    uint32_t label, label_weight, qid, ids, weights, fields; /* addresses */
    SF_VEC(uint32_t) places;
    spelling *spellings; /* by address, and then one for a line's start */
};

static bool learn_spellings(sf_words *self)
{
    const sf_mapping *mapping = self->batch->mapping;
    if (!(self->spellings = calloc(mapping->input_columns.count + 1, sizeof *self->spellings)))
        return false;
    for (size_t i = 0; i < mapping->input_columns.count; i++) {
        sf_input_column input_column = mapping->input_columns.at[i];
        spelling *each = &self->spellings[i];
        *each = (spelling){{1}, .name_bytes = input_column.number}; /* which nothing matches */
        if (!input_column.name || input_column.number >= sizeof each->bytes)
            continue;
        bool name_first = self->format == SF_NAME_VALUE;
        size_t at = name_first ? 0 : sizeof each->bytes - input_column.number - 1;
        each->bytes[0] = 0;
        memset((char *)each->bytes + at, ':', input_column.number + 1);
        memcpy((char *)each->bytes + at + !name_first, input_column.name, input_column.number);
        memset((char *)each->inside + at, 0xFF, input_column.number + 1);
    }
    return true;
}

sf_words *sf_words_new(sf_cell_batch *batch, sf_format format)
{
    const sf_mapping *mapping = batch->mapping;
    uint32_t prefixes = batch->writer->input_schema->fields[SF_TEXT];
    sf_words *self = malloc(sizeof *self);
    if (!self)
        return NULL;
    *self = (sf_words){batch,
                       format,
                       prefixes,
                       format >= SF_LIBSVM ? prefixes : mapping->numbered,
                       sf_mapping_find(mapping, NULL, prefixes),
                       sf_mapping_find(mapping, SF_SVM_LABEL_WEIGHT, 0),
                       sf_mapping_find(mapping, SF_SVM_QID, 0),
                       sf_mapping_find(mapping, SF_SVM_IDS, 0),
                       sf_mapping_find(mapping, SF_SVM_WEIGHTS, 0),
                       sf_mapping_find(mapping, SF_SVM_FIELDS, 0)};
    self->places.growth_hook = batch->writer->growth_hook;
    if (format > SF_VALUE_NAME || format < SF_NAME_VALUE || learn_spellings(self))
        return self;
    free(self);
    return NULL;
}

void sf_words_free(sf_words *self)
{
    if (!self)
        return;
    free(self->places.at);
    free(self->spellings);
    free(self);
}

/* Word n lies between places n and n + 1, and may be empty. Returns their count. */
static size_t split(sf_words *self, sf_token line)
{
    const char *text = self->batch->text;
    uint32_t *places = self->places.at;
    size_t count =
        SF_HAS_VECTORS && self->batch->vectors
            ? sf_vector_split(&self->batch->splitter, text, line.before + 1, line.after, places)
            : 0;
    if (count)
        return count;
    places[0] = line.before;
    for (uint32_t at = line.before + 1; at <= line.after; at++) {
        places[count + 1] = at;
        count += sf_is_space(text[at]);
    }
    return count;
}

static inline void put(sf_words *self, uint32_t input_column, const char *start, const char *end)
{
    sf_cell_batch *batch = self->batch;
    if (input_column != SF_NOWHERE)
        sf_cell_batch_add(batch, batch->rows - 1, input_column,
                          sf_cell_batch_token(batch, start, end));
}

static inline uint32_t find(const sf_words *self, const char *start, const char *end)
{
    return start < end ? sf_mapping_find_token(self->batch->mapping, start, (size_t)(end - start))
                       : SF_NOWHERE;
}

/* The top bit of each colon among eight bytes. Words are too short to repay a call of memchr. */
static inline uint64_t colons_at(const char *at)
{
    const uint64_t ones = UINT64_MAX / 0xFF, low_bits = 0x7F * ones;
    uint64_t bytes;
    memcpy(&bytes, at, sizeof bytes);
    bytes ^= ':' * ones;
    return ~(((bytes & low_bits) + low_bits) | bytes | low_bits);
}

static inline const char *colon_in(const char *start, const char *end)
{
    uint64_t colons;
    while (!(colons = colons_at(start)) && start + 8 < end)
        start += 8;
    return colons && (start += (unsigned)__builtin_ctzll(colons) / 8) < end ? start : NULL;
}

static inline const char *last_colon_in(const char *start, const char *end)
{
    uint64_t colons;
    while (!(colons = colons_at(end - 8)) && end - 8 > start)
        end -= 8;
    return colons && (end -= (unsigned)__builtin_clzll(colons) / 8 + 1) >= start ? end : NULL;
}

static inline sf_line word_at(const sf_words *self, const uint32_t *place)
{
    return (sf_line){self->batch->text + place[0] + 1, self->batch->text + place[1]};
}

/* ---- Bad lines ---- */

static const char *likely_cause(sf_line word)
{
    size_t bytes = (size_t)(word.end - word.start);
    if (memchr(word.start, '\0', bytes))
        return "; it holds NUL bytes, as UTF-16 does: save the file as UTF-8";
    return colon_in(word.start, word.end) ? ""
                                          : "; a bare field at the start of a line is read by a "
                                            "slot whose \"from\" is its number, "
                                            "or by \"prefix\"";
}

static void reject_word(sf_words *self, sf_line word)
{
    static const char *const shapes[] = {[SF_NAME_VALUE] = "name:value",
                                         [SF_VALUE_NAME] = "value:name",
                                         [SF_LIBSVM] = "index:value",
                                         [SF_LIBFFM] = "field:index:value"};
    char shown[64];
    sf_cell_batch_reject(
        self->batch, self->batch->rows - 1, "'%s' is not %s%s",
        sf_escape(shown, sizeof shown, word.start, (size_t)(word.end - word.start)),
        shapes[self->format], likely_cause(word));
}

/* ---- name:value and value:name ---- */

static uint32_t input_column_of(const sf_words *self, sf_line word)
{
    bool name_first = self->format != SF_VALUE_NAME;
    const char *colon = (name_first ? colon_in : last_colon_in)(word.start, word.end);
    if (!colon || colon == (name_first ? word.start : word.end - 1))
        return NO_PAIR;
    return name_first ? find(self, word.start, colon) : find(self, colon + 1, word.end);
}

SF_ALWAYS_INLINE bool is_spelt(const spelling *name, const char *text, const uint32_t *place,
                               bool name_first)
{
    uint64_t bytes[2];
    memcpy(bytes, name_first ? text + place[0] + 1 : text + place[1] - sizeof bytes, sizeof bytes);
    return !(((bytes[0] & name->inside[0]) ^ name->bytes[0]) |
             ((bytes[1] & name->inside[1]) ^ name->bytes[1]));
}

/* Takes the word at `place`, and more of the same name. Returns where it stopped. */
SF_ALWAYS_INLINE const uint32_t *take_run(sf_cell_batch_column *column, size_t row,
                                          const spelling *name, const char *text,
                                          const uint32_t *place, const uint32_t *end,
                                          bool name_first)
{
    sf_cell *first = column->cells.at + column->cells.count, *out = first;
    const sf_cell *full = column->cells.at + column->cells.capacity - SF_VECTOR_SLACK;
    uint32_t named = name->name_bytes + 1;
    do {
        sf_token value = {place[0] + (name_first ? named : 0), place[1] - (name_first ? 0 : named)};
        if (SF_UNLIKELY(value.after - value.before == 1))
            column->has_gaps = true;
        out++->token = value;
    } while (++place < end && is_spelt(name, text, place, name_first) && out < full);
    column->cells.count += (size_t)(out - first);
    column->counts[row] += (uint32_t)(out - first);
    return place;
}

/* Returns whether a slot knows any. */
SF_ALWAYS_INLINE bool take_pairs(sf_words *self, const uint32_t *place, size_t count,
                                 bool name_first)
{
    sf_cell_batch *batch = self->batch;
    const char *text = batch->text;
    spelling *spellings = self->spellings, *start = spellings + batch->mapping->input_columns.count,
             *last = start;
    size_t row = batch->rows - 1;
    for (const uint32_t *end = place + count; place < end;) {
        uint32_t input_column = last->next;
        if (SF_UNLIKELY(!is_spelt(&spellings[input_column], text, place, name_first))) {
            if ((input_column = input_column_of(self, word_at(self, place))) >= NO_PAIR) {
                batch->writer->stats->unknown_tokens += input_column == SF_NOWHERE;
                if (input_column == NO_PAIR && place[0] + 1 < place[1])
                    reject_word(self, word_at(self, place));
                place++;
                continue;
            }
            last->next = input_column;
        }
        sf_cell_batch_column *column = &batch->columns[input_column];
        if (SF_UNLIKELY(!sf_vec_reserve(&column->cells, SF_VECTOR_SLACK + 1)))
            return batch->failed = true;
        place =
            take_run(column, row, last = &spellings[input_column], text, place, end, name_first);
    }
    return last != start;
}

/* ---- libsvm and libffm ---- */

/* An id and its weight come together or not at all. False if the word is no feature. */
static inline bool take_feature(sf_words *self, sf_line word)
{
    const char *id = word.start, *colon = colon_in(id, word.end);
    if (colon == id + 3 && memcmp(id, SF_SVM_QID, 3) == 0) {
        put(self, self->qid, colon + 1, word.end);
        return true;
    }
    if (self->format == SF_LIBFFM && colon)
        colon = colon_in(id = colon + 1, word.end);
    if (!colon || colon == id || colon + 1 == word.end || colon_in(colon + 1, word.end))
        return false;
    put(self, self->ids, id, colon);
    put(self, self->weights, colon + 1, word.end);
    if (self->format == SF_LIBSVM)
        return true;
    put(self, self->fields, word.start, id - 1);
    uint32_t field = find(self, word.start, id - 1);
    bool is_number = (unsigned char)*word.start - (unsigned)'0' <= 9;
    if (field != SF_NOWHERE && is_number) {
        put(self, field, id, colon);
        put(self, field + 1, colon + 1, word.end);
    }
    self->batch->writer->stats->unknown_tokens += field == SF_NOWHERE && self->ids == SF_NOWHERE;
    return is_number;
}

/* XGBoost reads label:weight, which looks like the first feature of a line that has no
 * label; scikit-learn starts such a line with a space. False if the word is a feature. */
static bool take_label(sf_words *self, sf_line word)
{
    const char *colon = colon_in(word.start, word.end);
    if (!colon) {
        put(self, self->label, word.start, word.end);
        return true;
    }
    char before = word.start[self->prefixes ? -2 : -1];
    if (before == ' ' || before == '\t' || colon_in(colon + 1, word.end) ||
        strncmp(word.start, SF_SVM_QID ":", 4) == 0)
        return false;
    if (self->label_weight != SF_NOWHERE) {
        put(self, self->label, word.start, colon);
        put(self, self->label_weight, colon + 1, word.end);
        return true;
    }
    if (self->label == SF_NOWHERE || self->format == SF_LIBFFM)
        return false;
    char shown[64];
    sf_escape(shown, sizeof shown, word.start, (size_t)(word.end - word.start));
    sf_cell_batch_reject(self->batch, self->batch->rows - 1,
                         "slot 'label', from column %" PRIu32 ": the value is missing, or '%s' is "
                         "label:weight. For that, add the slot {\"name\": \"" SF_SVM_LABEL_WEIGHT
                         "\", \"type\": \"float\"}; if lines have no label, leave out its slot",
                         self->prefixes, shown);
    return true;
}

static void take_features(sf_words *self, const uint32_t *places, size_t count)
{
    for (size_t i = 0, taken = 0; i < count; i++) {
        sf_line word = word_at(self, places + i);
        if (word.start == word.end)
            continue;
        if (*word.start == '#')
            return;
        bool is_label = taken++ == 0 && take_label(self, word);
        if (!is_label && !take_feature(self, word))
            reject_word(self, word);
    }
}

/* ---- One line ---- */

/* A prefix may hold a colon, as an ins_id often does. Returns how many words were taken. */
static size_t take_bare(sf_words *self, size_t count)
{
    sf_cell_batch *batch = self->batch;
    size_t next = 0;
    uint32_t taken = 0;
    for (; taken < self->bare && next < count; next++) {
        sf_line word = word_at(self, self->places.at + next);
        uint32_t input_column = input_column_of(self, word);
        if (input_column < NO_PAIR || (input_column == SF_NOWHERE && taken >= self->prefixes))
            break;
        if (word.start < word.end)
            put(self, sf_mapping_find(batch->mapping, NULL, taken++), word.start, word.end);
    }
    if (taken < self->bare)
        sf_cell_batch_reject(batch, batch->rows - 1,
                             "the line starts with %" PRIu32
                             " bare fields, and the slots need %" PRIu32,
                             taken, self->bare);
    return next;
}

SF_TARGET_CLONES static void cut_words(sf_words *self, sf_line line)
{
    sf_cell_batch *batch = self->batch;
    size_t count = split(self, sf_cell_batch_token(batch, line.start, line.end));
    size_t bare = take_bare(self, count);
    const uint32_t *rest = self->places.at + bare;
    if (self->format >= SF_LIBSVM) {
        take_features(self, rest, count - bare);
    } else if (!(self->format == SF_NAME_VALUE ? take_pairs(self, rest, count - bare, true)
                                               : take_pairs(self, rest, count - bare, false)) &&
               self->bare == self->prefixes) {
        sf_cell_batch_reject(
            batch, batch->rows - 1,
            "no token has the name of a slot; check \"from\", and whether \"format\" "
            "is name:value or value:name");
    }
}

void sf_words_cut(sf_words *self, sf_chunk chunk)
{
    sf_cell_batch *batch = self->batch;
    sf_parse_stats *stats = batch->writer->stats;
    for (const char *at = chunk.text, *end = at + chunk.bytes;
         at < end && !batch->failed && !sf_record_writer_stops_at(batch->writer, at);) {
        sf_line line = sf_line_take(&at);
        size_t bytes = (size_t)(line.end - line.start);
        stats->lines++;
        stats->blank += bytes == 0;
        if (bytes == 0 || !sf_record_writer_wants(batch->writer))
            continue;
        if (self->format >= SF_LIBSVM && *line.start == '#') {
            stats->headers++;
        } else if (sf_vec_reserve(&self->places, sf_line_most_words(line) + SF_VECTOR_SLACK)) {
            size_t row = sf_cell_batch_begin(batch, line);
            if (SF_UNLIKELY(memchr(line.start, '\r', bytes)))
                sf_cell_batch_reject(batch, row, "%s", sf_stray_return);
            if (self->format == SF_MULTISLOT)
                sf_multislot_cut(batch, line);
            else
                cut_words(self, line);
        } else {
            batch->failed = true;
        }
    }
}
