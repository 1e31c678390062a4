/* The work on an exchange's trays. */
#include "daemon/cluster/kind.h"
#include "daemon/cluster/steps.h"
#include "daemon/op/async_op.h"

static sf_exchange *exchange_of(void *operation)
{
    return &cluster_of(SF_CONTAINER_OF(operation, async_op, operation)->pass)->exchange;
}

static size_t count_slices(void *operation)
{
    return exchange_of(operation)->slice_count;
}

static sf_result choose_slices(void *operation, size_t lane, size_t item, sf_error *error)
{
    sf_exchange_choose_slices(exchange_of(operation));
    return SF_OK;
}

static sf_result cut_slice(void *operation, size_t lane, size_t item, sf_error *error)
{
    return sf_exchange_cut_slice(exchange_of(operation), item, error);
}

static sf_result place_messages(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_operation *operation = context;
    sf_exchange *exchange = exchange_of(context);
    uint64_t words = sf_exchange_place_messages(exchange) / sizeof(uint64_t);
    if (words > operation->counts.keys) {
        operation->counts.keys = words + words / 4;
        SF_TRY(operation->make_room(operation, error));
    }
    sf_operation_arrays(operation).numbers[exchange->hosts] = sf_exchange_has_more(exchange);
    return SF_OK;
}

static sf_result write_slice(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_operation *operation = context;
    sf_exchange_write_slice(exchange_of(context), item, operation->shm,
                            sf_operation_arrays(operation).numbers);
    return SF_OK;
}

const sf_phase exchange_take_phases[] = {{NULL, choose_slices},
                                         {count_slices, cut_slice},
                                         {NULL, place_messages},
                                         {count_slices, write_slice},
                                         {0}};

static size_t count_received_blocks(void *operation)
{
    return exchange_of(operation)->received_blocks.count;
}

static sf_result find_blocks(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_operation *operation = context;
    return sf_exchange_find_blocks(exchange_of(context), operation->shm,
                                   operation->counts.keys * sizeof(uint64_t),
                                   sf_operation_arrays(operation).numbers, error);
}

static sf_result copy_block(void *operation, size_t lane, size_t item, sf_error *error)
{
    return sf_exchange_copy_block(exchange_of(operation), lane, item, error);
}

static sf_result keep_blocks(void *operation, size_t lane, size_t item, sf_error *error)
{
    return sf_exchange_keep_blocks(exchange_of(operation), error);
}

const sf_phase exchange_give_phases[] = {
    {NULL, find_blocks}, {count_received_blocks, copy_block}, {NULL, keep_blocks}, {0}};
