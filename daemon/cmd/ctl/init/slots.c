/* Rows beyond the sample must load too, so in doubt a slot is the kind that takes more. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "daemon/cmd/ctl/init/survey.h"

static bool is_label(const survey *self, const column_summary *seen)
{
    static const char *const names[] = {"label", "click", "clk", "clicked", "show", "y"};
    bool is_named = seen->from >= 0 || (seen == self->columns.at && seen->rows);
    for (size_t i = 0; i < SF_COUNT(names); i++)
        is_named |= strcasecmp(seen->name, names[i]) == 0;
    return is_named && seen->content == WHOLE_NUMBERS && !seen->has_more_than_flags &&
           seen->rows == self->rows && seen->longest <= 1;
}

/* Whole numbers are ids, unless they look like counts and are not named like categories. */
static bool holds_floats(const survey *self, const column_summary *seen)
{
    const char *name = seen->name;
    bool is_numbered = name[0] && name[1] && !name[1 + strspn(name + 1, SF_DIGITS)];
    if (seen->content != WHOLE_NUMBERS || !self->is_tabular || seen->split || seen->has_large)
        return seen->content == FRACTIONS;
    if (is_numbered && (name[0] == 'I' || name[0] == 'C'))
        return name[0] == 'I';
    return (seen->has_negative || seen->rows < self->rows) && !strcasestr(name, "id");
}

/* All but its name. */
static json_t *keys_of(const survey *self, const column_summary *seen)
{
    json_t *slot = needed(json_object());
    bool is_float = !is_label(self, seen) && holds_floats(self, seen);
    bool is_dense = is_float && !seen->split && seen->shortest >= seen->longest &&
                    (!self->is_positional || seen->rows == self->rows);
    if (seen->from >= 0)
        set(slot, "from", json_integer(seen->from));
    set(slot, "type", json_string(is_float ? "float" : "uint64"));
    if (is_dense || is_label(self, seen))
        set(slot, "shape", json_pack("[i]", (int)sf_max(seen->longest, 1)));
    if (is_dense && !self->is_positional)
        set(slot, "default", json_integer(0));
    if (seen->split)
        set(slot, "split", json_stringn(&seen->split, 1));
    if (seen->content == WORDS || (seen->content == NOTHING_SEEN && !self->is_positional))
        set(slot, "hash", json_string("xxh3"));
    return slot;
}

/* Where its number starts, or its end if it has none that a run could give. */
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

static json_t *name_of_run(const char *first, const char *last)
{
    int stem = (int)stem_of(first);
    return needed(first == last
                      ? json_string(first)
                      : json_sprintf("%.*s{%s..%s}", stem, first, first + stem, last + stem));
}

static json_t *runs_of(const survey *self, bool has_keys)
{
    json_t *runs = needed(json_array());
    for (const column_summary *first = self->columns.at, *end = first + self->columns.count, *last;
         first < end; first = last + 1) {
        json_t *keys = keys_of(self, first);
        for (last = first; last + 1 < end && follows(last->name, last[1].name); last++) {
            json_t *next = keys_of(self, last + 1);
            bool is_alike = json_equal(keys, next);
            json_decref(next);
            if (has_keys && !is_alike)
                break;
        }
        json_t *run = name_of_run(first->name, last->name);
        if (has_keys)
            json_object_update(run = needed(json_pack("{so}", "name", run)), keys);
        needed(json_array_append_new(runs, run) == 0 ? runs : NULL);
        json_decref(keys);
    }
    return runs;
}

json_t *survey_slots(const survey *self)
{
    return runs_of(self, true);
}

json_t *survey_names(const survey *self)
{
    return runs_of(self, false);
}
