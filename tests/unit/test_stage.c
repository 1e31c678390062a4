#include <stdlib.h>

#include "support.h"

#define LINES 500

/* Each record of these tests starts with its line's number. */
static uint64_t number_of(const sf_stage_io *io)
{
    return sf_span_id(io->record[0], 0);
}

static bool repeat(const sf_stage *stage, sf_stage_io *io)
{
    while (sf_stage_next(io))
        for (uint64_t copies = number_of(io) % 3; copies > 0; copies--)
            if (!sf_stage_keep(io))
                return false;
    return true;
}

static bool drop_fifths(const sf_stage *stage, sf_stage_io *io)
{
    while (sf_stage_next(io))
        if (number_of(io) % 5 && !sf_stage_keep(io))
            return false;
    return true;
}

static bool reject_line_301(const sf_stage *stage, sf_stage_io *io)
{
    while (sf_stage_next(io))
        if (!(number_of(io) == 301 ? sf_stage_reject(io, "unlucky") : sf_stage_keep(io)))
            return false;
    return true;
}

static void append_line(sf_bytes *text, int number)
{
    append(text, "1 %d 1 key%d %d", number, number, number % 4);
    for (int i = 0; i < number % 4; i++)
        append(text, " %d.5", number + i);
    append(text, "\n");
}

START_TEST(stages_run_in_order_and_every_dropped_record_is_counted)
{
    sf_schema schema = schema_of("itf");
    sf_bytes text = {0}, wanted_text = {0};
    uint64_t filtered = 0;
    for (int number = 1; number <= LINES; number++) {
        int copies = number % 3;
        append_line(&text, number);
        filtered += copies == 0 ? 1 : number % 5 == 0 ? (uint64_t)copies : 0;
        for (int i = 0; number % 5 && number != 301 && i < copies; i++)
            append_line(&wanted_text, number);
    }
    sf_stage stages[] = {{.run = repeat}, {.run = drop_fifths}, {.run = reject_line_301}};
    sf_stage *list[] = {&stages[0], &stages[1], &stages[2]};
    sf_load_spec spec = {.schema = &schema,
                         .max_bad_lines = 1,
                         .chunk_bytes = _i ? 100 : SF_CHUNK_BYTES,
                         .format_spec.stages = {.at = list, .count = SF_COUNT(list)}};
    loaded *load = load_text(&text, spec, 4);

    sf_parse_stats wanted_stats = {0};
    flat_records wanted = naive_parse(&schema, &wanted_text, &wanted_stats), got = {0};
    for (uint64_t record = 0; record < load->blocks->records; record++)
        flatten_record(&schema, load->blocks, record, &got);
    assert_same(&got, &wanted);
    const sf_parse_stats *stats = sf_memory_pass_lock_stats(load->contents)->file_stats;
    ck_assert_uint_eq(stats->records, wanted_stats.records);
    ck_assert_uint_eq(stats->filtered, filtered);
    ck_assert_uint_eq(stats->rejected, 1);
    ck_assert_uint_eq(stats->bad.at[0].line, 301);
    ck_assert_str_eq(stats->bad.at[0].reason, "unlucky");
    sf_memory_pass_unlock_stats(load->contents);

    unload(load);
    free(wanted.at);
    free(got.at);
    free(text.at);
    free(wanted_text.at);
    sf_schema_free(&schema);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, stages_run_in_order_and_every_dropped_record_is_counted, 0, 2);
}
