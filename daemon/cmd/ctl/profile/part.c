#include "daemon/cmd/ctl/profile/part.h"

#include <stdlib.h>
#include <string.h>

column_profile *part_find(const part *self, const char *name, size_t nth)
{
    for (size_t i = 0; i < self->columns.count; i++) {
        column_profile *column = &self->columns.at[(nth + i) % self->columns.count];
        if (strcmp(column->name, name) == 0)
            return column;
    }
    return NULL;
}

const join_profile *part_join_of(const part *self, const column_profile *column)
{
    const char *name = text_in(column->slot, "matches");
    for (size_t i = 0; name && i < self->joins.count; i++)
        if (strcmp(self->joins.at[i].name, name) == 0)
            return &self->joins.at[i];
    return NULL;
}

static sf_result open_columns(part *self, fit_set *fits, sf_pool *pool, sf_error *error)
{
    size_t i;
    const json_t *slot;
    json_array_foreach (self->slots, i, slot) {
        slot_fit fitted;
        SF_TRY(fit_set_find(fits, number_in(self->pass, "id"), slot, &fitted, error));
        for (size_t nth = 0; nth < slot_column_count(slot); nth++) {
            if (!sf_vec_reserve(&self->columns, 1))
                return sf_fail_memory(error);
            column_profile *column = &self->columns.at[self->columns.count++];
            SF_TRY(column_open(column, slot, nth, fitted, pool, error));
            column->source = i;
            join_profile join = {.name = text_in(slot, "matches")};
            if (join.name && !part_join_of(self, column) && !sf_vec_push(&self->joins, join))
                return sf_fail_memory(error);
        }
    }
    return SF_OK;
}

/* The joins' matches are served only by name, and only a reader tells those names: so this opens
 * one, and then another in its place. */
static sf_result ask_for_matches(const part *self, const invocation *call,
                                 sf_reader_options options, sf_reader **reader, sf_error *error)
{
    size_t slots = json_array_size(self->slots);
    const char **names = calloc(slots + self->joins.count, sizeof *names);
    if (!names)
        return sf_fail_memory(error);
    for (size_t i = 0; i < slots + self->joins.count; i++)
        names[i] = i < slots ? text_in(json_array_get(self->slots, i), "name")
                             : self->joins.at[i - slots].name;
    options.slots = names;
    options.slot_count = slots + self->joins.count;
    options.same_sides_as = sf_reader_get_info(*reader)->id;
    sf_reader *second;
    sf_result result = sf_reader_open(call->client, &options, &second, error);
    free(names);
    SF_TRY(result);
    sf_reader_close(*reader);
    *reader = second;
    return SF_OK;
}

static sf_result add_batch(const sf_batch *batch, void *context, sf_error *error)
{
    part *self = context;
    self->records += batch->size;
    for (size_t i = 0; i < self->columns.count; i++)
        SF_TRY(column_add(&self->columns.at[i], batch, error));
    for (size_t i = 0; i < self->joins.count; i++) {
        const sf_column *column = &batch->columns[json_array_size(self->slots) + i];
        const uint64_t *matches = sf_values(batch, column);
        self->joins.at[i].lookups += (uint64_t)column->shape[0];
        for (int64_t key = 0; key < column->shape[0]; key++)
            self->joins.at[i].misses += !matches[key];
    }
    return SF_OK;
}

/* A stream's split is refused for being empty only once all its files are read. */
static sf_result read_epoch(part *self, sf_reader *reader, sf_error *error)
{
    sf_result result = visit_epoch(reader, add_batch, self, error);
    bool is_empty = result == SF_INVALID && is_stream(self->pass) && self->split && !self->records;
    return is_empty ? SF_OK : result;
}

static sf_result read_records(part *self, const invocation *call, fit_set *fits, sf_pool *pool,
                              sf_error *error)
{
    sf_reader_options options = options_for_scan(self->pass);
    options.split = json_string_value(self->split);
    sf_reader *reader;
    SF_TRY(sf_reader_open(call->client, &options, &reader, error));
    sf_result result = describe_columns(self->pass, reader, &self->slots, error);
    if (result == SF_OK)
        result = open_columns(self, fits, pool, error);
    if (result == SF_OK && self->joins.count)
        result = ask_for_matches(self, call, options, &reader, error);
    if (result == SF_OK)
        result = read_epoch(self, reader, error);
    json_t *later; /* a stream has counts only once it is read */
    if (result == SF_OK)
        result = summarize_pass(call, options.pass, &later, error);
    sf_reader_close(reader);
    SF_TRY(result);
    json_decref(self->pass);
    self->pass = later;
    return SF_OK;
}

sf_result part_read(part *self, const invocation *call, fit_set *fits, sf_pool *pool,
                    sf_error *error)
{
    const char *split = json_string_value(self->split);
    const json_t *size =
        split ? json_object_get(json_object_get(self->pass, "splits"), split) : NULL;
    uint64_t records = (uint64_t)json_integer_value(size);
    if (json_is_integer(size) && !records)
        return SF_OK; /* a reader would be refused */
    SF_TRY(read_records(self, call, fits, pool, error));
    records = split ? records : number_in(self->pass, "records");
    if (json_is_true(json_object_get(self->pass, "downsampled")) && self->records < records)
        self->sample_of = records;
    for (size_t i = 0; i < self->columns.count; i++)
        SF_TRY(column_sort(&self->columns.at[i], error));
    return SF_OK;
}

void part_free(part *self)
{
    for (size_t i = 0; i < self->columns.count; i++)
        column_free(&self->columns.at[i]);
    free(self->columns.at);
    free(self->joins.at);
    json_decref(self->slots);
    json_decref(self->split);
    json_decref(self->pass);
    json_decref(self->name);
}
