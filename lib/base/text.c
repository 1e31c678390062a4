#include "base/text.h"

#include <stdio.h>
#include <string.h>

/* The length of the printable character at `s`, or 0 if there is none. */
static size_t printable_length(const unsigned char *s, size_t available)
{
    static const uint32_t least[] = {0, 0, 0xA0, 0x800, 0x10000};
    if (s[0] < 0x80)
        return s[0] >= ' ' && s[0] != 0x7F;
    size_t length = s[0] >= 0xF0 ? 4 : s[0] >= 0xE0 ? 3 : 2;
    if (s[0] < 0xC0 || s[0] > 0xF4 || length > available)
        return 0;
    uint32_t point = s[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((s[i] & 0xC0) != 0x80)
            return 0;
        point = point << 6 | (s[i] & 0x3F);
    }
    bool surrogate = point >= 0xD800 && point <= 0xDFFF;
    bool reorders = (point >= 0x2028 && point <= 0x202E) || (point >= 0x2066 && point <= 0x2069);
    return point >= least[length] && point <= 0x10FFFF && !surrogate && !reorders ? length : 0;
}

char *sf_escape(char *out, size_t capacity, const char *text, size_t length)
{
    const unsigned char *bytes = (const unsigned char *)text;
    size_t in = 0, used = 0;
    while (in < length && used + sizeof "\\xNN..." <= capacity) {
        size_t run = printable_length(bytes + in, length - in);
        if (run) {
            memcpy(out + used, text + in, run);
            used += run;
            in += run;
            continue;
        }
        unsigned byte = bytes[in++];
        if (byte == '\n' || byte == '\t' || byte == '\r')
            used += (size_t)snprintf(out + used, 3, "\\%c", "tn  r"[byte - '\t']);
        else
            used += (size_t)snprintf(out + used, 5, "\\x%02x", byte);
    }
    snprintf(out + used, capacity - used, "%s", in < length ? "..." : "");
    return out;
}

sf_size_text sf_format_size(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1024; unit++)
        amount /= 1024;
    sf_size_text size;
    snprintf(size.text, sizeof size.text, "%.*f %s", unit > 0, amount, units[unit]);
    return size;
}

int sf_word_index(const char *const *words, const char *word)
{
    for (int i = 0; words[i]; i++)
        if (strcmp(words[i], word) == 0)
            return i;
    return -1;
}

bool sf_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && strcmp(text + length - tail, suffix) == 0;
}
