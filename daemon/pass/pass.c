#include "daemon/pass/pass.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/clock.h"
#include "base/text.h"
#include "daemon/core/log.h"
#include "daemon/pass/eviction.h"
#include "daemon/pass/memory_report.h"
#include "daemon/pass/shortage.h"
#include "stream/fingerprint.h"

static pass *pass_of(async_work *self)
{
    return SF_CONTAINER_OF(self, pass, async_work);
}

static bool is_loading(const pass *self)
{
    return self->state < PASS_READY;
}

/* ---- Its account ---- */

const sf_load_stats *pass_lock_load_stats(pass *self, uint64_t *bytes)
{
    static const sf_load_stats none;
    if (self->stream)
        return sf_stream_lock_load_stats(self->stream, bytes);
    pthread_mutex_lock(&self->contents.lock);
    *bytes = self->state == PASS_READY
                 ? sf_memory_pass_bytes(&self->contents) + self->build.graph.bytes
                 : 0;
    if (self->state == PASS_READY && self->keys.state == KEYS_FOUND)
        *bytes += self->keys.search.keys.memory.bytes;
    return self->state == PASS_FREEING ? &none : &self->contents.sink.load_stats;
}

void pass_unlock_load_stats(pass *self)
{
    if (self->stream)
        sf_stream_unlock(self->stream);
    else
        pthread_mutex_unlock(&self->contents.lock);
}

uint64_t pass_bytes(pass *self)
{
    uint64_t bytes;
    pass_lock_load_stats(self, &bytes);
    pass_unlock_load_stats(self);
    return bytes;
}

sf_progress pass_progress(pass *self)
{
    const sf_load_stats *load_stats = pass_lock_load_stats(self, &(uint64_t){0});
    sf_progress progress = {load_stats->total.records, load_stats->stored_bytes,
                            .files = load_stats->files_read};
    pass_unlock_load_stats(self);
    if (self->state != PASS_LISTING && self->state != PASS_FREEING) {
        progress.total_bytes = self->files.bytes;
        progress.total_files = self->files.list.count;
    }
    return progress;
}

/* Each is logged once. */
static void log_incidents(pass *self)
{
    const char *name = self->dataset->name;
    const sf_load_stats *load_stats = pass_lock_load_stats(self, &(uint64_t){0});
    if (load_stats->retries > self->logged_retries)
        log_warning("dataset '%s': %" PRIu64 " commands were run again; the last: %s", name,
                    self->logged_retries = load_stats->retries, load_stats->last_retry.message);
    if (load_stats->left_behind > self->logged_left_behind)
        log_warning("dataset '%s': %" PRIu64 " ranks have lagged by max_rank_wait, and read again",
                    name, self->logged_left_behind = load_stats->left_behind);
    if (load_stats->cache.warnings > self->logged_cache_warnings)
        log_warning("dataset '%s': the cache had trouble with %" PRIu64 " files; the last: %s",
                    name, self->logged_cache_warnings = load_stats->cache.warnings,
                    load_stats->cache.last_warning.message);
    uint64_t rejected = load_stats->total.rejected,
             allowed = self->dataset->load_spec.max_bad_lines;
    if (rejected > self->logged_rejected && rejected <= allowed) {
        sf_error first;
        sf_load_stats_blame(load_stats, 0, &first);
        log_warning("dataset '%s': skipped %" PRIu64 " bad lines; the first: %s", name,
                    self->logged_rejected = rejected, first.message);
    }
    pass_unlock_load_stats(self);
}

static void log_dropped(const pass *self)
{
    const sf_merge_counts *counts = &self->contents.merge.counts;
    uint64_t no_ids = self->contents.sink.load_stats.total.no_ids;
    if (no_ids)
        log_warning("dataset '%s': dropped %" PRIu64 " records that have no ids",
                    self->dataset->name, no_ids);
    if (self->build.repeated_nodes)
        log_warning("dataset '%s': %" PRIu64 " node lines repeat an id, whose first line holds",
                    self->dataset->name, self->build.repeated_nodes);
    if (self->build.shared_ids)
        log_warning("dataset '%s': %" PRIu64 " ids belong to nodes of several types, which then "
                    "share their features and their rows",
                    self->dataset->name, self->build.shared_ids);
    if (counts->wrong_size.groups || counts->conflicting.groups)
        log_warning("dataset '%s': merging dropped %" PRIu64
                    " groups of the wrong size and %" PRIu64 " that conflict",
                    self->dataset->name, counts->wrong_size.groups, counts->conflicting.groups);
}

/* ---- Loading ---- */

/* Forgets a load that ran out of memory, if eviction can make room for another try. What an
 * exchange has received cannot be had again. */
static bool await_room(pass *self)
{
    if (!sf_pool_refused(&self->error) || self->cluster.hosts || !self->files.list.count ||
        !eviction_make_room(self->daemon))
        return false;
    sf_memory_pass_free(&self->contents);
    self->contents = (sf_memory_pass){.lock = PTHREAD_MUTEX_INITIALIZER};
    self->keys = (pass_keys){0};
    self->error.result = SF_OK;
    self->state = PASS_LISTING;
    return self->awaits_room = true;
}

static void end_load(pass *self)
{
    const char *name = self->dataset->name;
    if (await_room(self))
        return;
    self->load_seconds = sf_seconds_since(self->started_ns);
    self->state = self->error.result == SF_OK ? PASS_READY : PASS_FAILED;
    if (self->state == PASS_FAILED) {
        shortage_explain(self, &self->error);
        memory_report_append(self, self->confined, &self->error);
        self->daemon->counts.failed_loads += self->error.result != SF_CANCELLED;
        log_error("dataset '%s': pass %" PRIu64 " failed: %s", name, self->id, self->error.message);
        return;
    }
    /* A reload that left the dataset as it was may have replaced the config since the load began.
     */
    if (self->listed && self->patterns.count == 0)
        config_dataset(self->daemon->config, name, NULL)->loaded_signature = self->files.signature;
    self->daemon->counts.loads++;
    log_incidents(self);
    log_dropped(self);
    if (self->stream)
        log_info("dataset '%s': pass %" PRIu64 " streams %zu files", name, self->id,
                 self->files.list.count);
    else
        log_info("dataset '%s': pass %" PRIu64 " has %" PRIu64
                 " records from %zu %s, in %s and %.2f s",
                 name, self->id, self->contents.blocks.records,
                 self->cluster.hosts ? self->cluster.hosts : self->files.list.count,
                 self->cluster.hosts ? "hosts" : "files", sf_format_size(pass_bytes(self)).text,
                 self->load_seconds);
}

static void on_graph_built(async_work *trip)
{
    pass *self = pass_of(trip);
    self->error = self->contents.outcome;
    self->fingerprint = self->build.fingerprint;
    end_load(self);
}

static void on_loaded(async_work *trip)
{
    pass *self = pass_of(trip);
    dataset_config *dataset = self->dataset;
    self->error = self->contents.outcome;
    if (self->error.result == SF_OK && dataset->graph) {
        self->build =
            (sf_graph_build){dataset->graph, &dataset->schema, &self->contents, self->daemon->pool,
                             async_work_prepare(trip, trip->home, NULL, on_graph_built)};
        sf_graph_build_start(&self->build);
        return;
    }
    if (self->error.result == SF_OK)
        self->fingerprint = sf_memory_pass_fingerprint(&self->contents);
    if (self->error.result == SF_OK && dataset->prepares_keys && !pass_is_unmerged(self))
        pass_keys_load(self, end_load);
    else
        end_load(self);
}

void pass_close(pass *self)
{
    self->state = PASS_LOADING;
    sf_memory_pass_close(
        &self->contents,
        async_work_prepare(&self->async_work, &self->daemon->completion_queue, NULL, on_loaded));
}

bool pass_is_unmerged(const pass *self)
{
    return !self->cluster.hosts &&
           self->load_spec.merge_key.kind != self->dataset->load_spec.merge_key.kind;
}

static void list_files(async_work *trip)
{
    pass *self = pass_of(trip);
    const dataset_config *dataset = self->dataset;
    const sf_strings *patterns = self->patterns.count ? &self->patterns : &dataset->files;
    sf_listing how = config_listing(dataset);
    sf_strings roots = {0};
    how.pool = self->daemon->pool;
    how.account = SF_FILES;
    if (self->directory)
        how.directory = self->directory;
    if (self->confined && self->patterns.count)
        how.roots = &roots;
    if (sf_roots_resolve(self->config->directory, &dataset->roots, &roots, &self->error) == SF_OK &&
        config_list_files(dataset, &how, patterns, &self->files, &self->depends, &self->error) ==
            SF_OK &&
        dataset->is_stream)
        sf_stream_fingerprint(&self->files, &self->load_spec, &self->fingerprint, &self->error);
    if (dataset->share.hosts)
        self->list_digest =
            sf_files_keep_share(&self->files, dataset->share.host, dataset->share.hosts);
    for (size_t i = 0; dataset->graph && self->patterns.count && i < self->files.list.count; i++)
        self->files.list.at[i].pattern = 0;
    sf_strings_free(&roots);
}

/* SF_PENDING if a load is under way. */
static sf_result begin(pass *self, sf_error *error)
{
    daemon_state *daemon = self->daemon;
    const dataset_config *dataset = self->dataset;
    if (self->cancelled)
        return sf_fail(error, SF_CANCELLED, "the load was cancelled");
    if (dataset->is_stream) {
        self->stream = sf_stream_new(&(sf_stream_spec){
            daemon->workers, &self->files, self->load_spec, self->config->max_commands,
            dataset->stream_buffer, dataset->max_rank_wait_ns, completion_queue_wake,
            &daemon->completion_queue});
        return self->stream ? SF_OK : sf_fail_memory(error);
    }
    sf_resources shared = {.workers = daemon->workers,
                           .pool = daemon->pool,
                           .commands = &daemon->commands,
                           .owner = XXH3_64bits(dataset->name, strlen(dataset->name)),
                           .maps = daemon->maps};
    sf_task *done =
        async_work_prepare(&self->async_work, &daemon->completion_queue, NULL, on_loaded);
    SF_TRY(sf_memory_pass_start(&self->contents, &shared, &self->load_spec, &self->files, done,
                                error));
    return SF_PENDING;
}

static void on_listed(async_work *trip)
{
    pass *self = pass_of(trip);
    if (self->error.result == SF_OK && begin(self, &self->error) == SF_PENDING)
        self->state = PASS_LOADING;
    else
        end_load(self);
}

static void free_pass(pass *self)
{
    sf_strings_free(&self->patterns);
    free(self->directory);
    config_unreference(self->config);
    free(self);
}

static bool copy_patterns(pass *self, const load_params *order)
{
    if (order->file_count && order->directory && !(self->directory = strdup(order->directory)))
        return false;
    for (size_t i = 0; i < order->file_count; i++)
        if (!sf_strings_add(&self->patterns, order->files[i]))
            return false;
    return true;
}

static sf_result add_pass(daemon_state *daemon, config *settings, dataset_config *dataset,
                          pass **out, sf_error *error)
{
    pass *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    daemon->last_pass++;
    *self = (pass){.serial = daemon->last_pass,
                   .id = daemon->last_pass,
                   .daemon = daemon,
                   .config = config_reference(settings),
                   .dataset = dataset,
                   .contents.lock = PTHREAD_MUTEX_INITIALIZER,
                   .load_spec = dataset->load_spec,
                   .started_ns = sf_now_ns(),
                   .next = daemon->passes};
    daemon->passes = *out = self;
    return SF_OK;
}

sf_result pass_new(daemon_state *daemon, config *settings, dataset_config *dataset, pass **out,
                   sf_error *error)
{
    size_t count = 0;
    for (const pass *each = daemon->passes; each; each = each->next)
        count += !each->chunk.whole && !each->evicted;
    if (count >= daemon->config->max_passes && !eviction_make_place(daemon))
        return sf_fail(error, SF_LIMIT,
                       "there are %zu passes, and max_passes is %" PRIu64 ": release some", count,
                       daemon->config->max_passes);
    return add_pass(daemon, settings, dataset, out, error);
}

sf_result pass_new_chunk(pass *whole, budget *user, pass **out, sf_error *error)
{
    uint64_t most = whole->daemon->config->max_chunks;
    if (user->chunks >= most)
        return sf_fail(error, SF_LIMIT, "uid %u keeps %zu chunks, and max_chunks is %" PRIu64,
                       user->uid, user->chunks, most);
    SF_TRY(sf_pool_charge(user->pool, SF_PASSES, sizeof(pass), error));
    if (add_pass(whole->daemon, whole->config, whole->dataset, out, error) != SF_OK) {
        sf_pool_refund(user->pool, SF_PASSES, sizeof(pass));
        return error->result;
    }
    (*out)->chunk.whole = whole;
    (*out)->chunk.budget = user;
    whole->borrowers++;
    user->chunks++;
    return SF_OK;
}

static sf_result check_files(const load_params *order, sf_error *error)
{
    const dataset_config *dataset = order->dataset;
    if (!order->file_count && !dataset->files.count)
        return sf_fail(error, SF_INVALID, "dataset '%s' has no \"files\": name some to load",
                       dataset->name);
    const sf_graph_spec *graph = dataset->graph;
    if (order->file_count && graph &&
        (dataset->files.count > graph->sources.count ||
         graph->sources.at[graph->sources.count - 1].type != 0))
        return sf_fail(error, SF_INVALID,
                       "files can be named only for a graph of one edge type and no node files");
    return SF_OK;
}

sf_result pass_load(daemon_state *daemon, const load_params *order, pass **out, sf_error *error)
{
    SF_TRY(check_files(order, error));
    SF_TRY(pass_new(daemon, order->config, order->dataset, out, error));
    pass *self = *out;
    if (!copy_patterns(self, order)) {
        daemon->passes = self->next;
        free_pass(self);
        return sf_fail_memory(error);
    }
    self->listed = order->listed;
    self->confined = order->confined;
    self->load_spec.cache.depends = &self->depends;
    self->load_spec.may_be_empty |= order->for_exchange;
    if (self->load_spec.may_be_empty && self->load_spec.merge_key.kind != SF_BY_NOTHING)
        self->load_spec.merge_key = self->load_spec.group_key = (sf_group_key){SF_BY_NOTHING};
    if (order->uncached)
        self->load_spec.cache.folder = NULL;
    if (order->tolerant)
        self->load_spec.max_bad_lines = UINT64_MAX;
    async_work_run(&self->async_work, &daemon->completion_queue, list_files, on_listed);
    return SF_OK;
}

/* ---- Finding ---- */

static pass *find_id(const daemon_state *daemon, uint64_t id)
{
    for (pass *each = daemon->passes; each; each = each->next)
        if (each->id == id && each->state != PASS_FREEING && !each->evicted)
            return each;
    return NULL;
}

sf_result pass_by_id(daemon_state *daemon, uint64_t id, pass **out, sf_error *error)
{
    if ((*out = find_id(daemon, id)))
        return SF_OK;
    return sf_fail(error, SF_NOT_FOUND, "pass %" PRIu64 " %s", id,
                   id && id <= daemon->last_pass ? "was released or replaced" : "does not exist");
}

static int preference(const pass *self)
{
    return self->state == PASS_READY ? 2 : is_loading(self);
}

sf_result pass_by_name(daemon_state *daemon, const char *dataset, pass **out, sf_error *error)
{
    *out = NULL;
    for (pass *each = daemon->passes; each; each = each->next)
        if (each->listed && strcmp(each->dataset->name, dataset) == 0 &&
            (!*out || preference(each) > preference(*out)))
            *out = each;
    if (*out)
        return SF_OK;
    if (!config_dataset(daemon->config, dataset, error))
        return SF_NOT_FOUND;
    return sf_fail(error, SF_NOT_FOUND, "dataset '%s' has no pass: load it first", dataset);
}

sf_result pass_outcome(const pass *self, sf_error *error)
{
    if (is_loading(self))
        return sf_fail(error, SF_PENDING, "pass %" PRIu64 " is still loading", self->id);
    *error = self->error;
    if (self->state != PASS_READY)
        return error->result;
    return sf_memory_pass_check_maps(&self->contents, error);
}

/* ---- Letting go ---- */

void pass_cancel(pass *self)
{
    if (self->state == PASS_LOADING && !self->cancelled)
        sf_memory_pass_stop(&self->contents);
    if (self->state == PASS_LOADING && self->keys.state == KEYS_SOUGHT)
        sf_phases_cancel(&self->keys.phases);
    if (self->state == PASS_RECEIVING) {
        sf_error_set(&self->error, SF_CANCELLED, "the exchange was given up");
        end_load(self);
    }
    self->cancelled = true;
}

void pass_release(pass *self)
{
    self->released = true;
    self->listed = false;
    self->holds = 0;
    pass_cancel(self);
}

void pass_drop_hold(daemon_state *daemon, uint64_t id)
{
    pass *held = find_id(daemon, id);
    if (held && !held->released)
        held->holds--;
}

/* A ready pass replaces all older ones that have ended; a failure replaces only older failures. */
static bool is_replaced(const daemon_state *daemon, const pass *self)
{
    for (const pass *newer = daemon->passes; newer != self; newer = newer->next)
        if (newer->listed && (newer->state == PASS_READY || newer->state == self->state) &&
            strcmp(newer->dataset->name, self->dataset->name) == 0)
            return true;
    return false;
}

static void free_contents(async_work *trip)
{
    sf_memory_pass_free(&pass_of(trip)->contents);
    sf_exchange_free(&pass_of(trip)->cluster.exchange);
    sf_keys_free(&pass_of(trip)->keys.search.keys);
    sf_region_free(&pass_of(trip)->build.graph);
    sf_files_free(&pass_of(trip)->files);
    sf_files_free(&pass_of(trip)->depends);
#ifndef SF_SANITIZED /* there, glibc's heap has never been set up */
    malloc_trim(0);  /* or months of loads and readers would leave the heap at its peak */
#endif
}

static void on_freed(async_work *trip)
{
    pass *self = pass_of(trip), **link = &self->daemon->passes;
    while (*link != self)
        link = &(*link)->next;
    *link = self->next;
    if (self->chunk.whole) {
        self->chunk.whole->borrowers--;
        self->chunk.budget->chunks--;
        sf_pool_refund(self->chunk.budget->pool, SF_PASSES, sizeof(pass));
    }
    if (self->cluster.source)
        self->cluster.source->borrowers--;
    free_pass(self);
}

static void begin_freeing(pass *self)
{
    sf_task *last = async_work_prepare(&self->async_work, &self->daemon->completion_queue,
                                       free_contents, on_freed);
    if (self->stream)
        sf_stream_end(self->stream, last);
    else
        sf_workers_submit(self->daemon->workers, last);
    self->stream = NULL;
    self->state = PASS_FREEING;
}

void passes_collect(daemon_state *daemon)
{
    for (pass *each = daemon->passes; each; each = each->next) {
        if (each->awaits_room && !eviction_is_under_way(daemon)) {
            each->awaits_room = false;
            on_listed(&each->async_work);
            completion_queue_wake(
                &daemon->completion_queue); /* if it has failed at once, a reload must hear of it */
        }
        if (each->stream)
            log_incidents(each);
        if (each->listed && !is_loading(each) && is_replaced(daemon, each))
            each->listed = false;
        if (each->listed || each->staged || each->holds || each->readers || each->borrowers ||
            each->state == PASS_FREEING)
            continue;
        if (is_loading(each))
            pass_cancel(each);
        if (each->keys.state == KEYS_SOUGHT)
            sf_phases_cancel(&each->keys.phases);
        else if (!is_loading(each))
            begin_freeing(each);
    }
}
