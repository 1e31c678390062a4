#include "daemon/cluster/route.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/text.h"
#include "daemon/config/feature/hidden.h"
#include "exchange/route.h"

static const sf_slot *slot_of_route(const dataset_config *dataset, int by)
{
    const sf_schema *schema = &dataset->schema;
    const sf_paddle_rules *rules = &dataset->load_spec.format_spec.rules;
    if (by == SF_ROUTE_UID)
        return rules->uid ? sf_schema_find(schema, rules->uid->name) : NULL;
    if (by == SF_ROUTE_SEARCH_ID)
        return rules->logkey ? sf_schema_find(schema, SF_SEARCH_ID) : NULL;
    const sf_slot *id = sf_schema_find(schema, rules->logkey ? "logkey" : "ins_id");
    return id && id->kind == SF_TEXT ? id : NULL;
}

/* Histories choose the slot or, without any, groups do. Both go by values before a vocabulary. */
static sf_result route_by_slot(const dataset_config *dataset, const char *name, route *chosen,
                               sf_error *error)
{
    const history_config *history = dataset->features.histories.at;
    const group_config *groups = &dataset->features.groups;
    const sf_slot *needed = history         ? slot_at(dataset, history->by)
                            : groups->is_on ? slot_at(dataset, groups->by)
                                            : NULL;
    *chosen = (route){SF_ROUTE_SLOT, name ? sf_schema_find(&dataset->schema, name) : needed};
    if (needed && !dataset->share.is_on)
        return sf_fail(error, SF_INVALID,
                       "a dataset with histories or groups needs \"share\" to be exchanged");
    if (history && chosen->slot != needed)
        return sf_fail(error, SF_INVALID,
                       "routing by %s would part what history '%s' joins: route by %s", name,
                       history->spec.name, needed->name);
    if (needed && chosen->slot != needed)
        return sf_fail(error, SF_INVALID, "routing by %s would part groups: route by %s", name,
                       needed->name);
    if (!chosen->slot || !chosen->slot->used || chosen->slot->kind != SF_IDS)
        return sf_fail(error, SF_INVALID, "by is " SF_ROUTE_CHOICES ", not '%s'", name);
    if (needed)
        chosen->slot = slot_at(dataset, history ? history->spec.by : groups->key);
    return SF_OK;
}

sf_result route_choose(const dataset_config *dataset, const char *name, route *chosen,
                       sf_error *error)
{
    const sf_load_spec *load_spec = &dataset->load_spec;
    bool merges = load_spec->merge_key.kind != SF_BY_NOTHING,
         groups = load_spec->group_key.kind == SF_BY_ID;
    int needed = groups ? SF_ROUTE_SEARCH_ID : merges ? SF_ROUTE_INS_ID : SF_ROUTE_RANDOM;
    int by = name ? sf_word_index(sf_route_names, name) : needed;
    if (by < 0 || dataset->features.histories.count || dataset->features.groups.is_on)
        SF_TRY(route_by_slot(dataset, name, chosen, error));
    else
        *chosen = (route){by, by == SF_ROUTE_RANDOM ? NULL : slot_of_route(dataset, by)};
    if (chosen->by != SF_ROUTE_RANDOM && !chosen->slot)
        return sf_fail(error, SF_INVALID, "routing by %s needs %s", sf_route_names[by],
                       by == SF_ROUTE_UID      ? "a uid_slot"
                       : by == SF_ROUTE_INS_ID ? "ins_id or logkey in the prefix"
                                               : "logkey in the prefix");
    if (needed != SF_ROUTE_RANDOM && by != needed && by != SF_ROUTE_SEARCH_ID)
        return sf_fail(error, SF_INVALID, "routing by %s would part what %s joins: route by %s",
                       name, groups ? "page_views" : "merge_by_ins_id", sf_route_names[needed]);
    return SF_OK;
}

uint64_t route_digest(route chosen, uint64_t seed)
{
    int number = chosen.by + (chosen.by == SF_ROUTE_SLOT ? (int)chosen.slot->field : 0);
    return XXH64(&number, sizeof number, seed) | 1;
}
