#include "daemon/config/slots.h"

#include <string.h>

#include "daemon/config/mapping.h"
#include "plan/plan.h"

enum {
    DEFAULT_MERGE_SIZE = 2,
    DEFAULT_PV_BATCH_SIZE = 32,
};

static const char *const slot_keys[] = {"name",       "type",   "shape",           "used",
                                        "non_finite", "expand", MAPPING_SLOT_KEYS, NULL};
static const char *const types[] = {[SF_IDS] = "uint64", [SF_FLOATS] = "float", NULL};
static const char *const prefixes[] = {"ins_id", "content", "logkey", NULL};
static const char *const dialects[] = {"paddle-queue", "paddle-memory", "paddle-slotrecord", NULL};

/* ---- Slots ---- */

static sf_result read_shape(const key *at, sf_slot *slot, sf_error *error)
{
    SF_TRY(key_list(at, error));
    if (json_array_size(at->value) > SF_COUNT(slot->shape))
        return key_fail(at, error, "has at most %zu dimensions", SF_COUNT(slot->shape));
    slot->dense = at->value != NULL;
    for (; slot->rank < json_array_size(at->value); slot->rank++) {
        key dimension = key_element(at, slot->rank);
        uint64_t extent = 0;
        if (json_number_value(dimension.value) != -1)
            SF_TRY(key_integer(dimension, 1, SF_MAX_DENSE_WIDTH, &extent, error));
        slot->inferred |= extent == 0;
        slot->shape[slot->rank] = (uint32_t)extent;
    }
    return SF_OK;
}

static sf_result add_slot(const key *at, const char *name, sf_slot slot, dataset_config *dataset,
                          sf_error *error)
{
    sf_result result = sf_schema_add(&dataset->schema, name, slot, error);
    if (slot.expand || dataset->recipe.grammar.rules.split_lines)
        slot.dense = false;
    if (result == SF_OK && !slot.computed)
        result = sf_schema_add(&dataset->written, name, slot, error);
    if (result != SF_OK)
        key_blame(at, error);
    return result;
}

static sf_result read_slot(const key *at, dataset_config *dataset, sf_error *error)
{
    sf_rules *rules = &dataset->recipe.grammar.rules;
    sf_slot slot = {.used = true};
    key name_key = key_member(at, "name"), shape = key_member(at, "shape");
    const char *name = NULL;
    int kind = SF_IDS;
    SF_TRY(key_object(at, slot_keys, error));
    SF_TRY(key_string(name_key, &name, error));
    if (!name)
        return key_fail(&name_key, error, "is required");
    SF_TRY(key_choice(key_member(at, "type"), types, &kind, error));
    SF_TRY(key_boolean(key_member(at, "used"), &slot.used, error));
    SF_TRY(key_boolean(key_member(at, "non_finite"), &slot.non_finite, error));
    SF_TRY(key_boolean(key_member(at, "expand"), &slot.expand, error));
    SF_TRY(read_shape(&shape, &slot, error));
    slot.kind = (sf_kind)kind;
    if (slot.expand && (slot.kind != SF_FLOATS || slot.inferred))
        return key_fail(at, error, "expand is for a float slot with no -1 in its shape");
    if (rules->split_lines && (slot.expand || slot.inferred))
        return key_fail(at, error,
                        "with input_type 1, a slot has no expand and no -1 in its shape");
    if (slot.expand || slot.inferred)
        rules->written = &dataset->written;
    return add_slot(at, name, slot, dataset, error);
}

static sf_result add_computed(const key *cause, const char *name, dataset_config *dataset,
                              sf_error *error)
{
    dataset->recipe.grammar.rules.written = &dataset->written;
    return add_slot(cause, name,
                    (sf_slot){.kind = SF_IDS, .used = true, .dense = true, .computed = true},
                    dataset, error);
}

static sf_result read_schemas(const key *at, dataset_config *dataset, sf_error *error)
{
    static const char *const of_logkey[] = {SF_SEARCH_ID, SF_CMATCH, "rank"};
    key prefix = key_member(at, "prefix"), slots = key_member(at, "slots");
    bool has_logkey = false;
    SF_TRY(key_list(&prefix, error));
    SF_TRY(key_list(&slots, error));
    if (json_array_size(slots.value) == 0)
        return key_fail(&slots, error, "is required, with at least one slot");
    for (size_t i = 0; i < json_array_size(prefix.value); i++) {
        key entry = key_element(&prefix, i), word = entry;
        int which = -1;
        if (json_is_object(entry.value)) {
            SF_TRY(key_object(&entry, (const char *[]){"name", "from", NULL}, error));
            word = key_member(&entry, "name");
        }
        SF_TRY(key_choice(word, prefixes, &which, error));
        if (which < 0)
            return key_fail(&word, error, "is required");
        SF_TRY(add_slot(&word, prefixes[which], (sf_slot){.kind = SF_TEXT, .used = true}, dataset,
                        error));
        has_logkey |= strcmp(prefixes[which], "logkey") == 0;
    }
    for (size_t i = 0; i < json_array_size(slots.value); i++) {
        key slot = key_element(&slots, i);
        SF_TRY(read_slot(&slot, dataset, error));
    }
    for (size_t i = 0; has_logkey && i < SF_COUNT(of_logkey); i++)
        SF_TRY(add_computed(&prefix, of_logkey[i], dataset, error));
    if (dataset->recipe.grammar.rules.split_lines)
        SF_TRY(add_computed(at, SF_LINE_INDEX, dataset, error));
    sf_result result = sf_schema_finish(&dataset->schema, error);
    if (result == SF_OK)
        result = sf_schema_finish(&dataset->written, error);
    if (result != SF_OK)
        key_blame(&slots, error);
    return result;
}

static const sf_slot *find_prefix(const sf_schema *schema, const char *name)
{
    const sf_slot *slot = sf_schema_find(schema, name);
    return slot && slot->kind == SF_TEXT ? slot : NULL;
}

/* ---- Rules ---- */

static sf_result read_rules(const key *at, dataset_config *dataset, sf_error *error)
{
    sf_rules *rules = &dataset->recipe.grammar.rules;
    key uid_key = key_member(at, "uid_slot");
    const char *uid = NULL;
    int dialect = -1;
    SF_TRY(key_choice(key_member(at, "dialect"), dialects, &dialect, error));
    SF_TRY(key_string(uid_key, &uid, error));
    rules->dialect = (sf_dialect)(dialect + 1);
    rules->logkey = find_prefix(&dataset->written, "logkey");
    rules->uid = uid ? sf_schema_find(&dataset->written, uid) : NULL;
    if (uid && (!rules->uid || !rules->uid->used || rules->uid->kind != SF_IDS))
        return key_fail(&uid_key, error, "'%s' is not a uint64 slot that is used", uid);
    dataset->written.negative_is_empty = rules->dialect >= SF_PADDLE_MEMORY;
    if (rules->dialect || uid)
        rules->written = &dataset->written;
    return SF_OK;
}

static sf_result read_sample(const key *at, sf_recipe *recipe, sf_error *error)
{
    key rate = key_member(at, "sample_rate");
    double share = rate.value ? json_number_value(rate.value) : 1;
    if (!(share > 0 && share <= 1))
        return key_fail(&rate, error, "must be a number above 0 and at most 1, without quotes");
    recipe->sample_rate = share < 1 ? share : 0;
    return key_integer(key_member(at, "sample_seed"), 0, 1ULL << 53, &recipe->sample_seed, error);
}

/* ---- Grouping ---- */

/* `true` stands for an empty object, and `false` for none. */
static sf_result read_switch(const key *at, const char *const *known, const dataset_config *dataset,
                             bool *on, sf_error *error)
{
    *on = at->value && !json_is_false(at->value);
    if (*on && (dataset->is_stream || dataset->recipe.grammar.rules.split_lines))
        return key_fail(at, error, "needs the mode memory and input_type 0");
    return *on && !json_is_true(at->value) ? key_object(at, known, error) : SF_OK;
}

/* As in Paddle, a logkey takes the place of the ins_id. */
static sf_result read_merge(key at, dataset_config *dataset, sf_error *error)
{
    bool on;
    SF_TRY(read_switch(&at, (const char *[]){"size", NULL}, dataset, &on, error));
    if (!on)
        return SF_OK;
    const sf_slot *id = find_prefix(&dataset->schema, "logkey");
    if (!id && !(id = find_prefix(&dataset->schema, "ins_id")))
        return key_fail(&at, error, "needs ins_id or logkey in the prefix");
    dataset->recipe.merge_key = (sf_key){SF_BY_TEXT, id->field};
    dataset->recipe.merge_size = DEFAULT_MERGE_SIZE;
    return key_integer(key_member(&at, "size"), 0, UINT32_MAX, &dataset->recipe.merge_size, error);
}

static sf_result read_page_views(key at, dataset_config *dataset, sf_error *error)
{
    bool on, by_search_id = true;
    SF_TRY(read_switch(&at, (const char *[]){"pv_batch_size", "merge_by_sid", NULL}, dataset, &on,
                       error));
    if (!on)
        return SF_OK;
    if (!find_prefix(&dataset->schema, "logkey"))
        return key_fail(&at, error, "needs logkey in the prefix");
    SF_TRY(key_boolean(key_member(&at, "merge_by_sid"), &by_search_id, error));
    dataset->recipe.group_key = (sf_key){by_search_id ? SF_BY_ID : SF_BY_INDEX,
                                         sf_schema_find(&dataset->schema, SF_SEARCH_ID)->field};
    dataset->pv_batch_size = DEFAULT_PV_BATCH_SIZE;
    return key_integer(key_member(&at, "pv_batch_size"), 1, SF_MAX_BATCH_SIZE,
                       &dataset->pv_batch_size, error);
}

sf_result records_config_read(const key *at, dataset_config *dataset, sf_error *error)
{
    key type = key_member(at, "input_type");
    uint64_t input_type = 0;
    SF_TRY(key_integer(type, 0, 1, &input_type, error));
    if (input_type && dataset->is_stream)
        return key_fail(&type, error, "1 needs the mode memory");
    dataset->recipe.grammar.rules.split_lines = input_type;
    SF_TRY(read_schemas(at, dataset, error));
    if (input_type) {
        dataset->recipe.group_key =
            (sf_key){SF_BY_LINE, sf_schema_find(&dataset->schema, SF_LINE_INDEX)->field};
        dataset->batch_size = 1;
    }
    SF_TRY(read_rules(at, dataset, error));
    SF_TRY(read_sample(at, &dataset->recipe, error));
    SF_TRY(read_merge(key_member(at, "merge_by_ins_id"), dataset, error));
    return read_page_views(key_member(at, "page_views"), dataset, error);
}
