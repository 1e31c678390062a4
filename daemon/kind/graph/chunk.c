#include "daemon/kind/graph/chunk.h"

#include <inttypes.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "daemon/kind/graph/graph.h"
#include "daemon/pass/pass_internal.h"
#include "graph/chunk_keys.h"

typedef struct {
    pass base;
    budget *user;
    sf_graph_reader reader;
    sf_plan plan;
    sf_graph_chunk batches; /* points to those two */
} chunk_pass;

static chunk_pass *self_of(const pass *base)
{
    return SF_CONTAINER_OF(base, chunk_pass, base);
}

static json_t *describe(pass *base)
{
    const sf_plan *plan = &self_of(base)->plan;
    if (base->state != PASS_READY)
        return json_object();
    return OBJECT({"chunk_of", count_to_json(pass_whole(base)->id)},
                  {"records", count_to_json(plan->stop - plan->start)}, {"merge", json_null()},
                  {"page_views", json_null()}, {"grouping_seconds", json_real(0)});
}

static sf_result open_reader(pass *base, const reader_params *params, reader_source *source,
                             sf_error *error)
{
    const chunk_pass *self = self_of(base);
    const sf_plan *plan = &self->plan;
    bool has_other_size = params->batch_size && params->batch_size != plan->batch_size;
    if (has_other_size || params->world != plan->world || params->start || params->stop)
        return sf_fail(error, SF_INVALID,
                       "the chunk is read whole, with the batch_size %" PRIu32 " and world %" PRIu32
                       " that it was made for",
                       plan->batch_size, plan->world);
    source->plan = *plan;
    source->plan.rank = params->rank;
    source->records = plan->stop - plan->start;
    return graph_select(base, &self->reader, params, source, error);
}

/* Each lane samples whole batches. */
static key_scan scan_keys(pass *base)
{
    return (key_scan){.source =
                          sf_keys_of_chunk(&self_of(base)->batches, &base->dataset->key_fields),
                      .lanes_take_memory = true};
}

static void destroy(pass *base)
{
    budget *user = self_of(base)->user;
    user->chunks--;
    sf_pool_refund(user->pool, SF_PASSES, sizeof(chunk_pass));
}

static const pass_kind kind_chunk = {
    .mode = {.noun = "a chunk", .capabilities = HAS_KEYS},
    .size = sizeof(chunk_pass),
    .describe = describe,
    .open = open_reader,
    .scan_keys = scan_keys,
    .destroy = destroy,
};

/* Of all that decides its batches. A stored format. */
static uint64_t fingerprint_of(const pass *whole, const sf_graph_reader *reader,
                               const sf_plan *plan)
{
    const uint64_t inputs[] = {reader->phase,    reader->shuffle, reader->seed,
                               reader->epoch,    plan->start,     plan->stop,
                               plan->batch_size, plan->world,     plan->tail};
    return XXH64(inputs, sizeof inputs, whole->fingerprint);
}

static pass *find(const pass *whole, const budget *user, uint64_t fingerprint)
{
    pass *each;
    PASS_FOREACH (each, whole->daemon)
        if (pass_whole(each) == whole && each->parent.user == user &&
            each->fingerprint == fingerprint && !LIST_EMPTY(&each->refs) && !each->released)
            return each;
    return NULL;
}

static sf_result create(pass *whole, budget *user, pass **out, sf_error *error)
{
    uint64_t most = whole->daemon->config->max_chunks;
    if (user->chunks >= most)
        return sf_fail(error, SF_LIMIT, "uid %u keeps %zu chunks, and max_chunks is %" PRIu64,
                       user->uid, user->chunks, most);
    SF_TRY(sf_pool_charge(user->pool, SF_PASSES, sizeof(chunk_pass), error));
    if (pass_create(whole->daemon, &kind_chunk, whole->config, whole->dataset, out, error) !=
        SF_OK) {
        sf_pool_refund(user->pool, SF_PASSES, sizeof(chunk_pass));
        return error->result;
    }
    pass *base = *out;
    base->state = PASS_READY;
    base->layout = whole->layout;
    base->parent = (pass_ref){.role = PASS_PART, .user = user};
    pass_ref_take(&base->parent, whole);
    self_of(base)->user = user;
    user->chunks++;
    return SF_OK;
}

sf_result chunk_find_or_create(pass *whole, const reader_params *params, uint64_t number,
                               budget *user, pass **out, sf_error *error)
{
    SF_TRY(pass_outcome(whole, error));
    SF_TRY(pass_require(whole, HAS_CHUNKS, error));
    SF_TRY(pass_check_params(whole, params, error));
    sf_graph_reader reader;
    reader_source source = {.usual_batch_size = pass_usual_batch_size(whole)};
    SF_TRY(graph_plan(whole, params, &reader, &source, error));
    sf_graph_reader_fix_epoch(&reader, params->epoch);

    sf_plan plan = source.plan;
    uint64_t size = sf_graph_reader_chunk_size(&reader);
    if (number >= sf_ceil_div(plan.stop - plan.start, size))
        return sf_fail(error, SF_END, "the epoch has no more chunks");
    plan.start += number * size;
    plan.stop = sf_min(plan.start + size, plan.stop);

    uint64_t fingerprint = fingerprint_of(whole, &reader, &plan);
    if ((*out = find(whole, user, fingerprint)))
        return SF_OK;
    SF_TRY(create(whole, user, out, error));
    chunk_pass *self = self_of(*out);
    self->base.fingerprint = fingerprint;
    self->reader = reader;
    self->plan = plan;
    self->batches = (sf_graph_chunk){.graph_reader = &self->reader, .plan = &self->plan};
    const sf_keys *keys;
    pass_keys_get(*out, user->pool, &keys, error); /* a trainer will soon want them */
    return SF_OK;
}
