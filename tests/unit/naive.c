#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "support.h"

#define SPACES " \t\r\v\f"
#define NUL_STAND_IN '\2' /* strtok would stop at a real one; random text has none of these */

static bool naive_id(const char *token, uint64_t *id)
{
    char *end;
    errno = 0;
    *id = token[0] == '-' ? (uint64_t)strtoll(token, &end, 10) : strtoull(token, &end, 10);
    return end != token && !*end && !errno;
}

static bool naive_value(const sf_slot *slot, const char *token, flat_records *flat)
{
    uint64_t bits = 0;
    char *end;
    if (slot->kind == SF_TEXT) {
        flat->at[flat->count - 1] = strlen(token);
        for (; *token; token++)
            push(flat, *token == NUL_STAND_IN ? 0 : (unsigned char)*token);
        return true;
    }
    float value = strtof(token, &end);
    memcpy(&bits, &value, sizeof value);
    bool good = slot->kind == SF_IDS ? naive_id(token, &bits) : !*end && isfinite(value);
    push(flat, bits);
    return good;
}

static bool naive_line(const sf_schema *schema, char *line, flat_records *flat)
{
    char *rest, *token = strtok_r(line, SPACES, &rest);
    for (size_t i = 0; i < schema->slots.count; i++) {
        const sf_slot *slot = &schema->slots.at[i];
        uint64_t count;
        if (!token || token[0] == '-' || !naive_id(token, &count) ||
            ((slot->dense || slot->kind == SF_TEXT) && count != slot->width))
            return false;
        if (slot->used)
            push(flat, count);
        while (token = strtok_r(NULL, SPACES, &rest), count--)
            if (!token || (slot->used && !naive_value(slot, token, flat)))
                return false;
    }
    return !token;
}

flat_records naive_parse(const sf_schema *schema, const sf_bytes *text, sf_parse_stats *stats)
{
    flat_records flat = {0};
    char *copy = calloc(1, text->count + 1), *rest = copy;
    for (size_t i = 0; i < text->count; i++)
        copy[i] = (char)(text->at[i] ? text->at[i] : NUL_STAND_IN);
    while (rest && *rest) {
        char *line = strsep(&rest, "\n");
        size_t before = flat.count;
        line += strncmp(line, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
        stats->lines++;
        if (!line[strspn(line, SPACES)]) {
            stats->blank++;
        } else if (naive_line(schema, line, &flat)) {
            stats->records++;
        } else {
            flat.count = before;
            if (stats->rejected++ < SF_BAD_LINES_KEPT &&
                !sf_vec_push(&stats->bad, (sf_bad_line){.line = stats->lines}))
                abort();
        }
    }
    free(copy);
    return flat;
}
