#include "daemon/reader/setup.h"

#include <string.h>

#include "base/text.h"
#include "daemon/kind/graph.h"
#include "pack/slots.h"
#include "plan/group_cursor.h"
#include "stream/window_cursor.h"

enum {
    DEFAULT_CANDIDATES = 10000
};

static sf_result read_phase(const reader *self, const Sfp__Open *request, bool *joins,
                            sf_error *error)
{
    *joins = request->phase && strcmp(request->phase, "join") == 0;
    if (request->phase && !*joins && strcmp(request->phase, "update") != 0)
        return sf_fail(error, SF_INVALID, "phase is join or update, not '%s'", request->phase);
    if (*joins && !self->pass->dataset->pv_batch_size)
        return sf_fail(error, SF_INVALID, "the join phase needs a dataset with page_views");
    return SF_OK;
}

sf_result choices_plan(const pass *source, const Sfp__Open *request, uint64_t positions,
                       uint64_t usual_size, sf_plan *plan, sf_error *error)
{
    const dataset_config *now = config_dataset(source->daemon->config, source->dataset->name, NULL);
    usual_size = usual_size ? usual_size : (now ? now : source->dataset)->batch_size;
    int tail = request->tail ? sf_word_index(sf_tail_names, request->tail) : SF_SPREAD;
    if (tail < 0)
        return sf_fail(error, SF_INVALID, "tail is spread, drop or pad, not '%s'", request->tail);
    *plan =
        (sf_plan){.start = request->start,
                  .stop = request->stop ? request->stop : positions,
                  .shuffle = request->shuffle,
                  .seed = request->seed,
                  .batch_size = request->batch_size ? request->batch_size : (uint32_t)usual_size,
                  .rank = request->rank,
                  .world = request->world,
                  .tail = (sf_tail)tail};
    return SF_OK;
}

static const host_counts *counts_of_hosts(const reader *self)
{
    return self->by_groups ? &self->pass->cluster.groups : &self->pass->cluster.records;
}

/* A request counts the ranks of all hosts, and the plan those of this one. */
static sf_result keep_pace(reader *self, const Sfp__Open *request, sf_error *error)
{
    const cluster_state *cluster = &self->pass->cluster;
    sf_plan *plan = &self->plan;
    if (!cluster->is_committed)
        return sf_fail(error, SF_INVALID, "the pass's exchange has not committed on this host");
    if (request->start || request->stop)
        return sf_fail(error, SF_INVALID, "a pass that spans hosts is read whole");
    if (plan->rank >= plan->world || (plan->world > 1 && plan->world % cluster->hosts))
        return sf_fail(
            error, SF_INVALID,
            "the pass spans %u hosts: world counts the ranks of all, as many on each, and "
            "rank is below it",
            cluster->hosts);
    plan->world = (uint32_t)sf_max(plan->world / cluster->hosts, 1);
    plan->rank %= plan->world;
    plan->is_synced = true;
    plan->sync_records =
        plan->tail == SF_DROP ? counts_of_hosts(self)->least : counts_of_hosts(self)->most;
    return SF_OK;
}

static sf_result make_plan(reader *self, const Sfp__Open *request, bool *joins, sf_error *error)
{
    const pass *source = self->pass;
    if (source->dataset->graph)
        return graph_choose(source, request, &self->graph_reader, &self->plan, error);
    SF_TRY(read_phase(self, request, joins, error));
    self->by_groups = *joins || source->load_spec.format_spec.rules.split_lines;
    uint64_t all = source->stream    ? SF_UNKNOWN
                   : self->by_groups ? source->contents.grouping.groups.count
                                     : source->contents.blocks.records;
    if (pass_is_unmerged(source))
        return sf_fail(
            error, SF_INVALID,
            "this is one host's share, which is merged by slotfeed-exchange: run that first");
    if (source->dataset->share.is_on && !source->cluster.hosts && request->world > 1)
        return sf_fail(error, SF_INVALID,
                       "this is one host's share, of which ranks would miss records: run "
                       "slotfeed-exchange first, or read it with world 1");
    SF_TRY(choices_plan(source, request, all, *joins ? source->dataset->pv_batch_size : 0,
                        &self->plan, error));
    if (source->cluster.hosts)
        SF_TRY(keep_pace(self, request, error));
    return sf_plan_check(&self->plan, all, error);
}

static sf_result make_cursor(reader *self, const Sfp__Open *request, sf_error *error)
{
    const pass *source = self->pass;
    const sf_blocks *blocks =
        self->graph_reader.graph ? &self->graph_reader.positions : &source->contents.blocks;
    sf_cursor **cursor = &self->spec.cursor;
    if (source->stream && request->n_shuffle_slots)
        return sf_fail(error, SF_INVALID, "shuffling slots needs the mode memory");
    SF_TRY(source->stream ? sf_window_cursor(&self->plan, source->dataset->shuffle_window,
                                             source->stream, self->budget->pool, cursor, error)
                          : sf_plan_cursor(&self->plan, blocks, cursor, error));
    if (self->by_groups)
        SF_TRY(sf_group_cursor(blocks, &source->contents.grouping.groups, cursor, error));
    if (request->n_shuffle_slots)
        SF_TRY(sf_slot_shuffle_cursor(
            blocks, &source->dataset->schema, request->shuffle_slots, request->n_shuffle_slots,
            request->candidates ? request->candidates : DEFAULT_CANDIDATES, request->seed, cursor,
            error));
    return (*cursor)->restore(*cursor, (sf_cursor_state){request->epoch, request->position}, error);
}

static const sf_blocks *records_of(const reader *self)
{
    return self->graph_reader.graph ? self->graph_reader.nodes : &self->pass->contents.blocks;
}

static sf_result add_key_columns(reader *self, const char *choice, sf_error *error)
{
    const sf_keys *keys = NULL;
    if (strcmp(choice, "rows") == 0)
        SF_TRY(pass_keys_get(self->pass, self->budget->pool, &keys, error));
    else if (strcmp(choice, "unique") != 0)
        return sf_fail(error, SF_INVALID, "keys is rows or unique, not '%s'", choice);
    const dataset_config *dataset = self->pass->dataset;
    return sf_columns_add_keys(&self->columns, &dataset->schema, &dataset->key_fields, keys, error);
}

static sf_result make_columns(reader *self, const Sfp__Open *request, bool joins, sf_error *error)
{
    const sf_schema *schema = &self->pass->dataset->schema;
    sf_slot_choice choice = {request->slots, request->n_slots, request->int32_ids};
    const sf_graph_reader *graph_reader = &self->graph_reader;
    if (graph_reader->phase != SF_WALKING)
        SF_TRY(
            sf_columns_add_slots(&self->columns, schema, records_of(self)->layout, &choice, error));
    if (graph_reader->graph)
        SF_TRY(sf_columns_add_graph(&self->columns, graph_reader, error));
    if (request->keys)
        SF_TRY(add_key_columns(self, request->keys, error));
    if (joins)
        SF_TRY(sf_columns_add_page_views(&self->columns, schema, error));
    return request->index ? sf_columns_add_index(&self->columns, error) : SF_OK;
}

static sf_result choose_device(reader *self, const Sfp__Open *request, sf_error *error)
{
    daemon_state *daemon = self->pass->daemon;
    int mode = request->packer ? sf_word_index(sf_gpu_mode_names, request->packer) : SF_GPU_AUTO;
    if (mode < 0 || (mode != SF_GPU_AUTO && !request->has_device))
        return sf_fail(error, SF_INVALID,
                       "packer is auto or, on a cuda device, resident, staged or copy; not '%s'",
                       request->packer);
    if (!(self->on_gpu = request->has_device))
        return SF_OK;
    if (request->device.len != sizeof(sf_uuid))
        return sf_fail(error, SF_PROTOCOL, "a device's UUID has %zu bytes", sizeof(sf_uuid));
    self->gpu =
        (sf_gpu_spec){.mode = (sf_gpu_mode)mode,
                      .workers = daemon->workers,
                      .blocks = self->pass->stream || self->by_groups || request->n_shuffle_slots
                                    ? NULL
                                    : records_of(self),
                      .residents = &daemon->residents,
                      .resident_limit = daemon->config->resident_limit,
                      .graph = self->graph_reader.graph,
                      .sampler = &self->graph_reader.sampler};
    memcpy(&self->gpu.uuid, request->device.data, sizeof(sf_uuid));
    return SF_OK;
}

sf_result choices_make(reader *self, const Sfp__Open *request, sf_error *error)
{
    bool joins = false;
    SF_TRY(make_plan(self, request, &joins, error));
    SF_TRY(make_cursor(self, request, error));
    SF_TRY(make_columns(self, request, joins, error));
    return choose_device(self, request, error);
}

uint64_t choices_fingerprint(const reader *self)
{
    const pass *source = self->pass;
    if (source->stream)
        return source->fingerprint + (self->plan.shuffle ? source->dataset->shuffle_window : 0);
    if (source->cluster.hosts) /* the tail decides what a position means */
        return source->fingerprint + 4 * counts_of_hosts(self)->total + self->plan.tail;
    if (self->graph_reader.graph)
        return source->fingerprint + self->graph_reader.phase;
    return source->fingerprint + (self->by_groups ? source->contents.grouping.groups.count : 0);
}

uint64_t choices_records(const reader *self)
{
    if (self->pass->cluster.hosts)
        return counts_of_hosts(self)->total;
    return self->plan.stop == SF_UNKNOWN ? SF_UNKNOWN : self->plan.stop - self->plan.start;
}
