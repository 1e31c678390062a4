#include "daemon/cluster/steps.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "daemon/auth/access.h"
#include "daemon/cluster/kind.h"
#include "daemon/cluster/route.h"
#include "daemon/pass/fit.h"
#include "daemon/pass/load.h"

#define LEAST_ID (1ULL << 52) /* far above any serial, and still exact in JSON */

typedef struct {
    daemon_context *daemon;
    const exchange_params *request;
    dataset_config *dataset;
    host_state *state;
    pass *pass;
} step;

static memory_pass *memory_of(const pass *base)
{
    return SF_CONTAINER_OF(base, memory_pass, base);
}

/* ---- Offer ---- */

static uint64_t digest_of_slots(const dataset_config *dataset)
{
    const sf_load_spec *load_spec = &dataset->load_spec;
    const sf_slot *uid = load_spec->format_spec.rules.uid;
    const uint64_t rules[] = {load_spec->format_spec.rules.dialect,
                              load_spec->mapping_digest,
                              load_spec->merge_key.kind,
                              load_spec->merge_size,
                              load_spec->group_key.kind,
                              uid ? uid->field + 1 : 0};
    uint64_t digest = XXH64(rules, sizeof rules, SF_BLOCK_VERSION);
    if (load_spec->format_spec.stages_digest)
        digest = XXH64(&load_spec->format_spec.stages_digest, sizeof(uint64_t), digest);
    const feature_config *features = &dataset->features;
    for (size_t i = 0; i < features->histories.count; i++)
        digest = XXH64(&features->histories.at[i].digest, sizeof(uint64_t), digest);
    digest += features->groups.digest;
    for (uint32_t field = 0; field < dataset->schema.field_count; field++) {
        const sf_slot *slot = dataset->schema.by_field[field];
        digest =
            XXH64(slot->name, strlen(slot->name), digest + 2 * (uint64_t)slot->kind + slot->dense);
        digest = XXH64(slot->shape, slot->rank * sizeof *slot->shape, digest);
    }
    return digest;
}

/* Even if it is still loading, or has failed: an older one is not what the operator means. */
static pass *newest_published(const daemon_context *daemon, const char *dataset)
{
    pass *each;
    PASS_FOREACH (each, daemon)
        if (each->published && strcmp(each->dataset->name, dataset) == 0)
            return each;
    return NULL;
}

/* NULL for a host that has no files. A pass that merged by itself has dropped groups whose other
 * members are on other hosts, so its files are read again. */
static sf_result choose_source(const step *self, pass **out, sf_error *error)
{
    const dataset_config *dataset = self->dataset;
    pass *found = newest_published(self->daemon, dataset->name);
    if (!found && (dataset->files.count || !json_object_get(dataset->definition, "files")))
        return sf_fail(
            error, SF_NOT_FOUND,
            "dataset '%s' has no pass: load it, or give a host without files \"files\": []",
            dataset->name);
    const cluster_pass *cluster = found ? cluster_of(found) : NULL;
    *out = cluster && cluster->unfinished && self->request->rolls_back ? found->parent.pass : found;
    if (!found || !*out || (*out)->hosts || (*out)->load_spec.merge_key.kind == SF_BY_NOTHING)
        return SF_OK;
    if (found->frame)
        return sf_fail(error, SF_INVALID,
                       "dataset '%s' has merged its frame's records on this host alone: set "
                       "\"share\": true, and load it again",
                       dataset->name);
    load_params again = {.config = self->daemon->config,
                         .dataset = self->dataset,
                         .directory = found->directory,
                         .files = found->patterns.at,
                         .file_count = found->patterns.count,
                         .confined = found->confined,
                         .for_exchange = true};
    sf_result result = pass_load(self->daemon, &again, out, error);
    if (result != SF_OK)
        *out = NULL;
    return result;
}

static void describe(const pass *source, host_state *state)
{
    const memory_pass *memory = memory_of(source);
    const cluster_pass *cluster = cluster_of(source);
    state->slots_digest = digest_of_slots(source->dataset);
    state->slots_digest += source->fit.stored ? source->fit.stored->fit.header->checksum : 0;
    state->origin = cluster ? source->id : 0;
    state->unfinished = cluster ? cluster->unfinished : 0;
    state->list_digest = memory->list_digest;
    state->host = cluster ? cluster->host : source->dataset->share.host;
    state->hosts = cluster ? source->hosts : source->dataset->share.hosts;
    state->records = sf_memory_pass_blocks(memory->records)->records;
    state->groups = sf_memory_pass_groups(memory->records)->count;
    state->unit_count = pass_features_count_units(&memory->features, state->units);
    state->fingerprint = source->fingerprint;
}

static sf_result offer(step *self, pass **held, sf_error *error)
{
    route by;
    SF_TRY(route_choose(self->dataset, self->request->by, &by, error));
    const feature_config *features = &self->dataset->features;
    if (features->splits.count || features->downsampling.is_on || features->side_keys.count)
        return sf_fail(
            error, SF_INVALID,
            "a dataset that has splits or downsample, or is joined, cannot be exchanged");
    if (!self->pass) {
        SF_TRY(choose_source(self, held, error));
        self->pass = *held;
    }
    self->state->route_digest = route_digest(by, self->request->seed);
    self->state->slots_digest = digest_of_slots(self->dataset);
    if (!self->pass)
        return SF_OK;
    SF_TRY(pass_outcome(self->pass, error));
    describe(self->pass, self->state);
    return SF_OK;
}

/* ---- Open ---- */

static sf_result check_opening(const step *self, sf_error *error)
{
    const exchange_params *request = self->request;
    pass *same;
    if (request->id / LEAST_ID != 1 || request->host >= request->hosts ||
        request->hosts > MAX_HOSTS || pass_by_id(self->daemon, request->id, &same, error) == SF_OK)
        return sf_fail(error, SF_INVALID, "an exchange takes a new id, and %d hosts at most",
                       MAX_HOSTS);
    if (self->pass)
        SF_TRY(pass_outcome(self->pass, error));
    if (self->pass && self->pass->outdated)
        return sf_fail(error, SF_CANCELLED, "a reload has changed the dataset");
    return passes_check_count(self->daemon, error);
}

static sf_result start_exchange(const step *self, route by, cluster_pass *target, sf_error *error)
{
    const exchange_params *request = self->request;
    pass_features *features = &target->memory.features;
    SF_TRY(pass_fit_adopt(&target->memory.base, self->pass ? self->pass->fit.stored : NULL, error));
    SF_TRY(memory_create_records(&target->memory, error));
    pass_features_add_event_steps(features, &target->memory.base, target->memory.records);
    features->host = request->host;
    features->routed_by = by.slot;
    sf_exchange_params params = {
        .schema = &self->dataset->schema,
        .source = self->pass ? sf_memory_pass_blocks(memory_of(self->pass)->records) : NULL,
        .target = target->memory.records,
        .host = request->host,
        .hosts = request->hosts,
        .route = (sf_route)by.by,
        .field = by.slot ? by.slot->field : 0,
        .seed = request->seed,
        .first_index = request->first_index};
    return sf_exchange_init(&target->exchange, &params, error);
}

static sf_result open_target(step *self, pass **held, sf_error *error)
{
    const exchange_params *request = self->request;
    pass *source = self->pass;
    route by;
    SF_TRY(route_choose(self->dataset, self->request->by, &by, error));
    SF_TRY(check_opening(self, error));
    SF_TRY(
        pass_create(self->daemon, &kind_cluster, self->daemon->config, self->dataset, held, error));

    pass *base = *held;
    base->id = request->id;
    base->hosts = request->hosts;
    base->state = PASS_LOADING;
    base->load_spec.may_be_empty = true;
    if (source && source->hosts) /* an earlier exchange has merged it */
        base->load_spec.merge_key.kind = SF_BY_NOTHING;
    base->parent.role = PASS_PIN;
    if (source)
        pass_ref_take(&base->parent, source);

    cluster_pass *target = cluster_of(base);
    target->host = request->host;
    target->is_receiving = true;
    target->unfinished = route_digest(by, request->seed);
    sf_result result = start_exchange(self, by, target, error);
    if (result != SF_OK)
        pass_cancel(base);
    return result;
}

/* ---- Seal, commit and finish ---- */

static sf_result check_current(const pass *target, sf_error *error)
{
    if (target->outdated || target->released)
        return sf_fail(error, SF_CANCELLED, "the dataset was changed or released meanwhile");
    return SF_OK;
}

static sf_result report_traffic(const sf_exchange *exchange, host_state *state, sf_error *error)
{
    size_t length = 2 * (size_t)exchange->params.hosts;
    if (!(state->traffic = calloc(2 * length + 1, sizeof *state->traffic)))
        return sf_fail_memory(error);
    state->traffic_length = length;
    for (size_t host = 0; host < exchange->params.hosts; host++) {
        uint64_t *sent = state->traffic + 2 * host;
        memcpy(sent, &exchange->peers[host].sent, sizeof(sf_traffic));
        memcpy(sent + length, &exchange->peers[host].received, sizeof(sf_traffic));
    }
    return SF_OK;
}

static sf_result seal(step *self, cluster_pass *target, sf_error *error)
{
    pass *base = self->pass;
    if (target->is_receiving && !target->is_in_round) {
        if (sf_exchange_deliver(&target->exchange, error) != SF_OK) {
            pass_cancel(base);
            return error->result;
        }
        target->is_receiving = false;
        memory_close_records(&target->memory);
    }
    SF_TRY(pass_outcome(base, error));
    SF_TRY(check_current(base, error));
    const pass *newest = newest_published(self->daemon, base->dataset->name);
    if (newest && newest->serial > base->serial)
        return sf_fail(error, SF_CANCELLED, "another pass was loaded meanwhile");
    describe(base, self->state);
    return report_traffic(&target->exchange, self->state, error);
}

static host_counts sum_up(const uint64_t *counts, size_t stride, size_t hosts)
{
    host_counts all = {.least = UINT64_MAX};
    for (size_t i = 0; i < hosts * stride; i += stride) {
        all.total += counts[i];
        all.least = sf_min(all.least, counts[i]);
        all.most = sf_max(all.most, counts[i]);
    }
    return all;
}

static sf_result commit(step *self, cluster_pass *target, sf_error *error)
{
    const exchange_params *request = self->request;
    pass *base = self->pass;
    SF_TRY(pass_outcome(base, error));
    host_state own = {0};
    describe(base, &own);
    if (target->is_committed || request->count_length != base->hosts ||
        request->unit_count != base->hosts * own.unit_count ||
        request->records[target->host] != own.records ||
        request->groups[target->host] != own.groups)
        return sf_fail(error, SF_PROTOCOL, "the commit does not fit the pass");
    SF_TRY(check_current(base, error));
    sf_exchange_free(&target->exchange);
    target->records = sum_up(request->records, 1, base->hosts);
    target->groups = sum_up(request->groups, 1, base->hosts);
    for (size_t i = 0; i < own.unit_count; i++)
        target->units[i] = sum_up(request->units + i, own.unit_count, base->hosts);
    target->is_committed = true;
    base->fingerprint = request->fingerprint;
    base->published = true;
    return SF_OK;
}

static sf_result finish(step *self, cluster_pass *target, sf_error *error)
{
    if (!target->is_committed)
        return sf_fail(error, SF_PROTOCOL, "the exchange has not committed");
    pass_ref_drop(&self->pass->parent);
    target->unfinished = 0;
    return SF_OK;
}

static sf_result find_subject(step *self, const client *from, sf_error *error)
{
    const config *settings = self->daemon->config;
    const exchange_params *request = self->request;
    SF_TRY(access_require(settings, &from->who, request->dataset, MAY_ADMINISTER, error));
    if (!(self->dataset = config_dataset(settings, request->dataset, error)))
        return SF_NOT_FOUND;
    SF_TRY(mode_require(self->dataset->mode, CAN_EXCHANGE, error));
    if (self->dataset->load_spec.format_spec.rules.split_lines)
        return sf_fail(error, SF_INVALID, "input_type 1 cannot be exchanged");
    if (!request->pass)
        return SF_OK;
    SF_TRY(pass_by_id(self->daemon, request->pass, &self->pass, error));
    if (strcmp(self->pass->dataset->name, request->dataset) != 0)
        return sf_fail(error, SF_INVALID, "pass %" PRIu64 " is another dataset's", request->pass);
    return pass_require(self->pass, CAN_EXCHANGE, error);
}

sf_result exchange_run_step(daemon_context *daemon, const client *from,
                            const exchange_params *params, pass **held, host_state *state,
                            sf_error *error)
{
    step self = {.daemon = daemon, .request = params, .state = state};
    SF_TRY(find_subject(&self, from, error));
    if (params->step == STEP_OFFER)
        return offer(&self, held, error);
    if (params->step == STEP_OPEN)
        return open_target(&self, held, error);
    cluster_pass *target = self.pass ? cluster_of(self.pass) : NULL;
    if (!target)
        return sf_fail(error, SF_PROTOCOL, "the pass is not an exchange's");
    if (params->step == STEP_SEAL)
        return seal(&self, target, error);
    return params->step == STEP_COMMIT ? commit(&self, target, error)
                                       : finish(&self, target, error);
}
