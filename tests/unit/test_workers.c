#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "runtime/workers.h"
#include "support.h"

/* Posts `ran` each time it runs, and then waits for `gate` if it has one. */
typedef struct {
    sf_task task;
    sem_t *ran, *gate;
    int repeats;
    atomic_int runs;
    pid_t thread;
} probe;

static bool run_probe(sf_task *task)
{
    probe *self = SF_CONTAINER_OF(task, probe, task);
    self->thread = gettid();
    bool again = self->runs++ < self->repeats;
    sem_post(self->ran);
    if (self->gate)
        sem_wait(self->gate);
    return again;
}

static sf_workers *workers;
static sem_t ran, gate;
static sf_error error;

static void start(unsigned threads)
{
    sem_init(&ran, 0, 0);
    sem_init(&gate, 0, 0);
    MUST(sf_workers_start(threads, &workers, &error));
}

static sf_task *make_probe(probe *self, sf_priority priority, sem_t *wait_for)
{
    *self =
        (probe){.task = {.run = run_probe, .priority = priority}, .ran = &ran, .gate = wait_for};
    return &self->task;
}

static void await_runs(int count)
{
    while (count--)
        sem_wait(&ran);
}

typedef struct {
    sf_task task;
    char name;
} named_task;

static char order[16];
static atomic_size_t order_length;

static bool record_order(sf_task *task)
{
    order[order_length++] = SF_CONTAINER_OF(task, named_task, task)->name;
    sem_post(&ran);
    return false;
}

/* The tasks are queued while there is no worker. If the one worker is then descheduled for a tick,
 * a second joins it and may reorder the log, so a few attempts are allowed. */
START_TEST(urgent_tasks_go_first_but_every_fifth_is_a_background_task)
{
    const char submitted[] = "xyzABCDEFGHI", expected[] = "ABCDxEFGHyIz";
    named_task tasks[sizeof submitted - 1];
    for (int attempt = 0; attempt < 10 && strcmp(order, expected) != 0; attempt++) {
        start(0);
        order_length = 0;
        for (size_t i = 0; i < SF_COUNT(tasks); i++) {
            sf_priority priority = submitted[i] >= 'a' ? SF_BACKGROUND : SF_URGENT;
            tasks[i] = (named_task){{.run = record_order, .priority = priority}, submitted[i]};
            sf_workers_submit(workers, &tasks[i].task);
        }
        MUST(sf_workers_resize(workers, 1, &error));
        await_runs(SF_COUNT(tasks));
        sf_workers_stop(workers);
    }
    ck_assert_str_eq(order, expected);
}
END_TEST

START_TEST(a_task_runs_again_for_as_long_as_it_returns_true)
{
    probe repeating;
    start(2);
    make_probe(&repeating, SF_BACKGROUND, NULL);
    repeating.repeats = 99;
    sf_workers_submit(workers, &repeating.task);
    await_runs(100);
    sf_workers_stop(workers);
    ck_assert_int_eq(repeating.runs, 100);
}
END_TEST

static bool is_alive(pid_t thread)
{
    return tgkill(getpid(), thread, 0) == 0;
}

START_TEST(shrinking_ends_surplus_threads_and_growing_starts_new_ones)
{
    probe blocked[4], later;
    start(SF_COUNT(blocked));
    for (size_t i = 0; i < SF_COUNT(blocked); i++)
        sf_workers_submit(workers, make_probe(&blocked[i], SF_URGENT, &gate));
    await_runs(SF_COUNT(blocked));
    MUST(sf_workers_resize(workers, 0, &error));
    ck_assert_uint_eq(sf_workers_count(workers), 0);
    for (size_t i = 0; i < SF_COUNT(blocked); i++)
        sem_post(&gate);
    for (size_t i = 0; i < SF_COUNT(blocked); i++)
        while (is_alive(blocked[i].thread))
            usleep(1000);

    sf_workers_submit(workers, make_probe(&later, SF_URGENT, NULL));
    MUST(sf_workers_resize(workers, 2, &error));
    await_runs(1);
    ck_assert_uint_eq(sf_workers_count(workers), 2);
    sf_workers_stop(workers);
}
END_TEST

START_TEST(a_watch_runs_its_task_once_when_the_descriptor_is_ready)
{
    probe watcher, other;
    int fd = eventfd(0, EFD_CLOEXEC);
    start(1);
    MUST(sf_workers_watch(workers, fd, make_probe(&watcher, SF_URGENT, NULL), &error));
    sf_workers_submit(workers, make_probe(&other, SF_BACKGROUND, NULL));
    await_runs(1);
    ck_assert_int_eq(watcher.runs, 0);

    eventfd_write(fd, 1);
    await_runs(1);
    MUST(sf_workers_watch(workers, fd, &watcher.task, &error)); /* it is still readable */
    await_runs(1);
    ck_assert_int_eq(sf_workers_watch(workers, -1, &watcher.task, &error), SF_SYSTEM);
    sf_workers_stop(workers);
    ck_assert_int_eq(watcher.runs, 2);
    close(fd);
}
END_TEST

START_TEST(blocked_tasks_do_not_stall_the_rest)
{
    probe blocked[3], quick;
    start(1);
    for (size_t i = 0; i < SF_COUNT(blocked); i++)
        sf_workers_submit(workers, make_probe(&blocked[i], SF_URGENT, &gate));
    sf_workers_submit(workers, make_probe(&quick, SF_BACKGROUND, NULL));
    await_runs(SF_COUNT(blocked) + 1);
    ck_assert_int_eq(quick.runs, 1);
    ck_assert_uint_eq(sf_workers_count(workers), 1);
    for (size_t i = 0; i < SF_COUNT(blocked); i++)
        sem_post(&gate);
    sf_workers_stop(workers);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, urgent_tasks_go_first_but_every_fifth_is_a_background_task);
    tcase_add_test(tests, a_task_runs_again_for_as_long_as_it_returns_true);
    tcase_add_test(tests, shrinking_ends_surplus_threads_and_growing_starts_new_ones);
    tcase_add_test(tests, a_watch_runs_its_task_once_when_the_descriptor_is_ready);
    tcase_add_test(tests, blocked_tasks_do_not_stall_the_rest);
}
