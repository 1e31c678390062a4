/* The thread pool that does all the work. A task never blocks on a peer: it watches a descriptor
 * instead. It may block on a disk, as in fsync or a listing, since within 20 ms its thread is
 * detached from the pool and a new worker serves the other tasks. */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "base/error.h"

#define SF_MAX_THREADS 1024

typedef enum {
    SF_URGENT,     /* a trainer may be waiting */
    SF_BACKGROUND, /* gets a turn after every few urgent tasks */
} sf_priority;

/* A task is embedded in its owner, and is queued or watching at most once at a time. */
typedef struct sf_task {
    bool (*run)(struct sf_task *task); /* true to go to the back of the queue */
    sf_priority priority;
    STAILQ_ENTRY(sf_task) link;
} sf_task;

typedef struct sf_workers sf_workers;

sf_result sf_workers_start(unsigned threads, sf_workers **workers, sf_error *error);

/* Surplus threads exit after their current task. On failure the count is unchanged. */
sf_result sf_workers_resize(sf_workers *workers, unsigned threads, sf_error *error);
unsigned sf_workers_count(sf_workers *workers);

/* Waits for running tasks to return. None may be queued or watching. */
void sf_workers_stop(sf_workers *workers);

void sf_workers_submit(sf_workers *workers, sf_task *task);

/* Takes a task out of the queue. False if it is not there, as when it has begun. */
bool sf_workers_withdraw(sf_workers *workers, sf_task *task);

/* Runs `task` once, when `fd` is readable or hung up. A watch cannot be removed, since that would
 * race with the wake-up: to cancel, make `fd` ready. */
sf_result sf_workers_watch(sf_workers *workers, int fd, sf_task *task, sf_error *error);

/* pthread_create, with every signal blocked but SIGSEGV and SIGBUS. */
int sf_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);
