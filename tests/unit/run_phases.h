/* For the tests of code that is a list of phases. */
#pragma once

#include <check.h>
#include <semaphore.h>

#include "runtime/phases.h"

/* For long loops: ck_assert costs a system call even when it passes. */
#define ASSERT_QUIETLY(condition)                                                                  \
    do {                                                                                           \
        if (!(condition))                                                                          \
            ck_abort_msg("%s", #condition);                                                        \
    } while (0)

typedef struct {
    sf_phases phases;
    sem_t ended;
} awaited_phases;

static inline void post_ended(sf_phases *phases)
{
    sem_post(&SF_CONTAINER_OF(phases, awaited_phases, phases)->ended);
}

/* Runs the list on the workers, and waits for its outcome. */
static inline sf_result run_phases(sf_workers *workers, size_t lanes, const sf_phase *list,
                                   void *context, sf_error *error)
{
    awaited_phases run = {0};
    sem_init(&run.ended, 0, 0);
    sf_phases_start(&run.phases, workers, lanes, list, context, post_ended);
    sem_wait(&run.ended);
    sem_destroy(&run.ended);
    *error = run.phases.outcome;
    return error->result;
}
