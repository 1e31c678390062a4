/* In a round, each daemon cuts a parcel for every host. With skewed keys all may be for one, so a
 * host takes only as many at once as fit its allowance, and the round goes on until none is left.
 * That bounds memory, and keeps every count far below the 2^31 that MPI's can hold. */
#include "daemon/cmd/exchange/alltoall.h"

#include <stdlib.h>

#include "client/shm_call.h"

#define ALLOWANCE (32 * SF_MIB)
#define UNIT SF_CACHE_LINE /* parcels are counted in these */

typedef struct {
    const comm *hosts;
    sf_shm_call out, in;
    MPI_Datatype unit;

    /* By host. */
    int *waiting, *starts; /* our parcels that have not gone */
    int *offered;          /* theirs */
    int *sending, *taking, *places;
} exchange;

static int64_t *sizes_in(const sf_shm_call *call)
{
    return (int64_t *)(sf_shm_of(call)->address + sf_shm_lay_out(call->counts).numbers);
}

static sf_result reserve(sf_shm_call *call, const comm *hosts, uint64_t bytes, sf_error *error)
{
    call->counts = (sf_shm_counts){bytes / sizeof(uint64_t), (uint64_t)hosts->count + 1};
    return sf_shm_reserve(call, &(char *){NULL}, error);
}

/* SF_PENDING if the daemon has more. */
static sf_result take_messages(exchange *self, uint64_t *bytes, sf_error *error)
{
    SF_TRY(sf_shm_work(&self->out, error));
    const int64_t *sizes = sizes_in(&self->out);
    for (int host = 0, start = 0; host < self->hosts->count; host++) {
        self->starts[host] = start;
        start += self->waiting[host] = (int)(sizes[host] / UNIT);
        *bytes += (uint64_t)sizes[host];
    }
    return sizes[self->hosts->count] ? SF_PENDING : SF_OK;
}

/* Chooses what to take now, and gives its bytes. */
static uint64_t choose(exchange *self)
{
    uint64_t units = 0;
    for (int host = 0; host < self->hosts->count; host++) {
        bool fits = !units || (units + (uint64_t)self->offered[host]) * UNIT <= ALLOWANCE;
        self->places[host] = (int)units;
        units += (uint64_t)(self->taking[host] = fits ? self->offered[host] : 0);
    }
    return units * UNIT;
}

/* SF_PENDING if some of the round's parcels are left. */
static sf_result exchange_some(exchange *self, sf_error *error)
{
    const comm *hosts = self->hosts;
    MPI_Alltoall(self->waiting, 1, MPI_INT, self->offered, 1, MPI_INT, hosts->all);
    SF_TRY(comm_agree(hosts, reserve(&self->in, hosts, choose(self), error), error));
    MPI_Alltoall(self->taking, 1, MPI_INT, self->sending, 1, MPI_INT, hosts->all);
    MPI_Alltoallv(sf_shm_of(&self->out)->address, self->sending, self->starts, self->unit,
                  sf_shm_of(&self->in)->address, self->taking, self->places, self->unit,
                  hosts->all);
    bool any_left = false;
    for (int host = 0; host < hosts->count; host++) {
        sizes_in(&self->in)[host] = (int64_t)self->taking[host] * UNIT;
        any_left |= (self->waiting[host] -= self->sending[host]) > 0;
    }
    sf_result result = sf_shm_work(&self->in, error);
    return comm_agree(hosts, result == SF_OK && any_left ? SF_PENDING : result, error);
}

static sf_result run_rounds(exchange *self, uint64_t *bytes, sf_error *error)
{
    SF_TRY(comm_agree(self->hosts, reserve(&self->out, self->hosts, 0, error), error));
    for (;;) {
        sf_result round = comm_agree(self->hosts, take_messages(self, bytes, error), error), part;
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
    exchange self = {hosts, SF_SHM_CALL(daemon, TAKE, .pass = pass),
                     SF_SHM_CALL(daemon, GIVE, .pass = pass)};
    int **arrays[] = {&self.waiting, &self.starts, &self.offered,
                      &self.sending, &self.taking, &self.places};
    for (size_t i = 0; i < SF_COUNT(arrays); i++)
        *arrays[i] = comm_allocate((size_t)hosts->count, sizeof(int));
    MPI_Type_contiguous(UNIT, MPI_BYTE, &self.unit);
    MPI_Type_commit(&self.unit);
    sf_result result = run_rounds(&self, bytes, error);
    MPI_Type_free(&self.unit);
    for (size_t i = 0; i < SF_COUNT(arrays); i++)
        free(*arrays[i]);
    self.out.unsound = self.in.unsound = true; /* so that their memory goes now */
    return sf_shm_finish(&self.out, sf_shm_finish(&self.in, result));
}
