/* The entry's own ids may be on a GPU, and a client can write to them, so these columns come from
 * a private batch of the id lists alone: the job's inner one. */
#include <stdlib.h>

#include "keys/key_fields.h"

typedef struct {
    sf_column_writer writer;
    sf_columns lists;        /* of the inner job; the last column spans the others */
    SF_VEC(bool) key_fields; /* by list */
    const sf_padding *padding;
    const sf_keys *keys;
} key_writer;

static const key_writer *keys_of(const sf_column_writer *writer)
{
    return SF_CONTAINER_OF(writer, const key_writer, writer);
}

static size_t count_ids(const sf_pack_task *inner)
{
    return (size_t)inner->table.at[inner->table.count - 1].shape[0];
}

/* An id that is no key gets this at first, and in the end the number after the last key's. */
#define NO_KEY UINT32_MAX

static bool number_list(const key_writer *self, sf_pack_task *task, const uint64_t *ids,
                        size_t count, uint32_t *numbers)
{
    if (self->keys) {
        sf_keys_find(self->keys, ids, count, numbers);
        return true;
    }
    for (size_t first = 0, stop; first < count; first = stop + 1) {
        stop = self->padding->count ? first : count;
        while (stop < count && !sf_is_padding(self->padding, ids[stop]))
            stop++;
        if (!sf_id_map_add(&task->distinct, ids + first, stop - first, numbers + first))
            return false;
        if (stop < count)
            numbers[stop] = NO_KEY;
    }
    return true;
}

/* Leaves the inner batch at the start of `kept`, and each id's number after it. */
static sf_result number_ids(const key_writer *self, sf_pack_task *task, sf_error *error)
{
    if (!task->inner) {
        if (!(task->inner = malloc(sizeof *task->inner)))
            return sf_fail_memory(error);
        sf_pack_task_init(task->inner, task->growth_hook);
    }
    sf_pack_task *inner = task->inner;
    inner->selection = task->selection;
    SF_TRY(sf_columns_measure(&self->lists, inner, error));
    if (!sf_vec_reserve(&task->kept, inner->bytes + count_ids(inner) * sizeof(uint32_t) + 1))
        return sf_fail_memory(error);
    SF_TRY(sf_columns_fill(&self->lists, 0, inner, task->kept.at, error));
    sf_id_map_clear(&task->distinct);
    uint32_t *numbers = (uint32_t *)(task->kept.at + inner->bytes);
    for (size_t i = 0; i < self->key_fields.count; i++) {
        const sf_column *list = &inner->table.at[i];
        size_t count = (size_t)list->shape[0];
        if (!self->key_fields.at[i])
            memset(numbers, 0xFF, count * sizeof *numbers);
        else if (!number_list(self, task, (const uint64_t *)(task->kept.at + list->values_at),
                              count, numbers))
            return sf_fail_memory(error);
        numbers += count;
    }
    return SF_OK;
}

static sf_result measure(const sf_column_writer *writer, sf_pack_task *task, sf_column *columns,
                         sf_error *error)
{
    SF_TRY(number_ids(keys_of(writer), task, error));
    const size_t counts[] = {count_ids(task->inner), task->distinct.keys.count};
    for (size_t i = 0; i < (keys_of(writer)->keys ? 1 : 2); i++) {
        columns[i].shape[0] = (int64_t)counts[i];
        columns[i].values_at = sf_pack_task_reserve(task, counts[i] * sizeof(uint64_t));
    }
    return SF_OK;
}

SF_TARGET_CLONES static void widen(const uint32_t *numbers, size_t count, uint32_t most,
                                   uint64_t *out)
{
    for (size_t i = 0; i < count; i++)
        out[i] = numbers[i] < most ? numbers[i] : most;
}

static sf_result fill(const sf_column_writer *writer, sf_pack_task *task, const sf_column *columns,
                      char *data, sf_error *error)
{
    const sf_keys *keys = keys_of(writer)->keys;
    size_t distinct = task->distinct.keys.count;
    widen((const uint32_t *)(task->kept.at + task->inner->bytes), count_ids(task->inner),
          (uint32_t)(keys ? keys->count : distinct), (uint64_t *)(data + columns[0].values_at));
    if (distinct)
        memcpy(data + columns[1].values_at, task->distinct.keys.at, distinct * sizeof(uint64_t));
    return SF_OK;
}

static void free_writer(sf_column_writer *writer)
{
    key_writer *self = SF_CONTAINER_OF(writer, key_writer, writer);
    sf_columns_free(&self->lists);
    free(self->key_fields.at);
    free(self);
}

/* The lists of ids that the reader's first producer has declared. */
static sf_result choose_lists(key_writer *self, const sf_columns *columns, const sf_schema *schema,
                              const sf_key_fields *key_fields, sf_strings *names, sf_error *error)
{
    for (size_t i = 0; i < columns->table.count; i++) {
        const sf_column *column = &columns->table.at[i];
        if (column->part_of < 0 || strcmp(columns->table.at[column->part_of].name, SF_ALL_IDS) != 0)
            continue;
        bool is_key_fields = key_fields->fields[sf_schema_find(schema, column->name)->field];
        if (!sf_strings_add(names, column->name) || !sf_vec_push(&self->key_fields, is_key_fields))
            return sf_fail_memory(error);
    }
    if (!names->count)
        return sf_fail(error, SF_INVALID, "columns of keys need a slot that is a list of ids");
    return sf_columns_add_slots(&self->lists, schema, NULL,
                                &(sf_slot_choice){names->at, names->count}, error);
}

sf_result sf_columns_add_keys(sf_columns *columns, const sf_schema *schema,
                              const sf_key_fields *key_fields, const sf_keys *keys, sf_error *error)
{
    key_writer *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (key_writer){{measure, fill, free_writer, 0}, .padding = &key_fields->padding, keys};
    SF_TRY(sf_columns_add(columns, &self->writer, error));
    sf_strings names = {0};
    sf_result result = choose_lists(self, columns, schema, key_fields, &names, error);
    sf_strings_free(&names);
    SF_TRY(result);
    bool declared = keys ? sf_columns_declare(columns, SF_KEY_ROWS, SF_INT64) != NULL
                         : sf_columns_declare(columns, SF_INVERSE, SF_INT64) &&
                               sf_columns_declare(columns, SF_UNIQUE_IDS, SF_INT64);
    return declared ? SF_OK : sf_fail_memory(error);
}
