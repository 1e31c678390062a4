/* The processes of an exchange, one on each host. MPI can wait for ever on a cut link, so every
 * step runs against an alarm that ends this process; its daemon then drops what it was given. */
#pragma once

#include <mpi.h>

#include "base/error.h"

typedef struct {
    MPI_Comm all;
    int own, count;
    unsigned timeout_s;
} comm;

/* Fails if MPI has not joined as many processes as the launcher started. Leave even then. */
sf_result comm_join(comm *self, unsigned timeout_s, sf_error *error);
void comm_leave(const comm *self);

/* Starts the time for the next step afresh; or stops it, for a wait that is no step. */
void comm_wind_up(const comm *self);
void comm_rest(void);

/* Every host calls it with its own outcome, and all get the same: the first host's failure, or else
 * SF_PENDING if any has that. It sleeps as it waits, so the daemon has this core meanwhile. */
sf_result comm_agree(const comm *self, sf_result own, sf_error *error);

/* Memory that it cannot go on without. */
void *comm_allocate(size_t count, size_t bytes);
