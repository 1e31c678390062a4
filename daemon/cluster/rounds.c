#include "daemon/cluster/rounds.h"

#include "daemon/auth/access.h"
#include "daemon/cluster/kind.h"

typedef struct {
    pass *target;
    sf_shm_view *shm;
    const sf_phase *phases;
} round_op;

static sf_exchange *exchange_of(void *state)
{
    return &cluster_of(((round_op *)state)->target)->exchange;
}

/* ---- Sending ---- */

static size_t count_slices(void *context)
{
    return exchange_of(context)->slice_count;
}

static sf_result choose_slices(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_exchange_choose_slices(exchange_of(context));
    return SF_OK;
}

static sf_result partition_slice(void *context, size_t lane, size_t item, sf_error *error)
{
    return sf_exchange_partition_slice(exchange_of(context), lane, item, error);
}

static sf_result place_messages(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_shm_view *shm = ((round_op *)context)->shm;
    sf_exchange *exchange = exchange_of(context);
    uint64_t words = sf_exchange_place_messages(exchange) / sizeof(uint64_t);
    if (words > shm->counts.keys) {
        shm->counts.keys = words + words / 4;
        SF_TRY(shm->allocate(shm, error));
    }
    return SF_OK;
}

static sf_result write_slice(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_shm_view *shm = ((round_op *)context)->shm;
    return sf_exchange_write_slice(exchange_of(context), item, shm->memory, error);
}

static sf_result end_round(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_shm_view *shm = ((round_op *)context)->shm;
    return sf_exchange_end_round(exchange_of(context), sf_shm_arrays_of(shm).numbers, error);
}

static const sf_phase send_phases[] = {
    {.work = choose_slices},  {.count = count_slices, .work = partition_slice},
    {.work = place_messages}, {.count = count_slices, .work = write_slice},
    {.work = end_round},      {0}};

/* ---- Receiving ---- */

static size_t count_received_blocks(void *context)
{
    return exchange_of(context)->received_blocks.count;
}

static sf_result find_blocks(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_shm_view *shm = ((round_op *)context)->shm;
    return sf_exchange_find_blocks(exchange_of(context), shm->memory,
                                   shm->counts.keys * sizeof(uint64_t),
                                   sf_shm_arrays_of(shm).numbers, error);
}

static sf_result copy_block(void *context, size_t lane, size_t item, sf_error *error)
{
    return sf_exchange_copy_block(exchange_of(context), lane, item, error);
}

static sf_result keep_blocks(void *context, size_t lane, size_t item, sf_error *error)
{
    return sf_exchange_keep_blocks(exchange_of(context), error);
}

static const sf_phase receive_phases[] = {{.work = find_blocks},
                                          {.count = count_received_blocks, .work = copy_block},
                                          {.work = keep_blocks},
                                          {0}};

/* ---- The class ---- */

static sf_result check(void *state, async_op *op, const op_request *request, op_setup *setup,
                       sf_error *error)
{
    daemon_context *daemon = request->daemon;
    shm_buffer *buffer = async_op_buffer(op);
    pass *target;
    SF_TRY(pass_by_id(daemon, request->pass, &target, error));
    SF_TRY(access_require(daemon->config, &request->from->who, pass_dataset(target)->name,
                          MAY_ADMINISTER, error));
    SF_TRY(sf_shm_check(request->counts, error));
    SF_TRY(shm_buffer_check(buffer, request->counts, request->counts.numbers > pass_hosts(target),
                            error));
    *(round_op *)state =
        (round_op){.target = target,
                   .shm = &buffer->view,
                   .phases = request->kind == ROUND_SEND ? send_phases : receive_phases};
    /* A user who may load a pass can fill the memory anyway, so no budget applies. */
    *setup = (op_setup){.pool = daemon->pool, .pass = target};
    return SF_OK;
}

static sf_result may_start(void *state, op_work *work, sf_error *error)
{
    const round_op *self = state;
    cluster_pass *cluster = cluster_of(self->target);
    if (self->target->state == PASS_FAILED)
        return pass_outcome(self->target, error);
    if (!cluster || !cluster->is_receiving || cluster->is_in_round)
        return sf_fail(error, SF_PROTOCOL, "the pass is not waiting for a round");
    cluster->is_in_round = true;
    *work = (op_work){.phases = self->phases,
                      .context = state,
                      .lanes = sf_memory_pass_lanes(cluster->memory.records)};
    return SF_OK;
}

static bool finished(void *state, const sf_error *outcome)
{
    pass *target = ((round_op *)state)->target;
    cluster_of(target)->is_in_round = false;
    if (outcome->result != SF_OK)
        pass_cancel(target);
    return false;
}

const op_class round_class = {
    .state_bytes = sizeof(round_op), .check = check, .may_start = may_start, .finished = finished};
