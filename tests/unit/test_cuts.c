/* Where a file or a pipe is cut into chunks changes nothing. */
#include <stdlib.h>
#include <string.h>

#include "format/csv/row.h"
#include "support.h"

START_TEST(a_pipe_gives_the_records_of_its_file)
{
    random_state random = {.seed = (uint64_t)_i};
    sf_schema schema = random_schema(&random);
    sf_bytes text = random_text(&schema, &random, 200, true);
    sf_load_spec whole = {.schema = &schema, .chunk_bytes = SF_CHUNK_BYTES};
    sf_load_spec piped = {
        .schema = &schema, .command = "cat", .chunk_bytes = 16 + random_below(&random, 5000)};
    ck_assert_uint_eq(assert_load_is_naive(&text, piped, _i % 2 ? 1 : 8),
                      assert_load_is_naive(&text, whole, 1));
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

/* The framer walks only a chunk's last rows, if it can tell where one of them starts. */
START_TEST(csv_is_cut_where_a_walk_of_every_row_would_cut_it)
{
    random_state random = {.seed = 1};
    const sf_csv csv = {.delimiter = ",", .quoting = true};
    for (int round = 0; round < 200000; round++) {
        char text[40 + SF_TEXT_MARGIN] = "";
        size_t bytes = 1 + random_below(&random, 40);
        for (size_t i = 0; i < bytes; i++)
            text[i] = "\"\"\",,\n\na "[random_below(&random, 9)];
        text[bytes - 1] = '\n';
        const char *row = text;
        for (const char *at = text; at && row < text + bytes; row = at ? at : row)
            sf_csv_take(&csv, &at, text + bytes, false);
        if (sf_csv_whole(&csv, text, bytes, &(uint64_t){0}) != (size_t)(row - text))
            ck_abort_msg("%s", text);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, csv_is_cut_where_a_walk_of_every_row_would_cut_it);
    tcase_add_loop_test(tests, a_pipe_gives_the_records_of_its_file, 0, 60);
    tcase_add_test(tests, a_cut_may_fall_on_any_byte);
}
