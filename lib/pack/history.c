#include "pack/history.h"

#include <stdlib.h>

#include "base/vector_types.h"
#include "pack/compiler.h"

enum {
    PREFETCH_ROWS = 32,
    PREFETCH_DISTANCE = 6, /* runs */
};

typedef struct {
    uint32_t first, count;
} event_run;

typedef struct {
    sf_selector selector;
    const sf_history *history;
    sf_event_choice choice;
    uint8_t split;
    uint32_t runs;
} run_finder;

/* Each row's number turns into its run in place. */
static bool find_earlier(const run_finder *self, const sf_selection *selection, sf_array *array)
{
    _Static_assert(sizeof(event_run) == sizeof(uint64_t), "a run replaces a number");
    if (!sf_array_shape(array, selection->count, 1, sizeof(event_run)))
        return false;
    uint64_t *rows = sf_array_ids(array);
    const sf_event_places *all = self->history->places.at;
    uint32_t count = selection->count, last = self->history->spec->last;
    sf_selection_numbers(selection, rows);
    for (uint32_t row = 0; row < count; row++) {
        __builtin_prefetch(&all[rows[sf_min(row + PREFETCH_ROWS, count - 1)]]);
        sf_event_places places = all[rows[row]];
        uint32_t length = (uint32_t)sf_min(places.end - places.user_start, last);
        memcpy(&rows[row], &(event_run){places.end - length, length}, sizeof *rows);
    }
    return true;
}

/* Events of other splits may lie between, so a sequence may be several runs. */
static bool find_sequences(const run_finder *self, sf_pack_task *task, sf_array *array)
{
    const sf_selection *selection = &task->selection;
    if (!sf_array_start_lists(array, selection->count, sizeof(event_run)))
        return false;
    for (uint32_t row = 0; row < selection->count; row++) {
        uint64_t record = sf_selection_number(selection, row);
        uint32_t count = sf_history_sequence(self->history, record, self->split, NULL), made = 0;
        uint64_t *places = sf_pack_task_scratch(task, count * sizeof *places);
        event_run *runs = sf_array_open_row(array, count);
        if (!places || !runs)
            return false;
        sf_history_sequence(self->history, record, self->split, places + count);
        places += self->choice == SF_TARGETS;
        for (uint32_t i = 0; i + 1 < count; i++) {
            if (!i || places[i] != places[i - 1] + 1)
                runs[made++] = (event_run){(uint32_t)places[i], 0};
            runs[made - 1].count++;
        }
        sf_array_close_row(array, made);
    }
    return true;
}

static sf_result find_runs(const sf_selector *selector, sf_pack_task *task, sf_error *error)
{
    const run_finder *self = SF_CONTAINER_OF(selector, const run_finder, selector);
    sf_array *array = &task->gathered.fields.at[self->runs];
    task->size_varies = true;
    bool is_found = self->choice == SF_EARLIER_EVENTS ? find_earlier(self, &task->selection, array)
                                                      : find_sequences(self, task, array);
    return is_found ? SF_OK : sf_fail_memory(error);
}

static sf_result compile_runs(const sf_selector *selector, sf_compiler *compiler, sf_error *error)
{
    const run_finder *self = SF_CONTAINER_OF(selector, const run_finder, selector);
    if (self->choice != SF_EARLIER_EVENTS)
        return sf_compiler_refuse("sequences", error);
    compiler->arrays[self->runs] = (sf_expression){
        .source = {.kind = SF_FROM_EVENTS,
                   .length = SF_VARIES,
                   .last = self->history->spec->last,
                   .places_at = sf_compiler_add_region(compiler, &self->history->places)}};
    return SF_OK;
}

sf_result sf_columns_add_event_runs(sf_columns *columns, const sf_history *history,
                                    sf_event_choice choice, uint8_t split, uint32_t *runs,
                                    sf_error *error)
{
    run_finder *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *runs = sf_columns_add_array(columns);
    *self = (run_finder){
        {.apply = find_runs, .compile = compile_runs, .free = free}, history, choice, split, *runs};
    return sf_columns_add_selector(columns, &self->selector, error);
}

/* ---- Values ---- */

typedef struct {
    sf_selector selector;
    const sf_history_column *column;
    uint32_t runs, values;
} value_gatherer;

/* In whole vectors: both sides have slack. */
SF_TARGET_CLONES static void copy_runs(const sf_history_column *column, const event_run *runs,
                                       size_t count, size_t out_bytes, char *to)
{
    const char *values = column->values.at;
    size_t event_bytes = (size_t)column->width * column->value_bytes;
    bool widens = out_bytes != column->value_bytes;
    for (size_t i = 0; i < count; i++) {
        event_run coming = runs[sf_min(i + PREFETCH_DISTANCE, count - 1)];
        const char *ahead = values + coming.first * event_bytes,
                   *from = values + runs[i].first * event_bytes;
        for (size_t at = 0; at < sf_min(coming.count * event_bytes, 512) + SF_CACHE_LINE;
             at += SF_CACHE_LINE)
            __builtin_prefetch(ahead + at);
        size_t bytes = runs[i].count * event_bytes;
        for (size_t at = 0; widens && at < bytes; at += sizeof(sf_u32x4))
            *(sf_u64x4 *)(to + 2 * at) = SF_WIDEN(*(const sf_u32x4 *)(from + at));
        for (size_t at = 0; !widens && at < bytes; at += sizeof(sf_u32x8))
            *(sf_u32x8 *)(to + at) = *(const sf_u32x8 *)(from + at);
        to += bytes << widens;
    }
}

static sf_result gather_values(const sf_selector *selector, sf_pack_task *task, sf_error *error)
{
    const value_gatherer *self = SF_CONTAINER_OF(selector, const value_gatherer, selector);
    const sf_array *found = &task->gathered.fields.at[self->runs];
    const event_run *runs = (const event_run *)found->values.at;
    sf_array *array = &task->gathered.fields.at[self->values];
    if (!sf_array_start_lists(array, found->rows,
                              self->column->has_ids ? sizeof(uint64_t) : sizeof(float)))
        return sf_fail_memory(error);
    for (size_t row = 0, i = 0; row < found->rows; row++) {
        size_t events = 0;
        for (size_t end = sf_array_start(found, row + 1); i < end; i++)
            events += runs[i].count;
        if (!sf_array_open_row(array, events * self->column->width))
            return sf_fail_memory(error);
        sf_array_close_row(array, events * self->column->width);
    }
    copy_runs(self->column, runs, sf_array_count(found), array->value_bytes, array->values.at);
    return SF_OK;
}

/* For rows of one run each. */
static sf_result view_values(const sf_selector *selector, sf_pack_task *task, sf_error *error)
{
    const value_gatherer *self = SF_CONTAINER_OF(selector, const value_gatherer, selector);
    const sf_history_column *column = self->column;
    const sf_array *found = &task->gathered.fields.at[self->runs];
    const event_run *runs = (const event_run *)found->values.at;
    sf_array *view = &task->gathered.fields.at[self->values];
    if (!sf_array_start_lists(view, found->rows, column->value_bytes) ||
        !sf_vec_reserve(&view->values, found->rows * sizeof(char *)))
        return sf_fail_memory(error);
    size_t event_bytes = (size_t)column->width * column->value_bytes;
    uint64_t total = 0;
    for (size_t row = 0; row < found->rows; row++) {
        ((const char **)view->values.at)[row] =
            (const char *)column->values.at + runs[row].first * event_bytes;
        total += (uint64_t)runs[row].count * column->width;
        view->offsets.at[row + 1] = (uint32_t)total;
    }
    view->rows = found->rows;
    view->offsets.count = found->rows + 1;
    view->is_view = true;
    return total <= UINT32_MAX
               ? SF_OK
               : sf_fail(error, SF_LIMIT, "a batch's histories have 2^32 values: lower batch_size");
}

static sf_result compile_values(const sf_selector *selector, sf_compiler *compiler, sf_error *error)
{
    const value_gatherer *self = SF_CONTAINER_OF(selector, const value_gatherer, selector);
    const sf_history_column *column = self->column;
    sf_expression *made = &compiler->arrays[self->values];
    *made = compiler->arrays[self->runs];
    made->source.value_bytes = column->value_bytes;
    made->source.event_width = column->width;
    made->source.values_at = sf_compiler_add_region(compiler, &column->values);
    return SF_OK;
}

sf_result sf_columns_add_event_values(sf_columns *columns, const sf_history_column *column,
                                      uint32_t runs, bool as_view, uint32_t *values,
                                      sf_error *error)
{
    value_gatherer *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *values = sf_columns_add_array(columns);
    *self = (value_gatherer){
        {.apply = as_view ? view_values : gather_values, .compile = compile_values, .free = free},
        column,
        runs,
        *values};
    return sf_columns_add_selector(columns, &self->selector, error);
}
