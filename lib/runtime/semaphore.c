#include "runtime/semaphore.h"

#include "base/socket.h"
#include "base/timer.h"

/* ---- Under the lock ---- */

static size_t count_held(const sf_quota *quota, uint64_t owner)
{
    size_t count = 0;
    for (const sf_permit *each = TAILQ_FIRST(&quota->granted); each; each = TAILQ_NEXT(each, link))
        count += each->owner == owner;
    return count;
}

/* The first to come of those whose owners hold fewest, or NULL. */
static sf_permit *neediest(const sf_quota *quota, size_t *held)
{
    sf_permit *found = NULL;
    *held = SIZE_MAX;
    for (sf_permit *each = TAILQ_FIRST(&quota->waiting); each; each = TAILQ_NEXT(each, link)) {
        size_t count = count_held(quota, each->owner);
        if (count < *held) {
            *held = count;
            found = each;
        }
    }
    return found;
}

static void grant(sf_quota *quota, sf_permit *permit)
{
    TAILQ_REMOVE(&quota->waiting, permit, link);
    TAILQ_INSERT_TAIL(&quota->granted, permit, link);
    permit->is_granted = true;
    permit->is_extra = quota->taken >= quota->limit;
    if (!permit->is_extra) {
        quota->taken++;
        quota->moved_ns = sf_now_ns();
    }
}

/* False if the wait is over, or cannot be timed. */
static bool wait_for_patience(sf_quota *quota)
{
    uint64_t deadline = quota->moved_ns + SF_QUOTA_PATIENCE_NS;
    sf_error ignored;
    if (sf_now_ns() >= deadline)
        return false;
    if (quota->alarm < 0 && (quota->alarm = sf_alarm_open()) >= 0 &&
        sf_workers_watch(quota->workers, quota->alarm, &quota->on_alarm, &ignored) != SF_OK)
        sf_close(&quota->alarm);
    sf_alarm_set(quota->alarm, deadline);
    return quota->alarm >= 0;
}

/* Grants all that can be. `asking` is told by the caller, and the others by their tasks. */
static void distribute(sf_quota *quota, const sf_permit *asking)
{
    size_t held;
    for (sf_permit *next; (next = neediest(quota, &held));) {
        bool is_free = quota->taken < quota->limit;
        if (!is_free && held)
            break;
        if (!is_free && wait_for_patience(quota))
            return;
        grant(quota, next);
        if (next != asking)
            sf_workers_submit(quota->workers, next->answered);
    }
    if (quota->alarm >= 0)
        sf_alarm_ring(quota->alarm); /* so that it is closed */
}

/* ---- Public ---- */

static bool on_alarm(sf_task *task)
{
    sf_quota *quota = SF_OWNER(task, sf_quota, on_alarm);
    pthread_mutex_lock(&quota->lock);
    sf_close(&quota->alarm);
    distribute(quota, NULL);
    pthread_mutex_unlock(&quota->lock);
    return false;
}

void sf_quota_init(sf_quota *quota, sf_workers *workers, uint64_t limit)
{
    *quota = (sf_quota){.lock = PTHREAD_MUTEX_INITIALIZER,
                        .workers = workers,
                        .limit = limit,
                        .alarm = -1,
                        .on_alarm = {.run = on_alarm, .priority = SF_BACKGROUND}};
    TAILQ_INIT(&quota->waiting);
    TAILQ_INIT(&quota->granted);
}

bool sf_quota_take(sf_quota *quota, sf_permit *permit)
{
    pthread_mutex_lock(&quota->lock);
    permit->is_granted = false;
    TAILQ_INSERT_TAIL(&quota->waiting, permit, link);
    distribute(quota, permit);
    bool is_granted = permit->is_granted;
    pthread_mutex_unlock(&quota->lock);
    return is_granted;
}

void sf_quota_withdraw(sf_quota *quota, sf_permit *permit)
{
    pthread_mutex_lock(&quota->lock);
    sf_permit *found = TAILQ_FIRST(&quota->waiting);
    while (found && found != permit)
        found = TAILQ_NEXT(found, link);
    if (found) {
        TAILQ_REMOVE(&quota->waiting, permit, link);
        sf_workers_submit(quota->workers, permit->answered);
        distribute(quota, NULL);
    }
    pthread_mutex_unlock(&quota->lock);
}

void sf_quota_give_back(sf_quota *quota, sf_permit *permit)
{
    pthread_mutex_lock(&quota->lock);
    TAILQ_REMOVE(&quota->granted, permit, link);
    quota->taken -= !permit->is_extra;
    distribute(quota, NULL);
    pthread_mutex_unlock(&quota->lock);
}

void sf_quota_resize(sf_quota *quota, uint64_t limit)
{
    pthread_mutex_lock(&quota->lock);
    quota->limit = limit;
    distribute(quota, NULL);
    pthread_mutex_unlock(&quota->lock);
}

bool sf_quota_is_held_by(sf_quota *quota, uint64_t owner)
{
    pthread_mutex_lock(&quota->lock);
    bool is_held = count_held(quota, owner) > 0;
    pthread_mutex_unlock(&quota->lock);
    return is_held;
}
