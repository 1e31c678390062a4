#include "daemon/cluster/steps.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/text.h"
#include "daemon/auth/access.h"

#define LEAST_ID (1ULL << 52) /* far above any serial, and still exact in JSON */

typedef struct {
    const connection *from;
    const Sfp__Exchange *request;
    dataset_config *dataset;
    Sfp__Standing *standing;
    pass *pass;
} step;

/* ---- Routes ---- */

enum {
    RANDOM,
    INS_ID,
    UID,
    SEARCH_ID
};
static const char *const routes[] = {"random", "ins_id", "uid", "search_id", NULL};

static const sf_slot *slot_of_route(const dataset_config *dataset, int by)
{
    const sf_schema *schema = &dataset->schema;
    const sf_paddle_rules *rules = &dataset->load_spec.format_spec.rules;
    if (by == UID)
        return rules->uid ? sf_schema_find(schema, rules->uid->name) : NULL;
    if (by == SEARCH_ID)
        return rules->logkey ? sf_schema_find(schema, SF_SEARCH_ID) : NULL;
    const sf_slot *id = sf_schema_find(schema, rules->logkey ? "logkey" : "ins_id");
    return id && id->kind == SF_TEXT ? id : NULL;
}

/* By default, and at least, it keeps together what the dataset merges or groups. */
static sf_result choose_route(const step *self, int *by, sf_error *error)
{
    const sf_load_spec *load_spec = &self->dataset->load_spec;
    const char *name = self->request->by;
    bool merges = load_spec->merge_key.kind != SF_BY_NOTHING,
         groups = load_spec->group_key.kind == SF_BY_ID;
    int needed = groups ? SEARCH_ID : merges ? INS_ID : RANDOM;
    if ((*by = name ? sf_word_index(routes, name) : needed) < 0)
        return sf_fail(error, SF_INVALID, "by is random, ins_id, uid or search_id, not '%s'", name);
    if (*by != RANDOM && !slot_of_route(self->dataset, *by))
        return sf_fail(error, SF_INVALID, "routing by %s needs %s", routes[*by],
                       *by == UID      ? "a uid_slot"
                       : *by == INS_ID ? "ins_id or logkey in the prefix"
                                       : "logkey in the prefix");
    if (needed != RANDOM && *by != needed && *by != SEARCH_ID)
        return sf_fail(error, SF_INVALID, "routing by %s would part what %s joins: route by %s",
                       routes[*by], groups ? "page_views" : "merge_by_ins_id", routes[needed]);
    return SF_OK;
}

static uint64_t digest_of_route(int by, uint64_t seed)
{
    return XXH64(&by, sizeof by, seed) | 1;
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
    for (uint32_t field = 0; field < dataset->schema.field_count; field++) {
        const sf_slot *slot = dataset->schema.by_field[field];
        digest =
            XXH64(slot->name, strlen(slot->name), digest + 2 * (uint64_t)slot->kind + slot->dense);
        digest = XXH64(slot->shape, slot->rank * sizeof *slot->shape, digest);
    }
    return digest;
}

/* Even if it is still loading, or has failed: an older one is not what the operator means. */
static pass *newest_listed(const daemon_state *daemon, const char *dataset)
{
    pass *each = daemon->passes;
    while (each && !(each->listed && strcmp(each->dataset->name, dataset) == 0))
        each = each->next;
    return each;
}

/* NULL for a host that has no files. A pass that merged by itself has dropped groups whose other
 * members are on other hosts, so its files are read again. */
static sf_result choose_source(const step *self, pass **out, sf_error *error)
{
    daemon_state *daemon = self->from->daemon;
    const dataset_config *dataset = self->dataset;
    pass *found = newest_listed(daemon, dataset->name);
    if (!found && (dataset->files.count || !json_object_get(dataset->definition, "files")))
        return sf_fail(
            error, SF_NOT_FOUND,
            "dataset '%s' has no pass: load it, or give a host without files \"files\": []",
            dataset->name);
    *out = found && self->request->retreat && found->cluster.unfinished ? found->cluster.source
                                                                        : found;
    if (!*out || (*out)->cluster.hosts || (*out)->load_spec.merge_key.kind == SF_BY_NOTHING)
        return SF_OK;
    load_params again = {daemon->config,      self->dataset,         found->directory,
                         found->patterns.at,  found->patterns.count, found->confined,
                         .for_exchange = true};
    return pass_load(daemon, &again, out, error);
}

static void describe(const pass *source, Sfp__Standing *standing)
{
    const cluster_state *cluster = &source->cluster;
    standing->slots = digest_of_slots(source->dataset);
    standing->origin = cluster->hosts ? source->id : 0;
    standing->unfinished = cluster->unfinished;
    standing->list = source->list_digest;
    standing->host = cluster->hosts ? cluster->host : source->dataset->share.host;
    standing->hosts = cluster->hosts ? cluster->hosts : source->dataset->share.hosts;
    standing->records = source->contents.blocks.records;
    standing->groups = source->contents.grouping.groups.count;
    standing->fingerprint = source->fingerprint;
}

static sf_result offer(step *self, pass **held, sf_error *error)
{
    int by;
    SF_TRY(choose_route(self, &by, error));
    if (!self->pass) {
        SF_TRY(choose_source(self, held, error));
        self->pass = *held;
    }
    self->standing->recipe = digest_of_route(by, self->request->seed);
    self->standing->slots = digest_of_slots(self->dataset);
    if (!self->pass)
        return SF_OK;
    SF_TRY(pass_outcome(self->pass, error));
    describe(self->pass, self->standing);
    return SF_OK;
}

/* ---- Open ---- */

static sf_result check_opening(const step *self, sf_error *error)
{
    const Sfp__Exchange *request = self->request;
    pass *same;
    if (request->id / LEAST_ID != 1 || request->host >= request->hosts ||
        request->hosts > MAX_HOSTS ||
        pass_by_id(self->from->daemon, request->id, &same, error) == SF_OK)
        return sf_fail(error, SF_INVALID, "an exchange takes a new id, and %d hosts at most",
                       MAX_HOSTS);
    if (!self->pass)
        return SF_OK;
    SF_TRY(pass_outcome(self->pass, error));
    if (self->pass->outdated)
        return sf_fail(error, SF_CANCELLED, "a reload has changed the dataset");
    return SF_OK;
}

static sf_result open_target(step *self, pass **held, sf_error *error)
{
    daemon_state *daemon = self->from->daemon;
    const Sfp__Exchange *request = self->request;
    pass *source = self->pass, *target;
    int by;
    SF_TRY(choose_route(self, &by, error));
    SF_TRY(check_opening(self, error));
    SF_TRY(pass_new(daemon, daemon->config, self->dataset, &target, error));
    target->id = request->id;
    target->state = PASS_RECEIVING;
    target->load_spec.may_be_empty = true;
    if (source && source->cluster.hosts)
        target->load_spec.merge_key.kind = SF_BY_NOTHING;
    if (source)
        source->borrowers++;
    const sf_slot *slot = by == RANDOM ? NULL : slot_of_route(self->dataset, by);
    sf_route route = !slot ? SF_AT_RANDOM : by == INS_ID ? SF_BY_TEXT_FIELD : SF_BY_FIRST_ID;
    target->cluster = (cluster_state){
        request->host,
        request->hosts,
        {&self->dataset->schema, source ? &source->contents.blocks : NULL, &target->contents,
         request->hosts, route, slot ? slot->field : 0, request->seed, request->first_index},
        .unfinished = digest_of_route(by, request->seed),
        source};
    *held = target;
    sf_resources shared = {daemon->workers, daemon->pool};
    if (sf_memory_pass_open(&target->contents, &shared, &target->load_spec, error) == SF_OK &&
        sf_exchange_start(&target->cluster.exchange, error) == SF_OK)
        return SF_OK;
    pass_cancel(target);
    return error->result;
}

/* ---- Seal, commit and finish ---- */

static sf_result seal(step *self, uint64_t **traffic, sf_error *error)
{
    pass *target = self->pass;
    const sf_exchange *exchange = &target->cluster.exchange;
    if (target->state == PASS_RECEIVING && !target->cluster.is_trading) {
        if (sf_exchange_deliver(&target->cluster.exchange, error) != SF_OK) {
            pass_cancel(target);
            return error->result;
        }
        pass_close(target);
    }
    SF_TRY(pass_outcome(target, error));
    if (target->outdated || target->released)
        return sf_fail(error, SF_CANCELLED, "the dataset was changed or released meanwhile");
    const pass *newest = newest_listed(target->daemon, target->dataset->name);
    if (newest && newest->serial > target->serial)
        return sf_fail(error, SF_CANCELLED, "another pass was loaded meanwhile");
    size_t count = 2 * (size_t)exchange->hosts;
    if (!(*traffic = calloc(2 * count + 1, sizeof **traffic)))
        return sf_fail_memory(error);
    for (size_t host = 0; host < exchange->hosts; host++) {
        memcpy(*traffic + 2 * host, &exchange->peers[host].sent, sizeof(sf_traffic));
        memcpy(*traffic + count + 2 * host, &exchange->peers[host].received, sizeof(sf_traffic));
    }
    describe(target, self->standing);
    self->standing->sent = *traffic;
    self->standing->received = *traffic + count;
    self->standing->n_sent = self->standing->n_received = count;
    return SF_OK;
}

static host_counts sum_up(const uint64_t *counts, size_t hosts)
{
    host_counts all = {.least = UINT64_MAX};
    for (size_t i = 0; i < hosts; i++)
        all = (host_counts){all.total + counts[i], sf_min(all.least, counts[i]),
                            sf_max(all.most, counts[i])};
    return all;
}

static sf_result commit(step *self, sf_error *error)
{
    const Sfp__Exchange *request = self->request;
    pass *target = self->pass;
    cluster_state *cluster = &target->cluster;
    SF_TRY(pass_outcome(target, error));
    if (cluster->is_committed || request->n_records != cluster->hosts ||
        request->n_groups != cluster->hosts ||
        request->records[cluster->host] != target->contents.blocks.records ||
        request->groups[cluster->host] != target->contents.grouping.groups.count)
        return sf_fail(error, SF_PROTOCOL, "the commit does not fit the pass");
    if (target->outdated || target->released)
        return sf_fail(error, SF_CANCELLED, "the dataset was changed or released meanwhile");
    sf_exchange_free(&cluster->exchange);
    cluster->records = sum_up(request->records, cluster->hosts);
    cluster->groups = sum_up(request->groups, cluster->hosts);
    target->fingerprint = request->fingerprint;
    cluster->is_committed = target->listed = true;
    return SF_OK;
}

static sf_result finish(cluster_state *cluster, sf_error *error)
{
    if (!cluster->is_committed)
        return sf_fail(error, SF_PROTOCOL, "the exchange has not committed");
    if (cluster->source)
        cluster->source->borrowers--;
    cluster->source = NULL;
    cluster->unfinished = 0;
    return SF_OK;
}

sf_result exchange_step(const connection *from, const Sfp__Exchange *request, pass **held,
                        Sfp__Standing *standing, uint64_t **traffic, sf_error *error)
{
    daemon_state *daemon = from->daemon;
    SF_TRY(access_require(daemon->config, &from->who, request->dataset, MAY_ADMINISTER, error));
    step self = {from, request, config_dataset(daemon->config, request->dataset, error), standing};
    if (!self.dataset)
        return SF_NOT_FOUND;
    if (self.dataset->is_stream || self.dataset->graph ||
        self.dataset->load_spec.format_spec.rules.split_lines)
        return sf_fail(error, SF_INVALID, "a stream, a graph and input_type 1 cannot be exchanged");
    if (request->pass)
        SF_TRY(pass_by_id(daemon, request->pass, &self.pass, error));
    if (self.pass && strcmp(self.pass->dataset->name, request->dataset) != 0)
        return sf_fail(error, SF_INVALID, "pass %" PRIu64 " is another dataset's", request->pass);
    standing->version = SF_VERSION;
    if (request->step == SFP__EXCHANGE__STEP__OFFER)
        return offer(&self, held, error);
    if (request->step == SFP__EXCHANGE__STEP__OPEN)
        return open_target(&self, held, error);
    if (!self.pass || !self.pass->cluster.hosts)
        return sf_fail(error, SF_PROTOCOL, "the pass is not an exchange's");
    if (request->step == SFP__EXCHANGE__STEP__SEAL)
        return seal(&self, traffic, error);
    if (request->step == SFP__EXCHANGE__STEP__COMMIT)
        return commit(&self, error);
    if (request->step == SFP__EXCHANGE__STEP__FINISH)
        return finish(&self.pass->cluster, error);
    return sf_fail(error, SF_PROTOCOL, "slotfeedd " SF_VERSION " does not know this step");
}
