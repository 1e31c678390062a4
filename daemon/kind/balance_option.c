#include "daemon/kind/balance_option.h"

#include "daemon/config/feature/histories.h"
#include "daemon/config/feature/options.h"
#include "pack/balance.h"

#define MAX_POWER 8

/* All of a history's columns are as long as it is. */
static sf_result find_list(const pass_features *features, const pass *base, const reader_rows *rows,
                           json_node at, sf_cost *cost, sf_error *error)
{
    const char *name = NULL;
    SF_TRY(cfg_string(at, &name, error));
    if (!name)
        return cfg_fail(&at, error, "is required, and names a list");
    const sf_slot *slot = sf_schema_find(&base->dataset->schema, name);
    const history_config *history = history_find(base->dataset, name, strcspn(name, "."));
    if (slot && slot->used && !sf_slot_is_fixed(slot))
        cost->field = slot->field;
    else if (history && !slot)
        SF_TRY(pass_features_history(features, base, history, &cost->history, error));
    else
        return cfg_fail(&at, error, "'%s' is neither a slot of lists nor a history's column", name);
    cost->is_sequence = cost->history && cost->history == rows->sequences;
    cost->split = rows->split;
    return SF_OK;
}

static sf_result read_cost(const pass_features *features, const pass *base, const reader_rows *rows,
                           const json_node *at, const json_node *pad, sf_cost *cost,
                           sf_error *error)
{
    json_node slot = cfg_member(at, "slot"), power = cfg_member(at, "power");
    *cost = (sf_cost){.longest = UINT32_MAX, .power = 1};
    SF_TRY(find_list(features, base, rows, slot, cost, error));
    SF_TRY(cfg_count(cfg_member(pad, json_string_value(slot.value)), 1, SF_MAX_DENSE_WIDTH,
                     &cost->longest, error));
    SF_TRY(cfg_number(power, &cost->power, error));
    return cost->power > 0 && cost->power <= MAX_POWER
               ? SF_OK
               : cfg_fail(&power, error, "must be above 0 and at most %d", MAX_POWER);
}

sf_result balance_option_add(const pass_features *features, const pass *base,
                             const reader_params *params, const reader_rows *rows,
                             reader_source *source, sf_error *error)
{
    json_node at, pad = {0};
    sf_cost cost;
    sf_result result = reader_option_parse("balance", params->balance,
                                           (const char *[]){"slot", "power", NULL}, &at, error);
    if (result == SF_OK)
        result = reader_option_parse("pad", params->pad, NULL, &pad, error);
    if (result == SF_OK)
        result = read_cost(features, base, rows, &at, &pad, &cost, error);
    json_decref(at.value);
    json_decref(pad.value);
    return result == SF_OK ? sf_columns_add_balance(&source->columns, &source->plan, cost, error)
                           : result;
}
