#include "daemon/cmd/ctl/statistics.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

typedef struct {
    uint64_t values, empty, zeros;
    uint64_t min_length, max_length;
    uint64_t min_id, max_id;
    float min, max; /* of the finite floats */
    sf_type type;

    /* Lengths and values are hashed apart, so that the digests do not depend on the batch size. */
    bool is_digested;
    XXH64_state_t lengths_digest, values_digest;
} statistics;

static void count_values(statistics *slot, const void *values, uint64_t count)
{
    for (uint64_t i = 0; slot->type == SF_INT64 && i < count; i++) {
        uint64_t id = ((const uint64_t *)values)[i];
        slot->zeros += id == 0;
        slot->min_id = sf_min(slot->min_id, id);
        slot->max_id = sf_max(slot->max_id, id);
    }
    for (uint64_t i = 0; slot->type == SF_FLOAT32 && i < count; i++) {
        float value = ((const float *)values)[i];
        slot->zeros += value == 0;
        slot->min = isfinite(value) && value < slot->min ? value : slot->min;
        slot->max = isfinite(value) && value > slot->max ? value : slot->max;
    }
}

static void digest_column(statistics *slot, const sf_batch *batch, const sf_column *column,
                          uint64_t values)
{
    const int32_t *lengths = sf_lengths(batch, column);
    if (lengths)
        XXH64_update(&slot->lengths_digest, lengths, batch->size * sizeof *lengths);
    XXH64_update(&slot->values_digest, sf_values(batch, column), values * value_bytes(column));
}

/* A batch starts with the dataset's own slots, and may go on with gathered columns. */
typedef struct {
    statistics *slots;
    uint32_t count;
} own_slots;

static sf_result count_batch(const sf_batch *batch, void *context, sf_error *error)
{
    const own_slots *own = context;
    for (uint32_t c = 0; c < sf_min(own->count, batch->column_count); c++) {
        const sf_column *column = &batch->columns[c];
        const int32_t *lengths = sf_lengths(batch, column);
        statistics *slot = &own->slots[c];
        uint64_t width = row_width(column), values = 0;
        for (uint32_t row = 0; row < batch->size; row++) {
            uint64_t length = lengths ? (uint64_t)lengths[row] : width;
            slot->empty += length == 0;
            slot->min_length = sf_min(slot->min_length, length);
            slot->max_length = sf_max(slot->max_length, length);
            values += length;
        }
        slot->type = (sf_type)column->type;
        slot->values += values;
        count_values(slot, sf_values(batch, column), values);
        if (slot->is_digested)
            digest_column(slot, batch, column, values);
    }
    return SF_OK;
}

static json_t *as_json(const statistics *slot)
{
    json_t *min = NULL, *max = NULL;
    if (slot->min_id <= slot->max_id) {
        min = json_sprintf("%" PRIu64, slot->min_id);
        max = json_sprintf("%" PRIu64, slot->max_id);
    } else if (slot->min <= slot->max) {
        min = json_real(slot->min);
        max = json_real(slot->max);
    }
    uint64_t sum = XXH64_digest(&slot->values_digest) - XXH64_digest(&slot->lengths_digest);
    json_t *digest = slot->is_digested ? json_sprintf("%016" PRIx64, sum) : NULL;
    return json_pack("{so* sI sI sI sI sI so? so?}", "digest", digest, "values",
                     (json_int_t)slot->values, "empty", (json_int_t)slot->empty, "zeros",
                     (json_int_t)slot->zeros, "min_length", (json_int_t)slot->min_length,
                     "max_length", (json_int_t)slot->max_length, "min", min, "max", max);
}

static sf_result read_pass(const invocation *call, const json_t *description, own_slots own,
                           sf_error *error)
{
    sf_reader_options options = options_for_scan(description);
    sf_reader *reader;
    SF_TRY(sf_reader_open(call->client, &options, &reader, error));
    sf_result result = visit_epoch(reader, count_batch, &own, error);
    sf_reader_close(reader);
    return result;
}

sf_result add_slot_statistics(const invocation *call, json_t *description, sf_error *error)
{
    json_t *slots = json_object_get(description, "slots"), *slot;
    statistics *all = calloc(json_array_size(slots), sizeof *all), *next = all;
    if (!all)
        return sf_fail_memory(error);
    size_t i;
    uint32_t used = 0;
    json_array_foreach (slots, i, slot) {
        used += json_is_true(json_object_get(slot, "used"));
        all[i] = (statistics){.min_length = UINT64_MAX,
                              .min_id = UINT64_MAX,
                              .min = INFINITY,
                              .max = -INFINITY,
                              .is_digested = call->twice};
        XXH64_reset(&all[i].lengths_digest, 0);
        XXH64_reset(&all[i].values_digest, 0);
    }
    sf_result result = read_pass(call, description, (own_slots){all, used}, error);
    json_array_foreach (slots, i, slot)
        if (result == SF_OK && json_is_true(json_object_get(slot, "used")) &&
            json_object_update_new(slot, as_json(next++)) != 0)
            result = sf_fail_memory(error);
    free(all);
    return result;
}
