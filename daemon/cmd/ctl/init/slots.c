#include "daemon/cmd/ctl/init/slots.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

static bool is_label(const sample_stats *self, const column_stats *column)
{
    static const char *const names[] = {"label", "click", "clk", "clicked", "show", "y"};
    bool is_named =
        column->from >= 0 || (column == self->columns.at && column->rows && !self->has_no_order);
    for (size_t i = 0; i < SF_COUNT(names); i++)
        is_named |= strcasecmp(column->name, names[i]) == 0;
    return is_named && column->type == INTEGERS && !column->has_non_flag &&
           column->rows == self->rows && column->longest <= 1;
}

/* Whole numbers are ids, unless they look like counts and are not named like categories. */
static bool holds_floats(const sample_stats *self, const column_stats *column)
{
    const char *name = column->name;
    bool is_numbered = name[0] && name[1] && !name[1 + strspn(name + 1, SF_DIGITS)];
    if (column->type != INTEGERS || !self->is_tabular || column->split || column->has_large)
        return column->type == FLOATS;
    if (is_numbered && (name[0] == 'I' || name[0] == 'C'))
        return name[0] == 'I';
    return (column->has_negative || column->rows < self->rows) && !strcasestr(name, "id");
}

/* A slot's keys, except its name. */
static json_t *keys_of(const sample_stats *self, const column_stats *column)
{
    json_t *slot = or_exit(json_object());
    bool is_float = !is_label(self, column) && holds_floats(self, column);
    bool is_dense = is_float && !column->split && column->shortest >= column->longest &&
                    (!self->is_positional || column->rows == self->rows);
    if (column->from >= 0)
        set_key(slot, "from", json_integer(column->from));
    set_key(slot, "type", json_string(is_float ? "float" : "uint64"));
    if (is_dense || is_label(self, column))
        set_key(slot, "shape", json_pack("[i]", (int)sf_max(column->longest, 1)));
    if (is_dense && !self->is_positional)
        set_key(slot, "default", json_integer(0));
    if (column->split)
        set_key(slot, "split", json_stringn(&column->split, 1));
    if (column->type == STRINGS || (column->type == NO_VALUES && !self->is_positional))
        set_key(slot, "hash", json_string("xxh3"));
    return slot;
}

/* The length of a name without its final number; all of it if no range could give that number. */
static size_t stem_of(const char *name)
{
    size_t end = strlen(name), stem = end;
    while (stem && end - stem < 6 && strchr(SF_DIGITS, name[stem - 1]))
        stem--;
    return name[stem] == '0' && name[stem + 1] ? end : stem;
}

static bool follows(const char *before, const char *name)
{
    size_t stem = stem_of(name);
    return name[stem] && stem == stem_of(before) && before[stem] &&
           strncmp(before, name, stem) == 0 &&
           strtol(before + stem, NULL, 10) + 1 == strtol(name + stem, NULL, 10);
}

static json_t *name_of_range(const char *first, const char *last)
{
    int stem = (int)stem_of(first);
    return or_exit(first == last
                       ? json_string(first)
                       : json_sprintf("%.*s{%s..%s}", stem, first, first + stem, last + stem));
}

static json_t *ranges_of(const sample_stats *self, bool with_keys)
{
    json_t *ranges = or_exit(json_array());
    const column_stats *end = self->columns.at + self->columns.count, *last;
    for (const column_stats *first = self->columns.at; first < end; first = last + 1) {
        json_t *keys = keys_of(self, first);
        for (last = first; last + 1 < end && follows(last->name, last[1].name); last++) {
            json_t *next = keys_of(self, last + 1);
            bool is_alike = json_equal(keys, next);
            json_decref(next);
            if (with_keys && !is_alike)
                break;
        }
        json_t *range = name_of_range(first->name, last->name);
        if (with_keys) {
            range = or_exit(json_pack("{so}", "name", range));
            json_object_update(range, keys);
        }
        exit_unless(json_array_append_new(ranges, range) == 0);
        json_decref(keys);
    }
    return ranges;
}

void add_slots(const sample_stats *stats, json_t *dataset)
{
    const char *word;
    json_t *nothing;
    if (stats->decimal_comma)
        set_key(dataset, "decimal", json_string(","));
    if (stats->missing)
        set_key(dataset, "missing", json_array());
    json_object_foreach (stats->missing, word, nothing)
        json_array_append_new(json_object_get(dataset, "missing"), or_exit(json_string(word)));
    set_key(dataset, "slots", ranges_of(stats, true));
}

json_t *column_names_of(const sample_stats *self)
{
    return ranges_of(self, false);
}
