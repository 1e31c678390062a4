#include "daemon/cluster/kind.h"

#include "daemon/pass/load.h"

static void cancel(pass *base)
{
    cluster_pass *self = cluster_of(base);
    if (!self->is_receiving) {
        memory_cancel(base);
        return;
    }
    self->is_receiving = false;
    sf_error_set(&base->error, SF_CANCELLED, "the exchange was given up");
    pass_end_load(base);
}

static json_t *describe(pass *base)
{
    const cluster_pass *self = cluster_of(base);
    json_t *cluster =
        OBJECT({"host", count_to_json(self->host)}, {"hosts", count_to_json(base->hosts)},
               {"committed", json_boolean(self->is_committed)},
               {"finished", json_boolean(!self->unfinished)},
               {"records", count_to_json(self->records.total)});
    return json_merged(memory_describe(base), OBJECT({"cluster", cluster}));
}

/* A reader counts the ranks of all hosts, and its plan those of this host. */
static sf_result plan_for_host(sf_plan *plan, uint32_t hosts, const host_counts *counts,
                               sf_error *error)
{
    if (plan->rank >= plan->world || (plan->world > 1 && plan->world % hosts))
        return sf_fail(
            error, SF_INVALID,
            "the pass spans %u hosts: world counts the ranks of all, as many on each, and "
            "rank is below it",
            hosts);
    plan->world = (uint32_t)sf_max(plan->world / hosts, 1);
    plan->rank %= plan->world;
    plan->is_synced = true;
    plan->sync_records = plan->tail == SF_DROP ? counts->least : counts->most;
    return SF_OK;
}

static sf_result open_reader(pass *base, const reader_params *params, reader_source *source,
                             sf_error *error)
{
    cluster_pass *self = cluster_of(base);
    reader_rows rows;
    SF_TRY(memory_plan(&self->memory, params, source, &rows, error));
    if (!self->is_committed)
        return sf_fail(error, SF_INVALID, "the pass's exchange has not committed on this host");
    if (params->start || params->stop)
        return sf_fail(error, SF_INVALID, "a pass that spans hosts is read whole");
    const host_counts *counts = rows.unit != NO_UNIT  ? &self->units[rows.unit]
                                : rows.are_page_views ? &self->groups
                                                      : &self->records;
    if (!counts->total)
        return sf_fail(error, SF_DATA, "sequences: no user has two events of that history");
    SF_TRY(plan_for_host(&source->plan, base->hosts, counts, error));
    source->records = counts->total;
    /* The tail decides what a position means. */
    source->fingerprint = base->fingerprint + 4 * counts->total + source->plan.tail + rows.digest;
    return memory_select(&self->memory, params, source, &rows, error);
}

static void free_records(pass *base)
{
    memory_free_records(base);
    sf_exchange_free(&cluster_of(base)->exchange);
}

const pass_kind kind_cluster = {
    .mode = {.noun = "a pass that spans hosts",
             .capabilities = HAS_INDEX | HAS_KEYS | CAN_SHUFFLE_SLOTS | CAN_EXCHANGE | HAS_EVENTS},
    .size = sizeof(cluster_pass),
    .cancel = cancel,
    .lock_stats = memory_lock_stats,
    .unlock_stats = memory_unlock_stats,
    .describe = describe,
    .check = memory_check,
    .open = open_reader,
    .scan_keys = memory_scan_keys,
    .free_records = free_records,
};
