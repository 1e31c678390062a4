#include <stdlib.h>

#include "keys/keys.h"
#include "run_phases.h"
#include "support.h"

enum {
    PART_IDS = 1000, /* not a multiple of the counter's batch */
    PADDING = 3,
};

static const struct {
    size_t ids, shards, lanes;
    uint64_t range, factor;
} cases[] = {
    {.ids = 0, .shards = 1, .lanes = 1, .range = 1, .factor = 1},
    {.ids = 5, .shards = 37, .lanes = 2, .range = 5, .factor = 1},
    {.ids = 50000, .shards = 1, .lanes = 3, .range = 40, .factor = UINT64_MAX}, /* all cached */
    {.ids = 200000, .shards = 37, .lanes = 3, .range = 1 << 20, .factor = 1}, /* several buckets */
    {.ids = 200000,
     .shards = 1024,
     .lanes = 2,
     .range = 1 << 20,
     .factor = 1ULL << 40}, /* one shard has all */
};

static sf_result scan(const sf_key_source *source, size_t part, sf_local_counter *counter,
                      sf_error *error)
{
    sf_slice ids = sf_slice_of(part, PART_IDS, source->ids);
    return sf_local_counter_add(counter, (const uint64_t *)source->of + ids.first,
                                ids.stop - ids.first, sizeof(uint64_t), error);
}

/* Skewed toward the low end of the range. */
static uint64_t *random_ids(size_t nth)
{
    random_state random = {.seed = nth};
    uint64_t *ids = malloc((cases[nth].ids + 1) * sizeof *ids);
    for (size_t i = 0; i < cases[nth].ids; i++) {
        uint64_t limit = 1 + random_below(&random, cases[nth].range);
        ids[i] = random_below(&random, limit) * cases[nth].factor;
    }
    return ids;
}

static sf_result find_keys(sf_pool *pool, const uint64_t *ids, size_t nth, sf_keys *keys,
                           sf_error *error)
{
    sf_workers *workers;
    SF_TRY(sf_workers_start(3, &workers, error));
    sf_padding padding = {.at = (uint64_t[]){PADDING}, .count = 1};
    sf_key_source source = {.parts = sf_ceil_div(cases[nth].ids, PART_IDS),
                            .ids = cases[nth].ids,
                            .scan = scan,
                            .of = ids};
    sf_key_search search = sf_key_search_of(
        source, sf_key_counter_of(pool, &padding, cases[nth].shards, cases[nth].lanes));
    sf_result result = run_phases(workers, cases[nth].lanes, sf_key_phases, &search, error);
    sf_key_search_finish(&search);
    sf_workers_stop(workers);
    *keys = search.keys;
    return result;
}

START_TEST(the_keys_and_counts_are_those_of_a_sort)
{
    sf_error error;
    sf_keys keys;
    sf_pool *pool = sf_pool_new(UINT64_MAX, 0);
    size_t count = cases[_i].ids;
    uint64_t *ids = random_ids((size_t)_i), row = 0;
    MUST(find_keys(pool, ids, (size_t)_i, &keys, &error));

    uint32_t *rows = malloc((count + 1) * sizeof *rows);
    qsort(ids, count, sizeof *ids, sf_compare_keys);
    sf_keys_find(&keys, ids, count, rows);
    for (size_t first = 0, stop = 0; first < count; first = stop) {
        for (; stop < count && ids[stop] == ids[first]; stop++)
            ASSERT_QUIETLY(rows[stop] == (ids[first] == PADDING ? keys.count : row));
        if (ids[first] == PADDING)
            continue;
        ASSERT_QUIETLY(row < keys.count && keys.keys[row] == ids[first]);
        ASSERT_QUIETLY(keys.counts[row] == stop - first);
        row++;
    }
    ck_assert_uint_eq(keys.count, row);
    sf_keys_free(&keys);
    ck_assert_uint_eq(sf_pool_get_usage(pool).passes, 0);
    sf_pool_free(pool);
    free(rows);
    free(ids);
}
END_TEST

START_TEST(a_search_that_runs_out_of_memory_refunds_all)
{
    sf_error error;
    sf_keys keys;
    sf_pool *pool = sf_pool_new((1 + 3 * (uint64_t)_i) * SF_MIB, 0);
    uint64_t *ids = random_ids(3);
    ck_assert_int_eq(find_keys(pool, ids, 3, &keys, &error), SF_LIMIT);
    sf_keys_free(&keys);
    ck_assert_uint_eq(sf_pool_get_usage(pool).passes, 0);
    sf_pool_free(pool);
    free(ids);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_keys_and_counts_are_those_of_a_sort, 0, SF_COUNT(cases));
    tcase_add_loop_test(tests, a_search_that_runs_out_of_memory_refunds_all, 0, 3);
}
