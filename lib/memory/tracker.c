#include "memory/tracker.h"

#include <stdlib.h>

static sf_result charge_up_to(sf_meter *meter, uint64_t total, sf_error *error)
{
    if (total <= meter->charged)
        return SF_OK;
    uint64_t more = total - meter->charged;
    if (meter->pool && !meter->is_optional)
        SF_TRY(sf_pool_charge(meter->pool, meter->account, more, error));
    else if (meter->pool && !sf_pool_charge_optional(meter->pool, more))
        return sf_fail(error, SF_LIMIT, "there is no memory to spare");
    meter->charged = total;
    return SF_OK;
}

sf_result sf_meter_add(sf_meter *meter, uint64_t bytes, sf_error *error)
{
    if (!meter)
        return SF_OK;
    SF_TRY(charge_up_to(meter, meter->used + bytes, error));
    meter->used += bytes;
    return SF_OK;
}

void sf_meter_remove(sf_meter *meter, uint64_t bytes)
{
    if (!meter)
        return;
    meter->used -= bytes;
    sf_meter_trim(meter, meter->charged - bytes);
}

static bool pay(sf_payer *payer, size_t bytes)
{
    sf_meter *meter = SF_OWNER(payer, sf_meter, payer);
    return sf_meter_add(meter, bytes, &meter->refusal) == SF_OK;
}

sf_meter sf_meter_of(sf_pool *pool, sf_account account)
{
    return (sf_meter){.payer.pay = pay, .pool = pool, .account = account};
}

bool sf_meter_prepay(sf_meter *meter, uint64_t total)
{
    sf_error ignored;
    return charge_up_to(meter, total, &ignored) == SF_OK;
}

void sf_meter_move(sf_meter *from, sf_meter *to, uint64_t bytes)
{
    if (!from || !to)
        return;
    from->used -= bytes;
    from->charged -= bytes;
    to->used += bytes;
    to->charged += bytes;
}

void sf_meter_trim(sf_meter *meter, uint64_t total)
{
    total = sf_max(total, meter->used);
    if (meter->charged <= total)
        return;
    sf_pool_refund(meter->pool, meter->account, meter->charged - total);
    meter->charged = total;
}

void sf_meter_clear(sf_meter *meter)
{
    meter->used = 0;
    sf_meter_trim(meter, 0);
}

sf_result sf_meter_explain(sf_meter *meter, sf_result result, sf_error *error)
{
    if (result == SF_SYSTEM && meter->refusal.result != SF_OK) {
        *error = meter->refusal;
        result = error->result;
    }
    meter->refusal.result = SF_OK;
    return result;
}

void *sf_calloc_paid(sf_payer *payer, size_t count, size_t item_bytes)
{
    return !payer || payer->pay(payer, count * item_bytes) ? calloc(count, item_bytes) : NULL;
}
