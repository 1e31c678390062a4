#include <stdlib.h>
#include <string.h>

#include "support.h"

START_TEST(a_block_takes_the_tightest_layout)
{
    static const struct {
        const char *text;
        uint32_t id_bytes, varying, stride;
    } cases[] = {
        {"1 4294967295 2 1 2 1 .5\n1 0 2 3 4 1 2\n", 4, 0, 16},
        {"1 4294967296 2 1 2 1 .5\n1 0 2 3 4 1 2\n", 8, 0, 32},
        {"1 7 2 1 2 1 .5\n1 0 0 1 2\n", 4, 1, 0},
    };
    sf_schema schema = schema_of("iif");
    sf_bytes text = {0};
    append(&text, "%s", cases[_i].text);
    loaded *load =
        load_text(&text, (sf_load_spec){.schema = &schema, .chunk_bytes = SF_CHUNK_BYTES}, 1);
    const sf_block *block = load->blocks->index.refs->block;
    ck_assert_uint_eq(block->id_bytes, cases[_i].id_bytes);
    ck_assert_uint_eq(block->varying, cases[_i].varying);
    ck_assert_uint_eq(block->stride, cases[_i].stride);
    unload(load);
    free(text.at);
    sf_schema_free(&schema);
}
END_TEST

/* A damaged block that still passes is read to its end, under the sanitizer's eye. */
static bool passes_and_reads(const sf_block *block, size_t bytes, const sf_schema *schema)
{
    sf_error error;
    if (sf_block_validate(block, bytes, schema, &error) != SF_OK)
        return false;
    sf_blocks set;
    flat_records flat = {0};
    MUST(sf_blocks_init(&set, &block, 1, &error));
    for (uint64_t record = 0; record < sf_min(set.records, 1000); record++)
        flatten_record(schema, &set, record, &flat);
    sf_blocks_free(&set);
    free(flat.at);
    return true;
}

START_TEST(the_validator_passes_what_is_built_and_nothing_unsafe)
{
    random_state random = {.seed = (uint64_t)_i};
    sf_schema schema = random_schema(&random);
    sf_bytes text = random_text(&schema, &random, 60, false);
    loaded *load = load_text(&text, (sf_load_spec){.schema = &schema, .chunk_bytes = 2000}, 2);
    const sf_blocks *blocks = load->blocks;
    size_t refused = 0;
    for (size_t i = 0; i < blocks->count; i++) {
        const sf_block *block = blocks->index.refs[i].block;
        ck_assert(passes_and_reads(block, block->bytes, &schema));
        ck_assert(!passes_and_reads(block, block->bytes - 1, &schema));
        for (int trial = 0; trial < 40; trial++) {
            uint8_t *copy = memcpy(malloc(block->bytes), block, block->bytes);
            copy[random_below(&random, block->records_at + 8)] ^=
                (uint8_t)(1 << random_below(&random, 8));
            refused += !passes_and_reads((sf_block *)copy, block->bytes, &schema);
            free(copy);
        }
    }
    ck_assert_uint_gt(refused, 0);
    unload(load);
    free(text.at);
    sf_schema_free(&schema);
}
END_TEST

START_TEST(arenas_are_recycled_up_to_the_cap_and_give_way_to_the_limit)
{
    sf_pool *pool = sf_pool_new(200 * SF_MIB, 70 * SF_MIB);
    sf_arena_list arena_list = {.pool = pool};
    sf_error error;
    void *first, *second, *again;
    MUST(sf_arena_list_allocate(&arena_list, 60 * SF_MIB, &first, &error));
    MUST(sf_arena_list_allocate(&arena_list, 50 * SF_MIB, &second, &error));
    ck_assert_int_eq(sf_arena_list_allocate(&arena_list, 100 * SF_MIB, &again, &error), SF_LIMIT);
    sf_arena_list_free(&arena_list);
    ck_assert_uint_eq(sf_pool_get_usage(pool).recycled, 60 * SF_MIB);

    MUST(sf_arena_list_allocate(&arena_list, SF_MIB, &again, &error));
    ck_assert_ptr_eq(again, first);
    sf_arena_list_trim(&arena_list);
    ck_assert_uint_eq(sf_pool_get_usage(pool).passes, SF_MIB);
    sf_arena_list_free(&arena_list);

    MUST(sf_pool_charge(pool, SF_RINGS, 200 * SF_MIB, &error));
    ck_assert_uint_eq(sf_pool_get_usage(pool).recycled, 0);
    sf_pool_free(pool);
}
END_TEST

START_TEST(a_refusal_by_the_limit_is_told_from_one_by_a_budget)
{
    sf_pool *pool = sf_pool_new(10 * SF_MIB, 0);
    sf_pool *budget = sf_pool_new_budget(pool, "user_memory_limit", 8 * SF_MIB);
    sf_error error;
    ck_assert_int_eq(sf_pool_charge(budget, SF_TABLES, 9 * SF_MIB, &error), SF_LIMIT);
    ck_assert(!sf_pool_refused(&error));

    MUST(sf_pool_charge(pool, SF_TABLES, 5 * SF_MIB, &error));
    ck_assert_int_eq(sf_pool_charge(budget, SF_TABLES, 6 * SF_MIB, &error), SF_LIMIT);
    sf_error_within(&error, "some context");
    ck_assert(sf_pool_refused(&error));
    ck_assert_uint_eq(sf_pool_get_usage(budget).tables, 0);
    sf_pool_free(budget);
    sf_pool_free(pool);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_refusal_by_the_limit_is_told_from_one_by_a_budget);
    tcase_add_loop_test(tests, a_block_takes_the_tightest_layout, 0, 3);
    tcase_add_loop_test(tests, the_validator_passes_what_is_built_and_nothing_unsafe, 0, 20);
    tcase_add_test(tests, arenas_are_recycled_up_to_the_cap_and_give_way_to_the_limit);
}
