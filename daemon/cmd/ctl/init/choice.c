#include "daemon/cmd/ctl/init/choice.h"

#include <float.h>
#include <math.h>
#include <stdarg.h>

#include "daemon/cmd/ctl/init/profile.h"

#define EXACT_FLOATS ((double)(1 << FLT_MANT_DIG)) /* float32 holds every whole number up to it */
#define MOST_CLASSES 10000
#define ROWS_FOR_A_SHAPE 16 /* of lists that are all equally long */

typedef struct {
    const slot_source *from;
    profile found;
    choice *out;
} chooser;

/* A slot has one doubt at most, and the first is the gravest. */
SF_PRINTF(2, 3) static void doubt(const chooser *self, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!self->out->doubt[0])
        vsnprintf(self->out->doubt, sizeof self->out->doubt, format, arguments);
    va_end(arguments);
}

SF_PRINTF(2, 3) static void say(const chooser *self, const char *format, ...)
{
    size_t used = strlen(self->out->summary);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(self->out->summary + used, sizeof self->out->summary - used, format, arguments);
    va_end(arguments);
}

static void set(const chooser *self, const char *key, json_t *to)
{
    set_key(self->out->keys, key, to);
}

static excerpt example(const chooser *self, value_kind kind)
{
    return excerpt_of(self->found.example[kind]);
}

static bool is_list(const chooser *self)
{
    return self->from->column->is_list || self->from->layout.split[0];
}

static bool is_complete(const chooser *self)
{
    return self->found.rows == self->from->table->rows;
}

static double magnitude(const profile *found)
{
    return fmax(found->most, -found->least);
}

/* ---- Words among numbers ---- */

/* Among fractions, a few words can only stand for what is missing. Among whole numbers they may be
 * ids too, which a hash keeps apart. */
static value_kind last_missing_kind(const chooser *self)
{
    const profile *found = &self->found;
    size_t words = found->count[WORD], others = found->numbers + found->count[TIME];
    if (!words)
        return others ? PLACEHOLDER : NULL_WORD;
    bool are_amounts = found->count[FRACTION] || found->count[TIME] || self->from->hint == QUANTITY;
    return are_amounts && others >= (found->words_have_digits ? 20 : 1) * words ? WORD : NULL_WORD;
}

static void take_profile(chooser *self)
{
    const slot_source *from = self->from;
    cell_list items = items_of(from->column, &from->layout, from->side);
    bool is_literal = from->table->is_literal || from->column->is_verbatim;
    bool has_items = from->column->is_list;
    self->found =
        profile_of(&items, is_literal ? EMPTY : NULL_WORD, has_items, from->decimal_comma);
    value_kind missing = last_missing_kind(self);
    if (!is_literal && missing > NULL_WORD && self->found.count[missing]) {
        profile cleaned = profile_of(&items, missing, has_items, from->decimal_comma);
        if (cleaned.missing) {
            json_decref(self->found.missing);
            self->found = cleaned;
            doubt(self, "'%s' is no number, and is listed in \"missing\"",
                  example(self, missing).text);
        }
    }
    free(items.at);
}

/* ---- Types ---- */

static void choose_hash(const chooser *self)
{
    const profile *found = &self->found;
    set(self, "type", json_string("uint64"));
    set(self, "hash", json_string("xxh3"));
    say(self, "hashed text");
    value_kind odd = found->count[WORD] ? WORD : found->count[PLACEHOLDER] ? PLACEHOLDER : TIME;
    if (!found->values)
        doubt(self, "the sample has no value here");
    else if (found->numbers == found->values)
        doubt(self, "this text is all numbers: to keep them, remove the \"hash\"");
    else if (2 * (found->numbers + found->count[TIME]) >= found->values)
        doubt(self, "most values are numbers or times, but '%s' is not, so all are hashed",
              example(self, odd).text);
    else if (2 * (found->numbers + found->numeric_words) > found->values)
        doubt(self, "'%s' looks like a number, a time or a list, but in no form that is read",
              example(self, WORD).text);
    else if (found->count[WORD] && count_bytes(found->example[WORD], "\1\2\3{"))
        doubt(self, "'%s' has parts, which only a pipe command can separate",
              example(self, WORD).text);
    else if (self->from->hint == LABEL)
        doubt(self, "a label that is text, such as '%s', is not 0 or 1 once hashed",
              example(self, odd).text);
}

static void choose_time(const chooser *self)
{
    static const char *const units[] = {"s", "ms", "us", "ns"};
    const char *unit = self->from->column->unit;
    if (!unit)
        unit = units[sf_min(sf_ceil_div(self->found.second_digits, 3), 3)];
    set(self, "type", json_string("uint64"));
    set(self, "unit", json_string(unit));
    say(self, "times, in %s", unit);
    if (self->found.has_time_before_1970 || self->found.least < 0)
        doubt(self, "times before 1970 are negative, and wrap around 2^64");
}

static void choose_float(const chooser *self)
{
    const profile *found = &self->found;
    const table *in = self->from->table;
    bool is_regular = found->rows && found->shortest == found->longest;
    if (is_list(self))
        is_regular &= found->rows >= ROWS_FOR_A_SHAPE && is_complete(self) && !in->is_sparse &&
                      !self->from->side && found->longest > 1;
    bool is_dense = is_regular && (!in->is_in_order || is_complete(self));
    set(self, "type", json_string("float"));
    say(self, "floats");
    if (is_dense)
        set(self, "shape", json_pack("[I]", (json_int_t)found->longest));
    if (is_dense && found->longest > 1)
        say(self, ", %zu in each record", found->longest);
    if (is_dense && !in->is_in_order) {
        set(self, "default", json_integer(self->from->column->fill));
        say(self, ", %d where missing", self->from->column->fill);
    }
    if (magnitude(found) > EXACT_FLOATS && found->numbers) {
        bool is_narrow = found->most - found->least < magnitude(found) / 16;
        if (is_narrow)
            doubt(self,
                  "float32 keeps 7 digits, and cannot tell such times or ids apart: "
                  "\"offset\": %.0f keeps their differences",
                  -floor(found->least));
        else
            doubt(self, "float32 keeps 7 digits, and rounds values as large as %.17g",
                  magnitude(found));
    }
    if (self->from->hint == ID && found->count[FRACTION])
        doubt(self, "it is named like an id, but has '%s'", example(self, FRACTION).text);
}

static void choose_id(const chooser *self)
{
    const profile *found = &self->found;
    const slot_source *from = self->from;
    bool is_unsure = from->hint <= LABEL && !from->table->is_sparse && !is_list(self) &&
                     magnitude(found) <= EXACT_FLOATS;
    set(self, "type", json_string("uint64"));
    say(self, found->count[WHOLE_AS_FLOAT] ? "ids, written as floats" : "ids");
    if (from->hint == LABEL && (!is_complete(self) || found->longest > 1))
        doubt(self, "a label that is missing or repeated in some records is a list here");
    if (found->least < 0)
        doubt(self, "negative ids wrap around 2^64; if these are amounts, set \"type\": \"float\"");
    if (found->has_padded_number)
        doubt(self,
              "zeros in front are dropped, so 007 is 7; to keep them, set \"hash\": \"xxh3\"");
    if (is_unsure || (found->count[WHOLE_AS_FLOAT] && from->hint != ID))
        doubt(self, "if these whole numbers are counts or amounts, set \"type\": \"float\"");
}

static void choose_label(const chooser *self, bool is_float)
{
    set(self, "type", json_string(is_float ? "float" : "uint64"));
    set(self, "shape", json_pack("[i]", 1));
    say(self, is_float ? "a label, as a float" : "a label");
}

static bool is_label(const chooser *self)
{
    const profile *found = &self->found;
    const slot_source *from = self->from;
    bool is_flag = found->least >= -1 && found->most <= 1 && !found->count[FRACTION];
    return found->numbers && is_complete(self) && found->longest == 1 && !is_list(self) &&
           (magnitude(found) <= MOST_CLASSES || found->count[FRACTION]) &&
           (from->hint == LABEL ||
            (from->hint == NO_HINT && from->column->may_be_label && is_flag));
}

/* Whether whole numbers are better read as floats than as ids. pandas writes a column of ids as
 * floats once it has a gap. An id that has been rounded is left for the load to refuse. */
static bool are_amounts(const chooser *self)
{
    const profile *found = &self->found;
    const slot_source *from = self->from;
    bool are_floats = found->count[WHOLE_AS_FLOAT] || found->count[ROUNDED];
    if (from->table->is_literal)
        return are_floats;
    if (from->hint == ID)
        return false;
    if (found->count[ROUNDED])
        return true;
    if (from->hint == QUANTITY)
        return found->least <= EXACT_FLOATS;
    if (magnitude(found) > EXACT_FLOATS)
        return false;
    if (are_floats && from->hint != CATEGORY)
        return is_complete(self) || is_list(self) || from->table->is_sparse || found->least < 0;
    return found->least < 0 && from->hint != CATEGORY && !is_list(self) && !from->table->is_sparse;
}

static void choose_number(const chooser *self, size_t nans)
{
    const profile *found = &self->found;
    declared_type type = self->from->column->type;
    bool is_non_finite = found->count[NON_FINITE] || nans;
    bool has_fractions = found->count[FRACTION] || is_non_finite || type == DECLARED_FLOATS;
    if (is_label(self))
        choose_label(self,
                     has_fractions || found->least < 0 || found->count[WHOLE] < found->values);
    else if (has_fractions || (type != DECLARED_IDS && are_amounts(self)))
        choose_float(self);
    else
        choose_id(self);
    if (is_non_finite) {
        set(self, "non_finite", json_true());
        doubt(self, "it has NaN or infinity, which \"non_finite\" lets through to the model");
    }
}

static void choose_type(const chooser *self)
{
    const profile *found = &self->found;
    const column *of = self->from->column;
    bool is_literal = self->from->table->is_literal;
    size_t nans =
        is_literal && found->numbers ? found->count[NULL_WORD] + found->count[PLACEHOLDER] : 0;
    bool may_be_hex = found->count[BARE_EXPONENT] && !found->count[FRACTION] &&
                      !found->count[WHOLE_AS_FLOAT] && self->from->hint != QUANTITY;
    bool are_numbers = found->values && found->numbers + nans == found->values && !may_be_hex;
    if (of->unit || (found->values && found->count[TIME] == found->values && !of->type))
        choose_time(self);
    else if (of->type ? of->type != DECLARED_TEXT : are_numbers)
        choose_number(self, nans);
    else
        choose_hash(self);
}

/* ---- Lists ---- */

static void add_list_keys(const chooser *self)
{
    const slot_source *from = self->from;
    if (from->layout.split[0]) {
        set(self, "split", json_string(from->layout.split));
        say(self, ", in lists split at '%s'", excerpt_of(span_of(from->layout.split)).text);
    } else if (is_list(self)) {
        say(self, ", in lists");
    }
    if (from->side) {
        const char *side = from->side == SF_PAIR_KEY ? "key" : "value";
        set(self, "pair", json_string(side));
        say(self, ": the %s of each key:value", side);
    }
    if (!self->found.gaps || from->side == SF_PAIR_KEY)
        return;
    if (from->table->is_sparse && !from->table->is_literal && !from->layout.split[0]) {
        doubt(self, "items that are missing are dropped");
        return;
    }
    set(self, "default", json_integer(from->side ? 1 : 0));
    doubt(self, "a missing item keeps its place as the \"default\"%s",
          from->side ? "" : ", which an empty list gets too");
}

choice choose(const slot_source *from)
{
    choice out = {.keys = or_exit(json_object())};
    chooser self = {.from = from, .out = &out};
    if (from->layout.grouped.start)
        doubt(&self, "'%s' may be one number with thousands marks, which are not read",
              excerpt_of(from->layout.grouped).text);
    take_profile(&self);
    choose_type(&self);
    add_list_keys(&self);
    out.is_scalar = !from->table->is_sparse && !is_list(&self) && !from->side &&
                    !json_object_get(out.keys, "shape");
    out.zero_can_fill =
        is_complete(&self) || json_object_get(out.keys, "hash") || self.found.least > 0;
    out.missing = self.found.missing;
    return out;
}
