#include <unistd.h>

#include "runtime/semaphore.h"
#include "support.h"

typedef struct {
    sf_permit permit;
    latch answered;
} request;

static sf_workers *workers;
static sf_semaphore semaphore;

static void start(uint64_t limit)
{
    sf_error error;
    MUST(sf_workers_start(1, &workers, &error));
    sf_semaphore_init(&semaphore, workers, limit);
}

/* The workers may stop only once nothing watches the timer. */
static void stop(void)
{
    for (bool is_watched = true; is_watched; usleep(1000)) {
        pthread_mutex_lock(&semaphore.lock);
        is_watched = semaphore.timer >= 0;
        pthread_mutex_unlock(&semaphore.lock);
    }
    sf_workers_stop(workers);
}

static bool acquire(request *self, uint64_t owner)
{
    self->permit = (sf_permit){.owner = owner, .answered = latch_open(&self->answered)};
    return sf_semaphore_acquire(&semaphore, &self->permit);
}

static bool await_answer(request *self)
{
    sem_wait(&self->answered.done);
    return self->permit.is_granted;
}

static void release(request *self)
{
    sf_semaphore_release(&semaphore, &self->permit);
}

START_TEST(a_free_permit_goes_to_the_owner_that_holds_fewest_and_then_to_the_oldest)
{
    request a[5], b[2];
    start(4);
    for (int i = 0; i < 3; i++)
        ck_assert(acquire(&a[i], 'a'));
    ck_assert(acquire(&b[0], 'b'));
    ck_assert(!acquire(&a[3], 'a') && !acquire(&a[4], 'a') && !acquire(&b[1], 'b'));

    release(&a[0]);
    ck_assert(!a[3].permit.is_granted && await_answer(&b[1]));
    release(&a[1]);
    ck_assert(!a[4].permit.is_granted && await_answer(&a[3]));
    release(&b[0]);
    ck_assert(await_answer(&a[4]));
    ck_assert(sf_semaphore_is_held_by(&semaphore, 'b'));
    release(&b[1]);
    ck_assert(!sf_semaphore_is_held_by(&semaphore, 'b'));
    stop();
}
END_TEST

START_TEST(a_cancelled_request_is_answered_and_never_granted)
{
    request held, cancelled, next;
    start(1);
    ck_assert(acquire(&held, 'a') && !acquire(&cancelled, 'a') && !acquire(&next, 'a'));
    sf_semaphore_cancel(&semaphore, &held.permit); /* too late: it stays granted */
    sf_semaphore_cancel(&semaphore, &cancelled.permit);
    ck_assert(!await_answer(&cancelled) && !next.permit.is_granted);
    release(&held);
    ck_assert(!cancelled.permit.is_granted && await_answer(&next));
    stop();
    ck_assert_int_ne(sem_trywait(&held.answered.done), 0);
}
END_TEST

START_TEST(a_higher_limit_grants_at_once_and_a_lower_one_revokes_nothing)
{
    request each[4];
    start(1);
    for (int i = 0; i < 4; i++)
        ck_assert_int_eq(acquire(&each[i], 'a'), i == 0);
    sf_semaphore_resize(&semaphore, 3);
    ck_assert(!each[3].permit.is_granted && await_answer(&each[1]) && await_answer(&each[2]));
    sf_semaphore_resize(&semaphore, 2);
    release(&each[0]);
    ck_assert(!each[3].permit.is_granted);
    release(&each[1]);
    ck_assert(await_answer(&each[3]));
    stop();
}
END_TEST

START_TEST(an_owner_with_none_gets_one_extra_permit_after_the_longest_wait)
{
    request a[2], b[2];
    start(1);
    ck_assert(acquire(&a[0], 'a') && !acquire(&a[1], 'a'));
    semaphore.granted_ns -= SF_SEMAPHORE_MAX_WAIT_NS - 50 * SF_MILLISECOND;
    ck_assert(acquire(&b[0], 'b') || await_answer(&b[0]));
    ck_assert_uint_ge(sf_now_ns(), semaphore.granted_ns + SF_SEMAPHORE_MAX_WAIT_NS);
    ck_assert(b[0].permit.is_extra && !acquire(&b[1], 'b'));

    sf_semaphore_cancel(&semaphore, &b[1].permit);
    ck_assert(!await_answer(&b[1]));
    release(&b[0]);
    ck_assert(!a[1].permit.is_granted); /* an extra permit is not passed on */
    release(&a[0]);
    ck_assert(await_answer(&a[1]));
    stop();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_free_permit_goes_to_the_owner_that_holds_fewest_and_then_to_the_oldest);
    tcase_add_test(tests, a_cancelled_request_is_answered_and_never_granted);
    tcase_add_test(tests, a_higher_limit_grants_at_once_and_a_lower_one_revokes_nothing);
    tcase_add_test(tests, an_owner_with_none_gets_one_extra_permit_after_the_longest_wait);
}
