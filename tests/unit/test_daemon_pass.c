/* The life of a pass, with a kind whose loads end when the test says so. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/config/file.h"
#include "daemon/core/log.h"
#include "daemon/core/machine.h"
#include "daemon/pass/load.h"
#include "daemon/pass/pass_internal.h"
#include "daemon/pass/standby.h"
#include "support.h"

static daemon_context context;
static sf_error error;
static sf_bytes events; /* a letter for each operation, and the pass's id */
static unsigned evictions;

static void record(char operation, const pass *self)
{
    append(&events, "%c%u ", operation, (unsigned)self->id);
}

static void start(pass *self)
{
    record('s', self);
}

static void cancel(pass *self)
{
    record('c', self);
}

static void destroy(pass *self)
{
    record('d', self);
}

static sf_result refuse_files(const dataset_config *dataset, sf_error *why)
{
    return sf_fail(why, SF_INVALID, "no files");
}

static const pass_kind kind_manual = {
    .mode = {.name = "manual", .noun = "a manual pass"},
    .size = sizeof(pass),
    .check_named_files = refuse_files,
    .start = start,
    .cancel = cancel,
    .destroy = destroy,
};

static config *config_with(const char *keys)
{
    char path[64];
    int fd = memfd_create("config", 0);
    dprintf(fd,
            "{\"max_passes\": 3, \"datasets\": {\"d\": {\"files\": \"/proc/self/exe\", %s"
            "\"slots\": [{\"name\": \"a\"}]}}}",
            keys);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    config *settings;
    MUST(config_read(path, "/", NULL, &settings, &error));
    close(fd);
    settings->datasets.at[0].mode = &kind_manual.mode;
    return settings;
}

static bool is_on_a_worker(void)
{
    const pass *each;
    PASS_FOREACH (each, &context)
        if (each->state == PASS_LISTING || each->state == PASS_FREEING)
            return true;
    return false;
}

/* Runs the loop until it has nothing to wait for, and checks what the kind was asked to do. */
static void expect(const char *operations)
{
    daemon_update(&context);
    while (is_on_a_worker())
        uv_run(&context.loop, UV_RUN_ONCE);
    ck_assert(sf_vec_push(&events, '\0'));
    ck_assert_str_eq(events.at, operations);
    events.count = 0;
}

static pass *load(bool published)
{
    load_params params = {
        .config = context.config, .dataset = context.config->datasets.at, .published = published};
    pass *loading;
    MUST(pass_load(&context, &params, &loading, &error));
    return loading;
}

static void end_load(pass *self, sf_result result)
{
    self->error = (sf_error){.result = result};
    pass_end_load(self);
}

static pass *load_to_the_end(sf_result result)
{
    pass *self = load(true);
    while (self->state == PASS_LISTING)
        uv_run(&context.loop, UV_RUN_ONCE);
    events.count = 0;
    end_load(self, result);
    return self;
}

static pass *serving(void)
{
    pass *found;
    pass_by_name(&context, "d", &found, &error);
    return found;
}

static void set_up(void)
{
    log_open(true);
    machine_survey(false);
    context = (daemon_context){
        .config = config_with(""), .pool = sf_pool_new(SF_GIB, 0), .advance = passes_collect};
    ck_assert(budgets_open(&context));
    MUST(daemon_context_open(&context, 2, &error));
    MUST(passes_open(&context, &error));
}

static void tear_down(void)
{
    pass *each;
    PASS_FOREACH (each, &context)
        pass_release(each);
    daemon_update(&context);
    while (is_on_a_worker())
        uv_run(&context.loop, UV_RUN_ONCE);
    ck_assert_ptr_null(passes_first(&context));
    completion_queue_close(&context.completion_queue);
    daemon_context_close(&context);
    passes_close(&context);
    budgets_close(&context);
    config_unreference(context.config);
    ck_assert_uint_eq(budget_used(context.pool), 0);
    sf_pool_free(context.pool);
    log_close();
}

START_TEST(a_pass_serves_until_a_newer_one_is_ready_and_lives_until_its_reader_ends)
{
    pass *first = load_to_the_end(SF_OK);
    pass_ref reader = {.role = PASS_READER};
    pass_ref_take(&reader, first);
    pass *second = load(true);
    expect("s2 ");
    ck_assert_int_eq(pass_outcome(second, &error), SF_PENDING);
    ck_assert_ptr_eq(serving(), first);

    end_load(second, SF_OK);
    expect("");
    ck_assert_ptr_eq(serving(), second);
    MUST(pass_outcome(first, &error));
    pass_ref_drop(&reader);
    expect("d1 ");
    ck_assert_int_eq(pass_by_id(&context, 1, &first, &error), SF_NOT_FOUND);
}
END_TEST

START_TEST(a_failure_replaces_only_older_failures)
{
    pass *good = load_to_the_end(SF_OK);
    load_to_the_end(SF_DATA);
    pass *bad = load_to_the_end(SF_DATA);
    expect("d2 ");
    ck_assert_ptr_eq(serving(), good);
    ck_assert_int_eq(pass_outcome(bad, &error), SF_DATA);
}
END_TEST

START_TEST(a_load_that_no_one_wants_is_cancelled_once_and_freed_when_it_has_ended)
{
    pass *unlisted = load(false);
    pass_ref hold = {.role = PASS_HOLD};
    pass_ref_take(&hold, unlisted);
    expect("s1 ");
    ck_assert_ptr_null(serving());
    pass_ref_drop(&hold);
    expect("c1 ");
    expect("");
    end_load(unlisted, SF_CANCELLED);
    expect("d1 ");
}
END_TEST

START_TEST(a_load_that_is_cancelled_while_its_files_are_listed_never_starts)
{
    pass *self = load(true);
    pass_cancel(self);
    expect("");
    ck_assert_int_eq(pass_outcome(self, &error), SF_CANCELLED);
}
END_TEST

START_TEST(a_release_drops_holds_but_waits_for_readers)
{
    pass *self = load_to_the_end(SF_OK);
    pass_ref hold = {.role = PASS_HOLD}, late = hold, reader = {.role = PASS_READER};
    pass_ref_take(&hold, self);
    pass_ref_take(&reader, self);
    ck_assert(pass_release(self));
    ck_assert(!pass_release(self));
    pass_ref_take(&late, self);
    expect("");
    ck_assert(!hold.pass && !late.pass && !serving());
    pass_ref_drop(&reader);
    expect("d1 ");
}
END_TEST

static void on_evicted(pass_ref *ref)
{
    evictions++;
}

START_TEST(max_passes_evicts_the_oldest_that_is_not_pinned)
{
    pass_ref pin = {.role = PASS_PIN}, reader = {.role = PASS_READER, .evicted = on_evicted};
    pass_ref_take(&pin, load_to_the_end(SF_OK));
    pass_ref_take(&reader, load_to_the_end(SF_OK));
    load_to_the_end(SF_OK);
    expect("");
    load_params refused = {.config = context.config,
                           .dataset = context.config->datasets.at,
                           .files = (char *[]){"other"},
                           .file_count = 1};
    ck_assert_int_eq(pass_load(&context, &refused, &(pass *){NULL}, &error), SF_INVALID);
    ck_assert_uint_eq(evictions, 0);

    pass *fourth = load(true);
    expect("s4 ");
    ck_assert_uint_eq(evictions, 1);
    ck_assert_str_eq(pass_evicted_for(reader.pass), "max_passes");
    ck_assert_ptr_null(pass_evicted_for(pin.pass));
    ck_assert_int_eq(passes_check_count(&context, &error), SF_LIMIT);
    end_load(fourth, SF_OK);
    pass_ref_drop(&pin);
    pass_ref_drop(&reader);
}
END_TEST

START_TEST(a_standby_pass_serves_only_after_the_commit)
{
    bool commits = _i;
    pass *old = load_to_the_end(SF_OK);
    config *new = config_with("\"max_bad_lines\": 1, ");
    MUST(standby_load(&(standby_state){0}, &context, new, &error));
    expect("s2 ");
    pass *standby = passes_first(&context);
    ck_assert_int_eq(standby_outcome(&context, &error), SF_PENDING);
    end_load(standby, SF_OK);
    expect("");
    MUST(standby_outcome(&context, &error));
    ck_assert_ptr_eq(serving(), old);

    if (commits)
        standby_commit(&context, new);
    standby_end(&context);
    expect(commits ? "d1 " : "d2 ");
    ck_assert_ptr_eq(serving(), commits ? standby : old);
    config_unreference(new);
}
END_TEST

START_TEST(what_a_kind_lacks_is_refused_in_its_name)
{
    const sf_keys *keys;
    ck_assert_int_eq(pass_keys_get(load_to_the_end(SF_OK), context.pool, &keys, &error),
                     SF_INVALID);
    ck_assert_ptr_nonnull(strstr(error.message, "a manual pass has no pass keys"));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_pass_serves_until_a_newer_one_is_ready_and_lives_until_its_reader_ends);
    tcase_add_test(tests, a_failure_replaces_only_older_failures);
    tcase_add_test(tests, a_load_that_no_one_wants_is_cancelled_once_and_freed_when_it_has_ended);
    tcase_add_test(tests, a_load_that_is_cancelled_while_its_files_are_listed_never_starts);
    tcase_add_test(tests, a_release_drops_holds_but_waits_for_readers);
    tcase_add_test(tests, max_passes_evicts_the_oldest_that_is_not_pinned);
    tcase_add_loop_test(tests, a_standby_pass_serves_only_after_the_commit, 0, 2);
    tcase_add_test(tests, what_a_kind_lacks_is_refused_in_its_name);
}
