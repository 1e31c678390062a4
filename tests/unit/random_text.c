#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support.h"

#define ONE_IN(n) (random_below(random, n) == 0)
#define ANY_OF(array) (array)[random_below(random, SF_COUNT(array))]

typedef struct {
    uint64_t id_bits, longest;
    bool regular; /* every list has `longest` values */
    const char *separator, *ending;
} style;

void append(sf_bytes *text, const char *format, ...)
{
    enum {
        ROOM = 512
    };
    if (!sf_vec_reserve(text, ROOM))
        abort();
    va_list arguments;
    va_start(arguments, format);
    text->count += (size_t)vsnprintf(text->at + text->count, ROOM, format, arguments);
    va_end(arguments);
}

sf_schema random_schema(random_state *random)
{
    char letters[40] = "";
    size_t count = ONE_IN(3) ? random_below(random, 3) : 0;
    memset(letters, 't', count);
    for (size_t left = random_below(random, ONE_IN(4) ? 30 : 6); left > 0; left--)
        letters[count++] = "iiiifIFu"[random_below(random, 8)];
    letters[count++] = "ifIF"[random_below(random, 4)];
    letters[count] = ONE_IN(5) ? 'u' : '\0';
    return schema_of(letters);
}

void append_random_float(sf_bytes *text, random_state *random)
{
    static const char *const odd[] = {"0",    "-0",      "0.0",    ".5",       "5.",        "-.5",
                                      "+1.5", "1E3",     "1e-45",  "1e-60",    "16777217",  "0x1p3",
                                      "007",  "1234567", "3.4e38", "12345678", "1234567.5", "1e+2"};
    double unit = (double)random_below(random, 1ULL << 53) / 0x1p53;
    double value = (ONE_IN(3) ? -unit : unit) * pow(10, (double)random_below(random, 16) - 7);
    int digits = (int)random_below(random, 23);
    float below = (float)value;
    switch (random_below(random, 6)) {
    case 0: append(text, "%s", ANY_OF(odd)); break;
    case 1:
        append(text, "%.*e", digits, value * pow(10, (double)random_below(random, 60) - 35));
        break;
    case 2: append(text, "%.*g", digits, value); break;
    case 3: /* at or near the midpoint of two floats, where rounding twice goes wrong */
        append(text, "%.*f", digits + 6, ((double)below + nextafterf(below, INFINITY)) / 2);
        break;
    default: append(text, "%.*f", digits, value);
    }
}

static void append_random_id(sf_bytes *text, random_state *random, const style *how)
{
    static const char *const edges[] = {"18446744073709551615",
                                        "18446744073700000000",
                                        "18446744073699999999",
                                        "-1",
                                        "+7",
                                        "-9223372036854775808",
                                        "9223372036854775808",
                                        "4294967296",
                                        "-0",
                                        "000000000000000000000000012"};
    uint64_t bits = 1 + random_below(random, how->id_bits);
    if (how->id_bits == 64 && ONE_IN(20))
        append(text, "%s", ANY_OF(edges));
    else
        append(text, "%" PRIu64, random_next(random) >> (64 - bits));
}

static void append_line(sf_bytes *text, const sf_schema *schema, random_state *random,
                        const style *how)
{
    for (size_t i = 0; i < schema->slots.count; i++) {
        const sf_slot *slot = &schema->slots.at[i];
        uint64_t count = slot->dense || slot->kind == SF_TEXT ? slot->width
                         : how->regular                       ? how->longest
                                        : random_below(random, how->longest + 1);
        append(text, "%s%" PRIu64, i ? how->separator : "", count);
        while (count--) {
            append(text, "%s", how->separator);
            if (slot->kind == SF_FLOATS)
                append_random_float(text, random);
            else if (slot->kind == SF_IDS)
                append_random_id(text, random, how);
            else
                append(text, "k\xC3\xA9%.*s", (int)random_below(random, 9), "abcdefgh");
        }
    }
}

static void damage_line(sf_bytes *text, size_t line_start, random_state *random)
{
    static const char strays[] = {' ', '\t', '\r', '\n', '-', '+', '.', 'e', 'x',
                                  '0', '1',  '9',  ':',  '/', ',', 0,   1,   (char)0xB0};
    static const char *const tails[] = {" 1", "00000000000000000000", " ", "e99", "..", " nan"};
    size_t at = line_start + random_below(random, text->count - line_start);
    switch (random_below(random, 5)) {
    case 0: text->count = at; break;
    case 1: append(text, "%s", ANY_OF(tails)); break;
    case 2: memmove(text->at + at, text->at + at + 1, --text->count - at); break;
    default: text->at[at] = ANY_OF(strays);
    }
}

sf_bytes random_text(const sf_schema *schema, random_state *random, size_t lines, bool damage)
{
    static const uint64_t id_bits[] = {20, 32, 33, 64}, longest[] = {1, 1, 1, 2, 3, 12, 12, 300};
    static const char *const separators[] = {" ", " ", " ", " ", " ", "\t", "  ", " \t"};
    static const char *const endings[] = {"\n", "\n", "\n", "\r\n", " \n", "\n\n", "\n ", "\n\r\n"};
    sf_bytes text = {0};
    style how = {0};
    append(&text, "%s", ONE_IN(5) ? "\xEF\xBB\xBF" : "");
    for (size_t line = 0; line < lines; line++) {
        if (line == 0 || ONE_IN(how.longest > 100 ? 2 : 25))
            how = (style){ANY_OF(id_bits), ANY_OF(longest), ONE_IN(2), ANY_OF(separators),
                          ANY_OF(endings)};
        size_t start = text.count;
        append_line(&text, schema, random, &how);
        if (damage && line > 0 && ONE_IN(3))
            damage_line(&text, start, random);
        if (line + 1 < lines || ONE_IN(2))
            append(&text, "%s", how.ending);
    }
    return text;
}
