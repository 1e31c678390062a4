/* The entry's own ids may be on a GPU, and a client can write to them, so these columns come from
 * a private batch of the id lists alone: the job's inner one. */
#include <stdlib.h>

#include "keys/key_fields.h"

typedef struct {
    sf_producer producer;
    sf_columns lists;   /* of the inner job; the last column spans the others */
    SF_VEC(bool) keyed; /* by list */
    const sf_padding *padding;
    const sf_keys *keys;
} key_producer;

static const key_producer *keys_of(const sf_producer *producer)
{
    return SF_OWNER(producer, const key_producer, producer);
}

static size_t count_ids(const sf_job *inner)
{
    return (size_t)inner->table.at[inner->table.count - 1].shape[0];
}

/* An id that is no key gets this at first, and in the end the number after the last key's. */
#define NO_KEY UINT32_MAX

static bool number_list(const key_producer *self, sf_job *job, const uint64_t *ids, size_t count,
                        uint32_t *numbers)
{
    if (self->keys) {
        sf_keys_find(self->keys, ids, count, numbers);
        return true;
    }
    for (size_t first = 0, stop; first < count; first = stop + 1) {
        stop = self->padding->count ? first : count;
        while (stop < count && !sf_is_padding(self->padding, ids[stop]))
            stop++;
        if (!sf_numbering_add(&job->distinct, ids + first, stop - first, numbers + first))
            return false;
        if (stop < count)
            numbers[stop] = NO_KEY;
    }
    return true;
}

/* Leaves the inner batch at the start of `kept`, and each id's number after it. */
static sf_result number_ids(const key_producer *self, sf_job *job, sf_error *error)
{
    if (!job->inner) {
        if (!(job->inner = malloc(sizeof *job->inner)))
            return sf_fail_memory(error);
        sf_job_init(job->inner, job->payer);
    }
    sf_job *inner = job->inner;
    inner->selection = job->selection;
    SF_TRY(sf_columns_bound(&self->lists, inner, error));
    if (!sf_vec_reserve(&job->kept, inner->bytes + count_ids(inner) * sizeof(uint32_t) + 1))
        return sf_fail_memory(error);
    SF_TRY(sf_columns_fill(&self->lists, 0, inner, job->kept.at, error));
    sf_numbering_clear(&job->distinct);
    uint32_t *numbers = (uint32_t *)(job->kept.at + inner->bytes);
    for (size_t i = 0; i < self->keyed.count; i++) {
        const sf_column *list = &inner->table.at[i];
        size_t count = (size_t)list->shape[0];
        if (!self->keyed.at[i])
            memset(numbers, 0xFF, count * sizeof *numbers);
        else if (!number_list(self, job, (const uint64_t *)(job->kept.at + list->values_at), count,
                              numbers))
            return sf_fail_memory(error);
        numbers += count;
    }
    return SF_OK;
}

static sf_result bound(const sf_producer *producer, sf_job *job, sf_column *columns,
                       sf_error *error)
{
    SF_TRY(number_ids(keys_of(producer), job, error));
    const size_t counts[] = {count_ids(job->inner), job->distinct.keys.count};
    for (size_t i = 0; i < (keys_of(producer)->keys ? 1 : 2); i++) {
        columns[i].shape[0] = (int64_t)counts[i];
        columns[i].values_at = sf_job_take(job, counts[i] * sizeof(uint64_t));
    }
    return SF_OK;
}

SF_VECTORIZED static void widen(const uint32_t *numbers, size_t count, uint32_t most, uint64_t *out)
{
    for (size_t i = 0; i < count; i++)
        out[i] = numbers[i] < most ? numbers[i] : most;
}

static sf_result fill(const sf_producer *producer, sf_job *job, const sf_column *columns,
                      char *data, sf_error *error)
{
    const sf_keys *keys = keys_of(producer)->keys;
    size_t distinct = job->distinct.keys.count;
    widen((const uint32_t *)(job->kept.at + job->inner->bytes), count_ids(job->inner),
          (uint32_t)(keys ? keys->count : distinct), (uint64_t *)(data + columns[0].values_at));
    if (distinct)
        memcpy(data + columns[1].values_at, job->distinct.keys.at, distinct * sizeof(uint64_t));
    return SF_OK;
}

static void free_producer(sf_producer *producer)
{
    key_producer *self = SF_OWNER(producer, key_producer, producer);
    sf_columns_free(&self->lists);
    free(self->keyed.at);
    free(self);
}

/* The lists of ids that the reader's first producer has declared. */
static sf_result choose_lists(key_producer *self, const sf_columns *columns,
                              const sf_schema *schema, const sf_keyed *keyed, sf_strings *names,
                              sf_error *error)
{
    for (size_t i = 0; i < columns->table.count; i++) {
        const sf_column *column = &columns->table.at[i];
        if (column->part_of < 0 || strcmp(columns->table.at[column->part_of].name, SF_ALL_IDS) != 0)
            continue;
        bool is_keyed = keyed->fields[sf_schema_find(schema, column->name)->field];
        if (!sf_strings_add(names, column->name) || !sf_vec_push(&self->keyed, is_keyed))
            return sf_fail_memory(error);
    }
    if (!names->count)
        return sf_fail(error, SF_INVALID, "columns of keys need a slot that is a list of ids");
    return sf_columns_add_slots(&self->lists, schema, NULL,
                                &(sf_slot_choice){names->at, names->count}, error);
}

sf_result sf_columns_add_keys(sf_columns *columns, const sf_schema *schema, const sf_keyed *keyed,
                              const sf_keys *keys, sf_error *error)
{
    key_producer *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (key_producer){{bound, fill, free_producer, 0}, .padding = &keyed->padding, keys};
    SF_TRY(sf_columns_add(columns, &self->producer, error));
    sf_strings names = {0};
    sf_result result = choose_lists(self, columns, schema, keyed, &names, error);
    sf_strings_free(&names);
    SF_TRY(result);
    bool declared = keys ? sf_columns_declare(columns, SF_KEY_ROWS, SF_INT64) != NULL
                         : sf_columns_declare(columns, SF_INVERSE, SF_INT64) &&
                               sf_columns_declare(columns, SF_UNIQUE_IDS, SF_INT64);
    return declared ? SF_OK : sf_fail_memory(error);
}
