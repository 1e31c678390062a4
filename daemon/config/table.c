#include "daemon/config/table.h"

#include <errno.h>
#include <fcntl.h>
#include <float.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/socket.h"
#include "proto/shm_layout.h"
#include "schema/brace_expand.h"
#include "source/changes.h"

#define DEFAULT_RANK_WAIT_NS (60 * SF_SECOND)
#define NUMPY_MAGIC "\x93NUMPY"

enum {
    MAX_PADDING = 8
};

/* ---- Tables ---- */

static const char *const table_keys[] = {
    "width",   "state_width", "init_range",    "init_state", "seed",
    "source",  "height",      "capacity",      "min_count",  "frozen",
    "shards",  "file",        "learning_rate", "l1",         "l2",
    "readers", "writers",     "max_rank_wait", "save_on",    NULL};

static sf_result read_amount(json_node at, float *out, sf_error *error)
{
    double number = *out;
    SF_TRY(cfg_number(at, &number, error));
    if (number < 0 || number > FLT_MAX)
        return cfg_fail(&at, error, "must be a float that is not negative");
    *out = (float)number;
    return SF_OK;
}

static sf_result read_path(json_node at, const config *top, char **out, sf_error *error)
{
    const char *path = NULL;
    SF_TRY(cfg_string(at, &path, error));
    return !path || (*out = config_path(top, path)) ? SF_OK : sf_fail_memory(error);
}

static sf_result open_source(const json_node *at, const char *path, sf_row_table_spec *spec,
                             sf_error *error)
{
    struct stat *file = &spec->source_status;
    char start[sizeof NUMPY_MAGIC] = "";
    if ((spec->source = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)) < 0 ||
        !sf_file_snapshot(spec->source, file) ||
        pread(spec->source, start, sizeof start - 1, 0) < 0)
        return cfg_fail(at, error, "cannot read %s: %m", path);
    uint64_t row_bytes = spec->width * sizeof(float), rows = (uint64_t)file->st_size / row_bytes;
    if (strcmp(start, NUMPY_MAGIC) == 0 || !rows || (uint64_t)file->st_size % row_bytes)
        return cfg_fail(at, error,
                        "%s is not bare rows of %" PRIu32 " float32, as NumPy's tofile writes",
                        path, spec->width);
    if (spec->height > rows)
        return cfg_fail(at, error, "%s has %" PRIu64 " rows, fewer than the height", path, rows);
    spec->height = spec->height ? spec->height : rows;
    return SF_OK;
}

static sf_result read_growth(const json_node *at, const config *top, sf_row_table_spec *spec,
                             sf_error *error)
{
    SF_TRY(read_amount(cfg_member(at, "init_range"), &spec->init_range, error));
    SF_TRY(read_amount(cfg_member(at, "init_state"), &spec->init_state, error));
    SF_TRY(cfg_id(cfg_member(at, "seed"), &spec->seed, error));
    SF_TRY(cfg_integer(cfg_member(at, "height"), 1, 1ULL << 53, &spec->height, error));
    SF_TRY(cfg_integer(cfg_member(at, "capacity"), 1, SF_MAX_ROWS, &spec->capacity, error));
    SF_TRY(cfg_integer(cfg_member(at, "min_count"), 1, 1ULL << 53, &spec->min_count, error));
    SF_TRY(cfg_boolean(cfg_member(at, "frozen"), &spec->frozen, error));
    json_node source = cfg_member(at, "source");
    char *path = NULL;
    if (source.value && spec->init_range > 0)
        return cfg_fail(&source, error, "new rows come from this or from init_range, not both");
    SF_TRY(read_path(source, top, &path, error));
    spec->source_path = path;
    return path ? open_source(&source, path, spec, error) : SF_OK;
}

static sf_result read_spec(const json_node *at, const config *top, sf_row_table_spec *spec,
                           sf_error *error)
{
    json_node width = cfg_member(at, "width"), l2 = cfg_member(at, "l2");
    if (!width.value)
        return cfg_fail(&width, error, "is required");
    SF_TRY(cfg_count(width, 1, SF_MAX_ROW_FLOATS, &spec->width, error));
    SF_TRY(cfg_count(cfg_member(at, "state_width"), 0, SF_MAX_ROW_FLOATS - spec->width,
                     &spec->state_width, error));
    SF_TRY(cfg_count(cfg_member(at, "shards"), 1, SF_MAX_SHARDS, &spec->shards, error));
    SF_TRY(read_amount(cfg_member(at, "learning_rate"), &spec->learning_rate, error));
    SF_TRY(read_amount(cfg_member(at, "l1"), &spec->l1, error));
    SF_TRY(read_amount(l2, &spec->l2, error));
    if (spec->l1 > 0 && spec->l2 > 0)
        return cfg_fail(&l2, error, "a table decays by l1 or by l2, not both");
    return read_growth(at, top, spec, error);
}

static sf_result read_occasion(json_node at, table_config *table, sf_error *error)
{
    static const char *const occasions[] = {"stop", "commit", NULL};
    bool *const flags[] = {&table->saves_on_stop, &table->saves_on_commit};
    int occasion = 0;
    SF_TRY(cfg_choice(at, occasions, &occasion, error));
    *flags[occasion] = true;
    return table->file ? SF_OK : cfg_fail(&at, error, "needs the table to have a \"file\"");
}

static sf_result read_save_on(json_node at, table_config *table, sf_error *error)
{
    if (at.value && !json_is_array(at.value))
        return read_occasion(at, table, error);
    for (size_t i = 0; i < json_array_size(at.value); i++)
        SF_TRY(read_occasion(cfg_element(&at, i), table, error));
    return SF_OK;
}

static sf_result read_table(const json_node *at, const config *top, table_config *table,
                            sf_error *error)
{
    *table = (table_config){
        .name = strdup(at->name),
        .spec = {
            .shards = SF_DEFAULT_SHARDS, .source = -1, .capacity = SF_MAX_ROWS, .min_count = 1}};
    if (!table->name)
        return sf_fail_memory(error);
    json_node file = cfg_member(at, "file");
    SF_TRY(cfg_object(at, table_keys, error));
    SF_TRY(read_spec(at, top, &table->spec, error));
    table->max_rank_wait_ns = DEFAULT_RANK_WAIT_NS;
    SF_TRY(cfg_duration(cfg_member(at, "max_rank_wait"), &table->max_rank_wait_ns, error));
    SF_TRY(read_path(file, top, &table->file, error));
    for (const table_config *other = top->tables.at; table->file && other < table; other++)
        if (other->file && strcmp(other->file, table->file) == 0)
            return cfg_fail(&file, error, "is also the file of table '%s'", other->name);
    table->file_exists = table->file && (access(table->file, F_OK) == 0 || errno != ENOENT);
    SF_TRY(read_save_on(cfg_member(at, "save_on"), table, error));
    SF_TRY(users_read_or(cfg_member(at, "readers"), top->socket_group, &table->readers, error));
    return users_read(cfg_member(at, "writers"), &table->writers, error);
}

sf_result tables_config_read(json_node at, config *top, sf_error *error)
{
    const char *name;
    json_t *value;
    if (at.value)
        SF_TRY(cfg_object(&at, NULL, error));
    if (!sf_vec_reserve(&top->tables, json_object_size(at.value)))
        return sf_fail_memory(error);
    json_object_foreach (at.value, name, value)
        SF_TRY(read_table(&(json_node){value, &at, name, 0}, top,
                          &top->tables.at[top->tables.count++], error));
    return SF_OK;
}

void tables_config_free(config *top)
{
    for (size_t i = 0; i < top->tables.count; i++) {
        table_config *table = &top->tables.at[i];
        free(table->name);
        free(table->file);
        sf_close(&table->spec.source);
        free((char *)table->spec.source_path);
        users_free(&table->readers);
        users_free(&table->writers);
    }
    free(top->tables.at);
}

/* ---- A dataset's keys ---- */

static bool is_id_list(const sf_slot *slot)
{
    return slot && sf_slot_is_served(slot) && slot->kind == SF_IDS && !slot->dense;
}

static sf_result read_slots(json_node at, dataset_config *dataset, sf_error *error)
{
    const sf_schema *schema = &dataset->schema;
    if (!(dataset->key_fields.fields = calloc(schema->fields[SF_IDS] + 1, sizeof(bool))))
        return sf_fail_memory(error);
    for (uint32_t field = 0; !at.value && field < schema->fields[SF_IDS]; field++)
        dataset->key_fields.fields[field] = is_id_list(schema->by_field[field]);
    sf_strings patterns = {0}, names = {0};
    sf_result result = cfg_strings(at, &patterns, error);
    for (size_t i = 0; result == SF_OK && i < patterns.count; i++)
        if ((result = sf_brace_expand(patterns.at[i], &names, error)) != SF_OK)
            cfg_prefix_path(&at, error);
    for (size_t i = 0; result == SF_OK && i < names.count; i++) {
        const sf_slot *slot = sf_schema_find(schema, names.at[i]);
        if (is_id_list(slot))
            dataset->key_fields.fields[slot->field] = true;
        else
            result = cfg_fail(&at, error, "'%s' is not a used list of ids", names.at[i]);
    }
    sf_strings_free(&patterns);
    sf_strings_free(&names);
    return result;
}

static sf_result read_padding(json_node at, sf_padding *padding, sf_error *error)
{
    bool single = at.value && !json_is_array(at.value);
    if (json_array_size(at.value) > MAX_PADDING)
        return cfg_fail(&at, error, "takes %d ids at most", MAX_PADDING);
    for (size_t i = 0; i < (single ? 1 : json_array_size(at.value)); i++) {
        uint64_t id = 0;
        SF_TRY(cfg_id(single ? at : cfg_element(&at, i), &id, error));
        if (!sf_vec_push(padding, id))
            return sf_fail_memory(error);
    }
    return SF_OK;
}

sf_result keys_config_read(const json_node *at, const config *top, dataset_config *dataset,
                           sf_error *error)
{
    json_node keys = cfg_member(at, "keys"), table = cfg_member(at, "table");
    const char *name = NULL;
    SF_TRY(cfg_string(table, &name, error));
    if (name && !config_table(top, name))
        return cfg_fail(&table, error, "there is no table '%s' under \"tables\"", name);
    if (name && !(dataset->table = strdup(name)))
        return sf_fail_memory(error);
    if (keys.value)
        SF_TRY(cfg_object(&keys, (const char *[]){"slots", "shards", "padding", NULL}, error));
    dataset->prepares_keys = (keys.value || name) && dataset_can(dataset, HAS_SLOTS | HAS_KEYS);
    dataset->key_fields.shards = SF_DEFAULT_SHARDS;
    SF_TRY(cfg_integer(cfg_member(&keys, "shards"), 1, SF_MAX_SHARDS, &dataset->key_fields.shards,
                       error));
    SF_TRY(read_padding(cfg_member(&keys, "padding"), &dataset->key_fields.padding, error));
    return read_slots(cfg_member(&keys, "slots"), dataset, error);
}
