/* The MPI communicator of an exchange: one process on each host. MPI can wait for ever on a cut
 * link, so a watchdog (SIGALRM) times every step and ends this process. Its daemon then drops the
 * unfinished pass. */
#pragma once

#include <mpi.h>

#include "base/error.h"

typedef struct {
    MPI_Comm all;
    int rank, count;
    unsigned timeout_s;
} comm;

/* Fails if MPI has not joined as many processes as the launcher started. Leave even then. */
sf_result comm_join(comm *self, unsigned timeout_s, sf_error *error);
void comm_leave(const comm *self);

/* Arming restarts the timeout. Disarm for a wait that is not a step. */
void watchdog_arm(const comm *self);
void watchdog_disarm(void);

/* Every host passes its own result, and all get the same: the lowest rank's failure, or else
 * SF_PENDING if any has that. It sleeps as it waits, leaving the core to the daemon, and then
 * rearms the watchdog. */
sf_result allreduce_status(const comm *self, sf_result own, sf_error *error);

/* calloc, but exits if memory runs out. */
void *comm_allocate(size_t count, size_t bytes);
