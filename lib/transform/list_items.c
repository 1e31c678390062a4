#include "transform/list_items.h"

#include <string.h>

static inline const char *skip_spaces(const char *at, const char *end)
{
    while (at < end && sf_is_space(*at))
        at++;
    return at;
}

static inline bool is_quote(char byte)
{
    return byte == '\'' || byte == '"';
}

/* Plain text has braces and parentheses too, so those need more evidence of a list. */
static bool is_in_brackets(sf_line cell, const char *separator)
{
    if (cell.end - cell.start < 2)
        return false;
    switch (*cell.start) {
    case '[': return cell.end[-1] == ']';
    case '{': return cell.end[-1] == '}' && separator[0] == ',';
    case '(':
        return cell.end[-1] == ')' && separator[0] == ',' &&
               (is_quote(cell.start[1]) || cell.start[1] == ')');
    default: return false;
    }
}

sf_items sf_items_of(sf_line cell, const char *separator)
{
    bool is_bracketed = is_in_brackets(cell, separator);
    if (is_bracketed) {
        bool is_tuple_of_one = *cell.start == '(' && cell.end[-2] == ',';
        cell = (sf_line){cell.start + 1, cell.end - 1 - is_tuple_of_one};
    }
    return (sf_items){.rest = cell,
                      .separator = separator,
                      .separator_bytes = strlen(separator),
                      .is_bracketed = is_bracketed};
}

static const char *find_separator(const sf_items *self, const char *from)
{
    size_t bytes = (size_t)(self->rest.end - from);
    if (self->separator_bytes == 1)
        return memchr(from, self->separator[0], bytes);
    return memmem(from, bytes, self->separator, self->separator_bytes);
}

/* Moves past `separator`, which is NULL after the last item. */
static void advance(sf_items *self, const char *separator)
{
    self->has_ended = !separator;
    self->is_past_separator = true;
    if (separator)
        self->rest.start = separator + self->separator_bytes;
}

/* Finds the quoted text that comes next. Returns its closing quote, or NULL if there is none. */
static const char *find_quoted(const sf_items *self, sf_item *item)
{
    const char *end = self->rest.end, *open = skip_spaces(self->rest.start, end), *close = open + 1;
    if (open == end || !is_quote(*open))
        return NULL;
    bool has_escapes = false;
    for (; close < end && *close != *open; close++) {
        has_escapes |= *close == '\\';
        close += *close == '\\';
    }
    if (close >= end)
        return NULL;
    *item = (sf_item){.text = sf_item_trim(open + 1, close), .has_escapes = has_escapes};
    return close;
}

/* False unless the next item is wholly in quotes. */
static bool take_quoted(sf_items *self, sf_item *item)
{
    const char *end = self->rest.end, *close = find_quoted(self, item);
    if (!close)
        return false;
    const char *next = skip_spaces(close + 1, end);
    if (next < end && next > close + 1 && is_quote(*next)) { /* NumPy writes no commas */
        self->rest.start = next;
    } else {
        const char *separator = find_separator(self, close + 1);
        if (next < (separator ? separator : end))
            return false;
        advance(self, separator);
    }
    return true;
}

static bool is_null(sf_line text)
{
    return text.end - text.start == 4 &&
           (memcmp(text.start, "None", 4) == 0 || memcmp(text.start, "null", 4) == 0 ||
            memcmp(text.start, "NULL", 4) == 0);
}

bool sf_items_next(sf_items *self, sf_item *item)
{
    if (self->separator[0] == ' ' && self->separator_bytes == 1) {
        self->rest.start = skip_spaces(self->rest.start, self->rest.end);
        self->has_ended |= self->rest.start == self->rest.end;
    }
    if (self->has_ended)
        return false;
    if (self->is_bracketed && take_quoted(self, item))
        return true;
    const char *separator = find_separator(self, self->rest.start);
    *item =
        (sf_item){.text = sf_item_trim(self->rest.start, separator ? separator : self->rest.end)};
    self->has_trailing_separator =
        !separator && self->is_past_separator && item->text.start == item->text.end;
    if (self->is_bracketed && is_null(item->text))
        item->text.end = item->text.start;
    advance(self, separator);
    return !self->has_trailing_separator;
}

/* ---- Pairs ---- */

sf_pair sf_pair_of(sf_item item)
{
    sf_line text = item.text;
    const char *colon = memrchr(text.start, ':', (size_t)(text.end - text.start));
    sf_pair pair = {item, item};
    pair.key.text = sf_item_trim(text.start, colon ? colon : text.end);
    pair.value.text = sf_item_trim(colon ? colon + 1 : text.end, text.end);
    return pair;
}

/* Takes a dictionary's key and its colon, if the key or its value is quoted: such text may hold
 * colons and separators. */
static bool take_key(sf_items *self, sf_item *key)
{
    const char *end = self->rest.end, *close = find_quoted(self, key);
    const char *colon = close ? skip_spaces(close + 1, end) : self->rest.start;
    while (!close && colon < end && *colon != ':' && *colon != self->separator[0])
        colon++;
    if (colon == end || *colon != ':')
        return false;
    const char *value = skip_spaces(colon + 1, end);
    if (value == end || !(close || is_quote(*value)))
        return false;
    if (!close)
        *key = (sf_item){.text = sf_item_trim(self->rest.start, colon)};
    self->rest.start = value;
    return true;
}

bool sf_items_next_pair(sf_items *self, sf_pair *pair)
{
    if (self->is_bracketed && !self->has_ended && take_key(self, &pair->key))
        return sf_items_next(self, &pair->value);
    sf_item item;
    if (!sf_items_next(self, &item))
        return false;
    *pair = sf_pair_of(item);
    if (self->is_bracketed && is_null(pair->value.text))
        pair->value.text.end = pair->value.text.start;
    return true;
}

/* ---- Escapes ---- */

/* Reads \xNN, \uNNNN or \UNNNNNNNN. Returns its length, or 0 if none starts at `at`. */
static size_t read_code_point(const char *at, const char *end, uint64_t *code)
{
    if (end - at < 2 || *at != '\\')
        return 0;
    size_t bytes = at[1] == 'x' ? 4 : at[1] == 'u' ? 6 : at[1] == 'U' ? 10 : 0;
    bool is_good = bytes && bytes <= (size_t)(end - at) &&
                   sf_parse_hex(at + 2, at + bytes, code) == SF_NUMBER_OK && *code <= 0x10FFFF;
    return is_good ? bytes : 0;
}

static char *write_utf8(uint64_t code, char *out)
{
    static const unsigned char leads[] = {0x00, 0xC0, 0xE0, 0xF0};
    int more = (code > 0x7F) + (code > 0x7FF) + (code > 0xFFFF);
    *out++ = (char)(leads[more] | code >> 6 * more);
    while (more--)
        *out++ = (char)(0x80 | (code >> 6 * more & 0x3F));
    return out;
}

char *sf_item_unescape(sf_line text, char *out)
{
    static const char escapes[] = "\\'\"/bfnrt", unescaped[] = "\\'\"/\b\f\n\r\t";
    for (const char *at = text.start; at < text.end;) {
        const char *letter =
            *at == '\\' && at + 1 < text.end ? memchr(escapes, at[1], sizeof escapes - 1) : NULL;
        uint64_t code, low;
        size_t bytes = read_code_point(at, text.end, &code);
        if (letter) {
            *out++ = unescaped[letter - escapes];
            at += 2;
        } else if (bytes) {
            size_t more = read_code_point(at + bytes, text.end, &low);
            bool is_pair = more && code >> 10 == 0xD800 >> 10 && low >> 10 == 0xDC00 >> 10;
            if (is_pair) /* of UTF-16 surrogates, as in JSON */
                code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
            out = write_utf8(code, out);
            at += bytes + (is_pair ? more : 0);
        } else {
            *out++ = *at++;
        }
    }
    return out;
}
