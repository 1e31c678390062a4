#include "format/parser.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "format/multislot.h"
#include "format/number.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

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

sf_result sf_parser_run(sf_parser *parser, sf_chunk chunk, sf_builder *builder, sf_tally *tally,
                        sf_error *error)
{
    tally->bytes += chunk.bytes;
    for (const char *at = chunk.text, *end = at + chunk.bytes; at < end;) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        sf_line line = trim(at, newline);
        size_t length = (size_t)(line.end - line.start);
        at = newline + 1;
        tally->lines++;
        if (length == 0) {
            tally->blank++;
            continue;
        }

        sf_draft draft;
        uint32_t totals[SF_KINDS];
        sf_error why;
        if (!sf_builder_draft(builder, length / 2, parser->schema->fields[SF_TEXT] ? length : 0,
                              &draft))
            return sf_fail_memory(error);
        if ((parser->fast && sf_multislot_fast_parse(parser->fast, line, &draft, totals)) ||
            sf_multislot_parse(parser->schema, line, &draft, totals, &why) == SF_OK) {
            sf_builder_commit(builder, totals);
            tally->records++;
            continue;
        }
        tally->rejected++;
        if (!keep_bad_line(tally, tally->lines, why.message))
            return sf_fail_memory(error);
    }
    return SF_OK;
}
