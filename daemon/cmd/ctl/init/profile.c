#include "daemon/cmd/ctl/init/profile.h"

#include <ctype.h>
#include <math.h>

#define MOST_MISSING_WORDS 8

static void add_missing_word(profile *self, sf_line word)
{
    if (json_object_setn_new(self->missing, word.start, length_of(word), json_null()) != 0 ||
        json_object_size(self->missing) > MOST_MISSING_WORDS) {
        json_decref(self->missing);
        self->missing = NULL;
    }
}

static size_t digits_of_fraction(sf_line time)
{
    const char *point = find(time, '.');
    size_t digits = 0;
    for (size_t i = 1; point && point + i < time.end && point[i] >= '0' && point[i] <= '9'; i++)
        digits = i;
    return digits;
}

static bool is_numeric_word(sf_line word)
{
    size_t digits = count_bytes(word, SF_DIGITS), marks = count_bytes(word, "-+.,:/%$()[] ");
    bool is_code = isalpha((unsigned char)*word.start) && !find(word, ' ');
    return digits && !is_code && length_of(word) - digits - marks <= (marks ? 3 : 0) &&
           2 * (digits + marks) >= length_of(word);
}

static void add_value(profile *self, sf_line text, value parsed)
{
    self->values++;
    if (parsed.kind == TIME) {
        self->second_digits = sf_max(self->second_digits, digits_of_fraction(text));
        self->has_time_before_1970 |= strncmp(text.start, "1970", 4) < 0;
    }
    if (parsed.kind == WORD)
        self->numeric_words += is_numeric_word(text);
    if (parsed.kind < WHOLE)
        return;
    self->numbers++;
    self->has_padded_number |= parsed.kind == WHOLE && length_of(text) > 1 && *text.start == '0';
    if (parsed.kind != NON_FINITE) {
        self->least = fmin(self->least, parsed.number);
        self->most = fmax(self->most, parsed.number);
    }
}

/* Returns how many of the row's items are values. */
static size_t add_row(profile *self, const cell *first, const cell *end, value_kind missing,
                      bool decimal_comma)
{
    size_t before = self->values;
    for (const cell *item = first; item < end; item++) {
        value parsed = value_of(item->text, decimal_comma);
        if (!self->count[parsed.kind]++)
            self->example[parsed.kind] = item->text;
        self->words_have_digits |= parsed.kind == WORD && count_bytes(item->text, SF_DIGITS);
        if (parsed.kind > missing)
            add_value(self, item->text, parsed);
        else if (parsed.kind != EMPTY && self->missing)
            add_missing_word(self, item->text);
    }
    return self->values - before;
}

profile profile_of(const cell_list *items, value_kind missing, bool is_list, bool decimal_comma)
{
    profile self = {.shortest = SIZE_MAX,
                    .least = INFINITY,
                    .most = -INFINITY,
                    .missing = or_exit(json_object())};
    const cell *last = items->at + items->count;
    for (const cell *first = items->at, *end = first; first < last; first = end) {
        while (end < last && end->row == first->row)
            end++;
        size_t length = (size_t)(end - first);
        size_t values = add_row(&self, first, end, missing, decimal_comma);
        self.gaps += is_list || length > 1 ? length - values : 0;
        if (values) {
            self.rows++;
            self.shortest = sf_min(self.shortest, length);
            self.longest = sf_max(self.longest, length);
        }
    }
    return self;
}
