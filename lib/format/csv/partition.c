#include "format/csv/partition.h"

#include <ctype.h>
#include <string.h>

#include "base/number.h"

/* Moves `text` past one character. */
static char take_decoded(sf_line *text)
{
    const char *at = text->start;
    uint64_t byte;
    bool is_encoded =
        *at == '%' && text->end - at >= 3 && sf_parse_hex(at + 1, at + 3, &byte) == SF_NUMBER_OK;
    text->start += is_encoded ? 3 : 1;
    return (char)(is_encoded ? (char)byte : *at);
}

char *sf_percent_decode(sf_line text, char *out)
{
    while (text.start < text.end)
        *out++ = take_decoded(&text);
    return out;
}

static bool spells(sf_line text, const char *word)
{
    while (text.start < text.end && *word)
        if (tolower((unsigned char)take_decoded(&text)) != tolower((unsigned char)*word++))
            return false;
    return text.start == text.end && !*word;
}

bool sf_partition_find(const char *path, const char *name, sf_line *value)
{
    size_t left = 0; /* folders that a later ".." has left again */
    for (const char *end = strrchr(path, '/'), *slash; end; end = slash) {
        slash = memrchr(path, '/', (size_t)(end - path));
        sf_line folder = {slash ? slash + 1 : path, end};
        const char *equals = memchr(folder.start, '=', (size_t)(end - folder.start));
        if (spells(folder, "..")) {
            left++;
        } else if (left) {
            left -= !spells(folder, "") && !spells(folder, ".");
        } else if (equals && spells((sf_line){folder.start, equals}, name)) {
            *value = (sf_line){equals + 1, end};
            if (spells(*value, "__HIVE_DEFAULT_PARTITION__"))
                value->start = end;
            return true;
        }
    }
    return false;
}
