/* libsvm and libffm have no keys, but slots of ids and of their weights must stay in step. */
#include "format/tokens/svm.h"

#include <stdlib.h>

#include "daemon/config/format/format_config.h"
#include "daemon/config/parallel_lists.h"

/* A hash that is the same for slots which read the same features, and 0 if a slot reads none. */
static uint64_t features_of(const sf_mapping *mapping, const sf_slot_mapping *slot_mapping)
{
    uint64_t sum = 0;
    for (uint32_t i = 0; i < slot_mapping->binding_count; i++) {
        const char *name =
            mapping->input_columns.at[mapping->bindings.at[slot_mapping->binding + i].input_column]
                .name;
        if (!name || strcmp(name, SF_SVM_QID) == 0 || strcmp(name, SF_SVM_LABEL_WEIGHT) == 0)
            return 0;
        sum = sum * 0x9E3779B97F4A7C15ULL + (*name <= '9' ? strtoull(name, NULL, 10) + 2 : 1);
    }
    return sum;
}

static sf_result keep_in_step(const json_node *at, dataset_config *dataset, sf_error *error)
{
    const sf_mapping *mapping = &dataset->mapping;
    const sf_slot *slots = dataset->input_schema.slots.at;
    json_node slots_key = cfg_member(at, "slots");
    if (dataset->load_spec.format_spec.rules.dialect >= SF_PADDLE_MEMORY)
        return cfg_fail(at, error,
                        "a dialect that drops zeros would put ids and weights out of step");
    for (size_t i = 0; i < mapping->slots.count; i++) {
        const sf_slot_mapping *one = &mapping->slots.at[i];
        uint64_t features = slots[i].used ? features_of(mapping, one) : 0;
        bool is_shaped = features && (one->max_length < UINT32_MAX || one->has_fill);
        for (size_t j = 0; is_shaped && j < mapping->slots.count; j++) {
            const sf_slot_mapping *other = &mapping->slots.at[j];
            if (!slots[j].used || features_of(mapping, other) != features)
                continue;
            SF_TRY(parallel_lists_cut_alike(&slots_key, dataset, i, j, error));
            if (one->has_fill != other->has_fill)
                return cfg_fail(&slots_key, error,
                                "to stay in step, '%s' and '%s' both need a default, or neither",
                                slots[i].name, slots[j].name);
        }
    }
    return SF_OK;
}

const format_config libsvm_format_config = {.format = &sf_format_libsvm, .finish = keep_in_step};
const format_config libffm_format_config = {.format = &sf_format_libffm, .finish = keep_in_step};
