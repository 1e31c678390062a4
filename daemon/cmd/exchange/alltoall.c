/* In a round, each daemon makes a message for every host. With skewed keys all may be for one host,
 * so a host receives only as many at once as fit MAX_RECEIVED_BYTES, and the round goes on until
 * none is left. That bounds memory, and keeps every count far below MPI's limit of 2^31. */
#include "daemon/cmd/exchange/alltoall.h"

#include <stdlib.h>

#include "client/shm_call.h"

#define MAX_RECEIVED_BYTES (32 * SF_MIB)
#define UNIT SF_CACHE_LINE /* messages are counted in these */

typedef struct {
    const comm *hosts;
    sf_shm_call out, in;
    MPI_Datatype unit;

    /* By host. */
    int *waiting, *starts; /* our unsent messages */
    int *offered;          /* their unsent messages to us */
    int *sending, *receiving, *receive_starts;
} exchange;

static int64_t *sizes_in(const sf_shm_call *call)
{
    return (int64_t *)(sf_shm_of(call)->address + sf_shm_lay_out(call->counts).numbers);
}

/* The buffer's layout is described in daemon/cluster/rounds.h. */
static sf_result reserve(sf_shm_call *call, const comm *hosts, uint64_t bytes, sf_error *error)
{
    call->counts =
        (sf_shm_counts){.keys = bytes / sizeof(uint64_t), .numbers = (uint64_t)hosts->count + 1};
    return sf_shm_reserve(call, &(char *){NULL}, error);
}

/* SF_PENDING if the daemon has more. */
static sf_result take_messages(exchange *self, uint64_t *bytes, sf_error *error)
{
    SF_TRY(sf_shm_work(&self->out, error));
    const int64_t *sizes = sizes_in(&self->out);
    for (int host = 0, start = 0; host < self->hosts->count; host++) {
        self->starts[host] = start;
        self->waiting[host] = (int)(sizes[host] / UNIT);
        start += self->waiting[host];
        *bytes += (uint64_t)sizes[host];
    }
    return sizes[self->hosts->count] ? SF_PENDING : SF_OK;
}

/* Chooses the messages to receive now, and returns their bytes. */
static uint64_t choose_messages(exchange *self)
{
    uint64_t units = 0;
    for (int host = 0; host < self->hosts->count; host++) {
        bool fits = !units || (units + (uint64_t)self->offered[host]) * UNIT <= MAX_RECEIVED_BYTES;
        self->receive_starts[host] = (int)units;
        self->receiving[host] = fits ? self->offered[host] : 0;
        units += (uint64_t)self->receiving[host];
    }
    return units * UNIT;
}

/* SF_PENDING if some of the round's messages are left. */
static sf_result exchange_some(exchange *self, sf_error *error)
{
    const comm *hosts = self->hosts;
    MPI_Alltoall(self->waiting, 1, MPI_INT, self->offered, 1, MPI_INT, hosts->all);
    sf_result reserved = reserve(&self->in, hosts, choose_messages(self), error);
    SF_TRY(allreduce_status(hosts, reserved, error));
    MPI_Alltoall(self->receiving, 1, MPI_INT, self->sending, 1, MPI_INT, hosts->all);
    MPI_Alltoallv(sf_shm_of(&self->out)->address, self->sending, self->starts, self->unit,
                  sf_shm_of(&self->in)->address, self->receiving, self->receive_starts, self->unit,
                  hosts->all);
    bool any_left = false;
    for (int host = 0; host < hosts->count; host++) {
        sizes_in(&self->in)[host] = (int64_t)self->receiving[host] * UNIT;
        self->waiting[host] -= self->sending[host];
        any_left |= self->waiting[host] > 0;
    }
    sf_result result = sf_shm_work(&self->in, error);
    return allreduce_status(hosts, result == SF_OK && any_left ? SF_PENDING : result, error);
}

static sf_result run_rounds(exchange *self, uint64_t *bytes, sf_error *error)
{
    SF_TRY(allreduce_status(self->hosts, reserve(&self->out, self->hosts, 0, error), error));
    for (;;) {
        sf_result round = allreduce_status(self->hosts, take_messages(self, bytes, error), error),
                  part;
        if (round != SF_OK && round != SF_PENDING)
            return round;
        while ((part = exchange_some(self, error)) == SF_PENDING)
            continue;
        if (part != SF_OK || round == SF_OK)
            return part;
    }
}

sf_result exchange_all(const comm *hosts, sf_client *daemon, uint64_t pass, uint64_t *bytes,
                       sf_error *error)
{
    exchange self = {.hosts = hosts,
                     .out = SF_SHM_CALL(daemon, TAKE, .pass = pass),
                     .in = SF_SHM_CALL(daemon, GIVE, .pass = pass)};
    int **arrays[] = {&self.waiting, &self.starts,    &self.offered,
                      &self.sending, &self.receiving, &self.receive_starts};
    for (size_t i = 0; i < SF_COUNT(arrays); i++)
        *arrays[i] = comm_allocate((size_t)hosts->count, sizeof(int));
    MPI_Type_contiguous(UNIT, MPI_BYTE, &self.unit);
    MPI_Type_commit(&self.unit);
    sf_result result = run_rounds(&self, bytes, error);
    MPI_Type_free(&self.unit);
    for (size_t i = 0; i < SF_COUNT(arrays); i++)
        free(*arrays[i]);
    self.out.must_discard = self.in.must_discard = true; /* so that their memory goes now */
    return sf_shm_finish(&self.out, sf_shm_finish(&self.in, result));
}
