#include "plan/group_cursor.h"

#include <stdlib.h>

#include "plan/plan.h"

typedef struct {
    sf_cursor cursor;
    sf_cursor *inner;
    const sf_blocks *blocks;
    const uint32_t *starts, *members;
} group_cursor;

/* The buffer holds the row at which each group starts, and then the list of records. */
static sf_result next(sf_cursor *cursor, sf_selection *selection, sf_bytes *buffer, sf_error *error)
{
    group_cursor *self = SF_CONTAINER_OF(cursor, group_cursor, cursor);
    sf_selection groups;
    SF_TRY(self->inner->next(self->inner, &groups, buffer, error));
    size_t list_at = sf_round_up((groups.count + 1) * sizeof(uint32_t), sizeof(uint64_t)), rows = 0;
    if (!sf_vec_reserve(buffer, list_at))
        return sf_fail_memory(error);
    for (uint32_t i = 0; i < groups.count; i++) {
        const uint32_t *start = self->starts + sf_selection_record(&groups, i);
        uint32_t first = start[0], size = start[1] - first;
        if (rows + size > SF_MAX_BATCH_SIZE)
            return sf_fail(error, SF_LIMIT, "a batch of groups has more than %d records",
                           SF_MAX_BATCH_SIZE);
        if (!sf_vec_reserve(buffer, list_at + (rows + size) * sizeof(uint64_t)))
            return sf_fail_memory(error);
        ((uint32_t *)buffer->at)[i] = (uint32_t)rows;
        for (uint32_t member = 0; member < size; member++)
            ((uint64_t *)(buffer->at + list_at))[rows++] = self->members[first + member];
    }
    uint32_t *first_rows = (uint32_t *)buffer->at;
    first_rows[groups.count] = (uint32_t)rows;
    *selection = (sf_selection){.blocks = self->blocks,
                                .count = (uint32_t)rows,
                                .real = first_rows[groups.real],
                                .list = (const uint64_t *)(buffer->at + list_at),
                                .groups = first_rows,
                                .group_count = groups.count};
    return SF_OK;
}

static sf_cursor_state save(const sf_cursor *cursor)
{
    const sf_cursor *inner = SF_CONTAINER_OF(cursor, const group_cursor, cursor)->inner;
    return inner->save(inner);
}

static sf_result restore(sf_cursor *cursor, sf_cursor_state state, sf_error *error)
{
    sf_cursor *inner = SF_CONTAINER_OF(cursor, group_cursor, cursor)->inner;
    return inner->restore(inner, state, error);
}

static void free_cursor(sf_cursor *cursor)
{
    group_cursor *self = SF_CONTAINER_OF(cursor, group_cursor, cursor);
    self->inner->free(self->inner);
    free(self);
}

sf_result sf_group_cursor_wrap(const sf_blocks *blocks, const uint32_t *starts,
                               const uint32_t *members, sf_cursor **cursor, sf_error *error)
{
    group_cursor *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (group_cursor){.cursor = {.next = next,
                                      .save = save,
                                      .restore = restore,
                                      .free = free_cursor,
                                      .steps = (*cursor)->steps},
                           .inner = *cursor,
                           .blocks = blocks,
                           .starts = starts,
                           .members = members};
    *cursor = &self->cursor;
    return SF_OK;
}
