#include "pack/fit.h"

#include <stdlib.h>

#include "feature/rewrite.h"
#include "pack/gather.h"

typedef struct {
    sf_selector selector;
    const sf_schema *schema;
    const sf_fit_applier *applier;
} fit_selector;

typedef struct {
    sf_arrays arrays;
    sf_builder *builder;
    sf_bytes block;
    sf_blocks blocks;
} fit_state;

static void release_state(void *payload)
{
    fit_state *state = payload;
    sf_arrays_free(&state->arrays);
    sf_builder_free(state->builder);
    free(state->block.at);
    sf_blocks_free(&state->blocks);
}

static fit_state *state_of(const fit_selector *self, sf_pack_task *task)
{
    fit_state *state = sf_pack_task_state(task, self);
    if (!state && (state = sf_pack_task_add_state(task, self, sizeof *state, release_state)))
        *state = (fit_state){.arrays = sf_arrays_of(task->growth_hook),
                             .builder = sf_builder_new(self->schema, task->growth_hook),
                             .block.growth_hook = task->growth_hook};
    return state && state->builder ? state : NULL;
}

/* NULL if memory ran out. */
static sf_block *room_for_block(fit_state *state, size_t bytes)
{
    if (!sf_vec_reserve(&state->block, bytes + SF_CACHE_LINE))
        return NULL;
    return (sf_block *)(state->block.at + -(uintptr_t)state->block.at % SF_CACHE_LINE);
}

static bool keep_numbers(const sf_selection *selection, sf_bytes *appendix)
{
    if (!sf_vec_reserve(appendix, selection->count * sizeof(uint64_t)))
        return false;
    for (uint32_t row = 0; row < selection->count; row++, appendix->count += sizeof(uint64_t))
        memcpy(appendix->at + appendix->count, &(uint64_t){sf_selection_number(selection, row)},
               sizeof(uint64_t));
    return true;
}

static sf_result apply(const sf_selector *selector, sf_pack_task *task, sf_error *error)
{
    const fit_selector *self = SF_CONTAINER_OF(selector, const fit_selector, selector);
    sf_selection selection = task->selection;
    fit_state *state = state_of(self, task);
    size_t bytes;
    if (!selection.count)
        return SF_OK;
    SF_TRY(sf_gather_bytes(task, &bytes, error));
    sf_block *block = state ? room_for_block(state, bytes) : NULL;
    if (!block ||
        (selection.is_numbered && !keep_numbers(&selection, sf_builder_appendix(state->builder))))
        return sf_fail_memory(error);
    sf_gather(task, block);
    SF_TRY(sf_block_finish(block, (sf_record_choice){0}, self->applier, NULL, &state->arrays,
                           state->builder, error));
    SF_TRY(sf_builder_measure(state->builder, &bytes, error));
    sf_builder_seal(state->builder, block = room_for_block(state, bytes));
    if (!block)
        return sf_fail_memory(error);
    sf_blocks_free(&state->blocks);
    SF_TRY(sf_blocks_init(&state->blocks, &(const sf_block *){block}, 1, error));
    selection.blocks = &state->blocks;
    selection.list = NULL;
    selection.order = sf_order_make(0, selection.count, false, 0, 0);
    selection.first = 0;
    sf_pack_task_select(task, selection);
    return SF_OK;
}

sf_result sf_columns_add_fit(sf_columns *columns, const sf_schema *schema,
                             const sf_fit_applier *applier, sf_error *error)
{
    fit_selector *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (fit_selector){{.apply = apply, .free = free}, schema, applier};
    return sf_columns_add_selector(columns, &self->selector, error);
}
