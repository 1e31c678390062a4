/* The work on an exchange's trays. */
#include "daemon/cluster/steps.h"

static sf_trade *trade_of(void *operation)
{
    return &SF_OWNER(operation, tray, operation)->pass->cluster.trade;
}

static size_t count_slices(void *operation)
{
    return trade_of(operation)->slice_count;
}

static sf_result choose_slices(void *operation, size_t lane, size_t item, sf_error *error)
{
    sf_trade_choose_slices(trade_of(operation));
    return SF_OK;
}

static sf_result cut_slice(void *operation, size_t lane, size_t item, sf_error *error)
{
    return sf_trade_cut_slice(trade_of(operation), item, error);
}

static sf_result place_parcels(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_operation *operation = context;
    sf_trade *trade = trade_of(context);
    uint64_t words = sf_trade_place_parcels(trade) / sizeof(uint64_t);
    if (words > operation->counts.keys) {
        operation->counts.keys = words + words / 4;
        SF_TRY(operation->make_room(operation, error));
    }
    sf_operation_arrays(operation).numbers[trade->hosts] = sf_trade_has_more(trade);
    return SF_OK;
}

static sf_result write_slice(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_operation *operation = context;
    sf_trade_write_slice(trade_of(context), item, operation->tray,
                         sf_operation_arrays(operation).numbers);
    return SF_OK;
}

const sf_phase exchange_take_phases[] = {{NULL, choose_slices},
                                         {count_slices, cut_slice},
                                         {NULL, place_parcels},
                                         {count_slices, write_slice},
                                         {0}};

static size_t count_arrivals(void *operation)
{
    return trade_of(operation)->arrivals.count;
}

static sf_result find_blocks(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_operation *operation = context;
    return sf_trade_find_blocks(trade_of(context), operation->tray,
                                operation->counts.keys * sizeof(uint64_t),
                                sf_operation_arrays(operation).numbers, error);
}

static sf_result copy_block(void *operation, size_t lane, size_t item, sf_error *error)
{
    return sf_trade_copy_block(trade_of(operation), lane, item, error);
}

static sf_result keep_blocks(void *operation, size_t lane, size_t item, sf_error *error)
{
    return sf_trade_keep_blocks(trade_of(operation), error);
}

const sf_phase exchange_give_phases[] = {
    {NULL, find_blocks}, {count_arrivals, copy_block}, {NULL, keep_blocks}, {0}};
