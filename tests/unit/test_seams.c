/* Adds a cursor of unknown length, two selectors and a derived column, and reads them through the
 * real batch producer, ring and client, none of which knows of them. */
#include <stdlib.h>

#include "base/socket.h"
#include "client/client.h"
#include "pack/batch_producer.h"
#include "pack/slots.h"
#include "support.h"

/* ---- A cursor: from the last record backwards, in groups of two, in batches that grow ---- */

typedef struct {
    sf_cursor cursor;
    const sf_blocks *blocks;
    sf_cursor_state state;
} backwards;

static sf_result next(sf_cursor *cursor, sf_selection *selection, sf_bytes *buffer, sf_error *error)
{
    backwards *self = SF_CONTAINER_OF(cursor, backwards, cursor);
    uint64_t left = self->blocks->records - self->state.position;
    uint32_t count = (uint32_t)sf_min(left, 1 + self->state.position / 3), groups = (count + 1) / 2;
    if (count == 0)
        return SF_END;
    if (!sf_vec_reserve(buffer, count * sizeof(uint64_t) + (groups + 1) * sizeof(uint32_t)))
        return sf_fail_memory(error);
    uint64_t *list = (uint64_t *)buffer->at;
    uint32_t *bounds = (uint32_t *)(list + count);
    for (uint32_t row = 0; row < count; row++)
        list[row] = left - 1 - row;
    for (uint32_t group = 0; group <= groups; group++)
        bounds[group] = (uint32_t)sf_min(2ULL * group, count);
    *selection = (sf_selection){.blocks = self->blocks,
                                .count = count,
                                .real = count,
                                .list = list,
                                .groups = bounds,
                                .group_count = groups};
    self->state.position += count;
    return SF_OK;
}

static sf_cursor_state save(const sf_cursor *cursor)
{
    return SF_CONTAINER_OF(cursor, const backwards, cursor)->state;
}

static sf_result restore(sf_cursor *cursor, sf_cursor_state state, sf_error *error)
{
    SF_CONTAINER_OF(cursor, backwards, cursor)->state = state;
    return SF_OK;
}

/* ---- A selector: replaces record r with (r * factor + addend) modulo the count ---- */

typedef struct {
    sf_selector selector;
    uint64_t factor, addend;
} affine;

static void release_list(void *list)
{
    free(((flat_records *)list)->at);
}

static sf_result apply(const sf_selector *selector, sf_pack_task *task, sf_error *error)
{
    const affine *self = SF_CONTAINER_OF(selector, const affine, selector);
    SF_TRY(sf_pack_task_locate(task, error)); /* the new selection must undo this */
    flat_records *list = sf_pack_task_state(task, self);
    if (!list)
        list = sf_pack_task_add_state(task, self, sizeof *list, release_list);
    if (!list)
        return sf_fail_memory(error);
    list->growth_hook = task->growth_hook;
    list->count = 0;
    sf_selection selection = task->selection;
    for (uint32_t row = 0; row < selection.count; row++) {
        uint64_t record = sf_selection_record(&selection, row);
        push(list, (record * self->factor + self->addend) % selection.blocks->records);
    }
    selection.list = list->at;
    sf_pack_task_select(task, selection);
    return SF_OK;
}

/* ---- A column: the size of each group ---- */

static sf_result measure(const sf_column_writer *writer, sf_pack_task *task, sf_column *column,
                         sf_error *error)
{
    column->shape[0] = task->selection.group_count;
    column->values_at = sf_pack_task_reserve(task, task->selection.group_count * sizeof(uint32_t));
    return SF_OK;
}

static sf_result fill(const sf_column_writer *writer, sf_pack_task *task, const sf_column *column,
                      char *data, sf_error *error)
{
    const uint32_t *groups = task->selection.groups;
    for (uint32_t group = 0; group < task->selection.group_count; group++)
        ((uint32_t *)(data + column->values_at))[group] = groups[group + 1] - groups[group];
    return SF_OK;
}

static void leave_alone(void *on_stack)
{
}

/* ---- The reader ---- */

/* Queues the daemon's answers to Hello, Wait and Open before they are asked. */
static sf_reader *open_on(int channel, uint64_t records)
{
    sf_error error;
    int control[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, control), 0);
    Sfp__Opened opened = SFP__OPENED__INIT;
    Sfp__Reply reply = SFP__REPLY__INIT;
    opened.records = records;
    opened.steps = SF_UNKNOWN;
    reply.opened = &opened;
    sf_bytes frame = {0};
    MUST(sf_frame_pack(&reply.base, SF_MAX_REPLY_BYTES, &frame, &error));
    for (int answer = 0; answer < 3; answer++)
        MUST(sf_frame_send(control[1], &frame, &(size_t){0}, answer == 2 ? channel : -1, &error));

    sf_client *client;
    sf_reader *reader;
    MUST(sf_client_new(control[0], 0, NULL, &client, &error));
    MUST(sf_reader_open(client,
                        &(sf_reader_options){.struct_size = sizeof(sf_reader_options), .pass = 1},
                        &reader, &error));
    sf_disconnect(client);
    sf_close(&control[1]);
    sf_close(&channel);
    free(frame.at);
    return reader;
}

static void flatten_row(const sf_schema *schema, const sf_batch *batch, uint32_t row,
                        flat_records *flat)
{
    for (size_t s = 0; s < schema->slots.count; s++) {
        const sf_slot *slot = &schema->slots.at[s];
        const sf_column *column = sf_batch_find(batch, slot->name);
        if (!column)
            continue;
        const int64_t *offsets = sf_offsets(batch, column);
        size_t width = sf_column_value_bytes(column);
        size_t first = offsets ? (size_t)offsets[row] : (size_t)row * slot->width;
        size_t end = offsets ? (size_t)offsets[row + 1] : first + slot->width;
        push(flat, offsets ? (size_t)sf_lengths(batch, column)[row] : slot->width);
        for (size_t i = first; i < end; i++) {
            uint64_t value = 0;
            memcpy(&value, (char *)sf_values(batch, column) + i * width, width);
            push(flat, value);
        }
    }
}

static void read_from(sf_reader *reader, uint64_t position, const sf_schema *schema,
                      const sf_blocks *blocks)
{
    flat_records got = {0}, wanted = {0};
    const sf_batch *batch;
    sf_error error;
    MUST(sf_reader_seek(reader, 0, position, &error));
    while (sf_reader_next(reader, SF_FOREVER, &batch, &error) == SF_OK) {
        const sf_column *sizes = sf_batch_find(batch, "group_size");
        ck_assert_uint_eq(sizes->values_at, 0); /* a host writer's columns lie first */
        ck_assert_int_eq(sizes->shape[0], (batch->size + 1) / 2);
        ck_assert_int_eq(((int32_t *)sf_values(batch, sizes))[sizes->shape[0] - 1],
                         2 - batch->size % 2);
        for (uint32_t row = 0; row < batch->size; row++) {
            flatten_row(schema, batch, row, &got);
            uint64_t record = blocks->records - ++position;
            flatten_record(schema, blocks, (record + 5) * 3 % blocks->records, &wanted);
        }
        ck_assert_uint_eq(batch->position, position);
        sf_batch_release(batch);
    }
    ck_assert_int_eq(error.result, SF_END);
    ck_assert_uint_eq(position, blocks->records);
    assert_same(&got, &wanted);
    free(got.at);
    free(wanted.at);
}

START_TEST(new_cursors_selectors_and_columns_need_nothing_of_ring_or_client)
{
    random_state random = {.seed = (uint64_t)_i};
    sf_schema schema = random_schema(&random);
    sf_bytes text = random_text(&schema, &random, _i % 4 ? 600 : 20, false);
    loaded *load =
        load_text(&text, (sf_load_spec){.schema = &schema, .chunk_bytes = 3000}, _i % 2 ? 8 : 1);
    const sf_blocks *blocks = load->blocks;

    sf_error error;
    sf_columns columns = {0};
    sf_column_writer group_sizes = {.measure = measure, .fill = fill, .free = leave_alone};
    backwards cursor = {
        .cursor = {.next = next, .save = save, .restore = restore, .steps = SF_UNKNOWN},
        .blocks = blocks,
    };
    affine add = {.selector = {.apply = apply, .free = leave_alone}, .factor = 1, .addend = 5};
    affine multiply = {.selector = add.selector, .factor = 3};
    MUST(sf_columns_add_selector(&columns, &add.selector, &error));
    MUST(sf_columns_add_selector(&columns, &multiply.selector, &error));
    MUST(sf_columns_add(&columns, &group_sizes, &error));
    ck_assert(sf_columns_declare(&columns, "group_size", SF_INT32));
    MUST(sf_columns_add_slots(&columns, &schema, blocks->layout, &(sf_slot_choice){0}, &error));
    ck_assert_ptr_eq(columns.device_writer, columns.writers.at[1]);

    int ends[2];
    latch ended;
    sf_batch_producer *producer;
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
    sf_batch_producer_spec spec = {
        .workers = load->workers,
        .pool = load->pool,
        .channel = ends[0],
        .entries = 4,
        .cursor = &cursor.cursor,
        .columns = &columns,
        .packer = sf_cpu_packer(),
        .ended = latch_open(&ended),
    };
    MUST(sf_batch_producer_start(&spec, &producer, &error));
    sf_reader *reader = open_on(ends[1], blocks->records);
    read_from(reader, 0, &schema, blocks);
    read_from(reader, blocks->records / 2, &schema, blocks);
    sf_reader_close(reader);

    sem_wait(&ended.done);
    ck_assert_int_eq(sf_batch_producer_finish(producer, &error), SF_DISCONNECTED);
    ck_assert_uint_eq(sf_pool_get_usage(load->pool).rings, 0);
    spec.packer->free(spec.packer);
    sf_close(&ends[0]);
    sf_columns_free(&columns);
    unload(load);
    free(text.at);
    sf_schema_free(&schema);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, new_cursors_selectors_and_columns_need_nothing_of_ring_or_client, 0,
                        40);
}
