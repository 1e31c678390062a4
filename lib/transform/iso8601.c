#include "transform/iso8601.h"

enum {
    MINUTE = 60,
    HOUR = 60 * MINUTE,
    DAY = 24 * HOUR,
    NANOSECONDS = 1000000000, /* in a second */
};

/* Each take_ function moves `text` past what it reads. */

static inline bool take_byte(sf_line *text, char byte)
{
    bool found = text->start < text->end && *text->start == byte;
    text->start += found;
    return found;
}

static inline bool starts_with_digit(const sf_line *text)
{
    return text->start < text->end && *text->start >= '0' && *text->start <= '9';
}

static inline bool take_two_digits(sf_line *text, unsigned most, unsigned *value)
{
    if (text->end - text->start < 2)
        return false;
    unsigned tens = (unsigned char)text->start[0] - (unsigned)'0';
    unsigned ones = (unsigned char)text->start[1] - (unsigned)'0';
    text->start += 2;
    *value = tens * 10 + ones;
    return tens <= 9 && ones <= 9 && *value <= most;
}

static unsigned days_in_month(unsigned year, unsigned month)
{
    static const unsigned days[] = {0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return days[month] + (month == 2 && year % 4 == 0 && (year % 100 || year % 400 == 0));
}

/* Howard Hinnant's days_from_civil: years start in March, so that a leap day comes last. They are
 * moved on by one cycle of 400, so that none is negative. */
static int64_t days_from_civil(unsigned year, unsigned month, unsigned day)
{
    enum {
        CYCLE_DAYS = 146097,
        DAYS_TO_1970 = 719468
    };
    unsigned years = year + 400 - (month <= 2), months = (month + 9) % 12;
    unsigned days = years * 365 + years / 4 - years / 100 + years / 400 + (153 * months + 2) / 5;
    return (int64_t)days + day - 1 - CYCLE_DAYS - DAYS_TO_1970;
}

static bool take_date(sf_line *text, int64_t *days)
{
    unsigned century, year, month, day;
    if (!take_two_digits(text, 99, &century) || !take_two_digits(text, 99, &year))
        return false;
    year += 100 * century;
    bool has_dashes = take_byte(text, '-');
    if (!take_two_digits(text, 12, &month) || take_byte(text, '-') != has_dashes ||
        !take_two_digits(text, days_in_month(year, month), &day) || !day)
        return false;
    *days = days_from_civil(year, month, day);
    return has_dashes || (text->start < text->end && *text->start == 'T');
}

/* Reads hh[:mm[:ss]], and returns how many of the three there were, or 0. A leap second counts as
 * the second after it, as in POSIX. */
static inline size_t take_clock(sf_line *text, unsigned *seconds)
{
    static const unsigned most[] = {24, 59, 60}, worth[] = {HOUR, MINUTE, 1};
    size_t parts = 0;
    *seconds = 0;
    do {
        unsigned value;
        if (!take_two_digits(text, most[parts], &value))
            return 0;
        *seconds += value * worth[parts++];
    } while (parts < SF_COUNT(most) && (take_byte(text, ':') || starts_with_digit(text)));
    return *seconds <= DAY ? parts : 0;
}

static bool take_fraction(sf_line *text, int64_t *nanoseconds)
{
    const char *first = text->start;
    for (unsigned worth = NANOSECONDS / 10; starts_with_digit(text); worth /= 10)
        *nanoseconds += (int64_t)worth * (*text->start++ - '0');
    return text->start > first;
}

static bool take_zone(sf_line *text, int64_t *seconds)
{
    take_byte(text, ' ');
    if (take_byte(text, 'Z') || take_byte(text, 'z'))
        return true;
    if (take_byte(text, 'U'))
        return take_byte(text, 'T') && take_byte(text, 'C');
    bool is_west = take_byte(text, '-');
    unsigned offset;
    if (!(is_west || take_byte(text, '+')) || !take_clock(text, &offset))
        return false;
    *seconds += is_west ? offset : -(int64_t)offset;
    return offset < DAY;
}

static bool take_time(sf_line *text, int64_t *seconds, int64_t *nanoseconds)
{
    if (!take_byte(text, 'T') && !take_byte(text, ' ') && !take_byte(text, 't'))
        return false;
    unsigned clock;
    size_t parts = take_clock(text, &clock);
    *seconds += clock;
    bool has_fraction = parts == 3 && (take_byte(text, '.') || take_byte(text, ','));
    return parts && (!has_fraction || take_fraction(text, nanoseconds)) &&
           (text->start == text->end || take_zone(text, seconds));
}

sf_number sf_parse_iso8601(sf_line text, sf_time_unit unit, int64_t *count)
{
    int64_t days, nanoseconds = 0, part = 0;
    if (!take_date(&text, &days))
        return SF_NUMBER_MALFORMED;
    int64_t seconds = days * DAY;
    if (text.start < text.end &&
        (!take_time(&text, &seconds, &nanoseconds) || text.start < text.end))
        return SF_NUMBER_MALFORMED;
    if (seconds < 0 && nanoseconds) { /* or the earliest second would overflow on its own */
        seconds++;
        nanoseconds -= NANOSECONDS;
    }
    bool fits = sf_time_convert(seconds, SF_SECONDS, unit, count) &&
                (!nanoseconds || sf_time_convert(nanoseconds, SF_NANOSECONDS, unit, &part)) &&
                !__builtin_add_overflow(*count, part, count);
    return fits ? SF_NUMBER_OK : SF_NUMBER_OUT_OF_RANGE;
}
