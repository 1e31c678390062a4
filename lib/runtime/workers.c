/* Idle workers sleep in one epoll set, so a ready pipe or a trainer's wake-up goes straight to the
 * thread that will serve it, with no hop through a poller. Busy workers poll the set between tasks.
 *
 * While no worker is idle, a monitor thread checks them once a tick, as Go's sysmon does. The
 * thread of a task that has run for a whole tick is detached from the pool, and a new worker
 * replaces it. */
#include "runtime/workers.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/socket.h"

#define TICK_NS (10 * SF_MILLISECOND)

enum {
    URGENT_STREAK = 4,
    EVENTS_AT_ONCE = 16,
    MAX_DETACHED = 128,
};

typedef STAILQ_HEAD(, sf_task) task_queue;

/* The record of a task in progress, on its thread's stack. */
typedef struct active_task {
    uint64_t tick; /* in which it began */
    bool is_detached;
    TAILQ_ENTRY(active_task) link;
} active_task;

struct sf_workers {
    pthread_mutex_t lock;
    pthread_cond_t all_exited;
    task_queue queues[2]; /* by priority */
    unsigned streak;      /* urgent tasks since the last background one */
    unsigned wanted, running, asleep, watching;
    int epoll;
    int wakeup; /* an edge-triggered eventfd that is never read: each write wakes one sleeper */

    pthread_t monitor;
    pthread_cond_t saturated;
    bool has_monitor, is_ticking;
    uint64_t tick;
    TAILQ_HEAD(, active_task) active; /* not detached; the oldest first */
    unsigned detached;                /* threads that are in a long task, and not among `running` */
};

static void push(sf_workers *workers, sf_task *task)
{
    STAILQ_INSERT_TAIL(&workers->queues[task->priority], task, link);
}

static sf_task *pop(sf_workers *workers)
{
    task_queue *urgent = &workers->queues[SF_URGENT], *background = &workers->queues[SF_BACKGROUND];
    bool is_background_due = !STAILQ_EMPTY(background) && workers->streak >= URGENT_STREAK;
    task_queue *queue = STAILQ_EMPTY(urgent) || is_background_due ? background : urgent;
    sf_task *task = STAILQ_FIRST(queue);
    if (task) {
        STAILQ_REMOVE_HEAD(queue, link);
        workers->streak = queue == urgent ? workers->streak + 1 : 0;
    }
    return task;
}

/* Writes to the eventfd can merge, so a worker that wakes calls this again. */
static void wake_if_needed(sf_workers *workers)
{
    bool work = !STAILQ_EMPTY(&workers->queues[SF_URGENT]) ||
                !STAILQ_EMPTY(&workers->queues[SF_BACKGROUND]);
    if (workers->asleep && (work || workers->running > workers->wanted))
        eventfd_write(workers->wakeup, 1);
}

/* Drops the lock while it waits. */
static void collect_ready(sf_workers *workers, bool may_sleep)
{
    struct epoll_event events[EVENTS_AT_ONCE];
    workers->asleep += may_sleep;
    pthread_mutex_unlock(&workers->lock);
    int count = epoll_wait(workers->epoll, events, EVENTS_AT_ONCE, may_sleep ? -1 : 0);
    pthread_mutex_lock(&workers->lock);
    workers->asleep -= may_sleep;
    for (int i = 0; i < count; i++) {
        if (events[i].data.ptr) {
            workers->watching--;
            push(workers, events[i].data.ptr);
        }
    }
}

/* Drops the lock while the task runs. A detached thread rejoins the pool afterwards, and the next
 * worker to find that there are too many exits. */
static bool run_task(sf_workers *workers, sf_task *task)
{
    active_task current = {.tick = workers->tick};
    TAILQ_INSERT_TAIL(&workers->active, &current, link);
    if (!workers->is_ticking && !workers->asleep)
        pthread_cond_signal(&workers->saturated);
    pthread_mutex_unlock(&workers->lock);
    bool again = task->run(task);
    pthread_mutex_lock(&workers->lock);
    if (current.is_detached) {
        workers->detached--;
        workers->running++;
    } else {
        TAILQ_REMOVE(&workers->active, &current, link);
    }
    return again;
}

static void *work(void *argument)
{
    sf_workers *workers = argument;
    pthread_setname_np(pthread_self(), "slotfeed-worker");
    pthread_mutex_lock(&workers->lock);
    while (workers->running <= workers->wanted) {
        sf_task *task = pop(workers);
        if (!task) {
            collect_ready(workers, true);
            continue;
        }
        wake_if_needed(workers);
        bool again = run_task(workers, task);
        if (workers->watching && !workers->asleep)
            collect_ready(workers, false);
        if (again)
            push(workers, task);
    }
    workers->running--;
    wake_if_needed(workers);
    if (!workers->is_ticking && !workers->asleep)
        pthread_cond_signal(&workers->saturated);
    pthread_cond_signal(&workers->all_exited);
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

int sf_thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    sigdelset(&all, SIGSEGV); /* a fault whose signal is blocked kills, whatever its handler */
    sigdelset(&all, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &all, &before); /* the new thread inherits it */
    int failure = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}

/* Under the lock. Returns an errno. */
static int add_worker(sf_workers *workers)
{
    pthread_t thread;
    int failure = sf_thread_start(&thread, work, workers);
    if (!failure) {
        pthread_detach(thread);
        workers->running++;
    }
    return failure;
}

/* Detaches at most one thread a tick, since one free worker is enough to serve the short tasks. If
 * no thread can be started, the next tick tries again. */
static void detach_longest(sf_workers *workers)
{
    active_task *oldest = TAILQ_FIRST(&workers->active);
    if (!oldest || oldest->tick == workers->tick || workers->asleep ||
        workers->detached == MAX_DETACHED || add_worker(workers) != 0)
        return;
    TAILQ_REMOVE(&workers->active, oldest, link);
    oldest->is_detached = true;
    workers->detached++;
    workers->running--;
}

static void *monitor(void *argument)
{
    sf_workers *workers = argument;
    pthread_setname_np(pthread_self(), "slotfeed-sysmon");
    pthread_mutex_lock(&workers->lock);
    while (workers->has_monitor) {
        workers->is_ticking = !workers->asleep && !TAILQ_EMPTY(&workers->active);
        if (!workers->is_ticking) {
            pthread_cond_wait(&workers->saturated, &workers->lock);
            workers->is_ticking = true; /* for a tick at least, so that wake-ups are rare */
        }
        workers->tick++;
        pthread_mutex_unlock(&workers->lock);
        nanosleep(&(struct timespec){.tv_nsec = TICK_NS}, NULL);
        pthread_mutex_lock(&workers->lock);
        detach_longest(workers);
    }
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

sf_result sf_workers_resize(sf_workers *workers, unsigned threads, sf_error *error)
{
    pthread_mutex_lock(&workers->lock);
    int failure = 0;
    if (!workers->has_monitor) {
        failure = sf_thread_start(&workers->monitor, monitor, workers);
        workers->has_monitor = !failure;
    }
    while (workers->running < threads && !failure)
        failure = add_worker(workers);
    if (!failure)
        workers->wanted = threads;
    wake_if_needed(workers);
    pthread_mutex_unlock(&workers->lock);
    errno = failure;
    return failure ? sf_fail_errno(error, "cannot start %u threads", threads) : SF_OK;
}

unsigned sf_workers_count(sf_workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    unsigned count = workers->wanted;
    pthread_mutex_unlock(&workers->lock);
    return count;
}

sf_result sf_workers_start(unsigned threads, sf_workers **out, sf_error *error)
{
    sf_workers *workers = malloc(sizeof *workers);
    if (!workers)
        return sf_fail_memory(error);
    *workers = (sf_workers){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .all_exited = PTHREAD_COND_INITIALIZER,
        .epoll = epoll_create1(EPOLL_CLOEXEC),
        .wakeup = eventfd(0, EFD_CLOEXEC),
        .saturated = PTHREAD_COND_INITIALIZER,
    };
    STAILQ_INIT(&workers->queues[SF_URGENT]);
    STAILQ_INIT(&workers->queues[SF_BACKGROUND]);
    TAILQ_INIT(&workers->active);
    struct epoll_event event = {.events = EPOLLIN | EPOLLET};
    sf_result result = epoll_ctl(workers->epoll, EPOLL_CTL_ADD, workers->wakeup, &event) == 0
                           ? sf_workers_resize(workers, threads, error)
                           : sf_fail_errno(error, "cannot set up the workers");
    if (result == SF_OK)
        *out = workers;
    else
        sf_workers_stop(workers);
    return result;
}

void sf_workers_stop(sf_workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    bool had_monitor = workers->has_monitor;
    workers->has_monitor = false;
    workers->wanted = 0;
    pthread_cond_signal(&workers->saturated);
    wake_if_needed(workers);
    while (workers->running || workers->detached)
        pthread_cond_wait(&workers->all_exited, &workers->lock);
    pthread_mutex_unlock(&workers->lock);
    if (had_monitor)
        pthread_join(workers->monitor, NULL);
    sf_close(&workers->epoll);
    sf_close(&workers->wakeup);
    free(workers);
}

bool sf_workers_withdraw(sf_workers *workers, sf_task *task)
{
    pthread_mutex_lock(&workers->lock);
    sf_task *queued = STAILQ_FIRST(&workers->queues[task->priority]);
    while (queued && queued != task)
        queued = STAILQ_NEXT(queued, link);
    if (queued)
        STAILQ_REMOVE(&workers->queues[task->priority], task, sf_task, link);
    pthread_mutex_unlock(&workers->lock);
    return queued;
}

void sf_workers_submit(sf_workers *workers, sf_task *task)
{
    pthread_mutex_lock(&workers->lock);
    push(workers, task);
    wake_if_needed(workers);
    pthread_mutex_unlock(&workers->lock);
}

sf_result sf_workers_watch(sf_workers *workers, int fd, sf_task *task, sf_error *error)
{
    struct epoll_event event = {.events = EPOLLIN | EPOLLONESHOT, .data.ptr = task};
    pthread_mutex_lock(
        &workers->lock); /* the task cannot start, and close `fd`, before we return */
    bool armed = epoll_ctl(workers->epoll, EPOLL_CTL_MOD, fd, &event) == 0 ||
                 epoll_ctl(workers->epoll, EPOLL_CTL_ADD, fd, &event) == 0;
    sf_result result = armed ? SF_OK : sf_fail_errno(error, "cannot watch a descriptor");
    workers->watching += armed;
    pthread_mutex_unlock(&workers->lock);
    return result;
}
