/* The mode stream: the pass is only a list of files, which its readers parse in each epoch. */
#include "stream/stream.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/config/feature/splits.h"
#include "daemon/config/file.h"
#include "daemon/core/log.h"
#include "daemon/pass/column_builder.h"
#include "daemon/pass/load.h"
#include "daemon/pass/pass_internal.h"
#include "feature/rewrite.h"
#include "plan/window_cursor.h"
#include "stream/fingerprint.h"

/* The reading of one split, or of all records. */
typedef struct {
    sf_rewriter rewriter;
    const pass *base;
    uint8_t split;
    sf_stream *stream; /* NULL unless the pass is ready */
    sf_task end;
} stream_part;

typedef struct {
    pass base;
    stream_part *parts;    /* one for each split, and then the whole */
    size_t count;          /* of those that have a stream */
    size_t shown;          /* in the status: the one that was opened last */
    sf_follower *follower; /* or NULL */
    uint64_t logged_troubles;
    bool has_logged_window;
    sf_task follower_stopped, *ended;
} stream_pass;

static stream_pass *self_of(const pass *base)
{
    return SF_CONTAINER_OF(base, stream_pass, base);
}

static sf_stream *stream_of(const pass *base)
{
    const stream_pass *self = self_of(base);
    return self->count ? self->parts[self->shown].stream : NULL;
}

/* From the follower's thread. */
static void announce_files(void *context)
{
    stream_pass *self = context;
    for (size_t i = 0; i < self->count; i++)
        sf_stream_wake(self->parts[i].stream);
    completion_queue_wake(&self->base.daemon->completion_queue);
}

/* An unlisted load, such as a check's, or one of named files, reads those that are there. */
static sf_result open_follower(stream_pass *self, sf_error *error)
{
    pass *base = &self->base;
    const dataset_config *dataset = base->dataset;
    if (!dataset->follow.journal)
        return SF_OK;
    const sf_strings *patterns = base->patterns.count ? &base->patterns : &dataset->files;
    if (base->is_unlisted || base->patterns.count)
        return base->files.list.count ? SF_OK
                                      : sf_fail(error, SF_DATA, "no file matches %s yet",
                                                patterns->count ? patterns->at[0] : "");
    sf_follower_spec spec = {.workers = base->daemon->workers,
                             .how = config_list_options(dataset),
                             .patterns = &dataset->files,
                             .journal = dataset->follow.journal,
                             .stops = dataset->follow.stops.at,
                             .stop_count = dataset->follow.stops.count,
                             .settle_ns = dataset->follow.settle_ns,
                             .rescan_ns = dataset->follow.rescan_ns,
                             .announce = announce_files,
                             .context = self};
    spec.how.pool = base->daemon->pool;
    spec.how.account = SF_FILES;
    return sf_follower_open(&spec, &self->follower, error);
}

/* A journal's id stands for the files of a stream that follows. */
static sf_result prepare(pass *base, sf_error *error)
{
    stream_pass *self = self_of(base);
    SF_TRY(open_follower(self, error));
    SF_TRY(sf_stream_fingerprint(self->follower ? &(sf_files){0} : &base->files, &base->load_spec,
                                 &base->fingerprint, error));
    base->fingerprint += base->fit.stored ? base->fit.stored->fit.header->checksum : 0;
    base->fingerprint += self->follower ? sf_follower_id(self->follower) : 0;
    return SF_OK;
}

static sf_result finish_block(const sf_rewriter *rewriter, const sf_block *block,
                              sf_arrays *scratch, sf_builder *out, sf_error *error)
{
    const stream_part *part = SF_CONTAINER_OF(rewriter, const stream_part, rewriter);
    const pass *base = part->base;
    sf_record_choice choice = {.split = part->split};
    if (part->split != SF_NO_SPLIT)
        choice.splits = &base->dataset->features.splits;
    return sf_block_finish(block, choice, base->fit.stored ? &base->fit.applier : NULL, NULL,
                           scratch, out, error);
}

static bool add_part(stream_pass *self, uint8_t split)
{
    pass *base = &self->base;
    stream_part *part = &self->parts[self->count];
    *part = (stream_part){.rewriter.run = finish_block, .base = base, .split = split};
    sf_stream_spec spec = {.workers = base->daemon->workers,
                           .decoders = base->daemon->passes->decoders,
                           .files = &base->files,
                           .load_spec = base->load_spec,
                           .follower = self->follower,
                           .files_at_once = base->dataset->files_at_once,
                           .window = base->dataset->shuffle_window,
                           .max_commands = base->config->max_commands,
                           .buffer_bytes = base->dataset->stream_buffer,
                           .max_wait_ns = base->dataset->max_rank_wait_ns,
                           .announce = completion_queue_wake,
                           .context = &base->daemon->completion_queue};
    if (base->fit.stored || split != SF_NO_SPLIT)
        spec.load_spec.rewriter = &part->rewriter;
    part->stream = sf_stream_new(&spec);
    self->count += part->stream != NULL;
    return part->stream;
}

static void start(pass *base)
{
    stream_pass *self = self_of(base);
    size_t splits = base->dataset->features.splits.count;
    bool is_made = (self->parts = calloc(splits + 1, sizeof *self->parts));
    for (size_t i = 0; is_made && i <= splits; i++)
        is_made = add_part(self, i < splits ? (uint8_t)i : SF_NO_SPLIT);
    if (!is_made)
        (void)sf_fail_memory(&base->error);
    pass_end_load(base);
    if (base->state != PASS_READY)
        return;
    log_info("dataset '%s': pass %" PRIu64 " %s %zu files", base->dataset->name, base->id,
             self->follower ? "follows its folders, which have" : "streams",
             base->files.list.count);
    if (self->follower)
        sf_follower_start(self->follower);
}

static void update(pass *base)
{
    stream_pass *self = self_of(base);
    pass_log_incidents(base);
    if (base->state != PASS_READY || !self->follower)
        return;
    sf_follower_counts counts = sf_follower_get_counts(self->follower);
    if (counts.troubles > self->logged_troubles)
        log_warning("dataset '%s': %s", base->dataset->name, counts.last_trouble.message);
    self->logged_troubles = counts.troubles;
}

static json_t *describe(pass *base)
{
    if (base->state != PASS_READY || !self_of(base)->follower)
        return json_object();
    sf_follower_counts counts = sf_follower_get_counts(self_of(base)->follower);
    json_t *follow =
        OBJECT({"journal", bytes_to_json(base->dataset->follow.journal)},
               {"taken", count_to_json(counts.taken)}, {"waiting", count_to_json(counts.waiting)},
               {"troubles", count_to_json(counts.troubles)},
               {"last_trouble", error_to_json(&counts.last_trouble)});
    return OBJECT({"follow", follow});
}

static void reconfigure(pass *base, const config *new, const dataset_config *dataset)
{
    for (size_t i = 0; i < self_of(base)->count; i++)
        sf_stream_set_limits(self_of(base)->parts[i].stream, new->max_commands,
                             dataset->stream_buffer);
}

static const sf_load_stats *lock_stats(pass *base, uint64_t *bytes)
{
    static const sf_load_stats none;
    return stream_of(base) ? sf_stream_lock_load_stats(stream_of(base), bytes) : &none;
}

static void unlock_stats(pass *base)
{
    if (stream_of(base))
        sf_stream_unlock(stream_of(base));
}

static void log_window(stream_pass *self)
{
    const dataset_config *dataset = self->base.dataset;
    if (self->has_logged_window || dataset->files_at_once || self->follower)
        return;
    self->has_logged_window = true;
    log_info("dataset '%s': a stream shuffles only within each shuffle_window of %" PRIu64
             " records, so its files come in the same order in every epoch, and sorted data stays "
             "sorted; \"shuffle_files\" mixes the files, and the mode disk all records",
             dataset->name, dataset->shuffle_window);
}

static sf_result open_reader(pass *base, const reader_params *params, reader_source *source,
                             sf_error *error)
{
    uint64_t window = base->dataset->shuffle_window;
    uint64_t shuffle_digest = window + (uint64_t)base->dataset->files_at_once * 2 * SF_MAX_WINDOW;
    source->fingerprint = base->fingerprint + (params->shuffle ? shuffle_digest : 0);
    if (params->shuffle && base->dataset->files_at_once &&
        (params->index || params->start || params->stop))
        return sf_fail(error, SF_INVALID,
                       "with shuffle_files, a record's place in file order is not known, so a "
                       "shuffled reader has no %s",
                       params->index ? "index" : "range of records; use \"splits\"");
    SF_TRY(reader_source_choose_phase(source, params, base->dataset, error));
    SF_TRY(reader_source_plan(source, params, SF_UNKNOWN, error));
    SF_TRY(sf_plan_check(&source->plan, SF_UNKNOWN, error));
    if (self_of(base)->follower &&
        !params->stop) /* there is no tail, so no step waits to see one */
        source->plan.tail = SF_DROP;
    if (params->shuffle)
        log_window(self_of(base));
    uint8_t split;
    SF_TRY(split_find(base->dataset, params->split, &split, error));
    self_of(base)->shown = sf_min(split, self_of(base)->count - 1);
    sf_block_store *store;
    SF_TRY(sf_stream_open_store(stream_of(base), source->pool, params->rank, params->world, &store,
                                error));
    SF_TRY(sf_window_cursor_new(&source->plan, window, store, &source->cursor, error));
    return pass_add_slots(base, params, source, NULL, error);
}

/* Each stream's end begins the next one's. */
static void end_parts(stream_pass *self, size_t first)
{
    if (first == self->count)
        sf_workers_submit(self->base.daemon->workers, self->ended);
    else
        sf_stream_end(self->parts[first].stream, &self->parts[first].end);
}

static bool on_part_ended(sf_task *task)
{
    stream_part *part = SF_CONTAINER_OF(task, stream_part, end);
    stream_pass *self = self_of(part->base);
    end_parts(self, (size_t)(part - self->parts) + 1);
    return false;
}

static bool on_follower_stopped(sf_task *task)
{
    end_parts(SF_CONTAINER_OF(task, stream_pass, follower_stopped), 0);
    return false;
}

static void stop(pass *base, sf_task *done)
{
    stream_pass *self = self_of(base);
    self->ended = done;
    self->follower_stopped = (sf_task){.run = on_follower_stopped, .priority = SF_BACKGROUND};
    for (size_t i = 0; i < self->count; i++)
        self->parts[i].end = (sf_task){.run = on_part_ended, .priority = SF_BACKGROUND};
    if (self->follower)
        sf_follower_stop(self->follower, &self->follower_stopped);
    else
        end_parts(self, 0);
}

static void destroy(pass *base)
{
    sf_follower_free(self_of(base)->follower);
    free(self_of(base)->parts);
}

const pass_kind kind_stream = {
    .mode = {.name = "stream",
             .noun = "a stream",
             .capabilities = HAS_SLOTS | HAS_INDEX | REREADS_FILES},
    .size = sizeof(stream_pass),
    .prepare = prepare,
    .start = start,
    .update = update,
    .describe = describe,
    .reconfigure = reconfigure,
    .lock_stats = lock_stats,
    .unlock_stats = unlock_stats,
    .open = open_reader,
    .stop = stop,
    .destroy = destroy,
};
