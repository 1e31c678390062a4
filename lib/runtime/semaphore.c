#include "runtime/semaphore.h"

#include "base/socket.h"
#include "base/timer.h"

/* ---- Under the lock ---- */

static size_t count_held(const sf_semaphore *semaphore, uint64_t owner)
{
    size_t count = 0;
    const sf_permit *each;
    TAILQ_FOREACH (each, &semaphore->granted, link)
        count += each->owner == owner;
    return count;
}

/* The oldest request among those whose owners hold fewest permits, or NULL. */
static sf_permit *next_waiter(const sf_semaphore *semaphore, size_t *held)
{
    sf_permit *found = NULL, *each;
    *held = SIZE_MAX;
    TAILQ_FOREACH (each, &semaphore->waiting, link) {
        size_t count = count_held(semaphore, each->owner);
        if (count < *held) {
            *held = count;
            found = each;
        }
    }
    return found;
}

static void grant(sf_semaphore *semaphore, sf_permit *permit)
{
    TAILQ_REMOVE(&semaphore->waiting, permit, link);
    TAILQ_INSERT_TAIL(&semaphore->granted, permit, link);
    permit->is_granted = true;
    permit->is_extra = semaphore->taken >= semaphore->limit;
    if (!permit->is_extra) {
        semaphore->taken++;
        semaphore->granted_ns = sf_now_ns();
    }
}

/* False if the longest wait is already over, or no timer can be had. */
static bool arm_starvation_timer(sf_semaphore *semaphore)
{
    uint64_t deadline = semaphore->granted_ns + SF_SEMAPHORE_MAX_WAIT_NS;
    sf_error ignored;
    if (sf_now_ns() >= deadline)
        return false;
    if (semaphore->timer < 0) {
        semaphore->timer = sf_timer_open();
        if (semaphore->timer >= 0 && sf_workers_watch(semaphore->workers, semaphore->timer,
                                                      &semaphore->on_timer, &ignored) != SF_OK)
            sf_close(&semaphore->timer);
    }
    sf_timer_set(semaphore->timer, deadline);
    return semaphore->timer >= 0;
}

/* Grants every request that can be, and submits each one's task, except that of `asking`. */
static void grant_waiters(sf_semaphore *semaphore, const sf_permit *asking)
{
    size_t held;
    for (sf_permit *next; (next = next_waiter(semaphore, &held));) {
        bool is_free = semaphore->taken < semaphore->limit;
        if (!is_free && held)
            break;
        if (!is_free && arm_starvation_timer(semaphore))
            return;
        grant(semaphore, next);
        if (next != asking)
            sf_workers_submit(semaphore->workers, next->answered);
    }
    if (semaphore->timer >= 0)
        sf_timer_fire(semaphore->timer); /* so that on_timer closes it */
}

/* ---- Public ---- */

static bool on_timer(sf_task *task)
{
    sf_semaphore *semaphore = SF_CONTAINER_OF(task, sf_semaphore, on_timer);
    pthread_mutex_lock(&semaphore->lock);
    sf_close(&semaphore->timer);
    grant_waiters(semaphore, NULL);
    pthread_mutex_unlock(&semaphore->lock);
    return false;
}

void sf_semaphore_init(sf_semaphore *semaphore, sf_workers *workers, uint64_t limit)
{
    *semaphore = (sf_semaphore){.lock = PTHREAD_MUTEX_INITIALIZER,
                                .workers = workers,
                                .limit = limit,
                                .timer = -1,
                                .on_timer = {.run = on_timer, .priority = SF_BACKGROUND}};
    TAILQ_INIT(&semaphore->waiting);
    TAILQ_INIT(&semaphore->granted);
}

bool sf_semaphore_acquire(sf_semaphore *semaphore, sf_permit *permit)
{
    pthread_mutex_lock(&semaphore->lock);
    permit->is_granted = false;
    TAILQ_INSERT_TAIL(&semaphore->waiting, permit, link);
    grant_waiters(semaphore, permit);
    bool is_granted = permit->is_granted;
    pthread_mutex_unlock(&semaphore->lock);
    return is_granted;
}

void sf_semaphore_cancel(sf_semaphore *semaphore, sf_permit *permit)
{
    pthread_mutex_lock(&semaphore->lock);
    sf_permit *found = TAILQ_FIRST(&semaphore->waiting);
    while (found && found != permit)
        found = TAILQ_NEXT(found, link);
    if (found) {
        TAILQ_REMOVE(&semaphore->waiting, permit, link);
        sf_workers_submit(semaphore->workers, permit->answered);
        grant_waiters(semaphore, NULL);
    }
    pthread_mutex_unlock(&semaphore->lock);
}

void sf_semaphore_release(sf_semaphore *semaphore, sf_permit *permit)
{
    pthread_mutex_lock(&semaphore->lock);
    TAILQ_REMOVE(&semaphore->granted, permit, link);
    semaphore->taken -= !permit->is_extra;
    grant_waiters(semaphore, NULL);
    pthread_mutex_unlock(&semaphore->lock);
}

void sf_semaphore_resize(sf_semaphore *semaphore, uint64_t limit)
{
    pthread_mutex_lock(&semaphore->lock);
    semaphore->limit = limit;
    grant_waiters(semaphore, NULL);
    pthread_mutex_unlock(&semaphore->lock);
}

bool sf_semaphore_is_held_by(sf_semaphore *semaphore, uint64_t owner)
{
    pthread_mutex_lock(&semaphore->lock);
    bool is_held = count_held(semaphore, owner) > 0;
    pthread_mutex_unlock(&semaphore->lock);
    return is_held;
}
