#include "pack/slots.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "pack/compiler.h"
#include "pack/gathered.h"
#include "pack/lengths.h"
#include "pack/pad.h"
#include "pack/transpose.h"

#define NO_COLUMN UINT32_MAX

typedef struct {
    sf_column_writer writer;
    SF_VEC(const sf_slot *) slots; /* by column; a spanning column for each kind may follow */
    uint32_t spanning[SF_KINDS];   /* that column, or NO_COLUMN */
    bool int32_ids, omits_lengths, omits_offsets;
} slots_writer;

static const slots_writer *slots_of(const sf_column_writer *writer)
{
    return SF_CONTAINER_OF(writer, const slots_writer, writer);
}

static bool is_narrowed(const slots_writer *self, const sf_slot *slot)
{
    return self->int32_ids && slot->kind == SF_IDS && (!slot->dense || slot->pad_side);
}

/* ---- Each batch ---- */

/* For a dense slot with a -1 in its shape: finds the length that all rows must have. */
static sf_result infer_length(const sf_slot *slot, const sf_pack_task *task, uint32_t *length,
                              sf_error *error)
{
    const sf_block *layout = task->selection.blocks->layout;
    int32_t code = sf_block_codes(layout)[slot->field];
    *length = code < 0 ? slot->width : (uint32_t)code;
    for (uint32_t row = 0; code < 0 && row < task->selection.count; row++) {
        uint32_t own = sf_block_length(layout, task->records.at[row], slot->field);
        if (row && own != *length)
            return sf_fail(error, SF_DATA,
                           "slot '%s': records of %" PRIu32 " and %" PRIu32
                           " values are in one batch, so its -1 cannot be inferred; a slot with no "
                           "shape takes any length",
                           slot->name, *length, own);
        *length = own;
    }
    return SF_OK;
}

static void infer_shape(const sf_slot *slot, uint32_t length, sf_column *column)
{
    for (uint32_t axis = 0; axis < slot->rank; axis++)
        if (slot->shape[axis] == 0)
            column->shape[axis + 1] = length / slot->width;
}

static sf_result lay_out_dense(const slots_writer *self, sf_pack_task *task, sf_column *columns,
                               sf_error *error)
{
    for (size_t i = 0; i < self->slots.count; i++) {
        const sf_slot *slot = self->slots.at[i];
        uint32_t length = slot->width;
        if (!slot->dense)
            continue;
        if (slot->inferred) {
            SF_TRY(infer_length(slot, task, &length, error));
            infer_shape(slot, length, &columns[i]);
        }
        columns[i].shape[0] = task->selection.count;
        uint64_t values = (uint64_t)task->selection.count * length;
        columns[i].values_at =
            sf_pack_task_reserve(task, values * sf_column_value_bytes(&columns[i]));
    }
    return SF_OK;
}

/* Lays out the sparse slots of one kind: all values, then all lengths, then each slot's offsets. */
static void lay_out_sparse(const slots_writer *self, sf_kind kind, const uint64_t *totals,
                           sf_pack_task *task, sf_column *columns)
{
    const int32_t *codes = sf_block_codes(task->selection.blocks->layout);
    uint64_t rows = task->selection.count, values = 0, parts = 0, value_bytes = 0;
    for (size_t i = 0; i < self->slots.count; i++) {
        const sf_slot *slot = self->slots.at[i];
        if (slot->dense || slot->kind != kind)
            continue;
        int32_t code = slot->gathered ? 0 : codes[slot->field];
        uint64_t total = slot->gathered ? sf_array_count(&task->gathered.fields.at[slot->field])
                         : code < 0     ? totals[~code]
                                        : rows * (uint64_t)code;
        value_bytes = sf_column_value_bytes(&columns[i]);
        columns[i].shape[0] = (int64_t)total;
        columns[i].values_at = task->bytes + values * value_bytes;
        values += total;
        parts++;
    }
    uint64_t values_at = sf_pack_task_reserve(task, values * value_bytes);
    bool has_lengths = kind == SF_TEXT || !self->omits_lengths,
         has_offsets = kind == SF_TEXT || !self->omits_offsets;
    uint64_t lengths_at =
        has_lengths ? sf_pack_task_reserve(task, parts * rows * sizeof(int32_t)) : SF_ABSENT;
    if (self->spanning[kind] != NO_COLUMN) {
        sf_column *all = &columns[self->spanning[kind]];
        all->shape[0] = (int64_t)values;
        all->values_at = values_at;
        all->lengths_at = lengths_at;
    }
    for (size_t i = 0; i < self->slots.count; i++) {
        if (self->slots.at[i]->dense || self->slots.at[i]->kind != kind)
            continue;
        columns[i].lengths_at = lengths_at;
        lengths_at += has_lengths * rows * sizeof(int32_t);
        if (has_offsets)
            columns[i].offsets_at = sf_pack_task_reserve(task, (rows + 1) * sizeof(int64_t));
    }
}

static sf_result check_narrow(const slots_writer *self, const sf_block *layout, sf_error *error)
{
    for (size_t i = 0; self->int32_ids && i < self->slots.count; i++) {
        const sf_slot *slot = self->slots.at[i];
        if (is_narrowed(self, slot) && !slot->gathered &&
            sf_block_largest(layout)[slot->field] > INT32_MAX)
            return sf_fail(error, SF_INVALID,
                           "slot '%s' holds the id %" PRIu64 ", too large for int32", slot->name,
                           sf_block_largest(layout)[slot->field]);
    }
    return SF_OK;
}

/* Without lengths or offsets, nothing would say which record a value belongs to. */
static sf_result check_singles(const slots_writer *self, sf_pack_task *task, sf_error *error)
{
    const sf_block *layout = task->selection.blocks->layout;
    for (size_t i = 0; i < self->slots.count; i++) {
        const sf_slot *slot = self->slots.at[i];
        if (slot->dense || slot->kind == SF_TEXT)
            continue;
        int32_t code = slot->gathered ? -1 : sf_block_codes(layout)[slot->field];
        for (uint32_t row = 0; row < task->selection.count; row++) {
            uint64_t length =
                code >= 0 ? (uint32_t)code
                : slot->gathered
                    ? sf_gathered_row(&task->gathered.fields.at[slot->field], row).length
                    : sf_block_length(layout, task->records.at[row], slot->field);
            if (length != 1)
                return sf_fail(error, SF_DATA,
                               "slot '%s': a record has %" PRIu64
                               " values, and not one, so omit cannot take both lengths and offsets",
                               slot->name, length);
            if (code >= 0)
                break;
        }
    }
    return SF_OK;
}

/* Where no length varies, measuring reads no record: a resident pass costs the host nothing. */
static sf_result measure(const sf_column_writer *writer, sf_pack_task *task, sf_column *columns,
                         sf_error *error)
{
    const sf_block *layout = task->selection.blocks->layout;
    SF_TRY(check_narrow(slots_of(writer), layout, error));
    uint64_t *totals = sf_pack_task_scratch(task, layout->varying * sizeof *totals);
    if (!totals)
        return sf_fail_memory(error);
    if (layout->varying) {
        SF_TRY(sf_pack_task_locate(task, error));
        memset(totals, 0, layout->varying * sizeof *totals);
        sf_sum_lengths(layout, task->records.at, task->selection.count, totals);
    }
    if (slots_of(writer)->omits_lengths && slots_of(writer)->omits_offsets)
        SF_TRY(check_singles(slots_of(writer), task, error));
    SF_TRY(lay_out_dense(slots_of(writer), task, columns, error));
    for (sf_kind kind = 0; kind < SF_KINDS; kind++)
        lay_out_sparse(slots_of(writer), kind, totals, task, columns);
    return SF_OK;
}

static uint64_t count_values(const sf_column *column)
{
    uint64_t values = 1;
    for (uint32_t axis = 0; axis < column->rank; axis++)
        values *= (uint64_t)column->shape[axis];
    return values;
}

static void describe_copies(const sf_column_writer *writer, const sf_pack_task *task,
                            const sf_column *columns, sf_field_copy *copies)
{
    const slots_writer *self = slots_of(writer);
    const int32_t *codes = sf_block_codes(task->selection.blocks->layout);
    for (uint32_t field = 0; field < writer->copy_count; field++)
        copies[field] =
            (sf_field_copy){.code = codes[field], .offsets_at = SF_ABSENT, .lengths_at = SF_ABSENT};
    for (size_t i = 0; i < self->slots.count; i++) {
        const sf_column *column = &columns[i];
        if (self->slots.at[i]->gathered)
            continue;
        sf_field_copy *copy = &copies[self->slots.at[i]->field];
        copy->out_bytes = sf_column_value_bytes(column);
        copy->values = (uint32_t)count_values(column);
        copy->values_at = column->values_at;
        copy->offsets_at = column->offsets_at;
        copy->lengths_at = column->lengths_at;
    }
}

static sf_result fill_gathered(const slots_writer *self, const sf_pack_task *task,
                               const sf_column *columns, char *data, sf_error *error)
{
    for (size_t i = 0; i < self->slots.count; i++) {
        const sf_slot *slot = self->slots.at[i];
        const sf_array *array = slot->gathered ? &task->gathered.fields.at[slot->field] : NULL;
        if (array)
            SF_TRY(slot->pad_side ? sf_padded_fill(array, slot, &columns[i], data, error)
                                  : sf_gathered_fill(array, &columns[i], data, error));
    }
    return SF_OK;
}

static sf_result fill(const sf_column_writer *writer, sf_pack_task *task, const sf_column *columns,
                      char *data, sf_error *error)
{
    uint32_t count = writer->copy_count;
    if (!count)
        return fill_gathered(slots_of(writer), task, columns, data, error);
    SF_TRY(sf_pack_task_locate(task, error));
    const sf_block *layout = task->selection.blocks->layout;
    bool varying = layout->varying && task->selection.count;
    size_t matrix_bytes =
        varying ? (size_t)count * SF_TILE_PITCH * sf_matrix_length_bytes(layout, count) : 0;
    char *matrix = sf_pack_task_scratch(
        task, matrix_bytes + count * (sizeof(sf_field_copy) + sizeof(uint32_t)));
    if (!matrix)
        return sf_fail_memory(error);
    sf_field_copy *copies = (sf_field_copy *)(matrix + matrix_bytes);
    uint32_t *written = memset(copies + count, 0, count * sizeof *written);
    describe_copies(writer, task, columns, copies);
    const sf_transposition work = {.layout = layout,
                                   .records = task->records.at,
                                   .count = task->selection.count,
                                   .copies = copies,
                                   .copy_count = count,
                                   .written = written,
                                   .matrix = matrix,
                                   .data = data};
    if (varying)
        sf_transpose_varying(&work);
    else
        sf_transpose_fixed(&work);
    return fill_gathered(slots_of(writer), task, columns, data, error);
}

/* By kind of array, so that most ranges follow the one before. */
static sf_result fill_rest(const sf_column_writer *writer, sf_pack_task *task,
                           const sf_column *columns, char *data, sf_error *error)
{
    const slots_writer *self = slots_of(writer);
    uint64_t rows = task->selection.count;
    for (size_t array = 0; array < 3; array++) {
        for (size_t i = 0; i < self->slots.count; i++) {
            const sf_column *column = &columns[i];
            const sf_byte_range ranges[] = {
                {column->values_at, count_values(column) * sf_column_value_bytes(column)},
                {column->lengths_at, rows * sizeof(int32_t)},
                {column->offsets_at, (rows + 1) * sizeof(int64_t)}};
            if (self->slots.at[i]->gathered && ranges[array].at != SF_ABSENT &&
                !sf_pack_task_add_host_range(task, ranges[array].at, ranges[array].bytes))
                return sf_fail_memory(error);
        }
    }
    return fill_gathered(self, task, columns, data, error);
}

/* ---- Once for a reader ---- */

static sf_result compile_slot(const slots_writer *self, uint32_t nth, sf_compiler *compiler,
                              sf_error *error)
{
    const sf_slot *slot = self->slots.at[nth];
    uint32_t column = self->writer.first_column + nth;
    sf_expression of =
        slot->gathered ? compiler->arrays[slot->field] : sf_compiler_field(compiler, slot->field);
    sf_device_output *made = sf_compiler_add_output(compiler, column, of);
    sf_output *output = &made->output;
    output->is_list = !slot->dense;
    output->has_lengths = !slot->dense && (slot->kind == SF_TEXT || !self->omits_lengths);
    output->has_offsets = !slot->dense && (slot->kind == SF_TEXT || !self->omits_offsets);
    if (slot->pad_side) {
        made->form = slot->is_mask ? SF_MASK : SF_PADDED;
        made->pads_left = slot->pad_side == SF_PAD_LEFT;
        made->place_width = slot->place_width;
    }
    if (slot->dense && !slot->inferred)
        output->width = (int32_t)slot->width;
    if (slot->inferred && output->width == SF_VARIES)
        return sf_compiler_refuse("a shape whose -1 differs between records", error);
    if (slot->inferred)
        infer_shape(slot, (uint32_t)output->width, &compiler->columns.at[column]);
    if (output->is_list && !output->has_lengths && !output->has_offsets && output->width != 1)
        return sf_compiler_refuse("lists of other than one value without lengths or offsets",
                                  error);
    /* Only a look at each batch would tell whether other ids fit. */
    bool is_own = of.source.kind == SF_FROM_FIELD && !of.lookup.kind;
    if (!is_narrowed(self, slot) || slot->is_mask)
        return SF_OK;
    return is_own ? sf_gathered_check_narrow(&compiler->columns.at[column],
                                             sf_block_largest(compiler->layout)[of.source.field],
                                             error)
                  : sf_compiler_refuse("int32_ids of joins, histories or negatives", error);
}

/* The dense slots, and then the sparse ones of each kind. */
static sf_result compile(const sf_column_writer *writer, sf_compiler *compiler, sf_error *error)
{
    const slots_writer *self = slots_of(writer);
    for (int kind = -1; kind < SF_KINDS; kind++)
        for (uint32_t i = 0; i < self->slots.count; i++)
            if ((self->slots.at[i]->dense ? -1 : (int)self->slots.at[i]->kind) == kind)
                SF_TRY(compile_slot(self, i, compiler, error));
    return SF_OK;
}

bool sf_slot_choice_covers(const sf_slot_choice *choice, const char *name)
{
    bool is_listed = false;
    for (size_t i = 0; i < choice->part_count; i++) {
        size_t bytes = strlen(choice->parts[i]);
        is_listed |=
            strncmp(name, choice->parts[i], bytes) == 0 && (!name[bytes] || name[bytes] == '.');
    }
    return is_listed == choice->is_only_parts;
}

static bool has_name(const sf_slot_choice *choice, const char *start, char next)
{
    size_t bytes = strlen(start);
    bool is_named = !choice->name_count;
    for (size_t i = 0; !is_named && i < choice->name_count; i++)
        is_named = strncmp(choice->names[i], start, bytes) == 0 && choice->names[i][bytes] == next;
    return is_named && sf_slot_choice_covers(choice, start);
}

bool sf_slot_choice_has(const sf_slot_choice *choice, const char *name)
{
    return has_name(choice, name, '\0');
}

bool sf_slot_choice_has_below(const sf_slot_choice *choice, const char *name)
{
    return has_name(choice, name, '.');
}

static void free_writer(void *writer)
{
    slots_writer *self = writer;
    free(self->slots.at);
    free(self);
}

/* A padded list takes the place of the slot of its name. */
static const sf_slot *find_slot(const sf_columns *columns, const sf_schema *schema,
                                const char *name)
{
    const sf_slot *gathered = sf_columns_find_gathered(columns, name);
    return gathered ? gathered : sf_schema_find(schema, name);
}

typedef struct {
    slots_writer *writer;
    const sf_columns *columns;
    const sf_schema *schema;
    const sf_slot_choice *choice;
    bool *is_chosen; /* by field, and then by gathered slot */
} chooser;

static bool *mark_of(const chooser *self, const sf_slot *slot)
{
    return &self->is_chosen[slot->gathered ? self->schema->field_count +
                                                 (size_t)(slot - self->columns->gathered.at)
                                           : slot->field];
}

static sf_result choose_slot(const chooser *self, const sf_slot *slot, sf_error *error)
{
    sf_column_writer *writer = &self->writer->writer;
    if (!sf_slot_is_served(slot) || *mark_of(self, slot))
        return sf_fail(error, SF_INVALID, "slot '%s' %s", slot->name,
                       sf_slot_is_served(slot) ? "is asked for twice" : "has \"used\": false");
    *mark_of(self, slot) = true;
    if (slot->gathered)
        writer->fill_rest = fill_rest;
    else
        writer->copy_count = (uint32_t)sf_max(writer->copy_count, slot->field + 1);
    return sf_vec_push(&self->writer->slots, slot) ? SF_OK : sf_fail_memory(error);
}

static bool comes_unasked(const sf_columns *columns, const sf_slot *slot)
{
    return sf_slot_is_served(slot) &&
           (slot->gathered || !columns->is_stacked || !columns->is_stacked[slot->field]);
}

/* A mask comes with its list, whether or not it is named. */
static sf_result choose_slots(const chooser *self, sf_error *error)
{
    const sf_slot_choice *choice = self->choice;
    const sf_schema *schema = self->schema;
    for (size_t i = 0; i < (choice->name_count ? choice->name_count : schema->slots.count); i++) {
        const char *name = choice->name_count ? choice->names[i] : schema->slots.at[i].name;
        const sf_slot *slot = find_slot(self->columns, schema, name);
        if (!sf_slot_choice_covers(choice, name))
            continue;
        if (!slot)
            return sf_fail(error, SF_NOT_FOUND, "there is no slot '%s'", name);
        if (choice->name_count || comes_unasked(self->columns, slot))
            SF_TRY(choose_slot(self, slot, error));
    }
    for (size_t i = 0; i < self->columns->gathered.count; i++) {
        const sf_slot *slot = &self->columns->gathered.at[i];
        if ((!choice->name_count || slot->is_mask) && !*mark_of(self, slot))
            SF_TRY(choose_slot(self, slot, error));
    }
    return SF_OK;
}

static sf_result declare_slot(sf_columns *columns, const sf_slot *slot, bool narrow,
                              sf_error *error)
{
    static const sf_type types[SF_KINDS] = {SF_INT64, SF_FLOAT32, SF_BYTE};
    sf_column *column = sf_columns_declare(columns, slot->name,
                                           slot->is_mask ? SF_BOOL
                                           : narrow      ? SF_INT32
                                                         : types[slot->kind]);
    if (!column)
        return sf_fail_memory(error);
    for (uint32_t i = 0; i < slot->rank; i++)
        column->shape[column->rank++] = slot->shape[i];
    return SF_OK;
}

static sf_result declare_spanning(slots_writer *self, sf_columns *columns, sf_kind kind,
                                  const char *name, sf_error *error)
{
    uint32_t first = self->writer.first_column, index = (uint32_t)columns->table.count;
    uint32_t parts = 0, type = 0;
    for (size_t i = 0; i < self->slots.count; i++) {
        if (!self->slots.at[i]->dense && self->slots.at[i]->kind == kind) {
            columns->table.at[first + i].part_of = (int32_t)index;
            type = columns->table.at[first + i].type;
            parts++;
        }
    }
    if (parts == 0)
        return SF_OK;
    sf_column *all = sf_columns_declare(columns, name, type);
    if (!all)
        return sf_fail_memory(error);
    all->parts = parts;
    self->spanning[kind] = index - first;
    return SF_OK;
}

sf_result sf_columns_add_slots(sf_columns *columns, const sf_schema *schema, const sf_block *layout,
                               const sf_slot_choice *choice, sf_error *error)
{
    slots_writer *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (slots_writer){.writer = {.measure = measure,
                                      .fill = fill,
                                      .compile = compile,
                                      .fill_device = describe_copies,
                                      .free = free_writer},
                           .spanning = {NO_COLUMN, NO_COLUMN, NO_COLUMN},
                           .int32_ids = choice->int32_ids,
                           .omits_lengths = choice->omits_lengths,
                           .omits_offsets = choice->omits_offsets};
    SF_TRY(sf_columns_add(columns, &self->writer, error));

    bool *is_chosen = calloc(schema->field_count + columns->gathered.count, sizeof *is_chosen);
    sf_result result =
        is_chosen ? choose_slots(&(chooser){self, columns, schema, choice, is_chosen}, error)
                  : sf_fail_memory(error);
    free(is_chosen);
    SF_TRY(result);
    if (layout)
        SF_TRY(check_narrow(self, layout, error));
    for (size_t i = 0; i < self->slots.count; i++)
        SF_TRY(
            declare_slot(columns, self->slots.at[i], is_narrowed(self, self->slots.at[i]), error));
    SF_TRY(declare_spanning(self, columns, SF_IDS, SF_ALL_IDS, error));
    return declare_spanning(self, columns, SF_FLOATS, SF_ALL_FLOATS, error);
}
