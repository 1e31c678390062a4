#include "transform/parse_stats.h"

#include <stdlib.h>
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

bool sf_tally_repair(sf_tally *tally, size_t field, sf_repairs more)
{
    if (!(more.filled | more.cut | more.dropped | more.wrapped))
        return true;
    while (tally->repairs.count <= field)
        if (!sf_vec_push(&tally->repairs, (sf_repairs){0}))
            return false;
    tally->repairs.at[field].filled += more.filled;
    tally->repairs.at[field].cut += more.cut;
    tally->repairs.at[field].dropped += more.dropped;
    tally->repairs.at[field].wrapped += more.wrapped;
    return true;
}

bool sf_tally_add_units(sf_tally *tally, size_t binding, uint8_t units)
{
    while (tally->units.count <= binding)
        if (!sf_vec_push(&tally->units, 0))
            return false;
    tally->units.at[binding] |= units;
    return true;
}

static bool add_numbers(sf_tally *tally, const sf_tally *other, uint64_t sign)
{
    for (size_t i = 0; i < SF_TALLY_COUNTS; i++)
        ((uint64_t *)tally)[i] += sign * ((const uint64_t *)other)[i];
    for (size_t field = 0; field < other->repairs.count; field++) {
        sf_repairs more = other->repairs.at[field];
        more = (sf_repairs){.filled = sign * more.filled,
                            .cut = sign * more.cut,
                            .dropped = sign * more.dropped,
                            .wrapped = sign * more.wrapped};
        if (!sf_tally_repair(tally, field, more))
            return false;
    }
    return true;
}

bool sf_tally_append(sf_tally *tally, const sf_tally *next)
{
    for (size_t i = 0; i < next->bad.count; i++)
        if (!keep_bad_line(tally, tally->lines + next->bad.at[i].line, next->bad.at[i].reason))
            return false;
    for (size_t i = 0; i < next->units.count; i++)
        if (!sf_tally_add_units(tally, i, next->units.at[i]))
            return false;
    return add_numbers(tally, next, 1);
}

void sf_tally_subtract(sf_tally *tally, const sf_tally *part)
{
    add_numbers(tally, part, UINT64_MAX);
}

void sf_tally_free(sf_tally *tally)
{
    free(tally->bad.at);
    free(tally->repairs.at);
    free(tally->units.at);
    *tally = (sf_tally){0};
}
