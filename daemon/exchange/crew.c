#include "crew.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    SHORTEST_NAP_NS = 20000,
    LONGEST_NAP_NS = 2000000
};

static void give_up(int number)
{
    static const char message[] = "slotfeed-exchange: a host, its daemon or the link to it did not "
                                  "answer within --timeout; run the exchange again\n";
    _exit(write(STDERR_FILENO, message, sizeof message - 1) ? 1 : 2);
}

void crew_wind_up(const crew *self)
{
    alarm(self->timeout_s);
}

void crew_rest(void)
{
    alarm(0);
}

crew crew_join(unsigned timeout_s)
{
    crew self = {MPI_COMM_WORLD, .timeout_s = timeout_s};
    signal(SIGALRM, give_up);
    crew_wind_up(&self);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(self.all, &self.own);
    MPI_Comm_size(self.all, &self.count);
    return self;
}

void crew_leave(const crew *self)
{
    crew_wind_up(self);
    MPI_Finalize();
}

static void sleep_until_done(MPI_Request request)
{
    int is_done = 0;
    for (long nap = SHORTEST_NAP_NS;
         MPI_Request_get_status(request, &is_done, MPI_STATUS_IGNORE), !is_done;) {
        nanosleep(&(struct timespec){0, nap}, NULL);
        nap += nap < LONGEST_NAP_NS ? nap / 16 : 0;
    }
}

sf_result crew_agree(const crew *self, sf_result own, sf_error *error)
{
    int pending = self->count, least;
    int vote = own == SF_OK ? pending + 1 : own == SF_PENDING ? pending : self->own;
    MPI_Request request;
    MPI_Iallreduce(&vote, &least, 1, MPI_INT, MPI_MIN, self->all, &request);
    sleep_until_done(request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    crew_wind_up(self);
    if (least >= pending)
        return least == pending ? SF_PENDING : SF_OK;
    char name[256] = "";
    gethostname(name, sizeof name - 1);
    if (least == self->own)
        sf_error_within(error, "host %d (%s)", least, name);
    MPI_Bcast(error, sizeof *error, MPI_BYTE, least, self->all);
    return error->result;
}

void *crew_allocate(size_t count, size_t bytes)
{
    void *memory = calloc(count, bytes);
    if (memory)
        return memory;
    fputs("slotfeed-exchange: out of memory\n", stderr);
    exit(1);
}
