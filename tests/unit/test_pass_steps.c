/* The steps of a memory pass: their order, a failure, and cancelling. */
#include <stdlib.h>

#include "pass/memory_pass.h"
#include "support.h"

typedef enum {
    SUCCEED,
    FAIL_IN_NEXT,
    FAIL_IN_PHASE,
    CANCEL_IN_PHASE,
} behaviour;

typedef struct {
    sf_schema schema;
    loaded *input;
    sf_memory_pass *pass;
    sf_bytes trace; /* a step's name and round for each phase; its name and + or - at its finish */
} rig;

/* A step of two rounds, which behaves as it is told in the first. */
typedef struct {
    sf_pass_step step;
    rig *test;
    char name;
    behaviour does;
    unsigned iteration;
    uint64_t records, groups; /* that it saw */
} probe;

static sf_result run_probe(void *context, size_t lane, size_t item, sf_error *error)
{
    probe *self = context;
    append(&self->test->trace, "%c%u ", self->name, self->iteration);
    if (self->does == CANCEL_IN_PHASE)
        sf_memory_pass_cancel(self->test->pass);
    return self->does == FAIL_IN_PHASE ? sf_fail(error, SF_DATA, "the probe failed") : SF_OK;
}

static sf_result next(sf_pass_step *step, sf_pass_data *data, unsigned iteration,
                      sf_step_work *work, sf_error *error)
{
    static const sf_phase phases[] = {{.work = run_probe}, {0}};
    probe *self = SF_CONTAINER_OF(step, probe, step);
    self->iteration = iteration;
    self->records = data->blocks.records;
    self->groups = data->groups.count;
    if (self->does == FAIL_IN_NEXT)
        return sf_fail(error, SF_INVALID, "the probe cannot start");
    if (iteration < 2)
        *work = (sf_step_work){.phases = phases, .context = self, .lanes = data->lanes};
    return SF_OK;
}

static void finish(sf_pass_step *step, sf_pass_data *data, bool succeeded)
{
    probe *self = SF_CONTAINER_OF(step, probe, step);
    append(&self->test->trace, "%c%c ", self->name, succeeded ? '+' : '-');
}

static const sf_pass_step_ops probe_ops = {.next = next, .finish = finish};

/* Loads `lines` of three id lists, with probes a, b and c, of which b `does` something. */
static probe load(rig *test, const char *lines, sf_load_spec spec, behaviour does)
{
    sf_bytes text = {0};
    append(&text, "%s", lines);
    *test = (rig){.schema = schema_of("iii"), .input = list_text(&text, 3)};
    free(text.at);
    spec.schema = &test->schema;
    spec.directory = "/";
    spec.chunk_bytes = 32;
    sf_resources shared = {.workers = test->input->workers, .pool = test->input->pool};
    sf_error error;
    MUST(sf_memory_pass_new(&shared, &spec, &test->pass, &error));
    probe probes[3];
    for (int i = 0; i < 3; i++) {
        probes[i] = (probe){.step.ops = &probe_ops,
                            .test = test,
                            .name = "abc"[i],
                            .does = i == 1 ? does : SUCCEED};
        sf_memory_pass_add_step(test->pass, &probes[i].step);
    }
    latch done;
    MUST(sf_memory_pass_load(test->pass, &test->input->files, latch_open(&done), &error));
    sem_wait(&done.done);
    ck_assert(sf_vec_push(&test->trace, '\0'));
    return probes[0];
}

static void close_rig(rig *test)
{
    sf_memory_pass_free(test->pass);
    unload(test->input);
    sf_schema_free(&test->schema);
    free(test->trace.at);
}

static const char lines[] = "1 1 1 10 0\n"
                            "1 2 1 20 0\n"
                            "1 3 1 10 0\n"
                            "1 2 0 0\n"
                            "1 1 0 0\n";

START_TEST(steps_run_in_order_until_one_fails_or_is_cancelled)
{
    static const struct {
        sf_result result;
        const char *trace;
    } wanted[] = {
        [SUCCEED] = {SF_OK, "a0 a1 a+ b0 b1 b+ c0 c1 c+ "},
        [FAIL_IN_NEXT] = {SF_INVALID, "a0 a1 a+ b- "},
        [FAIL_IN_PHASE] = {SF_DATA, "a0 a1 a+ b0 b- "},
        [CANCEL_IN_PHASE] = {SF_CANCELLED, "a0 a1 a+ b0 b- "},
    };
    rig test;
    load(&test, lines, (sf_load_spec){0}, (behaviour)_i);
    ck_assert_str_eq(test.trace.at, wanted[_i].trace);
    ck_assert_int_eq(sf_memory_pass_outcome(test.pass)->result, wanted[_i].result);
    ck_assert_uint_eq(sf_memory_pass_blocks(test.pass)->records, _i == SUCCEED ? 5 : 0);
    ck_assert_int_eq(sf_pool_get_usage(test.input->pool).passes > 0, _i == SUCCEED);
    ck_assert_uint_eq(sf_memory_pass_lock_stats(test.pass)->total.records, 5);
    sf_memory_pass_unlock_stats(test.pass);
    close_rig(&test);
}
END_TEST

START_TEST(no_step_begins_after_a_failed_load)
{
    rig test;
    load(&test, "1 1 0 0\nnot numbers\n", (sf_load_spec){0}, SUCCEED);
    ck_assert_int_eq(sf_memory_pass_outcome(test.pass)->result, SF_DATA);
    ck_assert_str_eq(test.trace.at, "");
    close_rig(&test);
}
END_TEST

/* The first slot is each record's position in its pair. In this dialect a 0 is no value, so the
 * members do not conflict there. */
START_TEST(an_added_step_sees_the_records_merged_and_then_grouped)
{
    static const char pairs[] = "1 0 1 10 0\n1 1 0 1 5\n"
                                "1 0 1 20 0\n1 1 0 1 6\n"
                                "1 0 1 30 0\n"
                                "1 0 1 10 0\n1 1 0 1 7\n";
    sf_load_spec spec = {.merge_key = {.kind = SF_BY_LINE, .field = 0},
                         .merge_size = 2,
                         .group_key = {.kind = SF_BY_ID, .field = 1}};
    spec.format_spec.rules.dialect = SF_PADDLE_MEMORY;
    rig test;
    probe first = load(&test, pairs, spec, SUCCEED);
    ck_assert(first.records == 3 && first.groups == 2);
    const sf_merge_counts *counts = sf_memory_pass_merge_counts(test.pass);
    ck_assert(counts->merged == 3 && counts->wrong_size.groups == 1);
    const sf_groups *groups = sf_memory_pass_groups(test.pass);
    static const uint32_t starts[] = {0, 2, 3}, members[] = {0, 2, 1};
    ck_assert(memcmp(groups->starts, starts, sizeof starts) == 0);
    ck_assert(memcmp(groups->members, members, sizeof members) == 0);
    close_rig(&test);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, steps_run_in_order_until_one_fails_or_is_cancelled, SUCCEED,
                        CANCEL_IN_PHASE + 1);
    tcase_add_test(tests, no_step_begins_after_a_failed_load);
    tcase_add_test(tests, an_added_step_sees_the_records_merged_and_then_grouped);
}
