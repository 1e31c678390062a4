#include "memory/tracker.h"

#include <stdlib.h>

static sf_result charge_up_to(sf_tracker *tracker, uint64_t total, sf_error *error)
{
    if (total <= tracker->charged)
        return SF_OK;
    uint64_t more = total - tracker->charged;
    if (tracker->pool && !tracker->is_optional)
        SF_TRY(sf_pool_charge(tracker->pool, tracker->account, more, error));
    else if (tracker->pool && !sf_pool_charge_optional(tracker->pool, more))
        return sf_fail(error, SF_LIMIT, "there is no memory to spare");
    tracker->charged = total;
    return SF_OK;
}

sf_result sf_tracker_add(sf_tracker *tracker, uint64_t bytes, sf_error *error)
{
    if (!tracker)
        return SF_OK;
    SF_TRY(charge_up_to(tracker, tracker->used + bytes, error));
    tracker->used += bytes;
    return SF_OK;
}

void sf_tracker_remove(sf_tracker *tracker, uint64_t bytes)
{
    if (!tracker)
        return;
    tracker->used -= bytes;
    sf_tracker_trim(tracker, tracker->charged - bytes);
}

static bool charge(sf_growth_hook *growth_hook, size_t bytes)
{
    sf_tracker *tracker = SF_CONTAINER_OF(growth_hook, sf_tracker, growth_hook);
    return sf_tracker_add(tracker, bytes, &tracker->refusal) == SF_OK;
}

sf_tracker sf_tracker_of(sf_pool *pool, sf_account account)
{
    return (sf_tracker){.growth_hook.charge = charge, .pool = pool, .account = account};
}

bool sf_tracker_reserve(sf_tracker *tracker, uint64_t total)
{
    sf_error ignored;
    return charge_up_to(tracker, total, &ignored) == SF_OK;
}

void sf_tracker_move(sf_tracker *from, sf_tracker *to, uint64_t bytes)
{
    if (!from || !to)
        return;
    from->used -= bytes;
    from->charged -= bytes;
    to->used += bytes;
    to->charged += bytes;
}

void sf_tracker_trim(sf_tracker *tracker, uint64_t total)
{
    total = sf_max(total, tracker->used);
    if (tracker->charged <= total)
        return;
    sf_pool_refund(tracker->pool, tracker->account, tracker->charged - total);
    tracker->charged = total;
}

void sf_tracker_clear(sf_tracker *tracker)
{
    tracker->used = 0;
    sf_tracker_trim(tracker, 0);
}

sf_result sf_tracker_explain(sf_tracker *tracker, sf_result result, sf_error *error)
{
    if (result == SF_SYSTEM && tracker->refusal.result != SF_OK) {
        *error = tracker->refusal;
        result = error->result;
    }
    tracker->refusal.result = SF_OK;
    return result;
}
