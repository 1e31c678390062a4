#include "daemon/cmd/ctl/init/layout.h"

#include "transform/list_items.h"

#define SEPARATORS "\2|^;, "

static bool is_most(size_t part, size_t all)
{
    return part && 10 * part >= 9 * all;
}

static bool is_bracketed(sf_line text)
{
    return sf_items_of(text, ",").is_bracketed;
}

static sf_line side_of(sf_pair pair, sf_pair_side side)
{
    return side == SF_PAIR_KEY ? pair.key.text : pair.value.text;
}

static void add_item(cell_list *list, sf_line text, size_t row)
{
    exit_unless(sf_vec_push(list, ((cell){text, row})));
}

cell_list items_of(const column *of, const layout *how, sf_pair_side side)
{
    cell_list list = {0};
    for (const cell *each = of->cells.at; each < of->cells.at + of->cells.count; each++) {
        sf_item item = {.text = each->text};
        if (!how->split[0]) {
            add_item(&list, side ? side_of(sf_pair_of(item), side) : item.text, each->row);
            continue;
        }
        sf_items items = sf_items_of(each->text, how->split);
        for (sf_pair pair; side && sf_items_next_pair(&items, &pair);)
            add_item(&list, side_of(pair, side), each->row);
        while (!side && sf_items_next(&items, &item))
            add_item(&list, item.text, each->row);
    }
    return list;
}

/* ---- Lists and pairs ---- */

/* Unlike a time of day, a URL or a sentence. */
static bool is_pair(sf_line text, bool is_alone)
{
    sf_pair pair = sf_pair_of((sf_item){.text = text});
    sf_line key = pair.key.text, weight = pair.value.text;
    bool is_clock = is_alone && length_of(key) <= 2 && length_of(weight) == 2 &&
                    consists_of(text, ":" SF_DIGITS);
    return length_of(key) && !count_bytes(key, ":/" SEPARATORS) && is_number(weight) && !is_clock;
}

/* Of the items, in cells that have the separator. */
typedef struct {
    size_t all, numbers, pairs;
    size_t codes;  /* words with a digit, as N17 is, and not parts of a date */
    size_t spaced; /* words that have a space within, or a separator with one after it */
    size_t cells;
} item_counts;

static item_counts count_items(const column *of, const char *split)
{
    item_counts counts = {0};
    for (const cell *each = of->cells.at; each < of->cells.at + of->cells.count; each++) {
        if (!find(each->text, *split))
            continue;
        counts.cells++;
        sf_items items = sf_items_of(each->text, split);
        for (sf_item item; sf_items_next(&items, &item);) {
            value_kind kind = value_of(item.text, false).kind;
            counts.all += kind > PLACEHOLDER;
            counts.numbers += kind >= WHOLE;
            if (kind != WORD)
                continue;
            counts.pairs += is_pair(item.text, false);
            counts.codes += count_bytes(item.text, SF_DIGITS) && !count_bytes(item.text, ":/,");
            counts.spaced += find(item.text, ' ') ||
                             (item.text.start > each->text.start && item.text.start[-1] == ' ');
        }
    }
    return counts;
}

/* Commas, semicolons and spaces are also plain text, so words between them need more evidence. */
static bool separates(char separator, const item_counts *counts)
{
    if (is_most(counts->numbers, counts->all) || is_most(counts->pairs, counts->all))
        return true;
    if (separator == ' ')
        return is_most(counts->codes + counts->numbers, counts->all);
    if (separator == ',' || separator == ';')
        return counts->all && !counts->spaced;
    return counts->all > 0;
}

/* The separator that most cells have, among those that separate. */
static char separator_of(const column *of, bool decimal_comma)
{
    size_t filled = 0, bracketed = 0, commas = 0, spaces = 0, scalars = 0;
    for (const cell *each = of->cells.at; each < of->cells.at + of->cells.count; each++) {
        value_kind kind = value_of(each->text, decimal_comma).kind;
        filled += kind > PLACEHOLDER;
        scalars += kind > WORD;
        bracketed += is_bracketed(each->text);
        commas += find(each->text, ',') != NULL;
        spaces += find(each->text, ' ') != NULL;
    }
    if (scalars == filled)
        return 0;
    if (2 * bracketed > filled)
        return commas || !spaces ? ',' : ' ';
    char best = 0;
    size_t most = 0;
    for (const char *separator = SEPARATORS; *separator; separator++) {
        item_counts counts = count_items(of, (char[]){*separator, '\0'});
        bool is_rare = 20 * counts.cells < filled - scalars; /* as a bar in one of many titles is */
        if (counts.cells > most && !is_rare && separates(*separator, &counts)) {
            best = *separator;
            most = counts.cells;
        }
    }
    return best;
}

static bool holds_pairs(const column *of, const layout *how)
{
    size_t all = 0, pairs = 0, dictionaries = 0;
    for (const cell *each = of->cells.at; each < of->cells.at + of->cells.count; each++)
        dictionaries += *how->split == ',' && length_of(each->text) && *each->text.start == '{';
    cell_list items = items_of(of, how, SF_WHOLE_ITEM);
    for (const cell *each = items.at; each < items.at + items.count; each++) {
        if (value_of(each->text, false).kind <= PLACEHOLDER)
            continue;
        all++;
        pairs += dictionaries ? is_number(sf_pair_of((sf_item){.text = each->text}).value.text)
                              : is_pair(each->text, !how->split[0]);
    }
    free(items.at);
    return is_most(pairs, all);
}

/* ---- Numbers ---- */

/* 12,345 is also a list of two ids; but not with a fraction or a zero in front of a group, nor in a
 * column that is named as a quantity, nor time after time. 123,456 hints at nothing. */
static void find_thousands(const column *of, bool decimal_comma, layout *out)
{
    size_t short_heads = 0, decimals = 0, fractions = 0;
    bool has_padded_group = false;
    sf_line found = {0};
    for (const cell *each = of->cells.at; each < of->cells.at + of->cells.count; each++) {
        sf_line text = each->text;
        if (value_of(text, decimal_comma).kind != WORD)
            continue;
        if (!has_thousands_marks(text)) {
            if (value_of(text, true).kind < WHOLE)
                return;
            decimals++;
            continue;
        }
        bool is_short = count_bytes(text, SF_DIGITS) % 3 != 0;
        fractions += !!find(text, '.') + !!find(text, ',') + !!count_bytes(text, " '") > 1;
        has_padded_group |= text.end[-3] == '0';
        short_heads += is_short;
        found = !found.start || is_short ? text : found;
    }
    name_hint hint = hint_of(of->name);
    bool is_sure = fractions || has_padded_group || hint == QUANTITY || short_heads >= 3;
    if (!found.start || (decimals && !fractions) || !(is_sure || short_heads))
        return;
    out->grouped = found;
    out->is_surely_grouped = is_sure && hint != ID && hint != CATEGORY;
}

layout layout_of(const table *from, const column *of, bool decimal_comma)
{
    layout how = {0};
    snprintf(how.split, sizeof how.split, "%s", of->split ? of->split : "");
    if (from->is_literal || of->is_list || of->type)
        return how;
    if (!of->split) {
        find_thousands(of, decimal_comma, &how);
        how.split[0] = separator_of(of, decimal_comma);
    }
    how.has_pairs = holds_pairs(of, &how);
    return how;
}

/* In a file of commas, a quoted "1,5" is as likely a list, but "0,5" and "1,05" are not. */
static const cell *decimal_comma_in(const table *in, const column *of)
{
    const cell *found = NULL;
    name_hint hint = hint_of(of->name);
    for (const cell *each = of->cells.at; each < of->cells.at + of->cells.count; each++) {
        const char *comma = find(each->text, ',');
        if (!comma)
            continue;
        if (value_of(each->text, true).kind < WHOLE) {
            if (consists_of(each->text, "," SF_DIGITS))
                return NULL;
            continue;
        }
        bool is_plain = *each->text.start == '0' || comma[1] == '0' || *each->text.start == '-';
        bool is_likely = in->delimiter == ',' ? hint == QUANTITY : hint != ID && hint != CATEGORY;
        bool may_be_grouped = in->delimiter != ';' && has_thousands_marks(each->text);
        if (!found && !may_be_grouped && (is_plain || is_likely))
            found = each;
    }
    return found;
}

static bool has_decimal_point(const column *of)
{
    for (const cell *each = of->cells.at; each < of->cells.at + of->cells.count; each++)
        if (find(each->text, '.') && is_number(each->text) && !has_thousands_marks(each->text))
            return true;
    return false;
}

const cell *find_decimal_comma(const table *in)
{
    const cell *found = NULL;
    const column *end = in->columns.at + in->columns.count;
    for (const column *each = in->columns.at; in->delimiter && !found && each < end; each++)
        found = each->split ? NULL : decimal_comma_in(in, each);
    for (const column *each = in->columns.at; found && each < end; each++)
        found = has_decimal_point(each) ? NULL : found;
    return found;
}
