/* The orders of a pass on disk and of a mixture. */
#include <math.h>
#include <stdlib.h>

#include "plan/mix_pattern.h"
#include "plan/slice_order.h"
#include "support.h"

#define REQUIRE(condition) ((condition) ? (void)0 : (void)ck_abort_msg("%s", #condition))

/* Appends the window's records in their order. */
static void serve_window(const sf_slice_order *order, uint64_t epoch, uint64_t window,
                         flat_records *served)
{
    sf_window_plan plan = sf_slice_order_window(order, epoch, window);
    flat_records read = {0};
    for (uint64_t nth = 0; nth < plan.slices; nth++) {
        sf_slice ranges[2];
        sf_window_plan_slice(&plan, nth, ranges);
        for (sf_slice *range = ranges; range < ranges + 2; range++)
            while (range->first < range->stop)
                push(&read, range->first++);
    }
    REQUIRE(plan.position == served->count && read.count == plan.order.size);
    REQUIRE(read.count > 0 && read.count <= order->slicing.window);
    for (uint64_t place = 0; place < read.count; place++) {
        REQUIRE(sf_slice_order_find(order, served->count) == window);
        push(served, read.at[sf_order_record(&plan.order, place)]);
    }
    free(read.at);
}

START_TEST(windows_have_each_record_once_and_parts_stay_in_order)
{
    random_state random = {.seed = 1};
    for (uint64_t turn = 0; turn < 300; turn++) {
        uint64_t first = random_below(&random, 500), count = 1 + random_below(&random, 2000);
        uint64_t cuts[] = {0, random_below(&random, 900), 900, 900,
                           900 + random_below(&random, 2000)};
        size_t cut_count = turn % 2 ? SF_COUNT(cuts) : 0;
        sf_slice_order order = {.slicing = {1 + random_below(&random, 300),
                                            1 + random_below(&random, 40),
                                            1 + random_below(&random, 20)},
                                .shuffle = turn % 5,
                                .seed = turn};
        flat_records served = {0};
        bool is_seen[2500] = {0};
        REQUIRE(sf_slice_order_cut(&order, (sf_slice){first, first + count}, cuts, cut_count));
        for (uint64_t window = 0; window < sf_slice_order_windows(&order); window++)
            serve_window(&order, turn, window, &served);
        REQUIRE(served.count == count);
        for (uint64_t i = 0; i < count; i++) {
            uint64_t record = served.at[i];
            REQUIRE(record - first < count && !is_seen[record] &&
                    (order.shuffle || record == first + i));
            is_seen[record] = true;
            for (size_t cut = 0; cut < cut_count; cut++)
                REQUIRE((record < cuts[cut]) == (first + i < cuts[cut]));
        }
        free(served.at);
        free(order.parts);
    }
}
END_TEST

START_TEST(a_record_is_as_likely_to_come_in_any_window)
{
    enum {
        RECORDS = 1003,
        WINDOWS = 10,
        EPOCHS = 1000
    };
    const uint64_t watched[] = {0, 500, RECORDS - 1};
    sf_slice_order order = {.slicing = {101, 8, 1}, .shuffle = true, .seed = 3};
    double counts[WINDOWS] = {0}, chi_square = 0;
    REQUIRE(sf_slice_order_cut(&order, (sf_slice){0, RECORDS}, NULL, 0));
    for (uint64_t epoch = 0; epoch < EPOCHS; epoch++) {
        flat_records served = {0};
        for (uint64_t window = 0; window < WINDOWS; window++)
            serve_window(&order, epoch, window, &served);
        for (uint64_t i = 0; i < RECORDS; i++)
            counts[sf_slice_order_find(&order, i)] += served.at[i] == watched[_i];
        free(served.at);
    }
    for (size_t i = 0; i < WINDOWS; i++)
        chi_square += pow(counts[i] - 100, 2) / 100;
    ck_assert_double_lt(chi_square, 28); /* 9 degrees of freedom: p = 0.001 */
    free(order.parts);
}
END_TEST

START_TEST(each_source_stays_within_a_record_of_its_share)
{
    random_state random = {.seed = 2};
    for (uint64_t turn = 0; turn < 300; turn++) {
        size_t count = 1 + random_below(&random, turn % 10 ? 5 : SF_MAX_MIX_SOURCES);
        double weights[SF_MAX_MIX_SOURCES], sum = 0;
        for (size_t i = 0; i < count; i++)
            sum += weights[i] =
                (double)(1 + random_below(&random, random_below(&random, 2) ? 3 : 60)) / 10;
        sf_mix_pattern pattern;
        uint64_t taken[SF_MAX_MIX_SOURCES] = {0};
        REQUIRE(sf_mix_pattern_make(&pattern, weights, count));
        for (uint64_t position = 0; position <= 2ULL * pattern.period; position++) {
            for (size_t i = 0; i < count; i++) {
                REQUIRE(sf_mix_pattern_count(&pattern, i, position) == taken[i]);
                REQUIRE(fabs((double)taken[i] - (double)position * weights[i] / sum) < 1);
            }
            taken[pattern.sources[position % pattern.period]]++;
        }
        sf_mix_pattern_free(&pattern);
    }
}
END_TEST

START_TEST(weights_with_no_short_period_are_kept_to_a_millionth)
{
    sf_mix_pattern pattern;
    REQUIRE(sf_mix_pattern_make(&pattern, (const double[]){12345678, 87654321}, 2));
    ck_assert_double_eq_tol((double)pattern.weights[0] / pattern.period, 12345678 / 99999999.,
                            1e-6);
    sf_mix_pattern_free(&pattern);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, windows_have_each_record_once_and_parts_stay_in_order);
    tcase_add_loop_test(tests, a_record_is_as_likely_to_come_in_any_window, 0, 3);
    tcase_add_test(tests, each_source_stays_within_a_record_of_its_share);
    tcase_add_test(tests, weights_with_no_short_period_are_kept_to_a_millionth);
}
