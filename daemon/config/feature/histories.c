#include "daemon/config/feature/histories.h"

#include "daemon/config/feature/condition.h"
#include "daemon/config/feature/hidden.h"

#define MAX_LAST (1 << 20)

const history_config *history_find(const dataset_config *dataset, const char *name, size_t bytes)
{
    const feature_config *features = &dataset->features;
    for (size_t i = 0; i < features->histories.count; i++) {
        const char *own = features->histories.at[i].spec.name;
        if (strncmp(own, name, bytes) == 0 && !own[bytes])
            return &features->histories.at[i];
    }
    return NULL;
}

size_t history_column_of(const history_config *history, uint32_t slot)
{
    size_t nth = 0;
    while (nth < history->spec.slot_count && history->spec.slots[nth] != slot)
        nth++;
    return nth;
}

static sf_result read_slots(json_node at, dataset_config *dataset, history_config *self,
                            sf_error *error)
{
    const feature_config *features = &dataset->features;
    if (!(self->served = json_array_size(at.value)))
        return cfg_fail(&at, error, "is required, and lists slots: [\"item\"]");
    uint32_t *slots = feature_allocate(dataset, 2 * self->served, sizeof *slots);
    if (!(self->spec.slots = slots))
        return sf_fail_memory(error);
    for (size_t i = 0; i < self->served; i++, self->spec.slot_count++) {
        json_node element = cfg_element(&at, i);
        SF_TRY(slot_name_read(element, dataset, &slots[i], error));
        if (history_column_of(self, slots[i]) < i)
            return cfg_fail(&element, error, "is listed twice");
        if (slot_at(dataset, slots[i])->inferred)
            return cfg_fail(&element, error,
                            "has a -1 in its shape, and all events must be equally wide");
    }
    for (size_t i = 0; i < features->joins.count; i++) {
        const join_config *join = &features->joins.at[i];
        if (history_column_of(self, join->on) < self->served &&
            history_column_of(self, join->value) == self->spec.slot_count)
            slots[self->spec.slot_count++] = join->value;
    }
    return SF_OK;
}

static sf_result read_order(const json_node *at, dataset_config *dataset, sf_history_spec *spec,
                            sf_error *error)
{
    json_node order = cfg_member(at, "order"), gap = cfg_member(at, "gap"),
              ties = cfg_member(at, "ties");
    int choice = -1;
    SF_TRY(cfg_choice(ties, (const char *[]){"log", NULL}, &choice, error));
    SF_TRY(cfg_number(gap, &spec->gap, error));
    if (spec->gap < 0 || spec->gap >= 0x1p63)
        return cfg_fail(&gap, error, "must be 0 or more, in the unit of \"order\"");
    if (spec->gap > 0 && (!order.value || ties.value))
        return cfg_fail(&gap, error,
                        order.value ? "leaves out all ties, so it cannot go with \"ties\""
                                    : "needs \"order\"");
    spec->takes_ties = ties.value || !order.value;
    if (!order.value)
        return SF_OK;
    uint32_t origin;
    SF_TRY(slot_name_read(order, dataset, &origin, error));
    return operand_find_or_add(&order, dataset, origin, AS_NUMBER, &spec->order, error);
}

bool is_shared(const json_node *dataset_at)
{
    return cfg_is_on(cfg_member(dataset_at, "share"));
}

static sf_result read_history(const json_node *at, bool keeps_keys, dataset_config *dataset,
                              sf_error *error)
{
    static const char *const keys[] = {"by", "order", "of", "last", "where", "gap", "ties", NULL};
    json_node by = cfg_member(at, "by"), last = cfg_member(at, "last");
    history_config self = {.spec = {.name = at->name, .order.slot = SF_NO_SLOT}};
    SF_TRY(cfg_object(at, keys, error));
    if (!at->name[0] || at->name[0] == '@' || strchr(at->name, '.') ||
        strcmp(at->name, "next") == 0 || strcmp(at->name, "negative") == 0 ||
        strcmp(at->name, "seen") == 0)
        return cfg_fail(at, error,
                        "needs another name: one without a dot, and not next, negative or seen");
    SF_TRY(key_name_read(by, dataset, &self.by, error));
    self.spec.by = self.by;
    if (keeps_keys)
        SF_TRY(key_slot_add(&by, dataset, self.by, &self.spec.by, error));
    if (!last.value)
        return cfg_fail(&last, error, "is required: how many events to keep");
    SF_TRY(cfg_count(last, 1, MAX_LAST, &self.spec.last, error));
    SF_TRY(read_slots(cfg_member(at, "of"), dataset, &self, error));
    SF_TRY(read_order(at, dataset, &self.spec, error));
    SF_TRY(conditions_read(cfg_member(at, "where"), dataset, operand_find_or_add, &self.spec.where,
                           error));
    SF_TRY(cfg_add_to_digest(*at, &self.digest, error));
    return sf_vec_push(&dataset->features.histories, self) ? SF_OK : sf_fail_memory(error);
}

sf_result histories_read(const json_node *dataset_at, dataset_config *dataset, sf_error *error)
{
    json_node at = cfg_member(dataset_at, "histories");
    if (!at.value)
        return SF_OK;
    SF_TRY(cfg_object(&at, NULL, error));
    if (json_object_size(at.value) > MAX_HISTORIES)
        return cfg_fail(&at, error, "a dataset has at most %d", MAX_HISTORIES);
    for (void *each = json_object_iter(at.value); each;
         each = json_object_iter_next(at.value, each)) {
        json_node member = cfg_member(&at, json_object_iter_key(each));
        SF_TRY(read_history(&member, is_shared(dataset_at), dataset, error));
    }
    return SF_OK;
}

sf_result require_plain_records(const json_node *at, const dataset_config *dataset, sf_error *error)
{
    const sf_load_spec *spec = &dataset->load_spec;
    if (!dataset_can(dataset, HAS_EVENTS))
        return cfg_fail(at, error, "needs the mode memory or disk");
    if (spec->merge_key.kind != SF_BY_NOTHING || spec->group_key.kind != SF_BY_NOTHING)
        return cfg_fail(at, error, "cannot go with merge_by_ins_id, page_views or input_type 1");
    return SF_OK;
}

sf_result histories_check(const json_node *dataset_at, const dataset_config *dataset,
                          sf_error *error)
{
    const history_config *all = dataset->features.histories.at;
    json_node at = cfg_member(dataset_at, "histories");
    for (size_t i = 0; i < dataset->features.histories.count; i++) {
        json_node member = cfg_member(&at, all[i].spec.name);
        SF_TRY(require_plain_records(&at, dataset, error));
        if (dataset->share.is_on && all[i].spec.takes_ties)
            return cfg_fail(
                &member, error,
                "with \"share\" the files have no order: give \"order\", and no \"ties\"");
        if (dataset->share.is_on && all[i].by != all->by)
            return cfg_fail(
                &member, error,
                "with \"share\" all histories need one \"by\", which decides a record's host");
    }
    return SF_OK;
}
