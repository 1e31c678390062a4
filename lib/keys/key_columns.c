/* The writer of a batch's key columns, which give each id's row in a working set or its index among
 * the batch's unique ids. The entry's own ids may be on a GPU, and a client can write to them, so
 * the writer packs the id lists again, into private memory. */
#include <stdlib.h>

#include "base/id_map.h"
#include "keys/key_fields.h"
#include "pack/compiler.h"

/* The number of an id that is no key. `fill` turns it into the number after the last key's. */
#define NO_KEY UINT32_MAX

typedef struct {
    sf_column_writer writer;
    sf_columns lists;    /* of the private batch; the last column spans the others */
    SF_VEC(bool) is_key; /* by list */
    SF_VEC(uint32_t) fields;
    const sf_padding *padding;
    const sf_keys *keys; /* or NULL, to number each batch's unique ids */
} key_writer;

/* The count of unique ids decides a column's size, so `measure` does the work, and leaves this in
 * the task for `fill`. */
typedef struct {
    sf_pack_task lists; /* packs the private batch */
    sf_bytes data;      /* the private batch, and then each id's number */
    sf_id_map unique;
} key_state;

static const key_writer *keys_of(const sf_column_writer *writer)
{
    return SF_CONTAINER_OF(writer, const key_writer, writer);
}

static void release_state(void *argument)
{
    key_state *state = argument;
    sf_pack_task_free(&state->lists);
    free(state->data.at);
    sf_id_map_free(&state->unique);
}

/* NULL if memory ran out. */
static key_state *find_or_add_state(const sf_column_writer *writer, sf_pack_task *task)
{
    key_state *state = sf_pack_task_state(task, writer);
    if (state)
        return state;
    state = sf_pack_task_add_state(task, writer, sizeof *state, release_state);
    if (!state)
        return NULL;
    sf_pack_task_init(&state->lists, task->growth_hook);
    state->data.growth_hook = task->growth_hook;
    state->unique.keys.growth_hook = state->unique.slots.growth_hook = task->growth_hook;
    return state;
}

static size_t count_ids(const key_state *state)
{
    return (size_t)state->lists.table.at[state->lists.table.count - 1].shape[0];
}

static uint32_t *numbers_of(const key_state *state)
{
    return (uint32_t *)(state->data.at + state->lists.bytes);
}

/* Packs the records that `task` has located, so that the lists show what its selectors did. */
static sf_result pack_lists(const key_writer *self, sf_pack_task *task, key_state *state,
                            sf_error *error)
{
    sf_pack_task *lists = &state->lists;
    SF_TRY(sf_pack_task_locate(task, error));
    sf_pack_task_select(lists, task->selection);
    if (!sf_vec_reserve(&lists->records, task->records.count))
        return sf_fail_memory(error);
    lists->records.count = task->records.count;
    if (lists->records.count)
        memcpy(lists->records.at, task->records.at, lists->records.count * sizeof(char *));
    SF_TRY(sf_columns_lay_out(&self->lists, lists, error));
    if (!sf_vec_reserve(&state->data, lists->bytes + count_ids(state) * sizeof(uint32_t) + 1))
        return sf_fail_memory(error);
    return sf_columns_fill(&self->lists, NULL, lists, state->data.at, error);
}

static bool number_list(const key_writer *self, sf_id_map *unique, const uint64_t *ids,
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
        if (!sf_id_map_add(unique, ids + first, stop - first, numbers + first))
            return false;
        if (stop < count)
            numbers[stop] = NO_KEY;
    }
    return true;
}

static bool number_ids(const key_writer *self, key_state *state)
{
    sf_id_map_clear(&state->unique);
    uint32_t *numbers = numbers_of(state);
    for (size_t i = 0; i < self->is_key.count; i++) {
        const sf_column *list = &state->lists.table.at[i];
        const uint64_t *ids = (const uint64_t *)(state->data.at + list->values_at);
        size_t count = (size_t)list->shape[0];
        if (!self->is_key.at[i])
            memset(numbers, 0xFF, count * sizeof *numbers); /* NO_KEY */
        else if (!number_list(self, &state->unique, ids, count, numbers))
            return false;
        numbers += count;
    }
    return true;
}

static sf_result measure(const sf_column_writer *writer, sf_pack_task *task, sf_column *columns,
                         sf_error *error)
{
    const key_writer *self = keys_of(writer);
    key_state *state = find_or_add_state(writer, task);
    if (!state)
        return sf_fail_memory(error);
    SF_TRY(pack_lists(self, task, state, error));
    if (!number_ids(self, state))
        return sf_fail_memory(error);
    const size_t counts[] = {count_ids(state), state->unique.keys.count};
    for (size_t i = 0; i < (self->keys ? 1 : 2); i++) {
        columns[i].shape[0] = (int64_t)counts[i];
        columns[i].values_at = sf_pack_task_reserve(task, counts[i] * sizeof(uint64_t));
    }
    return SF_OK;
}

SF_TARGET_CLONES static void widen(const uint32_t *numbers, size_t count, uint32_t no_key,
                                   uint64_t *out)
{
    for (size_t i = 0; i < count; i++)
        out[i] = numbers[i] < no_key ? numbers[i] : no_key;
}

static sf_result fill(const sf_column_writer *writer, sf_pack_task *task, const sf_column *columns,
                      char *data, sf_error *error)
{
    const sf_keys *keys = keys_of(writer)->keys;
    const key_state *state = sf_pack_task_state(task, writer);
    size_t unique = state->unique.keys.count;
    uint32_t key_count = (uint32_t)(keys ? keys->count : unique);
    widen(numbers_of(state), count_ids(state), key_count,
          (uint64_t *)(data + columns[0].values_at));
    if (unique)
        memcpy(data + columns[1].values_at, state->unique.keys.at, unique * sizeof(uint64_t));
    return SF_OK;
}

/* An output for each list, which are the parts of one column. */
static sf_result compile(const sf_column_writer *writer, sf_compiler *compiler, sf_error *error)
{
    const key_writer *self = keys_of(writer);
    const sf_keys *keys = self->keys;
    if (!keys)
        return sf_compiler_refuse("unique keys", error);
    for (size_t i = 0; i < self->fields.count; i++) {
        sf_expression of = sf_compiler_field(compiler, self->fields.at[i]);
        of.lookup.kind = SF_BY_KEY_INDEX;
        of.lookup.bits = keys->bits;
        of.lookup.miss = keys->count;
        of.lookup.table_at =
            self->is_key.at[i]
                ? sf_compiler_add_table(compiler, keys->index, sizeof *keys->index << keys->bits)
                : SF_ABSENT;
        of.lookup.keys_at =
            sf_compiler_add_table(compiler, keys->keys, keys->count * sizeof *keys->keys);
        sf_output *made = &sf_compiler_add_output(compiler, writer->first_column, of)->output;
        made->whole = made->column;
        made->column = SF_NO_COLUMN;
    }
    return SF_OK;
}

static void free_writer(void *writer)
{
    key_writer *self = writer;
    sf_columns_free(&self->lists);
    free(self->is_key.at);
    free(self->fields.at);
    free(self);
}

/* Gives the private batch the lists of ids that the reader's slots have declared. */
static sf_result choose_lists(key_writer *self, const sf_columns *columns, const sf_schema *schema,
                              const sf_key_fields *key_fields, sf_strings *names, sf_error *error)
{
    for (size_t i = 0; i < columns->table.count; i++) {
        const sf_column *column = &columns->table.at[i];
        if (column->part_of < 0 || strcmp(columns->table.at[column->part_of].name, SF_ALL_IDS) != 0)
            continue;
        const sf_slot *slot = sf_schema_find(schema, column->name);
        if (!slot)
            return sf_fail(error, SF_INVALID,
                           "keys cover only the dataset's own lists of ids: leave '%s' out of the "
                           "reader's slots",
                           column->name);
        bool is_key = key_fields->fields[slot->field];
        if (!sf_strings_add(names, column->name) || !sf_vec_push(&self->is_key, is_key) ||
            !sf_vec_push(&self->fields, slot->field))
            return sf_fail_memory(error);
    }
    if (!names->count)
        return sf_fail(error, SF_INVALID, "columns of keys need a slot that is a list of ids");
    sf_slot_choice choice = {.names = names->at, .name_count = names->count};
    return sf_columns_add_slots(&self->lists, schema, NULL, &choice, error);
}

sf_result sf_columns_add_keys(sf_columns *columns, const sf_schema *schema,
                              const sf_key_fields *key_fields, const sf_keys *keys, sf_error *error)
{
    key_writer *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (key_writer){
        .writer = {.measure = measure, .fill = fill, .compile = compile, .free = free_writer},
        .padding = &key_fields->padding,
        .keys = keys};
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
