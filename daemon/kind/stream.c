/* The mode stream: the pass is only a list of files, which its readers parse in each epoch. */
#include "stream/stream.h"

#include <inttypes.h>

#include "daemon/core/log.h"
#include "daemon/pass/load.h"
#include "daemon/pass/pass_internal.h"
#include "plan/window_cursor.h"
#include "stream/fingerprint.h"

typedef struct {
    pass base;
    sf_stream *stream; /* NULL unless the pass is ready */
} stream_pass;

static sf_stream *stream_of(const pass *base)
{
    return SF_CONTAINER_OF(base, stream_pass, base)->stream;
}

static sf_result take_fingerprint(pass *base, sf_error *error)
{
    return sf_stream_fingerprint(&base->files, &base->load_spec, &base->fingerprint, error);
}

static void start(pass *base)
{
    const dataset_config *dataset = base->dataset;
    sf_stream_spec spec = {.workers = base->daemon->workers,
                           .decoders = base->daemon->passes->decoders,
                           .files = &base->files,
                           .load_spec = base->load_spec,
                           .max_commands = base->config->max_commands,
                           .buffer_bytes = dataset->stream_buffer,
                           .max_wait_ns = dataset->max_rank_wait_ns,
                           .announce = completion_queue_wake,
                           .context = &base->daemon->completion_queue};
    SF_CONTAINER_OF(base, stream_pass, base)->stream = sf_stream_new(&spec);
    if (!stream_of(base))
        (void)sf_fail_memory(&base->error);
    pass_end_load(base);
    if (stream_of(base))
        log_info("dataset '%s': pass %" PRIu64 " streams %zu files", dataset->name, base->id,
                 base->files.list.count);
}

static void reconfigure(pass *base, const config *new, const dataset_config *dataset)
{
    sf_stream_set_limits(stream_of(base), new->max_commands, dataset->stream_buffer);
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
    sf_block_store *store;
    SF_TRY(sf_stream_open_store(stream_of(base), source->pool, params->rank, params->world, &store,
                                error));
    SF_TRY(sf_window_cursor_new(&source->plan, window, store, &source->cursor, error));
    return reader_source_add_slots(source, params, &base->dataset->schema, NULL, error);
}

static void stop(pass *base, sf_task *done)
{
    if (stream_of(base))
        sf_stream_end(stream_of(base), done);
    else
        sf_workers_submit(base->daemon->workers, done);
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
};
