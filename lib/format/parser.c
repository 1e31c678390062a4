#include "format/parser.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "format/multislot.h"
#include "format/number.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* Lines are parsed in groups, which fills vector lanes and shares the cost of starting each loop.
 * A group's tokens still fit the first cache. */
enum {
    GROUP_LINES = 32,
    GROUP_BYTES = 4096
};

typedef struct {
    sf_line lines[GROUP_LINES];
    uint64_t numbers[GROUP_LINES];
    size_t count;
} group;

struct sf_parser {
    const sf_schema *schema;
    sf_multislot_fast *fast; /* NULL in a portable parser */
};

const char *sf_parser_kind(bool portable)
{
    return !portable && sf_multislot_fast_available() ? "avx2" : "portable";
}

sf_parser *sf_parser_new(const sf_schema *schema, bool portable)
{
    sf_parser *parser = calloc(1, sizeof *parser);
    if (!parser)
        return NULL;
    parser->schema = schema;
    if (portable || !sf_multislot_fast_available() ||
        (parser->fast = sf_multislot_fast_new(schema)))
        return parser;
    free(parser);
    return NULL;
}

void sf_parser_free(sf_parser *parser)
{
    if (parser)
        sf_multislot_fast_free(parser->fast);
    free(parser);
}

static bool keep_bad_line(sf_tally *tally, uint64_t line, const char *reason)
{
    if (tally->bad.count == SF_BAD_LINES_KEPT)
        return true;
    sf_bad_line bad = {.line = line};
    sf_escape(bad.reason, sizeof bad.reason, reason, strlen(reason));
    return sf_vec_push(&tally->bad, bad);
}

bool sf_tally_append(sf_tally *tally, const sf_tally *next)
{
    for (size_t i = 0; i < next->bad.count; i++)
        if (!keep_bad_line(tally, tally->lines + next->bad.at[i].line, next->bad.at[i].reason))
            return false;
    tally->bytes += next->bytes;
    tally->lines += next->lines;
    tally->records += next->records;
    tally->blank += next->blank;
    tally->rejected += next->rejected;
    return true;
}

/* A mark can start any line, because people join files with cat. */
static sf_line trim(const char *start, const char *end)
{
    if (SF_UNLIKELY(*start == BYTE_ORDER_MARK[0]) && memcmp(start, BYTE_ORDER_MARK, 3) == 0)
        start += 3;
    while (end > start && sf_is_space(end[-1]))
        end--;
    while (start < end && sf_is_space(*start))
        start++;
    return (sf_line){start, end};
}

/* Returns where the next group starts. */
static const char *take_group(const char *at, const char *end, group *next, sf_tally *tally)
{
    next->count = 0;
    for (end = at + sf_min((size_t)(end - at), GROUP_BYTES);
         at < end && next->count < GROUP_LINES;) {
        const char *newline = rawmemchr(at, '\n');
        sf_line line = next->lines[next->count] = trim(at, newline);
        next->numbers[next->count] = ++tally->lines;
        next->count += line.start != line.end;
        tally->blank += line.start == line.end;
        at = newline + 1;
    }
    return at;
}

/* False if memory ran out. */
static bool parse_group(sf_parser *parser, const group *all, sf_builder *builder, sf_tally *tally)
{
    size_t bytes = (size_t)(all->lines[all->count - 1].end - all->lines[0].start);
    size_t text_bytes = parser->schema->fields[SF_TEXT] ? bytes : 0;
    /* If the group is declined, it is taken a line at a time. */
    for (size_t first = 0, count = parser->fast ? all->count : 1; first < all->count;) {
        const sf_line *lines = all->lines + first;
        sf_draft draft;
        sf_error why;
        if (!sf_builder_draft(builder, count, bytes / 2, text_bytes, &draft))
            return false;
        bool taken = parser->fast && sf_multislot_fast_parse(parser->fast, lines, count, &draft);
        if (!taken && count > 1) {
            count = 1;
            continue;
        }
        if (taken || sf_multislot_parse(parser->schema, *lines, &draft, &why) == SF_OK) {
            sf_builder_commit(builder, count);
            tally->records += count;
        } else {
            tally->rejected++;
            if (!keep_bad_line(tally, all->numbers[first], why.message))
                return false;
        }
        first += count;
    }
    return true;
}

sf_result sf_parser_run(sf_parser *parser, sf_chunk chunk, sf_builder *builder, sf_tally *tally,
                        sf_error *error)
{
    tally->bytes += chunk.bytes;
    group next = {0};
    for (const char *at = chunk.text, *end = at + chunk.bytes; at < end;) {
        at = take_group(at, end, &next, tally);
        if (next.count && !parse_group(parser, &next, builder, tally))
            return sf_fail_memory(error);
    }
    return SF_OK;
}
