#include <stdlib.h>
#include <string.h>

#include "format/graph/lines.h"
#include "format/multislot/fast.h"
#include "support.h"

static void assert_same_stats(const sf_parse_stats *got, const sf_parse_stats *wanted)
{
    ck_assert_uint_eq(got->lines, wanted->lines);
    ck_assert_uint_eq(got->records, wanted->records);
    ck_assert_uint_eq(got->blank, wanted->blank);
    ck_assert_uint_eq(got->rejected, wanted->rejected);
    ck_assert_uint_eq(got->bad.count, wanted->bad.count);
    for (size_t i = 0; i < got->bad.count; i++)
        ck_assert_uint_eq(got->bad.at[i].line, wanted->bad.at[i].line);
}

/* Returns the fingerprint. */
static uint64_t assert_load_is_naive(const sf_bytes *text, sf_load_spec spec, unsigned threads)
{
    sf_parse_stats stats = {0};
    flat_records wanted = naive_parse(spec.schema, text, &stats), got = {0};
    spec.max_bad_lines = UINT64_MAX;
    loaded *load = load_text(text, spec, threads);
    const sf_error *outcome = sf_memory_pass_outcome(load->contents);
    ck_assert_msg(outcome->result == SF_OK, "%s", outcome->message);
    assert_same_stats(sf_memory_pass_lock_stats(load->contents)->file_stats, &stats);
    sf_memory_pass_unlock_stats(load->contents);
    for (uint64_t record = 0; record < load->blocks->records; record++)
        flatten_record(spec.schema, load->blocks, record, &got);
    assert_same(&got, &wanted);

    uint64_t fingerprint = sf_blocks_fingerprint(load->blocks);
    unload(load);
    free(wanted.at);
    free(got.at);
    sf_parse_stats_free(&stats);
    return fingerprint;
}

START_TEST(each_level_agrees_with_the_naive_one_at_any_cut_and_thread_count)
{
    random_state random = {.seed = (uint64_t)_i};
    sf_schema schema = random_schema(&random);
    sf_bytes text = random_text(&schema, &random, 200, true);
    uint64_t fingerprint = assert_load_is_naive(
        &text, (sf_load_spec){.schema = &schema, .chunk_bytes = SF_CHUNK_BYTES}, 1);
    const sf_simd_ops *simd;
    for (size_t level = 0; (simd = sf_simd_level(level)); level++) {
        for (int is_piped = 0; is_piped < 2; is_piped++) {
            bool is_tiny = level == 0 && !is_piped;
            sf_load_spec spec = {.schema = &schema,
                                 .command = is_piped ? "cat" : NULL,
                                 .format_spec.simd = simd,
                                 .chunk_bytes = 16 + random_below(&random, is_tiny ? 200 : 5000)};
            unsigned threads = level && is_piped ? 1 : 8;
            ck_assert_uint_eq(assert_load_is_naive(&text, spec, threads), fingerprint);
        }
    }
    free(text.at);
    sf_schema_free(&schema);
}
END_TEST

START_TEST(a_cut_may_fall_on_any_byte)
{
    sf_schema schema = schema_of("if");
    sf_bytes text = {0};
    append(&text, "\xEF\xBB\xBF"
                  "1 7 1 .5\r\n\n\n0 0\nbad\n2 1 2 0 \n \n0 1 8");
    for (size_t bytes = 1; bytes <= text.count + 1; bytes++) {
        assert_load_is_naive(&text, (sf_load_spec){.schema = &schema, .chunk_bytes = bytes}, 2);
        assert_load_is_naive(
            &text, (sf_load_spec){.schema = &schema, .command = "cat", .chunk_bytes = bytes}, 2);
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
    tcase_add_test(tests, a_cut_may_fall_on_any_byte);
    const sf_simd_ops *simd;
    for (int level = 0; (simd = sf_simd_level((size_t)level)); level++) {
        tcase_add_loop_test(tests, floats_equal_strtof_bit_for_bit, level, level + 1);
        if (sf_multislot_fast_runs_on(simd))
            tcase_add_loop_test(tests, the_fast_parser_takes_ordinary_lines, level, level + 1);
    }
}
