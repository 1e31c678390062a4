#include "config_dataset.h"

#include <stdlib.h>
#include <string.h>

#include "plan/plan.h"

enum {
    DEFAULT_BATCH_SIZE = 32
};

static const char *const dataset_keys[] = {"slots",         "files",  "pipe_command", "batch_size",
                                           "max_bad_lines", "prefix", "format",       "mode",
                                           "like",          NULL};
static const char *const slot_keys[] = {"name", "type", "shape", "used", "non_finite", NULL};
static const char *const types[] = {[SF_IDS] = "uint64", [SF_FLOATS] = "float", NULL};
static const char *const prefixes[] = {"ins_id", "content", NULL};
static const char *const formats[] = {"multislot", NULL};
static const char *const modes[] = {"memory", NULL};

static sf_result need_list(const key *at, sf_error *error)
{
    if (!at->value || json_is_array(at->value))
        return SF_OK;
    return key_fail(at, error, "must be a list, in [ ]");
}

static sf_result read_shape(const key *at, sf_slot *slot, sf_error *error)
{
    SF_TRY(need_list(at, error));
    if (json_array_size(at->value) > SF_COUNT(slot->shape))
        return key_fail(at, error, "has at most %zu dimensions", SF_COUNT(slot->shape));
    slot->dense = at->value != NULL;
    for (; slot->rank < json_array_size(at->value); slot->rank++) {
        key dimension = key_element(at, slot->rank);
        uint64_t extent = 0;
        if (json_number_value(dimension.value) == -1)
            return key_fail(&dimension, error, "a shape is one record's: leave out the batch's -1");
        SF_TRY(key_integer(dimension, 1, SF_MAX_DENSE_WIDTH, &extent, error));
        slot->shape[slot->rank] = (uint32_t)extent;
    }
    return SF_OK;
}

static sf_result add_slot(const key *at, const char *name, sf_slot slot, sf_schema *schema,
                          sf_error *error)
{
    sf_result result = sf_schema_add(schema, name, slot, error);
    if (result != SF_OK)
        key_blame(at, error);
    return result;
}

static sf_result read_slot(const key *at, sf_schema *schema, sf_error *error)
{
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
    SF_TRY(read_shape(&shape, &slot, error));
    slot.kind = (sf_kind)kind;
    return add_slot(at, name, slot, schema, error);
}

static sf_result read_schema(const key *at, sf_schema *schema, sf_error *error)
{
    key prefix = key_member(at, "prefix"), slots = key_member(at, "slots");
    SF_TRY(need_list(&prefix, error));
    SF_TRY(need_list(&slots, error));
    if (json_array_size(slots.value) == 0)
        return key_fail(&slots, error, "is required, with at least one slot");
    for (size_t i = 0; i < json_array_size(prefix.value); i++) {
        key word = key_element(&prefix, i);
        int which = 0;
        SF_TRY(key_choice(word, prefixes, &which, error));
        SF_TRY(add_slot(&word, prefixes[which], (sf_slot){.kind = SF_TEXT, .used = true}, schema,
                        error));
    }
    for (size_t i = 0; i < json_array_size(slots.value); i++) {
        key slot = key_element(&slots, i);
        SF_TRY(read_slot(&slot, schema, error));
    }
    sf_result result = sf_schema_finish(schema, error);
    if (result != SF_OK)
        key_blame(&slots, error);
    return result;
}

/* One string stands for a list of one. */
static sf_result read_files(key files, dataset_config *dataset, sf_error *error)
{
    bool single = json_is_string(files.value);
    if (!single)
        SF_TRY(need_list(&files, error));
    for (size_t i = 0; i < (single ? 1 : json_array_size(files.value)); i++) {
        const char *pattern = NULL;
        SF_TRY(key_string(single ? files : key_element(&files, i), &pattern, error));
        if (!sf_vec_push(&dataset->files, (char *)pattern))
            return sf_fail_memory(error);
    }
    return SF_OK;
}

/* Adds the keys of the datasets that it is like; its own win. */
static sf_result inherit(const key *at, json_t *merged, sf_error *error)
{
    key from = *at;
    for (size_t hops = 0;; hops++) {
        key like = key_member(&from, "like");
        const char *name = NULL;
        SF_TRY(key_object(&from, dataset_keys, error));
        SF_TRY(key_string(like, &name, error));
        if (json_object_update_missing(merged, from.value) != 0)
            return sf_fail_memory(error);
        if (!name)
            return SF_OK;
        if (!json_object_get(at->parent->value, name))
            return key_fail(&like, error, "there is no dataset '%s'", name);
        if (hops == json_object_size(at->parent->value))
            return key_fail(&like, error, "the datasets are like each other in a circle");
        from = key_member(at->parent, name);
    }
}

sf_result dataset_config_read(const key *written, dataset_config *dataset, sf_error *error)
{
    *dataset = (dataset_config){strdup(written->name), .batch_size = DEFAULT_BATCH_SIZE,
                                .definition = json_object()};
    if (!dataset->name || !dataset->definition)
        return sf_fail_memory(error);
    SF_TRY(inherit(written, dataset->definition, error));

    const key at = {dataset->definition, written->parent, written->name, 0};
    int only;
    SF_TRY(key_choice(key_member(&at, "format"), formats, &only, error));
    SF_TRY(key_choice(key_member(&at, "mode"), modes, &only, error));
    SF_TRY(read_schema(&at, &dataset->schema, error));
    SF_TRY(read_files(key_member(&at, "files"), dataset, error));
    SF_TRY(key_string(key_member(&at, "pipe_command"), &dataset->command, error));
    SF_TRY(key_integer(key_member(&at, "batch_size"), 1, SF_MAX_BATCH_SIZE, &dataset->batch_size,
                       error));
    SF_TRY(key_integer(key_member(&at, "max_bad_lines"), 0, 1ULL << 53, &dataset->max_bad_lines,
                       error));
    if (dataset->command && !dataset->command[0])
        dataset->command = NULL;
    json_object_del(dataset->definition, "like");
    json_object_del(dataset->definition, "batch_size");
    return SF_OK;
}

void dataset_config_free(dataset_config *dataset)
{
    free(dataset->name);
    sf_schema_free(&dataset->schema);
    free(dataset->files.at);
    json_decref(dataset->definition);
}
