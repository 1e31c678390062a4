#include "daemon/serving/export.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/config/dataset.h"
#include "daemon/config/exported.h"
#include "feature/export_file.h"

/* ---- The definition ---- */

/* The file is not trusted, so the keys that an export never has are dropped here too. "like"
 * excuses those of another format, which a dataset may have inherited. */
static sf_result read_datasets(export_config *self, sf_error *error)
{
    json_node root = {.value = self->root}, datasets = cfg_member(&root, "datasets");
    const char *name = "";
    json_t *value;
    SF_TRY(cfg_object(&datasets, NULL, error));
    json_object_foreach (datasets.value, name, value) {
        json_t *kept = exported_keys(value);
        if (json_object_set_new(datasets.value, name, kept) != 0 ||
            json_object_set_new(kept, "like", json_true()) != 0)
            return sf_fail_memory(error);
    }
    SF_TRY(datasets_config_read(&self->top, datasets, error));
    name = "";
    SF_TRY(cfg_string(cfg_member(&root, "dataset"), &name, error));
    return (self->dataset = config_dataset(&self->top, name, error)) ? SF_OK : SF_NOT_FOUND;
}

sf_result export_config_read(const export *self, export_config *out, sf_error *error)
{
    sf_export_section text = sf_export_section_at(self->image, SF_EXPORT_DEFINITION);
    json_error_t why;
    *out = (export_config){.root = json_loadb(text.at, text.bytes, JSON_REJECT_DUPLICATES, &why),
                           .top.socket_group = NO_GROUP};
    if (!json_object_size(json_object_get(out->root, "datasets")))
        return sf_fail(error, SF_DATA, "the export is damaged: it defines no dataset");
    config_memory_open(&out->top.memory, NULL);
    sf_result result = read_datasets(out, error);
    config_memory_close();
    return result;
}

void export_config_free(export_config *self)
{
    datasets_config_free(&self->top);
    json_decref(self->root);
}

/* ---- Side tables ---- */

static sf_result open_table(const export *self, const dataset_config *side, export_table *table,
                            sf_error *error)
{
    const feature_config *features = &side->features;
    const json_t *places =
        json_object_get(json_object_get(self->config.root, "tables"), side->name);
    table->arrays.rows = (size_t)json_integer_value(json_object_get(places, "rows"));
    if (!sf_arrays_extend(&table->arrays, side->schema.field_count) ||
        !(table->indexes = calloc(features->side_keys.count, sizeof *table->indexes)))
        return sf_fail_memory(error);
    exported_array array;
    for (size_t cursor = 0; exported_array_next(side, &cursor, &array);) {
        const json_t *first =
            json_object_get(json_object_get(places, array.group), array.slot->name);
        if (!json_is_integer(first) ||
            !sf_export_view_array(self->image, (uint64_t)json_integer_value(first),
                                  table->arrays.rows, array.slot,
                                  &table->arrays.fields.at[array.field]))
            return sf_fail(error, SF_DATA, "the export is damaged, in slot '%s' of '%s'",
                           array.slot->name, side->name);
    }
    for (size_t i = 0; i < features->side_keys.count; i++) {
        uint32_t field = side->schema.slots.at[features->side_keys.at[i].value].field;
        const sf_array *keys = &table->arrays.fields.at[field];
        if (sf_array_count(keys) + 1 < keys->rows) /* before room is made for as many */
            return sf_fail(error, SF_DATA, "the export is damaged: '%s' lacks keys", side->name);
        table->indexes[i].pool = self->pool;
        SF_TRY(sf_side_index_build(&table->indexes[i], keys, (uint64_t[2]){0}, error));
    }
    return SF_OK;
}

join_table export_side(const export *self, const char *name)
{
    const dataset_config *side = config_dataset(&self->config.top, name, NULL);
    const export_table *table = &self->tables[side - self->config.top.datasets.at];
    return (join_table){.dataset = side, .table = &table->arrays, .indexes = table->indexes};
}

/* ---- The file ---- */

/* A copy, since a mapping would fault if the file were cut. Arrays are read with slack. */
static sf_result read_image(export *self, int fd, sf_error *error)
{
    struct stat status;
    sf_export_header header = {0};
    if (fstat(fd, &status) != 0 || pread(fd, &header, sizeof header, 0) < 0)
        return sf_fail_errno(error, "cannot read it");
    size_t bytes = header.magic == SF_EXPORT_MAGIC ? (size_t)status.st_size : 0, done = 0;
    if (!(self->image = calloc(1, bytes + SF_BLOCK_SLACK)))
        return sf_fail_memory(error);
    for (ssize_t got = 1; got > 0 && done < bytes; done += (size_t)got)
        if ((got = read(fd, (char *)self->image + done, bytes - done)) < 0)
            return sf_fail_errno(error, "cannot read it");
    return sf_export_check(self->image, done, error);
}

static sf_result open_parts(export *self, sf_error *error)
{
    sf_export_section fit = sf_export_section_at(self->image, SF_EXPORT_FIT);
    const config *top = &self->config.top;
    SF_TRY(export_config_read(self, &self->config, error));
    if (!(self->pool = sf_pool_new(INT64_MAX, 0)) ||
        !(self->tables = calloc(top->datasets.count, sizeof *self->tables)))
        return sf_fail_memory(error);
    if (self->config.dataset->features.fitted.count)
        SF_TRY(sf_fit_open(&self->fit, fit.at, fit.bytes, self->pool, error));
    for (size_t i = 0; i < top->datasets.count; i++)
        if (top->datasets.at[i].features.side_keys.count)
            SF_TRY(open_table(self, &top->datasets.at[i], &self->tables[i], error));
    return SF_OK;
}

static void export_free(export *self)
{
    const config *top = &self->config.top;
    for (size_t i = 0; self->tables && i < top->datasets.count; i++) {
        export_table *table = &self->tables[i];
        for (size_t key = 0; table->indexes && key < top->datasets.at[i].features.side_keys.count;
             key++)
            sf_key_table_free(&table->indexes[key]);
        free(table->indexes);
        free(table->arrays.fields.at);
    }
    free(self->tables);
    export_config_free(&self->config);
    sf_fit_close(&self->fit);
    if (self->pool)
        sf_pool_free(self->pool);
    free(self->image);
    free(self);
}

sf_result export_open(const char *path, export **out, sf_error *error)
{
    export *self = calloc(1, sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    self->references = 1;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    sf_result result =
        fd < 0 ? sf_fail_errno(error, "cannot open it") : read_image(self, fd, error);
    if (fd >= 0)
        close(fd);
    if (result == SF_OK && (result = open_parts(self, error)) == SF_OK) {
        *out = self;
        return SF_OK;
    }
    sf_error_within(error, "%s", path);
    export_free(self);
    return result;
}

export *export_reference(export *self)
{
    self->references++;
    return self;
}

void export_unreference(export *self)
{
    if (self && --self->references == 0)
        export_free(self);
}
