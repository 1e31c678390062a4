#include "daemon/cmd/ctl/init/value.h"

#include <ctype.h>
#include <float.h>
#include <math.h>

#include "transform/iso8601.h"

#define LONGEST_NUMBER 63

/* ---- Values ---- */

static bool is_null_word(sf_line text)
{
    static const char *const words[] = {"NA",   "N/A", "#N/A", "<NA>", "null", "NULL",
                                        "None", "nan", "NaN",  "NaT",  "\\N"};
    for (size_t i = 0; i < SF_COUNT(words); i++)
        if (is_same(text, span_of(words[i])))
            return true;
    return false;
}

static value_kind kind_of_word(sf_line text)
{
    if (sf_parse_iso8601(text, SF_SECONDS, &(int64_t){0}) == SF_NUMBER_OK)
        return TIME;
    if (is_null_word(text))
        return NULL_WORD;
    bool is_placeholder =
        (length_of(text) <= 3 && consists_of(text, "-?.*_")) ||
        is_among(text, " \u2014 \u2013 na n/a n.a. nan -nan null (null) none nil missing unknown "
                       "undefined #value! #div/0! #ref! #num! ");
    return is_placeholder ? PLACEHOLDER : WORD;
}

value value_of(sf_line text, bool decimal_comma)
{
    size_t length = length_of(text);
    if (length == 0 || length > LONGEST_NUMBER)
        return (value){length ? WORD : EMPTY, 0};
    char copy[LONGEST_NUMBER + 2] = "", *end = mempcpy(copy, text.start, length);
    if (decimal_comma && strchr(copy, '.'))
        return (value){kind_of_word(text), 0};
    if (decimal_comma && strchr(copy, ','))
        *strchr(copy, ',') = '.';
    double number;
    if (strpbrk(copy, "xX") || sf_parse_double(copy, end, &number) == SF_NUMBER_MALFORMED ||
        isnan(number))
        return (value){kind_of_word(text), 0};
    uint64_t id;
    sf_number as_id = sf_parse_id(copy, end, &id);
    if (as_id != SF_NUMBER_MALFORMED) /* more digits than 64 bits hold are an id all the same */
        return (value){as_id == SF_NUMBER_OK ? WHOLE : WORD, number};
    if (isdigit((unsigned char)*copy) && !strpbrk(copy, ".+-"))
        return (value){BARE_EXPONENT, number};
    if (fabs(number) > FLT_MAX)
        return (value){NON_FINITE, number};
    as_id = sf_parse_whole(copy, end, '.', DBL_MANT_DIG, &id);
    return (value){as_id == SF_NUMBER_OK          ? WHOLE_AS_FLOAT
                   : as_id == SF_NUMBER_MALFORMED ? FRACTION
                                                  : ROUNDED,
                   number};
}

static size_t leading_digits(const char *at, const char *end)
{
    size_t count = 0;
    while (at + count < end && isdigit((unsigned char)at[count]))
        count++;
    return count;
}

bool has_thousands_marks(sf_line text)
{
    static const char *const marks[] = {",", ".", " ", "'", "\u00A0", "\u202F"};
    const char *first = text.start + (length_of(text) && *text.start == '-');
    size_t digits = leading_digits(first, text.end);
    for (size_t i = 0; digits && digits <= 3 && *first != '0' && i < SF_COUNT(marks); i++) {
        const char *at = first + digits;
        size_t length = strlen(marks[i]);
        while (at + length < text.end && memcmp(at, marks[i], length) == 0 &&
               leading_digits(at + length, text.end) == 3)
            at += length + 3;
        if (at == first + digits)
            continue;
        return at == text.end || (*at != *marks[i] && (*at == '.' || *at == ',') &&
                                  at + 1 + leading_digits(at + 1, text.end) == text.end);
    }
    return false;
}

static bool is_full_width_number(sf_line text)
{
    const char *at = text.start;
    while (at + 3 <= text.end && memcmp(at, "\xEF\xBC", 2) == 0 && (uint8_t)at[2] >= 0x8B &&
           (uint8_t)at[2] <= 0x99) /* from the plus to the nine */
        at += 3;
    return at == text.end;
}

bool is_typeset_number(sf_line text)
{
    static const struct {
        const char *before, *after;
    } negatives[] = {{"(", ")"}, {"", "-"}, {"\u2212", ""}, {"\u2013", ""}};
    for (size_t i = 0; i < SF_COUNT(negatives); i++) {
        size_t before = strlen(negatives[i].before), after = strlen(negatives[i].after);
        if (length_of(text) > before + after &&
            memcmp(text.start, negatives[i].before, before) == 0 &&
            memcmp(text.end - after, negatives[i].after, after) == 0 &&
            is_number((sf_line){text.start + before, text.end - after}))
            return true;
    }
    return length_of(text) && is_full_width_number(text);
}

/* ---- Names ---- */

/* Moves on to the next run of letters, which in camelCase also ends at a capital. */
static bool next_part(const char **at, sf_line *part)
{
    const char *start = *at, *end;
    while (*start && !isalpha((unsigned char)*start))
        start++;
    if (!*start)
        return false;
    for (end = start + 1; isalpha((unsigned char)*end); end++)
        if (isupper((unsigned char)*end) && islower((unsigned char)end[-1]))
            break;
    *part = (sf_line){start, *at = end};
    return true;
}

static bool ends_in_id(sf_line part)
{
    const char *end = part.end - (length_of(part) > 2 && tolower(part.end[-1]) == 's');
    return end - part.start >= 2 && is_among((sf_line){end - 2, end}, " id ") &&
           !is_among((sf_line){part.start, end},
                     " bid paid unpaid valid invalid liquid humid acid ");
}

name_hint hint_of(const char *name)
{
    if (name[0] && name[1] && consists_of(span_of(name + 1), SF_DIGITS)) /* as in Criteo */
        return name[0] == 'I' ? QUANTITY : name[0] == 'C' ? ID : NO_HINT;
    sf_line first = span_of(""), last = first, typed = span_of(strchrnul(name, ':'));
    bool has_quantity = false;
    size_t parts = 0;
    for (const char *at = name; next_part(&at, &last); parts++) {
        first = parts ? first : last;
        has_quantity |= is_among(last, " price prices cost amount revenue income salary bid count "
                                       "counts cnt num qty quantity total sum avg mean rate ratio "
                                       "score scores rating weight weights value values age length "
                                       "duration dwell ms sec secs seconds minutes hours days "
                                       "distance views clicks likes dense ");
    }
    if (is_among(typed, " :token :token_seq :float :float_seq ")) /* as in RecBole */
        return tolower(typed.start[1]) == 't' ? ID : QUANTITY;
    if (ends_in_id(last) || is_among(last, " code idx index indices key keys hash "))
        return ID;
    if (is_among(last, " label ") || (parts > 1 && is_among(first, " is has ")) ||
        (parts == 1 && is_among(last, " click clk clicked show y target purchase conversion ")))
        return LABEL;
    if (parts > 1 && (is_among(first, " n num ") || is_among(last, " time ")))
        return QUANTITY;
    if (is_among(last, " user item items type category cat cate class genre gender level group "
                       "bucket tag tags brand city country zip history time timestamp ts date "))
        return CATEGORY;
    return has_quantity ? QUANTITY : NO_HINT;
}
