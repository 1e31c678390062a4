/* Writes a dataset's records as MultiSlot text or multislot-binary: its prefixes and used slots. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/vec.h"
#include "daemon/cmd/ctl/ctl.h"

typedef struct {
    bool binary;
    SF_VEC(const char *) names;
    SF_VEC(int)
    inferred_axes; /* for each name, the column's axis that the config gives as -1; or 0 */
} converter;

/* One slot of one record. */
typedef struct {
    const sf_column *column;
    const char *values;
    size_t count;
} cell;

static cell cell_at(const sf_batch *batch, const sf_column *column, uint32_t row)
{
    const int64_t *offsets = sf_offsets(batch, column);
    size_t count = 1;
    for (uint32_t axis = 1; axis < column->rank; axis++)
        count *= (size_t)column->shape[axis];
    size_t first = offsets ? (size_t)offsets[row] : row * count;
    return (cell){.column = column,
                  .values = (const char *)sf_values(batch, column) + first * value_bytes(column),
                  .count = offsets ? (size_t)offsets[row + 1] - first : count};
}

static sf_result write_binary(FILE *out, cell slot, int inferred_axis, sf_error *error)
{
    size_t items = slot.count + (inferred_axis > 0);
    if (items > UINT16_MAX)
        return sf_fail(error, SF_LIMIT,
                       "slot '%s' has %zu values in a record, and multislot-binary holds %d",
                       slot.column->name, slot.count, UINT16_MAX);
    fwrite_unlocked(&(uint16_t){(uint16_t)items}, sizeof(uint16_t), 1, out);
    if (inferred_axis)
        fwrite_unlocked(&slot.column->shape[inferred_axis], sizeof(int64_t), 1, out);
    fwrite_unlocked(slot.values, value_bytes(slot.column), slot.count, out);
    return SF_OK;
}

/* Nine digits are enough for any float32 to read back exactly. */
static sf_result write_text(FILE *out, cell slot, sf_error *error)
{
    if (slot.column->type == SF_BYTE) {
        bool is_token = slot.count > 0;
        for (size_t i = 0; i < slot.count; i++)
            is_token &= slot.values[i] != ' ' && (slot.values[i] < '\t' || slot.values[i] > '\r');
        if (!is_token)
            return sf_fail(
                error, SF_DATA,
                "a record's %s is empty or holds white space, which only multislot-binary can take",
                slot.column->name);
        fputs("1 ", out);
        fwrite(slot.values, 1, slot.count, out);
        return SF_OK;
    }
    fprintf(out, "%zu", slot.count);
    for (size_t i = 0; i < slot.count; i++) {
        if (slot.column->type == SF_INT64)
            fprintf(out, " %" PRIu64, ((const uint64_t *)slot.values)[i]);
        else
            fprintf(out, " %.9g", ((const float *)slot.values)[i]);
    }
    return SF_OK;
}

static sf_result write_batch(const sf_batch *batch, void *context, sf_error *error)
{
    converter *self = context;
    for (uint32_t row = 0; row < batch->real; row++) {
        for (size_t i = 0; i < self->names.count; i++) {
            cell slot = cell_at(batch, &batch->columns[i], row);
            SF_TRY(self->binary ? write_binary(stdout, slot, self->inferred_axes.at[i], error)
                                : write_text(stdout, slot, error));
            if (!self->binary)
                fputc(i + 1 < self->names.count ? ' ' : '\n', stdout);
        }
    }
    return ferror(stdout) ? sf_fail_errno(error, "cannot write the output") : SF_OK;
}

static sf_result choose_slots(converter *self, const json_t *description, sf_error *error)
{
    size_t i, axis;
    const json_t *slot, *extent;
    json_array_foreach (json_object_get(description, "slots"), i, slot) {
        int inferred = 0;
        if (!json_is_true(json_object_get(slot, "used")) ||
            json_is_true(json_object_get(slot, "computed")))
            continue;
        json_array_foreach (json_object_get(slot, "shape"), axis, extent)
            inferred = json_integer_value(extent) < 0 ? (int)axis + 1 : inferred;
        if (!sf_vec_push(&self->names, text_in(slot, "name")) ||
            !sf_vec_push(&self->inferred_axes, inferred))
            return sf_fail_memory(error);
    }
    return SF_OK;
}

static sf_result convert(const invocation *call, converter *self, uint64_t pass,
                         const json_t *description, sf_error *error)
{
    SF_TRY(choose_slots(self, description, error));
    sf_reader_options options = call->reader;
    options.pass = pass;
    options.slots = self->names.at;
    options.slot_count = self->names.count;
    options.batch_size = has_inferred_shape(description) ? 1 : options.batch_size;
    sf_reader *reader;
    SF_TRY(sf_reader_open(call->client, &options, &reader, error));
    sf_result result = visit_epoch(reader, write_batch, self, error);
    sf_reader_close(reader);
    return result;
}

sf_result run_convert(const invocation *call, sf_error *error)
{
    converter self = {.binary = call->format && strcmp(call->format, "multislot-binary") == 0};
    if (self.binary && isatty(STDOUT_FILENO))
        return sf_fail(error, SF_INVALID, "this is a terminal: send the output to a file");
    if (call->reader.grouped)
        return sf_fail(error, SF_INVALID,
                       "a file has whole records, so convert takes no --grouped");
    uint64_t pass;
    json_t *description;
    SF_TRY(find_or_load_finite_pass(call, &pass, error));
    SF_TRY(summarize_pass(call, pass, &description, error));
    sf_result result = convert(call, &self, pass, description, error);
    json_decref(description);
    free(self.names.at);
    free(self.inferred_axes.at);
    return result;
}
