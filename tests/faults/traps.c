/* Intercepts slotfeed-exchange's calls through MPI's profiling interface. On the rank $TRAP_RANK,
 * it runs $TRAP_COMMAND before status all-reduce number $TRAP_AT, or with "data" before the first
 * messages move. Without a command it damages a message instead. */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_set_at(const char *place)
{
    const char *at = getenv("TRAP_AT"), *wanted = getenv("TRAP_RANK");
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return at && wanted && strcmp(at, place) == 0 && strtol(wanted, NULL, 10) == rank;
}

static bool run_command(void)
{
    const char *command = getenv("TRAP_COMMAND");
    return command && system(command) >= 0;
}

int MPI_Iallreduce(const void *from, void *to, int count, MPI_Datatype type, MPI_Op operation,
                   MPI_Comm hosts, MPI_Request *request)
{
    static int calls;
    char place[16];
    snprintf(place, sizeof place, "%d", ++calls);
    if (is_set_at(place))
        run_command();
    return PMPI_Iallreduce(from, to, count, type, operation, hosts, request);
}

int MPI_Alltoallv(const void *from, const int sent[], const int starts[], MPI_Datatype type,
                  void *to, const int taken[], const int places[], MPI_Datatype same,
                  MPI_Comm hosts)
{
    if (is_set_at("data") && !run_command())
        ((char *)from)[8] ^= 1; /* in a block's digest, which no validator can judge */
    return PMPI_Alltoallv(from, sent, starts, type, to, taken, places, same, hosts);
}
