#include "transform/parse_stats.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static bool keep_bad_line(sf_parse_stats *stats, uint64_t line, const char *reason)
{
    if (stats->bad.count == SF_BAD_LINES_KEPT)
        return true;
    sf_bad_line bad = {.line = line};
    sf_escape(bad.reason, sizeof bad.reason, reason, strlen(reason));
    return sf_vec_push(&stats->bad, bad);
}

bool sf_parse_stats_reject(sf_parse_stats *stats, uint64_t line, const char *reason)
{
    stats->rejected++;
    return keep_bad_line(stats, line, reason);
}

bool sf_parse_stats_add_values(sf_parse_stats *stats, size_t field, sf_value_stats more)
{
    if (!(more.filled | more.cut | more.dropped | more.wrapped))
        return true;
    while (stats->value_stats.count <= field)
        if (!sf_vec_push(&stats->value_stats, (sf_value_stats){0}))
            return false;
    stats->value_stats.at[field].filled += more.filled;
    stats->value_stats.at[field].cut += more.cut;
    stats->value_stats.at[field].dropped += more.dropped;
    stats->value_stats.at[field].wrapped += more.wrapped;
    return true;
}

bool sf_parse_stats_add_units(sf_parse_stats *stats, size_t binding, uint8_t units)
{
    while (stats->units.count <= binding)
        if (!sf_vec_push(&stats->units, 0))
            return false;
    stats->units.at[binding] |= units;
    return true;
}

static bool add_numbers(sf_parse_stats *stats, const sf_parse_stats *other, uint64_t sign)
{
    for (size_t i = 0; i < SF_PARSE_STATS_COUNTS; i++)
        ((uint64_t *)stats)[i] += sign * ((const uint64_t *)other)[i];
    for (size_t field = 0; field < other->value_stats.count; field++) {
        sf_value_stats more = other->value_stats.at[field];
        more = (sf_value_stats){.filled = sign * more.filled,
                                .cut = sign * more.cut,
                                .dropped = sign * more.dropped,
                                .wrapped = sign * more.wrapped};
        if (!sf_parse_stats_add_values(stats, field, more))
            return false;
    }
    return true;
}

bool sf_parse_stats_append(sf_parse_stats *stats, const sf_parse_stats *next)
{
    for (size_t i = 0; i < next->bad.count; i++)
        if (!keep_bad_line(stats, stats->lines + next->bad.at[i].line, next->bad.at[i].reason))
            return false;
    for (size_t i = 0; i < next->units.count; i++)
        if (!sf_parse_stats_add_units(stats, i, next->units.at[i]))
            return false;
    return add_numbers(stats, next, 1);
}

void sf_parse_stats_subtract(sf_parse_stats *stats, const sf_parse_stats *part)
{
    add_numbers(stats, part, UINT64_MAX);
}

void sf_parse_stats_free(sf_parse_stats *stats)
{
    free(stats->bad.at);
    free(stats->value_stats.at);
    free(stats->units.at);
    *stats = (sf_parse_stats){0};
}
