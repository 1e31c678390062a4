#include "daemon/cmd/exchange/comm.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    MIN_SLEEP_NS = 20000,
    MAX_SLEEP_NS = 2000000
};

static void on_timeout(int number)
{
    static const char message[] = "slotfeed-exchange: a host, its daemon or the link to it did not "
                                  "answer within --timeout; run the exchange again\n";
    _exit(write(STDERR_FILENO, message, sizeof message - 1) ? 1 : 2);
}

void watchdog_arm(const comm *self)
{
    alarm(self->timeout_s);
}

void watchdog_disarm(void)
{
    alarm(0);
}

/* The variable in which the innermost launcher gives its number of processes, or NULL: an mpirun
 * may run inside an srun. slotfeed/_workers.py has the same list. */
static const char *launcher_variable(void)
{
    static const char *const names[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"};
    for (size_t i = 0; i < SF_COUNT(names); i++)
        if (getenv(names[i]))
            return names[i];
    return NULL;
}

/* An MPI that does not speak its launcher's protocol starts each process as a singleton, rank 0
 * of 1, and says nothing. Each host would then shuffle its own records and report success. */
sf_result comm_join(comm *self, unsigned timeout_s, sf_error *error)
{
    const char *variable = launcher_variable(); /* before MPI_Init sets its own */
    const char *size = variable ? getenv(variable) : NULL;
    long launched = size ? strtol(size, NULL, 10) : 0;
    *self = (comm){.all = MPI_COMM_WORLD, .timeout_s = timeout_s};
    signal(SIGALRM, on_timeout);
    watchdog_arm(self);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(self->all, &self->rank);
    MPI_Comm_size(self->all, &self->count);
    if (launched < 1 || launched == self->count)
        return SF_OK;
    return sf_fail(error, SF_INVALID,
                   "%s is %ld, but MPI has joined %d, so it does not work with this launcher: use "
                   "this MPI's mpirun, or srun --mpi=pmix",
                   variable, launched, self->count);
}

void comm_leave(const comm *self)
{
    watchdog_arm(self);
    MPI_Finalize();
}

/* Polls with exponential backoff, since MPI_Wait spins. */
static void sleep_until_done(MPI_Request request)
{
    for (long sleep_ns = MIN_SLEEP_NS;; sleep_ns += sleep_ns < MAX_SLEEP_NS ? sleep_ns / 16 : 0) {
        int is_done = 0;
        MPI_Request_get_status(request, &is_done, MPI_STATUS_IGNORE);
        if (is_done)
            return;
        nanosleep(&(struct timespec){.tv_nsec = sleep_ns}, NULL);
    }
}

/* The least vote wins: a failure votes its rank, SF_PENDING the count, and SF_OK one more. */
sf_result allreduce_status(const comm *self, sf_result own, sf_error *error)
{
    int pending = self->count, least;
    int vote = own == SF_OK ? pending + 1 : own == SF_PENDING ? pending : self->rank;
    MPI_Request request;
    MPI_Iallreduce(&vote, &least, 1, MPI_INT, MPI_MIN, self->all, &request);
    sleep_until_done(request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    watchdog_arm(self);
    if (least >= pending)
        return least == pending ? SF_PENDING : SF_OK;
    char name[256] = "";
    gethostname(name, sizeof name - 1);
    if (least == self->rank)
        sf_error_within(error, "host %d (%s)", least, name);
    MPI_Bcast(error, sizeof *error, MPI_BYTE, least, self->all);
    return error->result;
}

void *comm_allocate(size_t count, size_t bytes)
{
    void *memory = calloc(count, bytes);
    if (memory)
        return memory;
    fputs("slotfeed-exchange: out of memory\n", stderr);
    exit(1);
}
