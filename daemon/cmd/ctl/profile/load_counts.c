#include "daemon/cmd/ctl/profile/load_counts.h"

#include <string.h>

uint64_t load_count(const part *self, const column_profile *column, const char *key)
{
    if (text_in(column->slot, "matches"))
        return number_in(column->slot, key);
    /* The summary is newer than the column's own, and has the unused slots too. */
    const json_t *slots = json_object_get(self->pass, "slots"), *slot;
    for (size_t i = column->source; (slot = json_array_get(slots, i)); i++)
        if (strcmp(text_in(slot, "name"), text_in(column->slot, "name")) == 0)
            return number_in(slot, key);
    return 0;
}

/* Whether the parts' records are the lines that the load counted in, one for one. */
static bool are_all_lines(const part *parts, size_t count, const json_t *pass)
{
    static const char *const without_values[] = {"headers", "continued", "blank", "rejected",
                                                 "sampled_out"};
    uint64_t lines = 0;
    for (size_t i = 0; i < count; i++)
        lines += parts[i].records;
    for (size_t i = 0; i < SF_COUNT(without_values); i++)
        lines += number_in(pass, without_values[i]);
    return lines == number_in(pass, "lines");
}

/* Over one slot's columns in all the parts. */
typedef struct {
    bool is_whole; /* the load's counts are complete */
    bool is_all;   /* and are of these records */
    uint64_t filled, cut, defaults;
    size_t with_defaults, with_full_lists;
} slot_counts;

static void settle_own(column_profile *column, const slot_counts *slot)
{
    uint64_t defaults = column_defaults(column);
    bool has_all = slot->is_all && slot->with_defaults == 1 && slot->filled <= defaults;
    bool has_none = !defaults || (slot->is_whole && !slot->filled);
    column->missing = has_none ? 0 : has_all ? slot->filled : defaults;
    column->is_missing_known =
        has_none || has_all || (slot->is_all && slot->filled == slot->defaults);

    has_all = slot->is_all && slot->with_full_lists == 1;
    has_none = !column->full || (slot->is_whole && !slot->cut);
    column->cut = has_all && !has_none ? slot->cut : 0;
    column->is_cut_known = has_all || has_none;
}

/* Each miss gives a default for each place. */
static void settle_joined(column_profile *column, const slot_counts *slot, uint64_t misses)
{
    uint64_t defaults = column_defaults(column),
             missed = sf_min(misses * column->place_count, defaults);
    column->missing = slot->filled ? defaults : missed;
    column->is_missing_known = column->missing == missed;
}

static sf_result settle(const part *owner, column_profile *column, const slot_counts *slot,
                        sf_error *error)
{
    const join_profile *join = part_join_of(owner, column);
    uint64_t defaults = column_defaults(column);
    if (join)
        settle_joined(column, slot, join->misses);
    else
        settle_own(column, slot);
    if (column->kind == OF_TOKENS && column_default_is_apart(column)) {
        column->missing = defaults; /* no token has that id */
        column->is_missing_known = true;
    }
    bool is_left_out = column->is_missing_known || column_default_is_apart(column);
    return column_count_defaults(column, is_left_out ? defaults - column->missing : defaults,
                                 error);
}

/* The parts that are not empty have the same columns, unless a reload has changed a side table. */
static column_profile *column_like(const part *self, const part *model, size_t nth)
{
    return part_find(self, model->columns.at[nth].name, nth);
}

static sf_result share_slot(part *parts, size_t count, const part *model, size_t first,
                            slot_counts slot, sf_error *error)
{
    size_t end = first + model->columns.at[first].stride;
    slot.filled = load_count(model, &model->columns.at[first], "filled");
    slot.cut = load_count(model, &model->columns.at[first], "cut");
    column_profile *column;
    for (size_t i = 0; i < count; i++) {
        for (size_t nth = first; nth < end && (column = column_like(&parts[i], model, nth));
             nth++) {
            slot.defaults += column_defaults(column);
            slot.with_defaults += column_defaults(column) > 0;
            slot.with_full_lists += column->full > 0;
        }
    }
    for (size_t i = 0; i < count; i++)
        for (size_t nth = first; nth < end && (column = column_like(&parts[i], model, nth)); nth++)
            SF_TRY(settle(&parts[i], column, &slot, error));
    return SF_OK;
}

sf_result share_load_counts(part *parts, size_t count, sf_error *error)
{
    const part *model = parts;
    for (size_t i = 0; i < count; i++)
        model = parts[i].records > model->records ? &parts[i] : model;
    slot_counts slot = {.is_whole = number_in(model->pass, "files_read") ==
                                    number_in(model->pass, "file_count")};
    slot.is_all = slot.is_whole && are_all_lines(parts, count, model->pass);
    for (size_t first = 0; first < model->columns.count; first += model->columns.at[first].stride)
        SF_TRY(share_slot(parts, count, model, first, slot, error));
    return SF_OK;
}
