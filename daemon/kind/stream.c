/* The mode stream: the pass is only a list of files, which its readers parse in each epoch. */
#include "stream/stream.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/config/feature/splits.h"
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
    stream_part *parts; /* one for each split, and then the whole */
    size_t count;       /* of those that have a stream */
    size_t shown;       /* in the status: the one that was opened last */
    sf_task *ended;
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

static sf_result take_fingerprint(pass *base, sf_error *error)
{
    SF_TRY(sf_stream_fingerprint(&base->files, &base->load_spec, &base->fingerprint, error));
    base->fingerprint += base->fit.stored ? base->fit.stored->fit.header->checksum : 0;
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
    if (base->state == PASS_READY)
        log_info("dataset '%s': pass %" PRIu64 " streams %zu files", base->dataset->name, base->id,
                 base->files.list.count);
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

static sf_result open_reader(pass *base, const reader_params *params, reader_source *source,
                             sf_error *error)
{
    uint64_t window = base->dataset->shuffle_window;
    source->fingerprint = base->fingerprint + (params->shuffle ? window : 0);
    SF_TRY(reader_source_choose_phase(source, params, base->dataset, error));
    SF_TRY(reader_source_plan(source, params, SF_UNKNOWN, error));
    SF_TRY(sf_plan_check(&source->plan, SF_UNKNOWN, error));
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

static void stop(pass *base, sf_task *done)
{
    stream_pass *self = self_of(base);
    self->ended = done;
    for (size_t i = 0; i < self->count; i++)
        self->parts[i].end = (sf_task){.run = on_part_ended, .priority = SF_BACKGROUND};
    end_parts(self, 0);
}

static void destroy(pass *base)
{
    free(self_of(base)->parts);
}

const pass_kind kind_stream = {
    .mode = {.name = "stream",
             .noun = "a stream",
             .capabilities = HAS_SLOTS | HAS_INDEX | REREADS_FILES},
    .size = sizeof(stream_pass),
    .prepare = take_fingerprint,
    .start = start,
    .update = pass_log_incidents,
    .reconfigure = reconfigure,
    .lock_stats = lock_stats,
    .unlock_stats = unlock_stats,
    .open = open_reader,
    .stop = stop,
    .destroy = destroy,
};
