/* Spans of a sample's text. */
#pragma once

#include <string.h>

#include "base/number.h"
#include "base/text.h"
#include "format/lines.h"

static inline sf_line span_of(const char *text)
{
    return (sf_line){text, text + strlen(text)};
}

static inline size_t length_of(sf_line text)
{
    return (size_t)(text.end - text.start);
}

static inline const char *find(sf_line text, char byte)
{
    return text.start ? memchr(text.start, byte, length_of(text)) : NULL;
}

static inline bool is_same(sf_line one, sf_line other)
{
    return length_of(one) == length_of(other) &&
           memcmp(one.start, other.start, length_of(one)) == 0;
}

/* How many of the text's bytes are in `set`. */
static inline size_t count_bytes(sf_line text, const char *set)
{
    size_t count = 0;
    for (const char *at = text.start; at < text.end; at++)
        count += *at && strchr(set, *at);
    return count;
}

static inline bool consists_of(sf_line text, const char *set)
{
    return count_bytes(text, set) == length_of(text);
}

/* Whether the word, in any case, is in a list that has a space before and after each. */
static inline bool is_among(sf_line word, const char *list)
{
    size_t length = length_of(word);
    for (const char *space = list, *next; (next = strchr(space + 1, ' ')); space = next)
        if ((size_t)(next - space - 1) == length && strncasecmp(space + 1, word.start, length) == 0)
            return true;
    return false;
}

/* Moves on to the line's next word between white space. `word` starts as all zeros. */
static inline bool next_word(sf_line line, sf_line *word)
{
    word->start = word->end ? word->end : line.start;
    while (word->start < line.end && sf_is_space(*word->start))
        word->start++;
    for (word->end = word->start; word->end < line.end && !sf_is_space(*word->end);)
        word->end++;
    return word->start < word->end;
}

/* Cut short, and safe to print. */
typedef struct {
    char text[48];
} excerpt;

static inline excerpt excerpt_of(sf_line text)
{
    excerpt shown;
    sf_escape(shown.text, sizeof shown.text, text.start, length_of(text));
    return shown;
}
