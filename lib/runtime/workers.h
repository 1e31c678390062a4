/* The thread pool that does all the work. To wait for a peer, a task names a descriptor. It may
 * wait for a disk, as in fsync or a listing: within 20 ms it is left its thread, and a new worker
 * serves the others. */
#pragma once

#include <pthread.h>

#include "base/error.h"

#define SF_MAX_THREADS 1024

typedef enum {
    SF_URGENT,     /* a trainer may be waiting */
    SF_BACKGROUND, /* gets a turn after every few urgent tasks */
} sf_priority;

/* Lives inside its owner, and is queued or watching at most once at a time. */
typedef struct sf_task {
    bool (*run)(struct sf_task *task); /* true to go to the back of the queue */
    sf_priority priority;
    struct sf_task *next;
} sf_task;

typedef struct sf_workers sf_workers;

sf_result sf_workers_start(unsigned threads, sf_workers **workers, sf_error *error);

/* Extra threads leave after the task that they are running. On failure the count stays. */
sf_result sf_workers_resize(sf_workers *workers, unsigned threads, sf_error *error);
unsigned sf_workers_count(sf_workers *workers);

/* Waits for running tasks to return. None may be queued or watching. */
void sf_workers_stop(sf_workers *workers);

void sf_workers_submit(sf_workers *workers, sf_task *task);

/* Runs `task` once, when `fd` is readable or hung up. There is no taking that back, which would
 * race with the wake-up: to cancel, make `fd` ready. */
sf_result sf_workers_watch(sf_workers *workers, int fd, sf_task *task, sf_error *error);

/* pthread_create, with every signal blocked but those of faults. */
int sf_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);
