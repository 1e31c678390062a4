/* The parsers at every level. These tests start no process, so they also run under qemu-user. */
#include <stdlib.h>
#include <string.h>

#include "format/graph/lines.h"
#include "format/multislot/fast.h"
#include "support.h"

START_TEST(each_level_agrees_with_the_naive_one_at_any_cut_and_thread_count)
{
    random_state random = {.seed = (uint64_t)_i};
    sf_schema schema = random_schema(&random);
    sf_bytes text = random_text(&schema, &random, 200, true);
    uint64_t fingerprint = assert_load_is_naive(
        &text, (sf_load_spec){.schema = &schema, .chunk_bytes = SF_CHUNK_BYTES}, 1);
    const sf_simd_ops *simd;
    for (size_t level = 0; (simd = sf_simd_level(level)); level++) {
        sf_load_spec spec = {.schema = &schema,
                             .format_spec.simd = simd,
                             .chunk_bytes = 16 + random_below(&random, level ? 5000 : 200)};
        ck_assert_uint_eq(assert_load_is_naive(&text, spec, 8), fingerprint);
    }
    free(text.at);
    sf_schema_free(&schema);
}
END_TEST

START_TEST(floats_equal_strtof_bit_for_bit)
{
    random_state random = {.seed = 1};
    sf_schema schema = schema_of("f");
    sf_bytes text = {0};
    for (int line = 0; line < 20000; line++) {
        append(&text, "13");
        for (int i = 0; i < 13; i++) {
            append(&text, " ");
            append_random_float(&text, &random);
        }
        append(&text, "\n");
    }
    assert_load_is_naive(&text,
                         (sf_load_spec){.schema = &schema,
                                        .chunk_bytes = SF_CHUNK_BYTES,
                                        .format_spec.simd = sf_simd_level((size_t)_i)},
                         2);
    free(text.at);
    sf_schema_free(&schema);
}
END_TEST

/* The agreement above would hold even if the fast parser declined every line. */
START_TEST(the_fast_parser_takes_ordinary_lines)
{
    sf_schema schema = schema_of("tIFiufi");
    sf_bytes text = {0};
    append(&text, "%64s1 key 3 1 0 -1 3 0.5 1e-5 -2 0 2 x y 1 .25\t2 18446744073709551615 7\n%64s",
           "", "");
    sf_line line = {text.at + 64, strchr(text.at, '\n')};
    sf_builder *builder = sf_builder_new(&schema, NULL);
    sf_multislot_fast *fast = sf_multislot_fast_new(&schema, sf_simd_level((size_t)_i), NULL);
    sf_reservation reserved;
    ck_assert(sf_builder_reserve(builder, 1, text.count, text.count, &reserved));
    ck_assert(sf_multislot_fast_parse(fast, &line, 1, &reserved));
    ck_assert_uint_eq(reserved.totals->of[SF_IDS], 5);
    ck_assert_uint_eq(reserved.ids[3], UINT64_MAX);
    sf_multislot_fast_free(fast);
    sf_builder_free(builder);
    free(text.at);
    sf_schema_free(&schema);
}
END_TEST

START_TEST(stored_ids_are_frozen_and_unique)
{
    static const char *const first_release[] = {
        "multislot", "multislot-binary", "plugin", "name:value", "value:name",
        "libsvm",    "libffm",           "csv",    "parquet",    "graph"};
    ck_assert_uint_eq(sf_format_graph.stored_id, 9);
    for (size_t i = 0; sf_formats[i]; i++) {
        uint32_t id = sf_formats[i]->stored_id;
        if (i < 9 || id < SF_COUNT(first_release))
            ck_assert(id < SF_COUNT(first_release) &&
                      !strcmp(first_release[id], sf_formats[i]->name));
        for (size_t j = 0; j < i; j++)
            ck_assert_uint_ne(sf_formats[j]->stored_id, id);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_level_agrees_with_the_naive_one_at_any_cut_and_thread_count, 0,
                        60);
    tcase_add_test(tests, stored_ids_are_frozen_and_unique);
    const sf_simd_ops *simd;
    for (int level = 0; (simd = sf_simd_level((size_t)level)); level++) {
        tcase_add_loop_test(tests, floats_equal_strtof_bit_for_bit, level, level + 1);
        if (sf_multislot_fast_runs_on(simd))
            tcase_add_loop_test(tests, the_fast_parser_takes_ordinary_lines, level, level + 1);
    }
}
