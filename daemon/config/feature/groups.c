#include "daemon/config/feature/groups.h"

#include "daemon/config/feature/hidden.h"
#include "daemon/config/feature/histories.h"

sf_result groups_read(const json_node *dataset_at, dataset_config *dataset, sf_error *error)
{
    json_node at = cfg_member(dataset_at, "groups"), by = cfg_member(&at, "by"),
              once = cfg_member(&at, "once");
    group_config *self = &dataset->features.groups;
    if (!(self->is_on = at.value))
        return SF_OK;
    SF_TRY(cfg_object(&at, (const char *[]){"by", "once", NULL}, error));
    SF_TRY(key_name_read(by, dataset, &self->by, error));
    self->key = self->by;
    if (is_shared(dataset_at))
        SF_TRY(key_slot_add(&by, dataset, self->by, &self->key, error));
    SF_TRY(cfg_list(&once, error));
    if (!(self->once = feature_allocate(dataset, json_array_size(once.value), sizeof *self->once)))
        return sf_fail_memory(error);
    for (; self->once_count < json_array_size(once.value); self->once_count++) {
        json_node element = cfg_element(&once, self->once_count);
        const char **name = &self->once[self->once_count];
        SF_TRY(cfg_string(element, name, error));
        if (!history_find(dataset, *name, strlen(*name)) && slot_find(dataset, *name) == SF_NO_SLOT)
            return cfg_fail(&element, error, "there is no slot or history '%s'", *name);
    }
    return cfg_add_to_digest(by, &self->digest, error);
}

sf_result groups_check(const json_node *dataset_at, const dataset_config *dataset, sf_error *error)
{
    json_node at = cfg_member(dataset_at, "groups");
    if (at.value && !dataset_can(dataset, CAN_GROUP))
        return cfg_fail(&at, error, "needs the mode memory");
    return at.value ? require_plain_records(&at, dataset, error) : SF_OK;
}
