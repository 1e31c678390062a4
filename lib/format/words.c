#include "format/words.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "format/lines.h"
#include "format/number.h"

struct sf_words {
    sf_table *table;
    sf_format format;
    uint32_t prefixes;
    uint32_t bare; /* words that a line starts with; libsvm's label is not among them */
    uint32_t label, qid, ids, weights, fields; /* addresses */
    sf_splitter splitter;
    SF_VEC(uint32_t) places;
};

sf_words *sf_words_new(sf_table *table, sf_format format)
{
    const sf_mapping *mapping = table->mapping;
    uint32_t prefixes = table->intake->written->fields[SF_TEXT];
    sf_words *self = malloc(sizeof *self);
    if (!self)
        return NULL;
    *self = (sf_words){table,
                       format,
                       prefixes,
                       format >= SF_LIBSVM ? prefixes : mapping->numbered,
                       sf_mapping_find(mapping, NULL, prefixes),
                       sf_mapping_find(mapping, SF_SVM_QID, 0),
                       sf_mapping_find(mapping, SF_SVM_IDS, 0),
                       sf_mapping_find(mapping, SF_SVM_WEIGHTS, 0),
                       sf_mapping_find(mapping, SF_SVM_FIELDS, 0)};
    if (SF_HAS_VECTORS && table->vectors)
        sf_splitter_init(&self->splitter);
    return self;
}

void sf_words_free(sf_words *self)
{
    if (self)
        free(self->places.at);
    free(self);
}

/* Word n lies between places n and n + 1, and may be empty. Returns their count. */
static size_t split(sf_words *self, sf_token line)
{
    const char *text = self->table->text;
    uint32_t *places = self->places.at;
    size_t count = SF_HAS_VECTORS && self->table->vectors
                       ? sf_vector_split(&self->splitter, text, line.before + 1, line.after, places)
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

static inline void put(sf_words *self, uint32_t address, const char *start, const char *end)
{
    sf_table *table = self->table;
    if (address != SF_NOWHERE)
        sf_table_add(table, table->rows - 1, address, sf_table_token(table, start, end));
}

static inline uint32_t find(const sf_words *self, const char *start, const char *end)
{
    return start < end ? sf_mapping_find_token(self->table->mapping, start, (size_t)(end - start))
                       : SF_NOWHERE;
}

static inline const char *colon_in(const char *start, const char *end)
{
    return memchr(start, ':', (size_t)(end - start));
}

/* ---- Bad lines ---- */

static const char *likely_cause(const sf_words *self, sf_line word)
{
    size_t bytes = (size_t)(word.end - word.start);
    if (memchr(word.start, '\0', bytes))
        return "; it holds NUL bytes, as UTF-16 does: save the file as UTF-8";
    return colon_in(word.start, word.end) ? ""
                                          : "; a bare field at the start of a line is read by a "
                                            "slot whose \"from\" is its number, "
                                            "or by \"prefix\"";
}

static bool reject_word(sf_words *self, sf_line word)
{
    static const char *const shapes[] = {[SF_NAME_VALUE] = "name:value",
                                         [SF_VALUE_NAME] = "value:name",
                                         [SF_LIBSVM] = "index:value",
                                         [SF_LIBFFM] = "field:index:value"};
    char shown[64];
    sf_table_reject(self->table, self->table->rows - 1, "'%s' is not %s%s",
                    sf_escape(shown, sizeof shown, word.start, (size_t)(word.end - word.start)),
                    shapes[self->format], likely_cause(self, word));
    return false;
}

/* ---- One word. Each says whether a slot knows it. ---- */

SF_SPECIALIZED uint32_t address_of(const sf_words *self, sf_format format, sf_line word,
                                   const char **colon)
{
    if (format == SF_VALUE_NAME) {
        for (*colon = word.end - 1; **colon != ':' && *colon > word.start;)
            --*colon;
        *colon = **colon == ':' ? *colon : NULL;
        return *colon ? find(self, *colon + 1, word.end) : SF_NOWHERE;
    }
    *colon = colon_in(word.start, word.end);
    return *colon ? find(self, word.start, *colon) : SF_NOWHERE;
}

SF_SPECIALIZED bool take_pair(sf_words *self, sf_format format, sf_line word)
{
    const char *colon;
    uint32_t address = address_of(self, format, word, &colon);
    if (SF_UNLIKELY(address == SF_NOWHERE)) {
        if (!colon || colon == (format == SF_VALUE_NAME ? word.end - 1 : word.start))
            return reject_word(self, word);
        self->table->intake->tally->strangers++;
        return false;
    }
    if (format == SF_VALUE_NAME)
        put(self, address, word.start, colon);
    else
        put(self, address, colon + 1, word.end);
    return true;
}

/* An id and its weight come together or not at all. */
SF_SPECIALIZED bool take_feature(sf_words *self, sf_format format, sf_line word)
{
    const char *id = word.start, *colon = colon_in(id, word.end);
    if (colon && colon - id == 3 && memcmp(id, SF_SVM_QID, 3) == 0) {
        put(self, self->qid, colon + 1, word.end);
        return true;
    }
    if (format == SF_LIBFFM && colon > id)
        colon = colon_in(id = colon + 1, word.end);
    if (!colon || colon == id || colon + 1 == word.end || colon_in(colon + 1, word.end))
        return reject_word(self, word);
    put(self, self->ids, id, colon);
    put(self, self->weights, colon + 1, word.end);
    if (format == SF_LIBSVM)
        return true;
    if ((unsigned char)*word.start - (unsigned)'0' > 9)
        return reject_word(self, word);
    put(self, self->fields, word.start, id - 1);
    uint32_t field = find(self, word.start, id - 1);
    if (field != SF_NOWHERE) {
        put(self, field, id, colon);
        put(self, field + 1, colon + 1, word.end);
    }
    self->table->intake->tally->strangers += field == SF_NOWHERE && self->ids == SF_NOWHERE;
    return true;
}

/* ---- One line ---- */

/* A prefix may hold a colon, as an ins_id often does. */
static bool is_bare(const sf_words *self, uint32_t number, sf_line word)
{
    const char *colon;
    return address_of(self, self->format, word, &colon) == SF_NOWHERE &&
           (!colon || number < self->prefixes);
}

SF_SPECIALIZED void cut_line(sf_words *self, sf_format format, sf_line line)
{
    sf_table *table = self->table;
    size_t count = split(self, sf_table_token(table, line.start, line.end));
    uint32_t taken = 0;
    bool known = self->bare > self->prefixes || format >= SF_LIBSVM;
    for (const uint32_t *place = self->places.at, *end = place + count; place < end; place++) {
        sf_line word = {table->text + place[0] + 1, table->text + place[1]};
        if (SF_UNLIKELY(word.start == word.end))
            continue;
        if (SF_UNLIKELY(taken < self->bare)) {
            if (!is_bare(self, taken, word))
                break;
            put(self, sf_mapping_find(table->mapping, NULL, taken), word.start, word.end);
        } else if (format < SF_LIBSVM) {
            known |= take_pair(self, format, word);
        } else if (*word.start == '#') {
            break;
        } else if (taken == self->bare && !colon_in(word.start, word.end)) {
            put(self, self->label, word.start, word.end);
        } else {
            take_feature(self, format, word);
        }
        taken++;
    }
    if (taken < self->bare)
        sf_table_reject(table, table->rows - 1,
                        "the line starts with %" PRIu32 " bare fields, and the slots need %" PRIu32,
                        taken, self->bare);
    else if (!known)
        sf_table_reject(table, table->rows - 1,
                        "no token has the name of a slot; check \"from\", and whether \"format\" "
                        "is name:value or value:name");
}

static void cut(sf_words *self, sf_line line)
{
    switch (self->format) {
    case SF_NAME_VALUE: cut_line(self, SF_NAME_VALUE, line); break;
    case SF_VALUE_NAME: cut_line(self, SF_VALUE_NAME, line); break;
    case SF_LIBSVM: cut_line(self, SF_LIBSVM, line); break;
    case SF_LIBFFM: cut_line(self, SF_LIBFFM, line); break;
    default: sf_multislot_cut(self->table, line);
    }
}

void sf_words_cut(sf_words *self, sf_chunk chunk)
{
    sf_table *table = self->table;
    sf_tally *tally = table->intake->tally;
    for (const char *at = chunk.text, *end = at + chunk.bytes; at < end && !table->failed;) {
        sf_line line = sf_line_take(&at);
        size_t bytes = (size_t)(line.end - line.start);
        tally->lines++;
        tally->blank += bytes == 0;
        if (bytes == 0 || !sf_intake_wants(table->intake))
            continue;
        if (self->format >= SF_LIBSVM && *line.start == '#') {
            tally->headers++;
        } else if (sf_vec_reserve(&self->places, bytes + SF_VECTOR_SLACK)) {
            size_t row = sf_table_begin(table, line);
            if (SF_UNLIKELY(memchr(line.start, '\r', bytes)))
                sf_table_reject(table, row, "%s", sf_stray_return);
            cut(self, line);
        } else {
            table->failed = true;
        }
    }
}
