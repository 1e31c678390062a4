#include "pack/mix.h"

#include <stdlib.h>

#include "pack/gather.h"

typedef struct {
    sf_selector selector;
    sf_mix_spec spec;
    uint32_t array;
    sf_mix_input inputs[];
} mixer;

typedef struct {
    sf_pack_task run;
    sf_builder *builder;
    sf_bytes memory;               /* of the runs' blocks */
    SF_VEC(const sf_block *) made; /* in it */
    sf_blocks blocks;
} mix_state;

static void release_state(void *payload)
{
    mix_state *state = payload;
    sf_pack_task_free(&state->run);
    sf_builder_free(state->builder);
    free(state->memory.at);
    free(state->made.at);
    sf_blocks_free(&state->blocks);
}

static mix_state *state_of(const mixer *self, sf_pack_task *task)
{
    mix_state *state = sf_pack_task_state(task, self);
    if (!state && (state = sf_pack_task_add_state(task, self, sizeof *state, release_state))) {
        sf_pack_task_init(&state->run, task->growth_hook);
        state->builder = sf_builder_new(self->spec.schema, task->growth_hook);
        state->memory.growth_hook = state->made.growth_hook = task->growth_hook;
    }
    return state && state->builder ? state : NULL;
}

/* For a source whose hidden slots, or order of slots, are not the mixture's. */
static sf_result rearrange(const mixer *self, const uint32_t *fields, mix_state *state,
                           size_t *bytes, sf_error *error)
{
    sf_pack_task *run = &state->run;
    const sf_schema *schema = self->spec.schema;
    const sf_block *layout = run->selection.blocks->layout;
    SF_TRY(sf_pack_task_locate(run, error));
    sf_span *to =
        sf_pack_task_scratch(run, (schema->field_count + sf_block_fields(layout)) * sizeof *to);
    if (!to)
        return sf_fail_memory(error);
    sf_span *from = to + schema->field_count;
    for (uint32_t row = 0; row < run->selection.count; row++) {
        sf_record_spans(layout, run->records.at[row], sf_block_fields(layout), from);
        for (uint32_t field = 0; field < schema->field_count; field++)
            to[field] =
                fields[field] == SF_NO_FIELD ? (sf_span){from->at, 0, 1} : from[fields[field]];
        size_t values = sf_spans_total(to, schema->field_count);
        sf_reservation reserved;
        if (!sf_builder_reserve(state->builder, 1, values, values, &reserved))
            return sf_fail_memory(error);
        sf_spans_copy(to, schema->fields, &reserved);
        sf_builder_commit(state->builder, 1);
    }
    return sf_builder_measure(state->builder, bytes, error);
}

/* Appends the run's block to the state's memory. */
static sf_result copy_run(const mixer *self, const sf_mix_run *chosen, mix_state *state,
                          sf_error *error)
{
    const sf_mix_input *input = &self->inputs[chosen->source];
    sf_pack_task *run = &state->run;
    size_t bytes, numbers = self->spec.is_numbered ? chosen->selection.count : 0;
    run->selection = chosen->selection;
    SF_TRY(sf_columns_select(&input->selectors, run, error));
    SF_TRY(input->fields ? rearrange(self, input->fields, state, &bytes, error)
                         : sf_gather_bytes(run, &bytes, error));
    bytes = sf_round_up(bytes + numbers * sizeof(uint64_t), SF_CACHE_LINE);
    if (bytes > UINT32_MAX || !sf_vec_reserve(&state->memory, bytes))
        return sf_fail_memory(error);
    sf_block *block = (sf_block *)(state->memory.at + state->memory.count);
    if (input->fields)
        sf_builder_seal(state->builder, block);
    else
        sf_gather(run, block);
    block->bytes = (uint32_t)bytes;
    uint64_t *first_number = (uint64_t *)((char *)block + bytes) - numbers;
    for (uint32_t row = 0; row < numbers; row++)
        first_number[row] = sf_selection_number(&run->selection, row);
    state->memory.count += bytes;
    return SF_OK;
}

static sf_result index_blocks(const mixer *self, mix_state *state, sf_error *error)
{
    sf_blocks_free(&state->blocks);
    state->made.count = 0;
    for (size_t at = 0; at < state->memory.count;
         at += state->made.at[state->made.count - 1]->bytes)
        if (!sf_vec_push(&state->made, (const sf_block *)(state->memory.at + at)))
            return sf_fail_memory(error);
    return state->made.count
               ? sf_blocks_init(&state->blocks, state->made.at, state->made.count, error)
               : sf_blocks_init_empty(&state->blocks, self->spec.schema, error);
}

static sf_result apply(const sf_selector *selector, sf_pack_task *task, sf_error *error)
{
    const mixer *self = SF_CONTAINER_OF(selector, const mixer, selector);
    const sf_mix_pattern *pattern = self->spec.pattern;
    sf_selection selection = task->selection;
    const sf_mix_runs *all = selection.pin;
    sf_array *sources = &task->gathered.fields.at[self->array];
    mix_state *state = state_of(self, task);
    if (!state || !sf_array_shape(sources, selection.count, 1, sizeof(uint64_t)) ||
        !sf_vec_reserve(&task->cursor_buffer, (selection.count + 1) * sizeof(uint64_t)))
        return sf_fail_memory(error);

    uint64_t next[SF_MAX_MIX_SOURCES] = {0}; /* by source: its next record among the blocks */
    state->memory.count = 0;
    for (size_t i = 0; i < all->runs.count; i++) {
        const sf_mix_run *run = &all->runs.at[i];
        SF_TRY(copy_run(self, run, state, error));
        for (size_t later = run->source + 1; later < pattern->count; later++)
            next[later] += run->selection.count;
    }
    SF_TRY(index_blocks(self, state, error));

    uint64_t *rows = (uint64_t *)task->cursor_buffer.at;
    for (uint32_t row = 0, place = all->place; row < selection.count; row++) {
        rows[row] = next[sf_array_ids(sources)[row] = pattern->sources[place]]++;
        place = place + 1 < pattern->period ? place + 1 : 0;
    }
    selection.blocks = &state->blocks;
    selection.list = rows;
    selection.is_numbered = self->spec.is_numbered;
    task->size_varies = true;
    sf_pack_task_select(task, selection);
    return SF_OK;
}

void sf_mix_input_free(sf_mix_input *input)
{
    sf_columns_free(&input->selectors);
    free(input->fields);
    input->fields = NULL;
}

static void free_mixer(void *selector)
{
    mixer *self = selector;
    for (size_t i = 0; i < self->spec.pattern->count; i++)
        sf_mix_input_free(&self->inputs[i]);
    free(self);
}

sf_result sf_columns_add_mix(sf_columns *columns, sf_mix_spec spec, sf_mix_input *inputs,
                             uint32_t *sources, sf_error *error)
{
    size_t bytes = spec.pattern->count * sizeof *inputs;
    mixer *self = malloc(sizeof *self + bytes);
    if (!self)
        return sf_fail_memory(error);
    *sources = sf_columns_add_array(columns);
    *self = (mixer){{.apply = apply, .free = free_mixer}, spec, *sources};
    memcpy(self->inputs, inputs, bytes);
    memset(inputs, 0, bytes);
    return sf_columns_add_selector(columns, &self->selector, error);
}
