#include "schema/brace_expand.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "schema/limits.h"

#define MAX_PATTERN_BYTES 512

sf_result sf_brace_expand(const char *pattern, sf_strings *names, sf_error *error)
{
    const char *brace = strchr(pattern, '{');
    if (!brace)
        return sf_strings_add(names, pattern) ? SF_OK : sf_fail_memory(error);
    const char *from = brace + 1;
    size_t from_digits = strspn(from, SF_DIGITS);
    bool dotted = strncmp(from + from_digits, "..", 2) == 0;
    const char *to = from + from_digits + (dotted ? 2 : 0);
    size_t to_digits = strspn(to, SF_DIGITS);
    unsigned long first = strtoul(from, NULL, 10), last = strtoul(to, NULL, 10);
    if (!dotted || !from_digits || !to_digits || to_digits > 9 || to[to_digits] != '}' ||
        strchr(to, '{') || first > last || strlen(pattern) >= MAX_PATTERN_BYTES)
        return sf_fail(error, SF_INVALID,
                       "'%s' is not a run: write one rising range, as in C{1..26}", pattern);
    if (names->count + (last - first) >= SF_MAX_SLOTS)
        return sf_fail(error, SF_LIMIT, "a dataset has at most %d slots, and as many columns",
                       SF_MAX_SLOTS);
    int width = from[0] == '0' ? (int)from_digits : 0;
    for (unsigned long number = first; number <= last; number++) {
        char name[MAX_PATTERN_BYTES];
        snprintf(name, sizeof name, "%.*s%0*lu%s", (int)(brace - pattern), pattern, width, number,
                 to + to_digits + 1);
        if (!sf_strings_add(names, name))
            return sf_fail_memory(error);
    }
    return SF_OK;
}
