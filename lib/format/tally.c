#include "format/tally.h"

#include <string.h>

#include "base/text.h"

static bool keep_bad_line(sf_tally *tally, uint64_t line, const char *reason)
{
    if (tally->bad.count == SF_BAD_LINES_KEPT)
        return true;
    sf_bad_line bad = {.line = line};
    sf_escape(bad.reason, sizeof bad.reason, reason, strlen(reason));
    return sf_vec_push(&tally->bad, bad);
}

bool sf_tally_reject(sf_tally *tally, uint64_t line, const char *reason)
{
    tally->rejected++;
    return keep_bad_line(tally, line, reason);
}

static void add_counts(sf_tally *tally, const sf_tally *other, uint64_t sign)
{
    tally->bytes += sign * other->bytes;
    tally->lines += sign * other->lines;
    tally->records += sign * other->records;
    tally->blank += sign * other->blank;
    tally->rejected += sign * other->rejected;
    tally->sampled_out += sign * other->sampled_out;
    tally->no_ids += sign * other->no_ids;
}

bool sf_tally_append(sf_tally *tally, const sf_tally *next)
{
    for (size_t i = 0; i < next->bad.count; i++)
        if (!keep_bad_line(tally, tally->lines + next->bad.at[i].line, next->bad.at[i].reason))
            return false;
    add_counts(tally, next, 1);
    return true;
}

void sf_tally_subtract(sf_tally *tally, const sf_tally *part)
{
    add_counts(tally, part, UINT64_MAX);
}
