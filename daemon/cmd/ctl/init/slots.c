#include "daemon/cmd/ctl/init/slots.h"

#include "daemon/cmd/ctl/ctl.h"
#include "daemon/cmd/ctl/init/choice.h"

typedef struct {
    const table *table;
    guess *out;
    json_t *slots;
    json_t *names;   /* the set of those that columns have, or slots have been given */
    json_t *missing; /* the set of words */
} slot_list;

/* ---- Names ---- */

/* Braces stand for a run, in "from" too. */
static bool can_be_spelt(const char *name)
{
    json_t *text = json_string(name);
    json_decref(text);
    return text && name[0] && !strchr(name, '{');
}

static bool can_name_a_slot(const char *name)
{
    return can_be_spelt(name) && name[0] != '@' && strlen(name) < SF_MAX_NAME - sizeof "_values_99";
}

static json_t *name_slot(slot_list *self, const column *of, const char *suffix)
{
    char stem[SF_MAX_NAME], name[2 * SF_MAX_NAME];
    bool is_usable = can_name_a_slot(of->name);
    if (is_usable && !suffix[0])
        return or_exit(json_string(of->name));
    if (is_usable)
        snprintf(stem, sizeof stem, "%s%s", of->name, suffix);
    else
        snprintf(stem, sizeof stem, "column_%td%s", of - self->table->columns.at, suffix);
    snprintf(name, sizeof name, "%s", stem);
    for (int n = 2; json_object_get(self->names, name); n++)
        snprintf(name, sizeof name, "%s_%d", stem, n);
    set_key(self->names, name, json_null());
    return or_exit(json_string(name));
}

/* ---- Slots ---- */

static void add_slot(slot_list *self, const slot_source *from)
{
    const column *of = from->column;
    json_t *name = name_slot(self, of, from->side == SF_PAIR_VALUE ? "_values" : "");
    json_t *slot = or_exit(json_pack("{so}", "name", name));
    bool is_renamed = strcmp(json_string_value(name), of->name) != 0;
    if (of->is_unnamed || !can_be_spelt(of->name))
        set_key(slot, "from", json_integer(of->number));
    else if (is_renamed)
        set_key(slot, "from", json_string(of->name));

    choice made = choose(from);
    json_t *summary = is_renamed && of->name[0] ? json_sprintf("%s, from '%s'", made.summary,
                                                               excerpt_of(span_of(of->name)).text)
                                                : json_string(made.summary);
    append(self->out->choices, json_pack("{sO so ss*}", "name", name, "choice", summary, "doubt",
                                         made.doubt[0] ? made.doubt : NULL));
    if (made.is_scalar)
        set_key(self->out->scalars, json_string_value(name), json_boolean(made.zero_can_fill));
    exit_unless(json_object_update_new(slot, made.keys) == 0);
    json_object_update_new(self->missing, made.missing);
    append(self->slots, slot);
}

static bool is_blank(const column *of)
{
    for (size_t i = 0; i < of->cells.count; i++)
        if (length_of(of->cells.at[i].text))
            return false;
    return true;
}

/* A number among numbers that would be hashed with them, or taken for missing. */
static const cell *find_typeset_number(const slot_source *from)
{
    const cell *found = NULL;
    const cell_list *cells = &from->column->cells;
    size_t numbers = 0;
    for (const cell *each = cells->at; each < cells->at + cells->count; each++) {
        value_kind kind = value_of(each->text, from->decimal_comma).kind;
        numbers += kind >= WHOLE;
        if (kind == WORD && !is_typeset_number(each->text))
            return NULL;
        found = found || kind != WORD ? found : each;
    }
    return numbers && from->hint != ID && !from->column->type ? found : NULL;
}

static sf_result add_column(slot_list *self, slot_source from, sf_error *error)
{
    const column *of = from.column;
    if (!of->name[0] && of->number >= 0 && is_blank(of)) {
        guess_doubt(self->out, "left out column %td, which has no name and no values",
                    (ptrdiff_t)of->number);
        return SF_OK;
    }
    if (!can_be_spelt(of->name) && of->number < 0) {
        guess_doubt(self->out,
                    "left out '%s': no slot can read a name that is empty, has a brace, or is not "
                    "UTF-8",
                    excerpt_of(span_of(of->name)).text);
        return SF_OK;
    }
    const cell *typeset = find_typeset_number(&from);
    if (typeset)
        return sf_fail(error, SF_DATA,
                       "the column '%s' has '%s', a number in a form that is not read: save it "
                       "in ASCII, with any minus in front",
                       of->name, excerpt_of(typeset->text).text);
    from.layout = layout_of(self->table, of, from.decimal_comma);
    if (from.layout.is_surely_grouped)
        return sf_fail(error, SF_DATA,
                       "the column '%s' has '%s', a number with thousands marks, which are not "
                       "read: save the numbers without them",
                       of->name, excerpt_of(from.layout.grouped).text);
    if (from.layout.has_pairs) {
        from.side = SF_PAIR_KEY;
        from.hint = ID;
        add_slot(self, &from);
        from.side = SF_PAIR_VALUE;
        from.hint = QUANTITY;
    }
    add_slot(self, &from);
    return SF_OK;
}

/* ---- The table as a whole ---- */

/* Where nothing has a name and the many categories are text, as in Criteo, numbers are counts. */
static bool has_counts(const table *from)
{
    size_t texts = 0;
    for (const column *each = from->columns.at; each < from->columns.at + from->columns.count;
         each++) {
        bool has_word = false;
        for (size_t i = 0; !has_word && i < each->cells.count; i++)
            has_word = value_of(each->cells.at[i].text, false).kind == WORD;
        texts += has_word;
    }
    return from->has_no_header && texts >= 10 && 2 * texts > from->columns.count;
}

/* "missing" holds for all columns, and NA is also Namibia. */
static void doubt_missing_text(const slot_list *self, const column *of)
{
    const cell *lost = NULL;
    size_t words = 0, others = 0;
    for (const cell *each = of->cells.at; each < of->cells.at + of->cells.count; each++) {
        value_kind kind = value_of(each->text, false).kind;
        bool is_lost = json_object_getn(self->missing, each->text.start, length_of(each->text));
        words += kind == WORD && !is_lost;
        others += kind > WORD;
        if (is_lost && !lost && (kind > NULL_WORD || is_among(each->text, " na none ")))
            lost = each;
    }
    if (lost && words > others)
        guess_doubt(self->out, "'%s' is listed in \"missing\", but may be a value in '%s'",
                    excerpt_of(lost->text).text, excerpt_of(span_of(of->name)).text);
}

static void set_missing(const slot_list *self)
{
    if (!json_object_size(self->missing) || json_object_get(self->out->dataset, "missing"))
        return;
    const char *word;
    json_t *nothing, *words = or_exit(json_array());
    json_object_foreach (self->missing, word, nothing)
        append(words, json_string(word));
    set_key(self->out->dataset, "missing", words);
    for (size_t i = 0; i < self->table->columns.count; i++)
        doubt_missing_text(self, &self->table->columns.at[i]);
}

static bool set_decimal(const table *from, guess *out)
{
    const char *known = text_in(out->dataset, "decimal");
    if (known)
        return strcmp(known, ",") == 0;
    const cell *evidence = find_decimal_comma(from);
    if (evidence)
        set_key(out->dataset, "decimal", json_string(","));
    if (evidence && (from->delimiter != ';' || has_thousands_marks(evidence->text)))
        guess_doubt(out, "the comma in '%s' is taken for a decimal mark",
                    excerpt_of(evidence->text).text);
    return evidence != NULL;
}

static void empty_cells_that_are(sf_line word, const table *in)
{
    for (size_t i = 0; i < in->columns.count; i++) {
        const cell_list *cells = &in->columns.at[i].cells;
        for (size_t j = 0; j < cells->count; j++)
            if (is_same(cells->at[j].text, word))
                cells->at[j].text.end = cells->at[j].text.start;
    }
}

sf_result add_slots(const table *from, guess *out, sf_error *error)
{
    slot_list self = {.table = from,
                      .out = out,
                      .slots = or_exit(json_array()),
                      .names = or_exit(json_object()),
                      .missing = or_exit(json_object())};
    const column *end = from->columns.at + from->columns.count;
    for (const column *each = from->columns.at; each < end; each++)
        json_object_set_new(self.names, each->name, json_null());
    const json_t *word;
    size_t i;
    json_array_foreach (json_object_get(out->dataset, "missing"), i, word)
        if (json_is_string(word))
            empty_cells_that_are(span_of(json_string_value(word)), from);
    slot_source source = {.table = from, .decimal_comma = set_decimal(from, out)};
    bool numbers_are_counts = has_counts(from);
    if (numbers_are_counts)
        guess_doubt(out, "whole numbers are taken for counts, since the categories are text");
    sf_result result = SF_OK;
    for (const column *each = from->columns.at; result == SF_OK && each < end; each++) {
        source.column = each;
        source.hint = numbers_are_counts && !each->may_be_label ? QUANTITY : hint_of(each->name);
        result = add_column(&self, source, error);
    }
    set_missing(&self);
    set_key(out->dataset, "slots", merge_runs(self.slots));
    out->records = from->rows;
    json_decref(self.slots);
    json_decref(self.names);
    json_decref(self.missing);
    return result;
}
