#include "pack/page_view_columns.h"

#include <stdlib.h>

/* As in Paddle. */
enum {
    MAX_RANK = 3,
    WIDTH = 2 * MAX_RANK + 1,
    FIRST_CMATCH = 222,
    LAST_CMATCH = 223,
};

typedef struct {
    sf_column_writer writer;
    uint32_t cmatch_field; /* the rank's is the next */
} page_view_writer;

static sf_result measure(const sf_column_writer *writer, sf_pack_task *task, sf_column *columns,
                         sf_error *error)
{
    columns[0].shape[0] = task->selection.count;
    columns[0].values_at =
        sf_pack_task_reserve(task, (uint64_t)task->selection.count * WIDTH * sizeof(int32_t));
    columns[1].shape[0] = task->selection.group_count + 1;
    columns[1].values_at =
        sf_pack_task_reserve(task, (task->selection.group_count + 1) * sizeof(int64_t));
    return SF_OK;
}

/* 0 if the record has no part in the matrix. */
static uint8_t rank_of(const sf_block *layout, const char *record, uint32_t cmatch_field)
{
    sf_span both = sf_record_span(layout, record, cmatch_field);
    uint64_t cmatch = sf_span_id(both, 0), rank = sf_span_id(both, 1);
    return cmatch >= FIRST_CMATCH && cmatch <= LAST_CMATCH && rank <= MAX_RANK ? (uint8_t)rank : 0;
}

static sf_result fill(const sf_column_writer *writer, sf_pack_task *task, const sf_column *columns,
                      char *data, sf_error *error)
{
    const sf_selection *selection = &task->selection;
    uint32_t field = SF_CONTAINER_OF(writer, const page_view_writer, writer)->cmatch_field;
    SF_TRY(sf_pack_task_locate(task, error));
    uint8_t *ranks = sf_pack_task_scratch(task, selection->count);
    if (!ranks)
        return sf_fail_memory(error);
    int32_t(*matrix)[WIDTH] = (void *)(data + columns[0].values_at);
    int64_t *offsets = (int64_t *)(data + columns[1].values_at);
    offsets[0] = 0;
    for (uint32_t view = 0; view < selection->group_count; view++) {
        uint32_t first = selection->groups[view], stop = selection->groups[view + 1];
        int32_t shared[WIDTH]; /* the own rank, then a (rank, row) pair for each rank; -1 if none */
        memset(shared, 0xFF, sizeof shared);
        for (uint32_t row = first; row < stop; row++) {
            size_t rank = rank_of(selection->blocks->layout, task->records.at[row], field);
            ranks[row] = (uint8_t)rank;
            if (rank) {
                shared[2 * rank - 1] = (int32_t)rank;
                shared[2 * rank] = (int32_t)row;
            }
        }
        for (uint32_t row = first; row < stop; row++) {
            shared[0] = ranks[row];
            if (ranks[row])
                memcpy(matrix[row], shared, sizeof shared);
            else
                memset(matrix[row], 0xFF, sizeof shared);
        }
        offsets[view + 1] = stop;
    }
    return SF_OK;
}

sf_result sf_columns_add_page_view_offsets(sf_columns *columns, const sf_slot *cmatch,
                                           sf_error *error)
{
    SF_TRY(sf_columns_check_unused(columns, "rank_offset", error));
    SF_TRY(sf_columns_check_unused(columns, "pv_offsets", error));
    page_view_writer *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (page_view_writer){.writer = {.measure = measure, .fill = fill, .free = free},
                               .cmatch_field = cmatch->field};
    SF_TRY(sf_columns_add(columns, &self->writer, error));
    sf_column *matrix = sf_columns_declare(columns, "rank_offset", SF_INT32);
    if (matrix)
        matrix->shape[matrix->rank++] = WIDTH;
    return matrix && sf_columns_declare(columns, "pv_offsets", SF_INT64) ? SF_OK
                                                                         : sf_fail_memory(error);
}
