#include "daemon/config/dataset.h"

#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "daemon/config/cache.h"
#include "daemon/config/feature/features.h"
#include "daemon/config/feature/fitted.h"
#include "daemon/config/feature/join.h"
#include "daemon/config/format.h"
#include "daemon/config/keys.h"
#include "daemon/config/order.h"
#include "daemon/config/slots.h"
#include "daemon/config/table.h"
#include "plan/plan.h"

#define FILE_VARIABLE "SLOTFEED_FILE"

enum {
    DEFAULT_BATCH_SIZE = 32,
    MAX_RETRIES = 1000,
};

/* A command that does not name the variable gets it as a last argument, as Paddle's gets the path.
 */
static sf_result read_download(json_node at, dataset_config *dataset, sf_error *error)
{
    const char *text = "";
    SF_TRY(cfg_string(at, &text, error));
    const char *argument = strstr(text, FILE_VARIABLE) ? "" : " \"$" FILE_VARIABLE "\"";
    if (!text[0] || asprintf(&dataset->download, "%s%s", text, argument) >= 0)
        return SF_OK;
    dataset->download = NULL;
    return sf_fail_memory(error);
}

static sf_result read_load_spec(const json_node *at, const config *top, dataset_config *dataset,
                                sf_error *error)
{
    sf_load_spec *load_spec = &dataset->load_spec;
    SF_TRY(read_download(cfg_member(at, "download_command"), dataset, error));
    *load_spec = (sf_load_spec){.schema = &dataset->schema,
                                .download = dataset->download,
                                .directory = top->directory,
                                .chunk_bytes = SF_CHUNK_BYTES};
    SF_TRY(cfg_string(cfg_member(at, "pipe_command"), &load_spec->command, error));
    if (load_spec->command && !load_spec->command[0])
        load_spec->command = NULL;
    SF_TRY(cfg_string(cfg_member(at, "python"), &load_spec->python, error));
    SF_TRY(cfg_duration(cfg_member(at, "timeout"), &load_spec->timeout_ns, error));
    SF_TRY(cfg_integer(cfg_member(at, "retries"), 0, MAX_RETRIES, &load_spec->retries, error));
    return cfg_integer(cfg_member(at, "max_bad_lines"), 0, 1ULL << 53, &load_spec->max_bad_lines,
                       error);
}

static sf_result read_access(const json_node *at, const config *top, dataset_config *dataset,
                             sf_error *error)
{
    SF_TRY(users_read_or(cfg_member(at, "readers"), top->socket_group, &dataset->readers, error));
    SF_TRY(users_read(cfg_member(at, "admins"), &dataset->admins, error));
    return cfg_strings(cfg_member(at, "roots"), &dataset->roots, error);
}

/* A string names an environment variable, so that all hosts can have one config. */
static sf_result read_host_number(json_node at, uint32_t least, uint32_t most, uint32_t *out,
                                  sf_error *error)
{
    const char *name = json_string_value(at.value),
               *text = name ? getenv(name + (*name == '$')) : NULL;
    if (!at.value)
        return cfg_fail(&at, error, "is required");
    if (!name)
        return cfg_count(at, least, most, out, error);
    if (!text)
        return cfg_fail(&at, error, "the environment has no variable %s", name);
    uint64_t number;
    if (sf_parse_id(text, text + strlen(text), &number) != SF_NUMBER_OK || number < least ||
        number > most)
        return cfg_fail(&at, error, "%s is '%s', and not a number from %u to %u", name, text, least,
                        most);
    *out = (uint32_t)number;
    return SF_OK;
}

static sf_result read_share(json_node at, dataset_config *dataset, sf_error *error)
{
    dataset->share.is_on = at.value && !json_is_false(at.value);
    if (!dataset->share.is_on)
        return SF_OK;
    if (!dataset_can(dataset, CAN_EXCHANGE))
        return cfg_fail(&at, error, "needs the mode memory");
    dataset->load_spec.may_be_empty = true;
    if (json_is_true(at.value))
        return SF_OK;
    SF_TRY(cfg_object(&at, (const char *[]){"host", "hosts", NULL}, error));
    SF_TRY(read_host_number(cfg_member(&at, "hosts"), 1, MAX_HOSTS, &dataset->share.hosts, error));
    return read_host_number(cfg_member(&at, "host"), 0, dataset->share.hosts - 1,
                            &dataset->share.host, error);
}

static sf_result read_records(const json_node *at, const config *top, dataset_config *dataset,
                              sf_error *error)
{
    SF_TRY(format_config_choose(at, &dataset->load_spec.format_spec.format, error));
    SF_TRY(records_config_read(at, top, dataset, error));
    SF_TRY(format_config_read(at, top, dataset, error));
    SF_TRY(read_share(cfg_member(at, "share"), dataset, error));
    SF_TRY(cache_config_read(at, dataset, error));
    return features_finish(at, top, dataset, error);
}

/* Leaves the keys whose change makes a reload read the files again. */
static void trim_definition(dataset_config *dataset)
{
    unsigned dropped = NO_RELOAD | (dataset_can(dataset, REREADS_FILES) ? 0 : WHILE_READING);
    const char *name;
    json_t *value;
    void *next;
    json_object_foreach_safe (dataset->definition, next, name, value)
        if (key_flags(name) & dropped)
            json_object_del(dataset->definition, name);
}

/* ---- `like` ---- */

static const char *like_of(json_t *datasets, const char *name)
{
    return json_string_value(json_object_get(json_object_get(datasets, name), "like"));
}

static sf_result check_keys(const json_node *at, sf_error *error)
{
    json_node like = cfg_member(at, "like");
    const char *name = NULL;
    SF_TRY(keys_check(at, NULL, error));
    SF_TRY(cfg_string(like, &name, error));
    if (name && !json_object_get(at->parent->value, name))
        return cfg_fail(&like, error, "there is no dataset '%s'", name);
    return SF_OK;
}

/* json_object_update_missing would hide failures. */
static sf_result add_missing_keys(json_t *dataset, json_t *model, sf_error *error)
{
    const char *name;
    json_t *value;
    json_object_foreach (model, name, value)
        if (!json_object_get(dataset, name) && json_object_set(dataset, name, value) != 0)
            return sf_fail_memory(error);
    return config_memory_add(0, error);
}

typedef SF_VEC(const char *) name_stack;

/* Follows `like` up to a dataset that is complete, and hands the keys back down. `complete` is the
 * set of those that have inherited already, so each link of a chain is followed once. */
static sf_result inherit(const json_node *at, json_t *complete, name_stack *chain, sf_error *error)
{
    json_t *datasets = at->parent->value;
    for (const char *name = at->name, *model;
         (model = like_of(datasets, name)) && !json_object_get(complete, name); name = model) {
        if (chain->count == json_object_size(datasets)) {
            json_node like = cfg_member(at, "like");
            return cfg_fail(&like, error, "the datasets are like each other in a circle");
        }
        if (!sf_vec_push(chain, name))
            return sf_fail_memory(error);
    }
    while (chain->count) {
        const char *name = chain->at[--chain->count];
        json_t *model = json_object_get(datasets, like_of(datasets, name));
        SF_TRY(add_missing_keys(json_object_get(datasets, name), model, error));
        if (json_object_set(complete, name, json_true()) != 0)
            return sf_fail_memory(error);
    }
    return SF_OK;
}

sf_result datasets_config_inherit(const json_node *datasets, sf_error *error)
{
    const char *name;
    json_t *value;
    SF_TRY(cfg_object(datasets, NULL, error));
    json_object_foreach (datasets->value, name, value)
        SF_TRY(check_keys(&(json_node){value, datasets, name, 0}, error));

    json_t *complete = json_object();
    name_stack chain = {0};
    sf_result result = complete ? SF_OK : sf_fail_memory(error);
    json_object_foreach (datasets->value, name, value)
        if (result == SF_OK)
            result = inherit(&(json_node){value, datasets, name, 0}, complete, &chain, error);
    free(chain.at);
    json_decref(complete);
    return result;
}

/* ---- A dataset ---- */

static size_t schema_bytes(const sf_schema *schema)
{
    return schema->slots.count * (sizeof(sf_slot) + 2 * sizeof(sf_slot *));
}

/* Counts the parts whose size is bounded in one dataset. The others count as they grow. */
static sf_result count_memory(const dataset_config *dataset, sf_error *error)
{
    size_t ids = dataset->readers.users.count + dataset->readers.groups.count +
                 dataset->admins.users.count + dataset->admins.groups.count;
    size_t bytes = sizeof *dataset + schema_bytes(&dataset->schema) +
                   schema_bytes(&dataset->input_schema) + ids * sizeof(uid_t);
    const char *const copies[] = {dataset->name, dataset->download, dataset->cache, dataset->table};
    for (size_t i = 0; i < SF_COUNT(copies); i++)
        bytes += copies[i] ? strlen(copies[i]) : 0;
    for (size_t i = 0; i < dataset->plugin.count; i++)
        SF_TRY(config_memory_add_string(dataset->plugin.at[i], error));
    return config_memory_add(bytes, error);
}

sf_result dataset_config_read(const json_node *node, const config *top, dataset_config *dataset,
                              sf_error *error)
{
    const json_node at = *node;
    *dataset = (dataset_config){.name = strdup(at.name),
                                .is_like_another = json_object_get(at.value, "like"),
                                .batch_size = DEFAULT_BATCH_SIZE,
                                .definition = json_incref(at.value)};
    if (!dataset->name)
        return sf_fail_memory(error);
    SF_TRY(mode_read(&at, &dataset->mode, error));
    SF_TRY(order_config_read(&at, top, dataset, error));
    SF_TRY(cfg_strings(cfg_member(&at, "files"), &dataset->files, error));
    SF_TRY(read_load_spec(&at, top, dataset, error));
    SF_TRY(keys_check(&at, dataset->mode, error));
    SF_TRY(dataset_can(dataset, HAS_SLOTS) ? read_records(&at, top, dataset, error)
                                           : dataset->mode->read_config(&at, dataset, error));
    SF_TRY(keys_config_read(&at, top, dataset, error));
    SF_TRY(read_access(&at, top, dataset, error));
    SF_TRY(cfg_integer(cfg_member(&at, "batch_size"), 1, SF_MAX_BATCH_SIZE, &dataset->batch_size,
                       error));
    trim_definition(dataset);
    return count_memory(dataset, error);
}

void dataset_config_free(dataset_config *dataset)
{
    free(dataset->name);
    format_config_free(dataset);
    sf_schema_free(&dataset->schema);
    sf_schema_free(&dataset->input_schema);
    sf_strings_free(&dataset->plugin);
    sf_strings_free(&dataset->files);
    free(dataset->download);
    sf_mapping_free(&dataset->mapping);
    features_free(&dataset->features);
    free(dataset->cache);
    free(dataset->follow.journal);
    free(dataset->follow.stops.at);
    sf_strings_free(&dataset->cache_depends);
    free(dataset->key_fields.fields);
    free(dataset->key_fields.padding.at);
    free(dataset->table);
    if (dataset->mode_config)
        dataset->mode->free_config(dataset->mode_config);
    users_free(&dataset->readers);
    users_free(&dataset->admins);
    sf_strings_free(&dataset->roots);
    json_decref(dataset->definition);
}

/* ---- All datasets ---- */

static sf_result read_datasets(config *self, json_node datasets, sf_error *error)
{
    const char *name;
    json_t *value;
    SF_TRY(joins_survey(self, &datasets, error));
    size_t count = json_object_size(datasets.value);
    if (!sf_vec_reserve(&self->datasets, count) || /* so none moves */
        !(self->by_name = calloc(count + 1, sizeof *self->by_name)))
        return sf_fail_memory(error);
    json_object_foreach (datasets.value, name, value) {
        size_t index = self->datasets.count++;
        dataset_config *dataset = &self->datasets.at[index];
        SF_TRY(dataset_config_read(&(json_node){value, &datasets, name, 0}, self, dataset, error));
        self->by_name[index] = (dataset_entry){.name = dataset->name, .dataset = dataset};
    }
    fit_owners_choose(self);
    config_sort_datasets(self);
    for (size_t i = 0; i < count; i++) {
        dataset_config *dataset = &self->datasets.at[i];
        json_node at = cfg_member(&datasets, dataset->name);
        SF_TRY(order_config_link(&at, self, dataset, error));
        if (dataset->mode->link_config)
            SF_TRY(dataset->mode->link_config(&at, self, dataset, error));
    }
    return joins_check(self, &datasets, error);
}

sf_result datasets_config_read(config *top, json_node datasets, sf_error *error)
{
    sf_result result = read_datasets(top, datasets, error);
    json_decref(top->join_keys);
    top->join_keys = NULL;
    return result;
}

void datasets_config_free(config *top)
{
    for (size_t i = 0; i < top->datasets.count; i++)
        dataset_config_free(&top->datasets.at[i]);
    free(top->datasets.at);
    free(top->by_name);
}
