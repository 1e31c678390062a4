/* Idle workers sleep in one epoll set, so a ready pipe or a trainer's bell wakes the thread that
 * will serve it, with no hop through a poller. Busy workers glance at the set between tasks. */
#include "base/workers.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/socket.h"

enum {
    URGENT_STREAK = 4,
    EVENTS_AT_ONCE = 16,
};

typedef struct {
    sf_task *head, *tail;
} queue;

struct sf_workers {
    pthread_mutex_t lock;
    pthread_cond_t all_left;
    queue queues[2]; /* by priority */
    unsigned streak; /* urgent tasks since the last background one */
    unsigned wanted, running, asleep, watching;
    int epoll;
    int alarm; /* an edge-triggered eventfd that is never read: each write wakes one sleeper */
};

static void push(sf_workers *workers, sf_task *task)
{
    queue *line = &workers->queues[task->priority];
    task->next = NULL;
    *(line->head ? &line->tail->next : &line->head) = task;
    line->tail = task;
}

static sf_task *pop(sf_workers *workers)
{
    queue *urgent = &workers->queues[SF_URGENT], *background = &workers->queues[SF_BACKGROUND];
    bool owed = background->head && workers->streak >= URGENT_STREAK;
    queue *line = urgent->head && !owed ? urgent : background;
    sf_task *task = line->head;
    if (task) {
        line->head = task->next;
        workers->streak = line == urgent ? workers->streak + 1 : 0;
    }
    return task;
}

/* Alarms can merge, so whoever wakes calls this again. */
static void wake_if_needed(sf_workers *workers)
{
    bool work = workers->queues[SF_URGENT].head || workers->queues[SF_BACKGROUND].head;
    if (workers->asleep && (work || workers->running > workers->wanted))
        eventfd_write(workers->alarm, 1);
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
        pthread_mutex_unlock(&workers->lock);
        bool again = task->run(task);
        pthread_mutex_lock(&workers->lock);
        if (workers->watching && !workers->asleep)
            collect_ready(workers, false);
        if (again)
            push(workers, task);
    }
    workers->running--;
    wake_if_needed(workers);
    pthread_cond_signal(&workers->all_left);
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

sf_result sf_workers_resize(sf_workers *workers, unsigned threads, sf_error *error)
{
    sigset_t all, before;
    sigfillset(&all);
    sigdelset(&all, SIGSEGV); /* blocked, it would kill with no word from a debugger or sanitizer */
    pthread_sigmask(SIG_SETMASK, &all, &before); /* new threads inherit it */
    pthread_mutex_lock(&workers->lock);
    int failure = 0;
    while (workers->running < threads && !failure) {
        pthread_t thread;
        failure = pthread_create(&thread, NULL, work, workers);
        if (!failure) {
            pthread_detach(thread);
            workers->running++;
        }
    }
    if (!failure)
        workers->wanted = threads;
    wake_if_needed(workers);
    pthread_mutex_unlock(&workers->lock);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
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
        .all_left = PTHREAD_COND_INITIALIZER,
        .epoll = epoll_create1(EPOLL_CLOEXEC),
        .alarm = eventfd(0, EFD_CLOEXEC),
    };
    struct epoll_event event = {.events = EPOLLIN | EPOLLET};
    sf_result result = epoll_ctl(workers->epoll, EPOLL_CTL_ADD, workers->alarm, &event) == 0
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
    workers->wanted = 0;
    wake_if_needed(workers);
    while (workers->running)
        pthread_cond_wait(&workers->all_left, &workers->lock);
    pthread_mutex_unlock(&workers->lock);
    sf_close(&workers->epoll);
    sf_close(&workers->alarm);
    free(workers);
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
    pthread_mutex_lock(&workers->lock); /* the task cannot start, and close `fd`, before we end */
    bool armed = epoll_ctl(workers->epoll, EPOLL_CTL_MOD, fd, &event) == 0 ||
                 epoll_ctl(workers->epoll, EPOLL_CTL_ADD, fd, &event) == 0;
    sf_result result = armed ? SF_OK : sf_fail_errno(error, "cannot watch a descriptor");
    workers->watching += armed;
    pthread_mutex_unlock(&workers->lock);
    return result;
}
