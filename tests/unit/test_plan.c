#include <math.h>
#include <stdlib.h>

#include "plan/plan.h"
#include "support.h"

enum {
    MOST_RANKS = 9
};

/* Check reports every assertion that passes to its parent, which is too slow for inner loops. */
#define REQUIRE(condition) ((condition) ? (void)0 : (void)ck_abort_msg("%s", #condition))

typedef struct {
    flat_records served; /* real records, step by step and rank by rank */
    uint64_t steps, empty_batches;
    sf_cursor_state state;
} outcome;

/* Steps all ranks together, checking what must hold at every step. */
static void run(sf_plan plan, outcome *out, uint64_t most_steps)
{
    sf_cursor *cursors[MOST_RANKS] = {0};
    sf_error error;
    for (plan.rank = 0; plan.rank < plan.world; plan.rank++) {
        REQUIRE(sf_plan_cursor(&plan, NULL, &cursors[plan.rank], &error) == SF_OK);
        REQUIRE(cursors[plan.rank]->restore(cursors[plan.rank], out->state, &error) == SF_OK);
    }
    bool from_start = out->state.position == 0;
    for (out->steps = 0; out->steps < most_steps; out->steps++) {
        uint32_t ended = 0;
        for (uint32_t rank = 0; rank < plan.world; rank++) {
            sf_selection batch = {0};
            if (cursors[rank]->next(cursors[rank], &batch, NULL, &error) == SF_END) {
                ended++;
                continue;
            }
            REQUIRE(plan.tail == SF_SPREAD ? batch.count <= plan.batch_size
                                           : batch.count == plan.batch_size);
            REQUIRE(plan.tail == SF_PAD || batch.real == batch.count);
            REQUIRE(cursors[rank]->save(cursors[rank]).position ==
                    cursors[0]->save(cursors[0]).position);
            out->empty_batches += batch.count == 0;
            for (uint32_t row = 0; row < batch.count; row++) {
                uint64_t record = sf_selection_record(&batch, row);
                REQUIRE(record >= plan.start && record < plan.stop);
                if (row < batch.real)
                    push(&out->served, record);
            }
        }
        REQUIRE(ended == 0 || ended == plan.world);
        if (ended) {
            REQUIRE(!from_start || cursors[0]->steps == out->steps);
            break;
        }
        out->state = cursors[0]->save(cursors[0]);
    }
    for (uint32_t rank = 0; rank < plan.world; rank++)
        cursors[rank]->free(cursors[rank]);
}

static sf_plan random_plan(random_state *random)
{
    sf_plan plan = {.start = random_below(random, 3) * 50, .shuffle = random_below(random, 4) > 0};
    plan.stop = plan.start + 1 + random_below(random, random_below(random, 2) ? 30 : 700);
    plan.seed = random_next(random);
    plan.batch_size = 1 + (uint32_t)random_below(random, 12);
    plan.world = 1 + (uint32_t)random_below(random, MOST_RANKS);
    plan.tail = (sf_tail)random_below(random, 3);
    return plan;
}

static void assert_prefix_of_order(const sf_plan *plan, const outcome *out, uint64_t count)
{
    sf_order order = sf_order_make(plan->start, plan->stop - plan->start, plan->shuffle, plan->seed,
                                   out->state.epoch);
    REQUIRE(out->served.count == count);
    for (uint64_t position = 0; position < count; position++)
        REQUIRE(out->served.at[position] == sf_order_record(&order, position));
}

START_TEST(ranks_take_equal_steps_and_serve_the_order_once)
{
    random_state random = {.seed = 1};
    for (int trial = 0; trial < 4000; trial++) {
        sf_plan plan = random_plan(&random);
        uint64_t size = plan.stop - plan.start, full = (uint64_t)plan.batch_size * plan.world;
        uint64_t steps = plan.tail == SF_DROP ? size / full : sf_ceil_div(size, full);
        if (plan.tail != SF_DROP && trial % 3 == 0) {
            plan.is_synced = true;
            steps = sf_ceil_div(plan.sync_records = size + random_below(&random, 3 * size), full);
        }
        outcome out = {.state.epoch = random_below(&random, 3)};
        run(plan, &out, UINT64_MAX);
        REQUIRE(out.steps == steps);
        assert_prefix_of_order(&plan, &out, plan.tail == SF_DROP ? steps * full : size);
        if (plan.tail == SF_SPREAD &&
            !plan.is_synced) /* none is empty unless the count forces it */
            REQUIRE(out.empty_batches == steps * plan.world - sf_min(size, steps * plan.world));
        free(out.served.at);
    }
}
END_TEST

START_TEST(a_resume_at_another_world_size_neither_repeats_nor_skips)
{
    random_state random = {.seed = 2};
    for (int trial = 0; trial < 4000; trial++) {
        sf_plan plan = random_plan(&random), other = random_plan(&random);
        outcome out = {.state.epoch = random_below(&random, 3)};
        run(plan, &out, random_below(&random, 8));
        plan.world = other.world;
        plan.batch_size = other.batch_size;
        plan.tail = trial % 2 ? SF_SPREAD : SF_PAD;
        run(plan, &out, UINT64_MAX);
        assert_prefix_of_order(&plan, &out, plan.stop - plan.start);
        free(out.served.at);
    }
}
END_TEST

START_TEST(an_order_is_a_permutation)
{
    for (uint64_t size = 1; size < 300000; size += size < 600 ? 1 : size / 2) {
        sf_order order = sf_order_make(0, size, true, size, 0);
        bool *seen = calloc(size, sizeof *seen);
        for (uint64_t position = 0; position < size; position++) {
            uint64_t record = sf_order_record(&order, position);
            REQUIRE(record < size && !seen[record]);
            seen[record] = true;
        }
        free(seen);
    }
}
END_TEST

/* Over many epochs, the records at two neighbouring positions fall evenly on a 10 x 10 grid. */
START_TEST(a_run_of_positions_has_the_records_that_each_has_alone)
{
    random_state random = {.seed = 9};
    for (uint64_t round = 0; round < 2000; round++) {
        uint64_t size = 1 + (random_next(&random) >> (12 + round % 52)), records[SF_ORDER_RUN];
        sf_order order = sf_order_make(round % 3, size, round % 5, round, 1);
        uint64_t first = round % 2 ? random_below(&random, size) : size - 1;
        size_t count = random_below(&random, SF_ORDER_RUN + 1), wrong = 0;
        sf_order_records(&order, first, count, records);
        for (size_t i = 0; i < count; i++)
            wrong += records[i] != sf_order_record(&order, first + i);
        ck_assert_uint_eq(wrong, 0);
    }
}
END_TEST

START_TEST(neighbours_are_independent_and_uniform)
{
    static const uint64_t sizes[] = {10, 100, 1000, 1000000, 1000000000000};
    enum {
        SIDE = 10,
        EPOCHS = 50000
    };
    uint64_t size = sizes[_i], band = size / SIDE, cells[SIDE][SIDE] = {{0}};
    for (uint64_t epoch = 0; epoch < EPOCHS; epoch++) {
        sf_order order = sf_order_make(0, size, true, 7, epoch);
        cells[sf_order_record(&order, 4) / band][sf_order_record(&order, 5) / band]++;
    }
    double chi_square = 0;
    for (int a = 0; a < SIDE; a++) {
        for (int b = 0; b < SIDE; b++) {
            double expected = EPOCHS * (double)(band - (a == b)) / SIDE / (double)(size - 1);
            chi_square += expected > 0 ? pow((double)cells[a][b] - expected, 2) / expected : 0;
        }
    }
    ck_assert_double_lt(chi_square, 150); /* 99 degrees of freedom: p = 0.0007 */
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, ranks_take_equal_steps_and_serve_the_order_once);
    tcase_add_test(tests, a_resume_at_another_world_size_neither_repeats_nor_skips);
    tcase_add_test(tests, an_order_is_a_permutation);
    tcase_add_test(tests, a_run_of_positions_has_the_records_that_each_has_alone);
    tcase_add_loop_test(tests, neighbours_are_independent_and_uniform, 0, 5);
}
