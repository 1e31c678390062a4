/* A record is a row already, so nothing is transposed: where the layout fixes the slots' places,
 * neighbours are copied as one run. */
#include "pack/stack.h"

#include <inttypes.h>
#include <stdlib.h>

#include "pack/compiler.h"
#include "pack/gathered.h"
#include "pack/values.h"

enum {
    PREFETCH_AHEAD = 16
};

typedef struct {
    sf_column_writer writer;
    uint32_t fields; /* up to the last of its slots' */
    size_t count;
    const sf_slot *slots[];
} stack_writer;

/* A span, as an offset in any record. */
typedef struct {
    uint32_t at, length, value_bytes;
} run;

static sf_result measure(const sf_column_writer *writer, sf_pack_task *task, sf_column *column,
                         sf_error *error)
{
    column->shape[0] = task->selection.count;
    uint64_t values = task->selection.count * (uint64_t)column->shape[1];
    column->values_at = sf_pack_task_reserve(task, values * sf_column_value_bytes(column));
    return SF_OK;
}

static uint32_t width_of(const sf_slot *slot)
{
    return slot->dense ? slot->width : 1;
}

static sf_result check_lengths(const stack_writer *self, const sf_span *spans,
                               const sf_column *column, sf_error *error)
{
    for (size_t i = 0; i < self->count; i++) {
        const sf_slot *slot = self->slots[i];
        uint32_t length = spans[slot->field].length;
        if (SF_UNLIKELY(length != width_of(slot)))
            return sf_fail(error, SF_DATA,
                           "stack '%s': a record has %" PRIu32
                           " values in slot '%s', and not one: %s",
                           column->name, length, slot->name,
                           length ? "leave it out, or use pad" : "give the slot a \"default\"");
    }
    return SF_OK;
}

static size_t find_runs(const stack_writer *self, const char *record, const sf_span *spans,
                        run *runs)
{
    size_t count = 0;
    for (size_t i = 0; i < self->count; i++) {
        sf_span span = spans[self->slots[i]->field];
        run next = {(uint32_t)(span.at - record), span.length, span.value_bytes};
        run *last = count ? &runs[count - 1] : NULL;
        if (last && last->value_bytes == next.value_bytes &&
            last->at + last->length * last->value_bytes == next.at)
            last->length += next.length;
        else
            runs[count++] = next;
    }
    return count;
}

static bool has_fixed_places(const stack_writer *self, const sf_block *layout)
{
    bool is_fixed = true;
    for (uint32_t field = 0; field < self->fields; field++)
        is_fixed &= sf_block_codes(layout)[field] >= 0;
    return is_fixed;
}

SF_TARGET_CLONES static sf_result fill(const sf_column_writer *writer, sf_pack_task *task,
                                       const sf_column *column, char *data, sf_error *error)
{
    const stack_writer *self = SF_CONTAINER_OF(writer, const stack_writer, writer);
    SF_TRY(sf_pack_task_locate(task, error));
    sf_span *spans =
        sf_pack_task_scratch(task, self->fields * sizeof *spans + self->count * sizeof(run));
    if (!spans)
        return sf_fail_memory(error);
    run *runs = (run *)(spans + self->fields);
    const sf_block *layout = task->selection.blocks->layout;
    const char *const *records = task->records.at;
    const size_t rows = task->selection.count, out = sf_column_value_bytes(column);
    const uint32_t type = column->type;
    const bool is_fixed = has_fixed_places(self, layout);
    char *to = data + column->values_at;
    size_t run_count = 0, reach = 0;
    uint64_t bits = 0;
    for (size_t row = 0; row < rows; row++) {
        if (!row || !is_fixed) {
            sf_record_spans(layout, records[row], self->fields, spans);
            SF_TRY(check_lengths(self, spans, column, error));
            run_count = find_runs(self, records[row], spans, runs);
            sf_span last = spans[self->fields - 1];
            reach = (size_t)(last.at - records[row]) + (size_t)last.length * last.value_bytes;
        }
        sf_prefetch(records[sf_min(row + PREFETCH_AHEAD, rows - 1)], reach);
        for (const run *each = runs; each < runs + run_count; to += each++->length * out)
            bits |= sf_gathered_write(
                (sf_span){records[row] + each->at, each->length, each->value_bytes}, type, to);
    }
    return sf_gathered_check_narrow(column, bits, error);
}

static sf_result compile(const sf_column_writer *writer, sf_compiler *compiler, sf_error *error)
{
    const stack_writer *self = SF_CONTAINER_OF(writer, const stack_writer, writer);
    const sf_column *column = &compiler->columns.at[writer->first_column];
    for (uint32_t i = 0, at = 0; i < self->count; at += width_of(self->slots[i++])) {
        uint32_t field = self->slots[i]->field;
        sf_expression of = sf_compiler_field(compiler, field);
        if (of.source.length != (int32_t)width_of(self->slots[i]))
            return sf_compiler_refuse("a stack of lists that do not all have one value", error);
        if (column->type == SF_INT32)
            SF_TRY(
                sf_gathered_check_narrow(column, sf_block_largest(compiler->layout)[field], error));
        sf_output *made = &sf_compiler_add_output(compiler, writer->first_column, of)->output;
        made->row_width = (uint32_t)column->shape[1];
        made->row_at = at;
    }
    return SF_OK;
}

sf_result sf_columns_add_stack(sf_columns *columns, const sf_schema *schema, const sf_slot *model,
                               const sf_slot *const *slots, size_t count, bool int32_ids,
                               sf_error *error)
{
    if (!columns->is_stacked && !(columns->is_stacked = calloc(schema->field_count, sizeof(bool))))
        return sf_fail_memory(error);
    stack_writer *self = malloc(sizeof *self + count * sizeof(sf_slot *));
    if (!self)
        return sf_fail_memory(error);
    *self = (stack_writer){{.measure = measure, .fill = fill, .compile = compile, .free = free},
                           .count = count};
    for (size_t i = 0; i < count; i++) {
        self->slots[i] = slots[i];
        self->fields = (uint32_t)sf_max(self->fields, slots[i]->field + 1);
        columns->is_stacked[slots[i]->field] = true;
    }
    SF_TRY(sf_columns_add(columns, &self->writer, error));
    sf_type id_type = int32_ids ? SF_INT32 : SF_INT64;
    sf_column *column =
        sf_columns_declare(columns, model->name, model->kind == SF_IDS ? id_type : SF_FLOAT32);
    if (!column)
        return sf_fail_memory(error);
    column->shape[column->rank++] = model->width;
    return SF_OK;
}
