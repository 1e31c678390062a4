#include "format/tokens/words.h"

#include <inttypes.h>

#include "base/number.h"
#include "base/text.h"

sf_words sf_words_of(const sf_parser *parser, const char *shape, bool name_first, uint32_t bare)
{
    return (sf_words){.batch = parser->cells,
                      .shape = shape,
                      .name_first = name_first,
                      .prefixes = parser->writer.input_schema->fields[SF_TEXT],
                      .bare = bare,
                      .positions.growth_hook = parser->writer.growth_hook};
}

static const char *likely_cause(sf_line word)
{
    size_t bytes = (size_t)(word.end - word.start);
    if (memchr(word.start, '\0', bytes))
        return "; it holds NUL bytes, as UTF-16 does: save the file as UTF-8";
    return sf_first_colon(word.start, word.end)
               ? ""
               : "; a bare field at the start of a line is read by a "
                 "slot whose \"from\" is its number, "
                 "or by \"prefix\"";
}

void sf_words_reject(sf_words *self, sf_line word)
{
    char shown[64];
    sf_escape(shown, sizeof shown, word.start, (size_t)(word.end - word.start));
    sf_cell_batch_reject(self->batch, self->batch->rows - 1, "'%s' is not %s%s", shown, self->shape,
                         likely_cause(word));
}

uint32_t sf_words_column_of(const sf_words *self, sf_line word)
{
    bool name_first = self->name_first;
    const char *colon = (name_first ? sf_first_colon : sf_last_colon)(word.start, word.end);
    if (!colon || colon == (name_first ? word.start : word.end - 1))
        return SF_NO_PAIR;
    return name_first ? sf_words_find(self, word.start, colon)
                      : sf_words_find(self, colon + 1, word.end);
}

/* Returns the count of words. */
static size_t split(sf_words *self, sf_token line)
{
    const sf_simd_ops *simd = self->batch->simd;
    const char *text = self->batch->text;
    uint32_t *positions = self->positions.at;
    size_t count =
        simd->split_words ? simd->split_words(text, line.before + 1, line.after, positions) : 0;
    if (count)
        return count;
    positions[0] = line.before;
    for (uint32_t at = line.before + 1; at <= line.after; at++) {
        positions[count + 1] = at;
        count += sf_is_space(text[at]);
    }
    return count;
}

/* A prefix may hold a colon, as an ins_id often does. Returns how many words were taken. */
static size_t take_bare(sf_words *self, size_t count)
{
    sf_cell_batch *batch = self->batch;
    size_t next = 0;
    uint32_t taken = 0;
    for (; taken < self->bare && next < count; next++) {
        sf_line word = sf_words_at(self, self->positions.at + next);
        uint32_t input_column = sf_words_column_of(self, word);
        if (input_column < SF_NO_PAIR || (input_column == SF_NOWHERE && taken >= self->prefixes))
            break;
        if (word.start < word.end)
            sf_words_put(self, sf_mapping_find(batch->mapping, NULL, taken++), word.start,
                         word.end);
    }
    if (taken < self->bare)
        sf_cell_batch_reject(batch, batch->rows - 1,
                             "the line starts with %" PRIu32
                             " bare fields, and the slots need %" PRIu32,
                             taken, self->bare);
    return next;
}

const uint32_t *sf_words_add_row(sf_words *self, sf_parser *parser, sf_line line, size_t *count)
{
    if (!sf_vec_reserve(&self->positions, sf_line_most_words(line) + SF_VECTOR_SLACK)) {
        self->batch->failed = true;
        return NULL;
    }
    sf_lines_add_row(parser, line);
    size_t words = split(self, sf_cell_batch_token(self->batch, line.start, line.end));
    size_t bare = take_bare(self, words);
    *count = words - bare;
    return self->positions.at + bare;
}
