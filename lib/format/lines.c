#include "format/lines.h"

#include "base/number.h"

/* Lines are parsed in groups, which fills vector lanes and shares the cost of starting each loop.
 * A group's tokens still fit the first cache. */
enum {
    GROUP_LINES = 32,
    GROUP_BYTES = 4096
};

typedef struct {
    sf_line lines[GROUP_LINES];
    uint64_t numbers[GROUP_LINES];
    size_t count, most;
} group;

const char sf_stray_return[] = "the line holds a carriage return: lines must end in LF or CRLF";

/* A mark can start any line, because people join files with cat. */
inline sf_line sf_line_trim(const char *start, const char *end)
{
    if (SF_UNLIKELY(*start == SF_BYTE_ORDER_MARK[0]) && end - start >= 3 &&
        memcmp(start, SF_BYTE_ORDER_MARK, 3) == 0)
        start += 3;
    while (end > start && sf_is_space(end[-1]))
        end--;
    while (start < end && sf_is_space(*start))
        start++;
    return (sf_line){start, end};
}

inline sf_line sf_line_take(const char **at)
{
    const char *start = *at, *newline = rawmemchr(start, '\n');
    *at = newline + 1;
    return sf_line_trim(start, newline);
}

uint64_t sf_lines_count(sf_chunk chunk)
{
    uint64_t count = 0;
    for (const char *at = chunk.text; at < chunk.text + chunk.bytes;) {
        sf_line line = sf_line_take(&at);
        count += line.start != line.end;
    }
    return count;
}

size_t sf_line_most_words(sf_line line)
{
    size_t bytes = (size_t)(line.end - line.start), spaces = 0;
    for (size_t i = 0; bytes > SF_LONG_LINE && i < bytes; i++)
        spaces += (unsigned char)line.start[i] <= ' ';
    return bytes > SF_LONG_LINE ? spaces + 1 : bytes;
}

/* Returns where the next group starts. */
static const char *take_group(sf_record_writer *writer, const char *at, const char *end,
                              group *next)
{
    next->count = 0;
    for (end = at + sf_min((size_t)(end - at), GROUP_BYTES);
         at < end && next->count < next->most;) {
        sf_line line = next->lines[next->count] = sf_line_take(&at);
        next->numbers[next->count] = ++writer->stats->lines;
        next->count += line.start != line.end && sf_record_writer_wants(writer);
        writer->stats->blank += line.start == line.end;
    }
    return at;
}

/* If the group is declined, it is taken a line at a time. */
static bool parse_group(sf_record_writer *writer, sf_multislot_fast *fast, const group *all)
{
    sf_line text = {all->lines[0].start, all->lines[all->count - 1].end};
    size_t bytes = (size_t)(text.end - text.start);
    size_t numbers = sf_min(bytes / 2, sf_line_most_words(text));
    fast = bytes > SF_LONG_LINE ? NULL : fast;
    for (size_t first = 0, count = fast ? all->count : 1; first < all->count;) {
        const sf_line *lines = all->lines + first;
        sf_reservation reserved;
        sf_error why;
        if (!sf_record_writer_reserve(writer, count, numbers, bytes, &reserved))
            return false;
        bool taken = fast && sf_multislot_fast_parse(fast, lines, count, &reserved);
        if (!taken && count > 1) {
            count = 1;
            continue;
        }
        if (taken && !sf_multislot_fast_count_wrapped(fast, lines, count, &reserved, writer->stats))
            return false;
        bool has_negative = false;
        taken = taken || sf_multislot_parse(writer->input_schema, *lines, &reserved, &has_negative,
                                            &why) == SF_OK;
        if (has_negative &&
            !sf_multislot_count_wrapped(writer->input_schema, *lines, writer->stats))
            return false;
        if (taken ? !sf_record_writer_keep(writer, &reserved, count, all->numbers + first)
                  : !sf_parse_stats_reject(writer->stats, all->numbers[first], why.message))
            return false;
        first += count;
    }
    return true;
}

bool sf_lines_parse(sf_record_writer *writer, sf_multislot_fast *fast, sf_chunk chunk)
{
    group next = {.most = sf_record_writer_group(writer, GROUP_LINES)};
    for (const char *at = chunk.text, *end = at + chunk.bytes;
         at < end && !sf_record_writer_stops_at(writer, at);) {
        at = take_group(writer, at, end, &next);
        if (next.count && !parse_group(writer, fast, &next))
            return false;
    }
    return true;
}
