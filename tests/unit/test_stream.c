/* The window cursor, over a stream and over blocks in memory, against the records of the same text
 * loaded whole. */
#include <poll.h>
#include <stdlib.h>

#include "plan/window_cursor.h"
#include "stream/stream.h"
#include "support.h"

enum {
    MOST_RANKS = 4
};

typedef struct {
    const sf_schema *schema;
    const sf_blocks *blocks;
    sf_pool *pool;
    sf_stream *stream; /* or NULL to read `blocks` */
    uint64_t window;
} rig;

/* Adds the real rows' indexes to `order`, once each is found to hold the right record. */
static sf_result take_step(const rig *test, sf_cursor *cursor, flat_records *order)
{
    sf_selection rows;
    sf_bytes room = {0};
    sf_error error;
    sf_result result;
    cursor->awaited = true;
    while ((result = cursor->next(cursor, &rows, &room, &error)) == SF_PENDING)
        poll(&(struct pollfd){cursor->timer, POLLIN, 0}, 1, -1);
    ck_assert_msg(result == SF_OK || result == SF_END, "%s", error.message);
    flat_records got = {0}, wanted = {0};
    for (uint32_t row = 0; result == SF_OK && row < rows.count; row++) {
        uint64_t record = sf_selection_record(&rows, row);
        flatten_record(test->schema, rows.blocks, record, &got);
        flatten_record(test->schema, test->blocks, rows.base + record, &wanted);
        if (row < rows.real)
            push(order, rows.base + record);
    }
    assert_same(&got, &wanted);
    if (result == SF_OK)
        cursor->release(&rows);
    free(got.at);
    free(wanted.at);
    free(room.at);
    return result;
}

/* Ranks take their steps in turn, and must all end together after as many as a pass would take. */
static flat_records read_epoch(const rig *test, sf_plan plan, uint64_t position)
{
    sf_cursor *ranks[MOST_RANKS];
    sf_error error;
    flat_records order = {0};
    for (plan.rank = 0; plan.rank < plan.world; plan.rank++) {
        sf_block_store *store;
        if (test->stream)
            MUST(sf_stream_open_store(test->stream, test->pool, plan.rank, plan.world, &store,
                                      &error));
        else
            MUST(sf_memory_store_new(test->blocks, &store, &error));
        MUST(sf_window_cursor_new(&plan, test->window, store, &ranks[plan.rank], &error));
        MUST(ranks[plan.rank]->restore(
            ranks[plan.rank], (sf_cursor_state){.epoch = 3, .position = position}, &error));
    }
    uint64_t steps = sf_plan_steps(&plan, test->blocks->records - plan.start - position);
    for (uint64_t step = 0; step <= steps; step++)
        for (uint32_t rank = 0; rank < plan.world; rank++)
            ck_assert_int_eq(take_step(test, ranks[rank], &order), step < steps ? SF_OK : SF_END);
    for (uint32_t rank = 0; rank < plan.world; rank++)
        ranks[rank]->free(ranks[rank]);
    return order;
}

static void assert_each_once_within_its_window(const flat_records *order, sf_plan plan,
                                               uint64_t window)
{
    bool *seen = calloc(order->count, sizeof *seen);
    for (size_t i = 0; i < order->count; i++) {
        uint64_t record = order->at[i] - plan.start;
        ck_assert(record < order->count && !seen[record]);
        ck_assert(plan.shuffle ? record / window == i / window : record == i);
        seen[record] = true;
    }
    free(seen);
}

static void ignore_news(void *context)
{
}

START_TEST(one_order_at_any_world_batch_size_buffer_and_place_of_resuming)
{
    random_state random = {.seed = (uint64_t)_i};
    sf_schema schema = random_schema(&random);
    sf_bytes text = random_text(&schema, &random, 3 + random_below(&random, 200), false);
    sf_load_spec load_spec = {.schema = &schema,
                              .command = _i % 8 ? NULL : "cat",
                              .directory = "/",
                              .chunk_bytes = 50 + random_below(&random, 3000)};
    loaded *whole = load_text(&text, load_spec, 1 + (unsigned)_i % 4);
    sf_stream_spec spec = {.workers = whole->workers,
                           .files = &whole->files,
                           .load_spec = load_spec,
                           .max_commands = 2,
                           .buffer_bytes = random_below(&random, 20000),
                           .max_wait_ns = _i % 2 ? SF_MILLISECOND : 0,
                           .announce = ignore_news};
    rig test = {.schema = &schema,
                .blocks = whole->blocks,
                .pool = whole->pool,
                .stream = sf_stream_new(&spec),
                .window = 1 + random_below(&random, 60)};

    sf_plan plan = {.stop = SF_UNKNOWN, .shuffle = _i % 3 > 0, .batch_size = 1, .world = 1};
    plan.start = random_below(&random, 3);
    plan.seed = random_next(&random);
    flat_records alone = read_epoch(&test, plan, 0);
    ck_assert_uint_eq(alone.count, test.blocks->records - plan.start);
    assert_each_once_within_its_window(&alone, plan, test.window);

    rig in_memory = test;
    in_memory.stream = NULL;
    flat_records from_memory = read_epoch(&in_memory, plan, 0);
    assert_same(&from_memory, &alone);
    free(from_memory.at);

    for (plan.tail = SF_SPREAD; plan.tail <= SF_PAD; plan.tail++) {
        plan.batch_size = 1 + (uint32_t)random_below(&random, 20);
        plan.world = 1 + (uint32_t)random_below(&random, MOST_RANKS);
        uint64_t position = random_below(&random, alone.count + 1), left = alone.count - position;
        flat_records shared = read_epoch(&test, plan, position);
        left -= plan.tail == SF_DROP ? left % sf_plan_full_step(&plan) : 0;
        assert_same(&shared, &(flat_records){.at = alone.at + position, .count = left});
        free(shared.at);
    }
    latch ended;
    sf_stream_end(test.stream, latch_open(&ended));
    sem_wait(&ended.done);
    unload(whole);
    free(alone.at);
    free(text.at);
    sf_schema_free(&schema);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, one_order_at_any_world_batch_size_buffer_and_place_of_resuming, 0,
                        80);
}
