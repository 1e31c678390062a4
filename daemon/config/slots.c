#include "daemon/config/slots.h"

#include <string.h>

#include "daemon/config/feature/features.h"
#include "daemon/config/mapping.h"
#include "daemon/config/stage/stage.h"
#include "plan/plan.h"

enum {
    DEFAULT_MERGE_SIZE = 2,
    DEFAULT_PV_BATCH_SIZE = 32,
};

static const char *const slot_keys[] = {"name",       "type",   "shape",           "used",
                                        "non_finite", "expand", MAPPING_SLOT_KEYS, NULL};
static const char *const types[] = {[SF_IDS] = "uint64", [SF_FLOATS] = "float", NULL};
static const char *const prefixes[] = {"ins_id", "content", "logkey", NULL};

/* ---- Slots ---- */

static sf_result read_shape(const json_node *at, sf_slot *slot, sf_error *error)
{
    SF_TRY(cfg_list(at, error));
    if (json_array_size(at->value) > SF_COUNT(slot->shape))
        return cfg_fail(at, error, "has at most %zu dimensions", SF_COUNT(slot->shape));
    slot->dense = at->value != NULL;
    for (; slot->rank < json_array_size(at->value); slot->rank++) {
        json_node dimension = cfg_element(at, slot->rank);
        uint64_t extent = 0;
        if (json_number_value(dimension.value) != -1)
            SF_TRY(cfg_integer(dimension, 1, SF_MAX_DENSE_WIDTH, &extent, error));
        slot->inferred |= extent == 0;
        slot->shape[slot->rank] = (uint32_t)extent;
    }
    return SF_OK;
}

static sf_result add_slot(const json_node *at, const char *name, sf_slot slot,
                          dataset_config *dataset, sf_error *error)
{
    sf_result result = sf_schema_add(&dataset->schema, name, slot, error);
    size_t before = dataset->input_schema.slots.count;
    bool is_cross = cfg_member(at, "cross").value;
    if (slot.expand || is_cross || dataset->load_spec.format_spec.rules.split_lines)
        slot.dense = false;
    if (result == SF_OK && !slot.computed)
        result = sf_schema_add(&dataset->input_schema, name, slot, error);
    if (result != SF_OK) {
        cfg_prefix_path(at, error);
        return result;
    }
    for (size_t i = before; i < dataset->input_schema.slots.count; i++) {
        dataset->input_schema.derived += is_cross;
        if (!sf_vec_push(&dataset->features.elements,
                         slot.kind == SF_TEXT ? SF_NO_SLOT : (uint32_t)at->index))
            return sf_fail_memory(error);
    }
    return SF_OK;
}

static sf_result read_slot(const json_node *at, dataset_config *dataset, sf_error *error)
{
    sf_paddle_rules *rules = &dataset->load_spec.format_spec.rules;
    sf_slot slot = {.used = true};
    json_node name_key = cfg_member(at, "name"), shape = cfg_member(at, "shape");
    const char *name = NULL;
    int kind = SF_IDS;
    SF_TRY(cfg_object(at, slot_keys, error));
    SF_TRY(cfg_string(name_key, &name, error));
    if (!name)
        return cfg_fail(&name_key, error, "is required");
    SF_TRY(cfg_choice(cfg_member(at, "type"), types, &kind, error));
    SF_TRY(cfg_boolean(cfg_member(at, "used"), &slot.used, error));
    SF_TRY(cfg_boolean(cfg_member(at, "non_finite"), &slot.non_finite, error));
    SF_TRY(cfg_boolean(cfg_member(at, "expand"), &slot.expand, error));
    SF_TRY(read_shape(&shape, &slot, error));
    slot.kind = (sf_kind)kind;
    if (slot.expand && (slot.kind != SF_FLOATS || slot.inferred))
        return cfg_fail(at, error, "expand is for a float slot with no -1 in its shape");
    if (rules->split_lines && (slot.expand || slot.inferred))
        return cfg_fail(at, error,
                        "with input_type 1, a slot has no expand and no -1 in its shape");
    return add_slot(at, name, slot, dataset, error);
}

static sf_result read_slots(const json_node *slots, bool crosses, dataset_config *dataset,
                            sf_error *error)
{
    for (size_t i = 0; i < json_array_size(slots->value); i++) {
        json_node slot = cfg_element(slots, i);
        if (crosses == (cfg_member(&slot, "cross").value != NULL))
            SF_TRY(read_slot(&slot, dataset, error));
    }
    return SF_OK;
}

static sf_result add_computed(const json_node *cause, const char *name, dataset_config *dataset,
                              sf_error *error)
{
    sf_slot slot = {.kind = SF_IDS, .used = true, .dense = true, .computed = true};
    return add_slot(cause, name, slot, dataset, error);
}

static sf_result read_schemas(const json_node *at, const config *top, dataset_config *dataset,
                              sf_error *error)
{
    static const char *const of_logkey[] = {SF_SEARCH_ID, SF_CMATCH, "rank"};
    json_node prefix = cfg_member(at, "prefix"), slots = cfg_member(at, "slots");
    bool has_logkey = false;
    SF_TRY(cfg_list(&prefix, error));
    SF_TRY(cfg_list(&slots, error));
    if (json_array_size(slots.value) == 0)
        return cfg_fail(&slots, error, "is required, with at least one slot");
    for (size_t i = 0; i < json_array_size(prefix.value); i++) {
        json_node element = cfg_element(&prefix, i), word = element;
        int which = -1;
        if (json_is_object(element.value)) {
            SF_TRY(cfg_object(&element, (const char *[]){"name", "from", NULL}, error));
            word = cfg_member(&element, "name");
        }
        SF_TRY(cfg_choice(word, prefixes, &which, error));
        if (which < 0)
            return cfg_fail(&word, error, "is required");
        SF_TRY(add_slot(&word, prefixes[which], (sf_slot){.kind = SF_TEXT, .used = true}, dataset,
                        error));
        has_logkey |= strcmp(prefixes[which], "logkey") == 0;
    }
    SF_TRY(read_slots(&slots, false, dataset, error));
    SF_TRY(read_slots(&slots, true, dataset, error));
    SF_TRY(stages_config_prepare(at, dataset, error));
    SF_TRY(features_read(at, top, dataset, error));
    for (size_t i = 0; has_logkey && i < SF_COUNT(of_logkey); i++)
        SF_TRY(add_computed(&prefix, of_logkey[i], dataset, error));
    if (dataset->load_spec.format_spec.rules.split_lines)
        SF_TRY(add_computed(at, SF_LINE_INDEX, dataset, error));
    sf_result result = sf_schema_finish(&dataset->schema, error);
    if (result == SF_OK)
        result = sf_schema_finish(&dataset->input_schema, error);
    if (result != SF_OK)
        cfg_prefix_path(&slots, error);
    return result;
}

static const sf_slot *find_prefix(const sf_schema *schema, const char *name)
{
    const sf_slot *slot = sf_schema_find(schema, name);
    return slot && slot->kind == SF_TEXT ? slot : NULL;
}

/* ---- Sampling ---- */

static sf_result read_sample(const json_node *at, sf_load_spec *load_spec, sf_error *error)
{
    json_node rate = cfg_member(at, "sample_rate");
    double fraction = rate.value ? json_number_value(rate.value) : 1;
    if (!(fraction > 0 && fraction <= 1))
        return cfg_fail(&rate, error, "must be a number above 0 and at most 1, without quotes");
    load_spec->sample_rate = fraction < 1 ? fraction : 0;
    return cfg_integer(cfg_member(at, "sample_seed"), 0, 1ULL << 53, &load_spec->sample_seed,
                       error);
}

/* ---- Grouping ---- */

/* `true` stands for an empty object, and `false` for none. */
static sf_result read_switch(const json_node *at, const char *const *known,
                             const dataset_config *dataset, bool *on, sf_error *error)
{
    *on = at->value && !json_is_false(at->value);
    if (*on &&
        (!dataset_can(dataset, CAN_GROUP) || dataset->load_spec.format_spec.rules.split_lines))
        return cfg_fail(at, error, "needs the mode memory and input_type 0");
    return *on && !json_is_true(at->value) ? cfg_object(at, known, error) : SF_OK;
}

/* As in Paddle, a logkey takes the place of the ins_id. */
static sf_result read_merge(json_node at, dataset_config *dataset, sf_error *error)
{
    bool on;
    SF_TRY(read_switch(&at, (const char *[]){"size", NULL}, dataset, &on, error));
    if (!on)
        return SF_OK;
    const sf_slot *id = find_prefix(&dataset->schema, "logkey");
    if (!id && !(id = find_prefix(&dataset->schema, "ins_id")))
        return cfg_fail(&at, error, "needs ins_id or logkey in the prefix");
    dataset->load_spec.merge_key = (sf_group_key){SF_BY_TEXT, id->field};
    dataset->load_spec.merge_size = DEFAULT_MERGE_SIZE;
    return cfg_integer(cfg_member(&at, "size"), 0, UINT32_MAX, &dataset->load_spec.merge_size,
                       error);
}

static sf_result read_page_views(json_node at, dataset_config *dataset, sf_error *error)
{
    bool on, by_search_id = true;
    SF_TRY(read_switch(&at, (const char *[]){"pv_batch_size", "merge_by_sid", NULL}, dataset, &on,
                       error));
    if (!on)
        return SF_OK;
    if (!find_prefix(&dataset->schema, "logkey"))
        return cfg_fail(&at, error, "needs logkey in the prefix");
    SF_TRY(cfg_boolean(cfg_member(&at, "merge_by_sid"), &by_search_id, error));
    dataset->load_spec.group_key =
        (sf_group_key){by_search_id ? SF_BY_ID : SF_BY_INDEX,
                       sf_schema_find(&dataset->schema, SF_SEARCH_ID)->field};
    dataset->pv_batch_size = DEFAULT_PV_BATCH_SIZE;
    return cfg_integer(cfg_member(&at, "pv_batch_size"), 1, SF_MAX_BATCH_SIZE,
                       &dataset->pv_batch_size, error);
}

sf_result records_config_read(const json_node *at, const config *top, dataset_config *dataset,
                              sf_error *error)
{
    json_node type = cfg_member(at, "input_type");
    uint64_t input_type = 0;
    SF_TRY(cfg_integer(type, 0, 1, &input_type, error));
    if (input_type && !dataset_can(dataset, CAN_GROUP))
        return cfg_fail(&type, error, "1 needs the mode memory");
    dataset->load_spec.format_spec.rules.split_lines = input_type;
    SF_TRY(read_schemas(at, top, dataset, error));
    if (input_type) {
        dataset->load_spec.group_key =
            (sf_group_key){SF_BY_LINE, sf_schema_find(&dataset->schema, SF_LINE_INDEX)->field};
        dataset->batch_size = 1;
    }
    SF_TRY(stages_config_read(at, dataset, error));
    SF_TRY(read_sample(at, &dataset->load_spec, error));
    SF_TRY(read_merge(cfg_member(at, "merge_by_ins_id"), dataset, error));
    return read_page_views(cfg_member(at, "page_views"), dataset, error);
}
