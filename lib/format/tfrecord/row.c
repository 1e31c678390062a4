#include "format/tfrecord/row.h"

#include <float.h>
#include <stdlib.h>

#include "base/text.h"
#include "format/tfrecord/canonical.h"
#include "format/tfrecord/record.h"

#define LENGTHS ".lengths"

typedef enum {
    ADDED,
    MALFORMED,
    OTHER_TYPE, /* than the column has so far in the cell batch */
    IN_BOTH,    /* the context and the feature lists */
} outcome;

typedef enum {
    CONTEXT,
    FEATURE_LIST,
    STEP_LENGTHS, /* of another column's feature list */
} cell_origin;

/* A parser's state is one of these for each input column, and then one for a record's start. */
typedef struct column_state {
    sf_entry_pattern pattern;
    struct column_state *next; /* the column that came after this one last time */
    sf_cell_batch_column *column;
    cell_origin origin; /* of its cells in this row, if it has any */
    uint32_t lengths;   /* the input column NAME.lengths, or SF_NOWHERE */
} column_state;

typedef struct {
    sf_cell_batch *batch;
    size_t row;
    column_state *states;  /* by input column */
    column_state *last;    /* that the fast path added to */
    uint32_t input_column; /* the last of the general path */
    uint64_t unknown;      /* features that no slot reads */
} row_decoder;

/* ---- Columns ---- */

sf_result sf_tfrecord_add_column(sf_mapping *mapping, const char *name, uint32_t *column,
                                 sf_error *error)
{
    if (sf_ends_with(name, LENGTHS)) {
        char *list = strndup(name, strlen(name) - strlen(LENGTHS));
        sf_result result =
            list ? sf_mapping_add(mapping, list, 0, column, error) : sf_fail_memory(error);
        free(list);
        SF_TRY(result);
    }
    return sf_mapping_add(mapping, name, 0, column, error);
}

bool sf_tfrecord_parser_init(sf_parser *parser)
{
    const sf_mapping *mapping = parser->spec->mapping;
    column_state *states = parser->state = calloc(mapping->input_columns.count + 1, sizeof *states);
    if (!states)
        return false;
    for (uint32_t i = 0; i <= mapping->input_columns.count; i++)
        states[i] = (column_state){
            .next = states, .column = parser->cells->columns + i, .lengths = SF_NOWHERE};
    for (uint32_t i = 0; i < mapping->input_columns.count; i++) {
        const char *name = mapping->input_columns.at[i].name;
        if (!sf_ends_with(name, LENGTHS))
            continue;
        char *list = strndup(name, strlen(name) - strlen(LENGTHS));
        if (!list)
            return false;
        uint32_t column = sf_mapping_find(mapping, list, 0);
        free(list);
        if (column != SF_NOWHERE)
            states[column].lengths = i;
    }
    return true;
}

/* ---- The fast path ---- */

/* False if the feature needs more than appending, and then nothing has changed. */
SF_ALWAYS_INLINE bool append(sf_cell_batch_column *column, size_t row, const char *text,
                             const sf_canonical_feature *feature)
{
    size_t room = (size_t)(feature->values.end - feature->values.start) + SF_VECTOR_SLACK;
    if (feature->type != column->type || column->has_gaps ||
        column->cells.count + room > column->cells.capacity)
        return false;
    size_t count = sf_canonical_decode(feature, text, column->cells.at + column->cells.count);
    column->cells.count += count;
    column->counts[row] += (uint32_t)count;
    return count;
}

SF_ALWAYS_INLINE bool add_to_context(column_state *state, size_t row, const char *text,
                                     const sf_canonical_feature *feature)
{
    if (state->column->counts[row] || !append(state->column, row, text, feature))
        return false;
    state->origin = CONTEXT;
    return true;
}

/* Records mostly give their features in the same order, so the next is predicted from the last.
 * Returns where the prediction fails. */
SF_TARGET_CLONES static const char *add_predicted(row_decoder *self, sf_line entries)
{
    column_state *last = self->last;
    const char *text = self->batch->text;
    size_t row = self->row;
    for (sf_canonical_feature feature;
         sf_entry_pattern_match(&last->next->pattern, entries, &feature) &&
         add_to_context(last->next, row, text, &feature);
         last = last->next)
        entries.start = feature.values.end;
    self->last = last;
    return entries.start;
}

/* Takes a context's entries up to the first that needs the general path. Returns where that is. */
static const char *add_canonical(row_decoder *self, sf_line entries)
{
    for (sf_canonical_feature feature;; entries.start = feature.values.end) {
        sf_line name;
        entries.start = add_predicted(self, entries);
        if (!sf_canonical_entry(entries, &name, &feature))
            return entries.start;
        uint32_t i = sf_mapping_find_token(self->batch->mapping, name.start,
                                           (size_t)(name.end - name.start));
        if (i == SF_NOWHERE) {
            self->unknown++;
            continue;
        }
        column_state *state = &self->states[i];
        if (!add_to_context(state, self->row, self->batch->text, &feature))
            return entries.start;
        if (!state->pattern.head_bytes || state->pattern.type != feature.type)
            sf_entry_pattern_init(&state->pattern, entries.start, &feature);
        self->last->next = state;
        self->last = state;
    }
}

/* ---- The general path ---- */

static bool has_values(const sf_cell_batch_column *column)
{
    for (size_t i = 0; column->has_gaps && i < column->cells.count; i++)
        if (!column->gaps.at[i])
            return true;
    return !column->has_gaps && column->cells.count;
}

/* Once a column has a gap, `gaps` has an item for each cell. A gap is also an empty token, so it
 * stays one whatever type the column turns out to have. */
static bool mark_gaps(sf_cell_batch_column *column, bool last_is_gap)
{
    if (!sf_vec_reserve(&column->gaps, column->cells.count - column->gaps.count))
        return false;
    column->has_gaps = true;
    for (size_t i = column->gaps.count; i < column->cells.count; i++) {
        sf_token token = column->cells.at[i].token;
        column->gaps.at[i] = column->type == SF_TOKENS && token.after - token.before == 1;
    }
    column->gaps.count = column->cells.count;
    if (last_is_gap)
        column->gaps.at[column->gaps.count - 1] = true;
    return true;
}

static bool has_empty_token(const sf_cell *cells, size_t count)
{
    bool found = false;
    for (size_t i = 0; i < count; i++)
        found |= cells[i].token.after - cells[i].token.before == 1;
    return found;
}

/* False if the column has values of another type. */
static bool set_type(sf_cell_batch_column *column, sf_cell_type type)
{
    if (type == column->type)
        return true;
    if (has_values(column))
        return false;
    column->type = type;
    column->exact_bits = type == SF_REALS ? FLT_MANT_DIG : 0;
    return true;
}

/* With `keeps_place`, a feature that has no values leaves a gap. */
static outcome add_values(row_decoder *self, sf_line feature, bool keeps_place)
{
    sf_cell_batch_column *column = &self->batch->columns[self->input_column];
    if (!sf_vec_reserve(&column->cells, (size_t)(feature.end - feature.start) + SF_VECTOR_SLACK)) {
        self->batch->failed = true;
        return ADDED;
    }
    sf_cell *cells = column->cells.at + column->cells.count;
    sf_cell_type type = column->type;
    size_t count;
    if (!sf_feature_decode(feature, self->batch->text, &type, cells, &count))
        return MALFORMED;
    bool has_empty = type == SF_TOKENS && has_empty_token(cells, count);
    if (has_empty && count == 1) /* an empty string alone is missing, and no list */
        count = 0;
    if (count && !set_type(column, type))
        return OTHER_TYPE;
    bool is_gap = keeps_place && !count;
    if (is_gap)
        cells[count++].token = (sf_token){0, 1};
    column->cells.count += count;
    column->counts[self->row] += (uint32_t)count;
    if (SF_UNLIKELY(count && (is_gap || has_empty || column->has_gaps)))
        self->batch->failed |= !mark_gaps(column, is_gap);
    return ADDED;
}

static void drop_cells(sf_cell_batch_column *column, size_t row)
{
    column->cells.count -= column->counts[row];
    column->gaps.count = sf_min(column->gaps.count, column->cells.count);
    column->counts[row] = 0;
}

static outcome add_length(row_decoder *self, sf_cell_batch_column *lengths, uint32_t length)
{
    if (!set_type(lengths, SF_SIGNED))
        return OTHER_TYPE;
    if (!sf_vec_reserve(&lengths->cells, 1 + SF_VECTOR_SLACK)) {
        self->batch->failed = true;
        return ADDED;
    }
    lengths->cells.at[lengths->cells.count++].whole = length;
    lengths->counts[self->row]++;
    self->batch->failed |= lengths->has_gaps && !mark_gaps(lengths, false);
    return ADDED;
}

/* The column that wants the lengths of the current feature list's steps, emptied; or NULL. */
static sf_cell_batch_column *start_lengths(row_decoder *self)
{
    uint32_t i = self->states[self->input_column].lengths;
    if (i == SF_NOWHERE)
        return NULL;
    sf_cell_batch_column *lengths = &self->batch->columns[i];
    if (lengths->counts[self->row] && self->states[i].origin != STEP_LENGTHS)
        return NULL;
    drop_cells(lengths, self->row);
    self->states[i].origin = STEP_LENGTHS;
    return lengths;
}

/* Unless its length says so, a step with no values keeps its place, or a paired list would shift.
 */
static outcome add_steps(row_decoder *self, sf_line steps)
{
    sf_cell_batch_column *column = &self->batch->columns[self->input_column];
    sf_cell_batch_column *lengths = start_lengths(self);
    outcome result = ADDED;
    while (result == ADDED) {
        uint32_t before = column->counts[self->row];
        sf_canonical_feature canonical;
        sf_line step;
        if (sf_canonical_step(steps, &canonical) &&
            append(column, self->row, self->batch->text, &canonical))
            steps.start = canonical.values.end;
        else if (sf_feature_list_next(&steps, &step))
            result = add_values(self, step, !lengths);
        else
            return steps.start ? ADDED : MALFORMED;
        if (lengths && result == ADDED)
            result = add_length(self, lengths, column->counts[self->row] - before);
    }
    return result;
}

static outcome add_feature(row_decoder *self, const sf_named_feature *feature)
{
    size_t bytes = (size_t)(feature->name.end - feature->name.start);
    self->input_column =
        bytes ? sf_mapping_find_token(self->batch->mapping, feature->name.start, bytes)
              : SF_NOWHERE;
    if (self->input_column == SF_NOWHERE) {
        self->unknown++;
        return ADDED;
    }
    sf_cell_batch_column *column = &self->batch->columns[self->input_column];
    column_state *state = &self->states[self->input_column];
    cell_origin origin = feature->is_list ? FEATURE_LIST : CONTEXT;
    if (SF_UNLIKELY(column->counts[self->row])) {
        if (state->origin != origin && state->origin != STEP_LENGTHS)
            return IN_BOTH;
        drop_cells(column, self->row); /* in a protobuf map, a key's last entry wins */
    }
    state->origin = origin;
    return feature->is_list ? add_steps(self, feature->value)
                            : add_values(self, feature->value, false);
}

/* ---- Records ---- */

static outcome add_example(row_decoder *self, sf_line data)
{
    sf_example example = {.rest = data};
    self->unknown = 0;
    self->last = &self->states[self->batch->mapping->input_columns.count];
    while (sf_example_next_map(&example)) {
        if (!example.in_lists)
            example.entries.start = add_canonical(self, example.entries);
        sf_named_feature feature;
        outcome result =
            sf_example_next_entry(&example, &feature) ? add_feature(self, &feature) : ADDED;
        if (result != ADDED)
            return result;
    }
    return example.rest.start ? ADDED : MALFORMED;
}

/* A cell batch has one type for each column, so a record with another starts the next batch. */
static void move_to_new_batch(row_decoder *self, sf_record_assembler *assembler)
{
    sf_cell_batch *batch = self->batch;
    for (size_t i = 0; i < batch->mapping->input_columns.count; i++)
        drop_cells(&batch->columns[i], self->row);
    batch->rows--;
    bool has_failed = !sf_record_assembler_finish(assembler);
    self->row = sf_record_assembler_add_row(assembler, (sf_line){0});
    batch->failed = has_failed;
}

void sf_tfrecord_add_row(sf_parser *parser, sf_line data)
{
    sf_cell_batch *batch = parser->cells;
    row_decoder self = {.batch = batch,
                        .row = sf_record_assembler_add_row(parser->assembler, (sf_line){0}),
                        .states = parser->state};
    if (!sf_tfrecord_data_is_sound(data)) {
        sf_cell_batch_reject(batch, self.row, "the record is damaged: its checksum is wrong");
        return;
    }
    *(char *)data.end = '\n'; /* the checksum could pass for more digits of the last token */
    outcome result = add_example(&self, data);
    if (result == OTHER_TYPE && self.row > 0) {
        move_to_new_batch(&self, parser->assembler);
        result = add_example(&self, data);
    }
    if (result == ADDED)
        parser->writer.stats->unknown_tokens += self.unknown;
    else if (result == MALFORMED)
        sf_cell_batch_reject(batch, self.row, "the record is not a tf.Example or SequenceExample");
    else
        sf_cell_batch_reject(batch, self.row, "feature '%s': %s",
                             batch->mapping->input_columns.at[self.input_column].name,
                             result == IN_BOTH ? "it is in both the context and the feature lists"
                                               : "its steps differ in type");
}
