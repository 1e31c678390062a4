#include "plan/group_cursor.h"

#include <stdlib.h>

#include "plan/plan.h"

#define DONOR_EPOCH UINT64_MAX /* keeps the sample apart from any epoch's order */

typedef struct {
    sf_cursor cursor;
    sf_cursor *inner;
    const sf_blocks *blocks;
    const sf_groups *groups;
    sf_slot_shuffle slot_shuffle;
    bool donated[];
} wrapper;

static sf_cursor_state save(const sf_cursor *cursor)
{
    const sf_cursor *inner = SF_CONTAINER_OF(cursor, const wrapper, cursor)->inner;
    return inner->save(inner);
}

static sf_result restore(sf_cursor *cursor, sf_cursor_state state, sf_error *error)
{
    sf_cursor *inner = SF_CONTAINER_OF(cursor, wrapper, cursor)->inner;
    return inner->restore(inner, state, error);
}

static void free_wrapper(sf_cursor *cursor)
{
    wrapper *self = SF_CONTAINER_OF(cursor, wrapper, cursor);
    self->inner->free(self->inner);
    free(self);
}

static wrapper *wrap(sf_cursor **cursor, size_t fields)
{
    wrapper *self = calloc(1, sizeof *self + fields * sizeof(bool));
    if (!self)
        return NULL;
    self->cursor = (sf_cursor){NULL, save, restore, free_wrapper, (*cursor)->steps};
    self->inner = *cursor;
    *cursor = &self->cursor;
    return self;
}

/* The room holds the groups' bounds, and then the list. */
static sf_result next_groups(sf_cursor *cursor, sf_selection *selection, sf_bytes *buffer,
                             sf_error *error)
{
    wrapper *self = SF_CONTAINER_OF(cursor, wrapper, cursor);
    const sf_groups *groups = self->groups;
    sf_selection chosen;
    SF_TRY(self->inner->next(self->inner, &chosen, buffer, error));
    size_t list_at = sf_round_up((chosen.count + 1) * sizeof(uint32_t), sizeof(uint64_t)), rows = 0;
    for (uint32_t i = 0; i <= chosen.count; i++) {
        const uint32_t *start =
            i < chosen.count ? groups->starts + sf_selection_record(&chosen, i) : NULL;
        uint32_t first = start ? start[0] : 0, size = start ? start[1] - first : 0;
        if (rows + size > SF_MAX_BATCH_SIZE)
            return sf_fail(error, SF_LIMIT, "a batch of groups has more than %d records",
                           SF_MAX_BATCH_SIZE);
        if (!sf_vec_reserve(buffer, list_at + (rows + size) * sizeof(uint64_t)))
            return sf_fail_memory(error);
        ((uint32_t *)buffer->at)[i] = (uint32_t)rows;
        for (uint32_t member = 0; member < size; member++)
            ((uint64_t *)(buffer->at + list_at))[rows++] = groups->members[first + member];
    }
    const uint32_t *bounds = (const uint32_t *)buffer->at;
    *selection = (sf_selection){self->blocks,        (uint32_t)rows,
                                bounds[chosen.real], (uint64_t *)(buffer->at + list_at),
                                .groups = bounds,    chosen.count};
    return SF_OK;
}

sf_result sf_group_cursor(const sf_blocks *blocks, const sf_groups *groups, sf_cursor **cursor,
                          sf_error *error)
{
    wrapper *self = wrap(cursor, 0);
    if (!self)
        return sf_fail_memory(error);
    self->cursor.next = next_groups;
    self->blocks = blocks;
    self->groups = groups;
    return SF_OK;
}

static sf_result next_with_slot_shuffle(sf_cursor *cursor, sf_selection *selection,
                                        sf_bytes *buffer, sf_error *error)
{
    wrapper *self = SF_CONTAINER_OF(cursor, wrapper, cursor);
    SF_TRY(self->inner->next(self->inner, selection, buffer, error));
    selection->slot_shuffle = &self->slot_shuffle;
    return SF_OK;
}

sf_result sf_slot_shuffle_cursor(const sf_blocks *blocks, const sf_schema *schema,
                                 char *const *slots, size_t slot_count, uint64_t candidates,
                                 uint64_t seed, sf_cursor **cursor, sf_error *error)
{
    wrapper *self = wrap(cursor, schema->fields[SF_IDS]);
    if (!self)
        return sf_fail_memory(error);
    self->cursor.next = next_with_slot_shuffle;
    self->slot_shuffle =
        (sf_slot_shuffle){self->donated, sf_order_make(0, blocks->records, true, seed, DONOR_EPOCH),
                          sf_min(sf_min(candidates, blocks->records), UINT32_MAX)};
    for (size_t i = 0; i < slot_count; i++) {
        const sf_slot *slot = sf_schema_find(schema, slots[i]);
        if (!slot || !slot->used)
            return sf_fail(error, SF_NOT_FOUND, "there is no slot '%s' to shuffle", slots[i]);
        if (slot->kind != SF_IDS)
            return sf_fail(error, SF_INVALID, "only ids can be shuffled, and slot '%s' has none",
                           slots[i]);
        self->donated[slot->field] = true;
    }
    return SF_OK;
}
