/* A load has up to one lane for each worker. In each turn a lane does one thing for the earliest
 * file that has work: it opens the file, or reads a chunk and parses it. A file that must be read
 * in order is held only for the read, so one lane inflates or drains a pipe while the others parse.
 * A lane that waits for a decoder keeps its chunk but not its worker, so a load has no more
 * decoders at work than lanes. A lane with nothing to do parks, and the last to park ends the load
 * unless the sink is full.
 *
 * The chunk that the sink needs next "has the turn", and may take any memory that is free. Chunks
 * that are read ahead of it take only optional memory, and without that they wait for their turn.
 * So more threads cost at most the pool's headroom. */
#include "load/loader.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "load/chunk_task.h"
#include "runtime/scheduler.h"

#define NO_FAILURE SIZE_MAX

typedef enum {
    AVAILABLE,
    HELD,     /* a lane is opening it, or reading it in order */
    WAITING,  /* for its command; `wake` is watching */
    EXHAUSTED /* no chunks are left, though some may be unfinished */
} file_state;

typedef struct open_file {
    sf_task wake;
    sf_loader *loader;
    size_t index;
    file_state state;
    bool lacks_memory; /* and so waits for its turn, or for another file to close */
    sf_permit *permit; /* for its commands, or NULL */
    uint64_t issued;   /* chunks given to lanes */
    sf_suspended_list suspended;
    uint64_t counted_bad_lines; /* those already in the loader's `rejected` */
    sf_input_file input;
    TAILQ_ENTRY(open_file) link;
} open_file;

typedef struct {
    sf_lane base;
    sf_loader *loader;
    bool has_run;
    sf_workspace workspace;
    sf_chunk_task task;   /* in hand */
    open_file *waits_for; /* the task's file, while the lane is watching its decoder */
} lane;

struct sf_loader {
    sf_resources shared;
    sf_load_spec spec;
    const sf_files *files;
    sf_sink *sink;

    sf_cache_dir cache_dir;
    sf_reorder_buffer reorder;
    TAILQ_HEAD(, open_file) open; /* in file order */
    sf_permit *permit;            /* for the next file's commands, or NULL */
    bool awaits_permit;
    sf_task permit_task;
    sf_scheduler scheduler; /* its waits are for commands' output, and for the permit */
    size_t parsing;         /* chunks that are in a lane, or suspended */
    uint64_t rejected;
    size_t failed_file; /* the earliest */
    bool blame_lines;   /* the failure is too many bad lines, and is worded at the end */
    bool ending;
    sf_error error;

    size_t lane_count;
    lane lanes[];
};

/* ---- Under the lock ---- */

static size_t next_file(const sf_loader *loader)
{
    return loader->sink->load_stats.files_opened;
}

static void skip_files(sf_loader *loader)
{
    sf_sink *sink = loader->sink;
    sf_load_stats *stats = &sink->load_stats;
    while (sink->skips_file && next_file(loader) < loader->files->list.count &&
           sink->skips_file(sink, next_file(loader))) {
        stats->stored_bytes += loader->files->list.at[next_file(loader)].bytes;
        stats->files_read++;
        loader->reorder.queues[stats->files_opened++] =
            (sf_file_queue){.complete = true, .is_skipped = true};
    }
}

/* Earlier files go on, so that the error reported does not depend on timing. A pass does not wait
 * for their commands, which might take for ever. */
static bool is_abandoned(const sf_loader *loader, const open_file *file)
{
    return file->index >= loader->failed_file ||
           (loader->failed_file != NO_FAILURE && file->permit && !loader->sink->streaming);
}

/* A NULL `error` means too many bad lines, which any other failure of that file overrides. */
static void fail(sf_loader *loader, size_t index, const sf_error *error)
{
    if (index < loader->failed_file || (index == loader->failed_file && loader->blame_lines)) {
        loader->failed_file = index;
        loader->blame_lines = !error;
        loader->error =
            error ? *error : (sf_error){.result = SF_DATA, .message = "too many bad lines"};
    }
    open_file *file;
    TAILQ_FOREACH (file, &loader->open, link)
        if (file->state == WAITING && is_abandoned(loader, file))
            sf_command_reader_wake(file->input.command_reader);
    for (lane *each = loader->lanes; each < loader->lanes + loader->lane_count; each++)
        if (each->waits_for && is_abandoned(loader, each->waits_for))
            sf_decoding_wake(each->task.decoding);
    if (loader->awaits_permit)
        sf_semaphore_cancel(loader->shared.commands, loader->permit);
}

static void fail_out_of_memory(sf_loader *loader, size_t index)
{
    fail(loader, index, &(sf_error){SF_SYSTEM, "out of memory"});
}

static void fail_file(open_file *file, sf_error *error)
{
    sf_error_within(error, "%s", file->loader->files->list.at[file->index].path);
    file->state = EXHAUSTED;
    fail(file->loader, file->index, error);
}

static bool has_turn(const open_file *file, uint64_t number)
{
    const sf_loader *loader = file->loader;
    const open_file *first = TAILQ_FIRST(&loader->open);
    while (first != file && is_abandoned(loader, first))
        first = TAILQ_NEXT(first, link);
    return first == file && number == loader->reorder.queues[file->index].committed;
}

/* What is parsed ahead of its turn counts against the sink's room. The chunk whose turn it is must
 * not wait for that, or nothing would ever move. */
static bool has_room(const sf_loader *loader, bool is_its_turn)
{
    uint64_t ahead = loader->reorder.bytes + loader->parsing * loader->spec.chunk_bytes;
    return loader->sink->room(loader->sink) > (is_its_turn ? 0 : ahead);
}

static bool can_work_on(const open_file *file)
{
    const sf_suspended_task *first = SLIST_FIRST(&file->suspended);
    if ((!first && file->state != AVAILABLE) || is_abandoned(file->loader, file))
        return false;
    bool is_its_turn = has_turn(file, first ? first->task.number : file->issued);
    return (is_its_turn || !file->lacks_memory) && has_room(file->loader, is_its_turn);
}

static open_file *first_available(const sf_loader *loader)
{
    open_file *file = TAILQ_FIRST(&loader->open);
    while (file && !can_work_on(file))
        file = TAILQ_NEXT(file, link);
    return file;
}

static void ask_for_permit(sf_loader *loader)
{
    if (!(loader->permit = malloc(sizeof *loader->permit))) {
        fail_out_of_memory(loader, next_file(loader));
        return;
    }
    *loader->permit = (sf_permit){.owner = loader->shared.owner, .answered = &loader->permit_task};
    loader->awaits_permit = !sf_semaphore_acquire(loader->shared.commands, loader->permit);
    loader->scheduler.waits += loader->awaits_permit;
}

static bool wants_another(const sf_loader *loader)
{
    const open_file *file;
    TAILQ_FOREACH (file, &loader->open, link)
        if (file->lacks_memory)
            return false;
    return next_file(loader) < loader->files->list.count && loader->failed_file == NO_FAILURE &&
           has_room(loader, TAILQ_EMPTY(&loader->open));
}

static bool next_needs_permit(const sf_loader *loader)
{
    return sf_input_file_needs_command(&loader->files->list.at[next_file(loader)], &loader->spec);
}

/* Asks for a permit if that is all that is missing. */
static bool may_open_another(sf_loader *loader)
{
    if (!wants_another(loader))
        return false;
    if (!next_needs_permit(loader))
        return true;
    if (!loader->permit)
        ask_for_permit(loader);
    return loader->permit && !loader->awaits_permit;
}

static bool is_over(const sf_loader *loader)
{
    const open_file *file;
    TAILQ_FOREACH (file, &loader->open, link)
        if ((file->state != EXHAUSTED || !SLIST_EMPTY(&file->suspended)) &&
            !is_abandoned(loader, file))
            return false;
    return loader->failed_file != NO_FAILURE || next_file(loader) == loader->files->list.count;
}

static sf_load_stage stage_of(const sf_loader *loader)
{
    const sf_scheduler *scheduler = &loader->scheduler;
    if (!scheduler->waits || !sf_scheduler_peek(scheduler))
        return scheduler->running ? SF_LOAD_PARSE : SF_LOAD_IDLE;
    bool is_queued = loader->awaits_permit && TAILQ_EMPTY(&loader->open) &&
                     !sf_semaphore_is_held_by(loader->shared.commands, loader->shared.owner);
    return is_queued ? SF_LOAD_QUEUED : SF_LOAD_COMMAND;
}

static void record_stage(sf_loader *loader)
{
    sf_stopwatch_switch(&loader->sink->load_stats.time, stage_of(loader));
}

/* A lane that has never run starts only if there is memory to spare, or no other is running. */
static void wake_a_lane(sf_loader *loader)
{
    sf_scheduler *scheduler = &loader->scheduler;
    sf_lane *parked = sf_scheduler_peek(scheduler);
    lane *idle = parked ? SF_CONTAINER_OF(parked, lane, base) : NULL;
    if (idle && (idle->has_run || sf_workspace_reserve(&idle->workspace) || !scheduler->running)) {
        idle->has_run = true;
        sf_scheduler_wake(scheduler);
    }
    record_stage(loader);
}

void sf_loader_resume(sf_loader *loader)
{
    if (!sf_scheduler_peek(&loader->scheduler) || loader->ending)
        return;
    if (first_available(loader) || may_open_another(loader) ||
        (!loader->scheduler.running && is_over(loader)))
        wake_a_lane(loader);
}

static void suspend(lane *self, open_file *file, const sf_chunk_task *task)
{
    if (sf_suspended_add(&file->suspended, task, &self->workspace))
        self->loader->parsing++;
    else
        fail_out_of_memory(self->loader, file->index);
}

static sf_chunk_task take_task(lane *self, open_file *file)
{
    if (!SLIST_EMPTY(&file->suspended)) {
        self->loader->parsing--;
        return sf_suspended_take(&file->suspended, &self->workspace);
    }
    sf_chunk_task next = {.number = file->issued};
    if (!file->input.file.splits)
        file->state = HELD;
    else if (++file->issued == file->input.file.splits)
        file->state = EXHAUSTED;
    return next;
}

/* The bad lines of a command that may be retried count only at its end: they may come from a crash
 * that the retry undoes. */
static void count_bad_lines(sf_loader *loader, open_file *file, bool complete)
{
    uint64_t rejected = loader->sink->load_stats.file_stats[file->index].rejected;
    if (!complete && file->permit && loader->spec.retries && !loader->sink->streaming)
        return;
    loader->rejected += rejected - file->counted_bad_lines;
    if (rejected > file->counted_bad_lines && loader->rejected > loader->spec.max_bad_lines)
        fail(loader, file->index, NULL);
    file->counted_bad_lines = rejected;
}

/* ---- A lane's work: entered and left with the lock, which is dropped for the slow part ---- */

static void release_permit(sf_loader *loader, sf_permit *permit)
{
    if (permit)
        sf_semaphore_release(loader->shared.commands, permit);
    free(permit);
}

/* Without the lock: it may wait for a command to die. */
static void close_file(open_file *file)
{
    sf_suspended_free(&file->suspended);
    sf_input_file_close(&file->input);
    release_permit(file->loader, file->permit);
}

/* No other lane touches a complete file, or its statistics. */
static void finish_file(sf_loader *loader, open_file *file)
{
    sf_load_stats *load_stats = &loader->sink->load_stats;
    sf_cache_handle *cached = file->input.cached;
    bool is_good = file->index < loader->failed_file;
    uint64_t first = sf_first_block_of(loader->reorder.queues[file->index].discarded);
    pthread_mutex_unlock(loader->sink->lock);
    bool is_new =
        is_good && sf_cache_handle_publish(cached, first, &load_stats->file_stats[file->index]);
    bool was_hit = sf_cache_handle_is_hit(cached);
    sf_error warning = sf_cache_handle_warning(cached);
    sf_error lack;
    bool is_lacking = is_good && sf_cache_handle_check(cached, &lack) != SF_OK;
    close_file(file);
    pthread_mutex_lock(loader->sink->lock);

    if (is_lacking)
        fail(loader, file->index, &lack);
    sf_load_stats_close_file(load_stats, file->index, was_hit, is_new, &warning);
    TAILQ_REMOVE(&loader->open, file, link);
    open_file *other;
    TAILQ_FOREACH (other, &loader->open, link)
        other->lacks_memory = false;
    free(file);
}

static void add_result(sf_loader *loader, open_file *file, sf_chunk_result *parsed)
{
    sf_file_queue *queue = &loader->reorder.queues[file->index];
    sf_error error;
    if (sf_reorder_buffer_add(&loader->reorder, file->index, parsed, &error) != SF_OK ||
        sf_parser_check_total(loader->spec.schema, &loader->spec.format_spec,
                              &loader->sink->load_stats.total, &error) != SF_OK)
        fail(loader, file->index, &error);
    bool complete = file->state == EXHAUSTED && queue->committed == file->issued;
    count_bad_lines(loader, file, complete);
    if (complete)
        finish_file(loader, file);
    queue->complete = complete;
    if (!sf_reorder_buffer_deliver(&loader->reorder,
                                   sf_min(loader->failed_file, next_file(loader))))
        fail_out_of_memory(loader, loader->sink->load_stats.first_unread);
}

/* Wakes a lane even if the load has failed, since some lane must end it. */
static bool end_wait_and_unlock(sf_loader *loader)
{
    loader->scheduler.waits--;
    wake_a_lane(loader);
    pthread_mutex_unlock(loader->sink->lock);
    return false;
}

static bool wake_file(sf_task *task)
{
    open_file *file = SF_CONTAINER_OF(task, open_file, wake);
    pthread_mutex_lock(file->loader->sink->lock);
    sf_command_reader_woken(file->input.command_reader);
    file->state = AVAILABLE;
    return end_wait_and_unlock(file->loader);
}

static bool on_permit_answered(sf_task *task)
{
    sf_loader *loader = SF_CONTAINER_OF(task, sf_loader, permit_task);
    pthread_mutex_lock(loader->sink->lock);
    loader->awaits_permit = false;
    if (!loader->permit->is_granted) {
        free(loader->permit);
        loader->permit = NULL;
    }
    return end_wait_and_unlock(loader);
}

static void open_next_file(sf_loader *loader)
{
    open_file *file = malloc(sizeof *file);
    if (!file) {
        fail_out_of_memory(loader, next_file(loader));
        return;
    }
    *file = (open_file){.wake = {.run = wake_file, .priority = SF_BACKGROUND},
                        .loader = loader,
                        .index = loader->sink->load_stats.files_opened++,
                        .state = HELD,
                        .permit = loader->permit};
    loader->permit = NULL;
    TAILQ_INSERT_TAIL(&loader->open, file, link);
    skip_files(loader);
    sf_loader_resume(loader);

    sf_input_file_spec spec = {.files = loader->files,
                               .load_spec = &loader->spec,
                               .cache_dir = &loader->cache_dir,
                               .pool = loader->shared.pool,
                               .workers = loader->shared.workers,
                               .maps = loader->shared.maps,
                               .streaming = loader->sink->streaming};
    sf_error error;
    pthread_mutex_unlock(loader->sink->lock);
    sf_result result = sf_input_file_open(&file->input, &spec, file->index, &error);
    pthread_mutex_lock(loader->sink->lock);
    file->state = AVAILABLE;
    if (result != SF_OK)
        fail_file(file, &error);
}

static void record_retry(open_file *file, const sf_error *failure)
{
    sf_loader *loader = file->loader;
    sf_load_stats *load_stats = &loader->sink->load_stats;
    load_stats->retries++;
    load_stats->last_retry = *failure;
    sf_error_within(&load_stats->last_retry, "%s", loader->files->list.at[file->index].path);
}

/* Releases a file after a read in order. True if the read gave a chunk. */
static bool end_ordered_read(open_file *file, sf_result result, sf_error *error)
{
    sf_loader *loader = file->loader;
    file->state = result == SF_END ? EXHAUSTED : AVAILABLE;
    if (result == SF_OK || result == SF_END) {
        file->issued++;
        sf_loader_resume(loader);
        return true;
    }
    if (result == SF_PENDING && is_abandoned(loader, file))
        return false;
    if (result == SF_PENDING &&
        sf_command_reader_watch(file->input.command_reader, loader->shared.workers, &file->wake,
                                error) == SF_OK) {
        file->state = WAITING;
        loader->scheduler.waits++;
    } else {
        fail_file(file, error);
    }
    return false;
}

/* True if the read gave a chunk. */
static bool read_chunk(lane *self, open_file *file, sf_chunk_task *next)
{
    sf_loader *loader = self->loader;
    sf_read_result *read_result = &next->read_result;
    sf_chunk_buffer *text = &self->workspace.text;
    bool in_order = !file->input.file.splits;
    sf_error error;
    text->tracker->is_optional = !has_turn(file, next->number);
    pthread_mutex_unlock(loader->sink->lock);
    sf_result result = sf_input_file_read(&file->input, next->number, text, read_result, &error);
    pthread_mutex_lock(loader->sink->lock);
    loader->sink->load_stats.stored_bytes += read_result->stored;
    if (read_result->retrying)
        record_retry(file, &error);
    if (read_result->retrying && !loader->sink->streaming)
        sf_reorder_buffer_discard(&loader->reorder, file->index, file->issued);
    if (read_result->cached.offer)
        loader->sink->adopt(loader->sink, read_result->cached.offer);
    if (read_result->can_wait) {
        file->lacks_memory = true;
        if (in_order)
            file->state = AVAILABLE;
        else
            suspend(self, file, next);
        return false;
    }
    loader->sink->load_stats.lacked_buffers |= result == SF_LIMIT;
    if (in_order)
        return end_ordered_read(file, result, &error);
    if (result != SF_OK)
        fail_file(file, &error);
    return result == SF_OK;
}

static void parse_chunk(lane *self, open_file *file, sf_chunk_task *task)
{
    sf_loader *loader = self->loader;
    sf_load_stats *load_stats = &loader->sink->load_stats;
    size_t number = (size_t)(self - loader->lanes);
    sf_chunk_output output;
    sf_error error;
    pthread_mutex_unlock(loader->sink->lock);
    sf_result result = sf_chunk_task_run(task, &file->input, &self->workspace, loader->sink, number,
                                         &output, &error);
    pthread_mutex_lock(loader->sink->lock);
    if (result == SF_OK) {
        load_stats->parsed_bytes += output.stored_bytes;
        load_stats->parsed_records += output.parsed.stats.records;
        load_stats->block_bytes += output.parsed.block.bytes;
    } else {
        load_stats->lacked_buffers |= output.lacked_buffers;
        fail(loader, file->index, &error);
    }
    if (output.parsed.has_more)
        suspend(self, file, task);
    add_result(loader, file, &output.parsed);
}

/* True if the task can be parsed. Otherwise the lane now waits for the decoder, or the task is
 * suspended: until its turn, or until its file is closed. */
static bool decode_chunk(lane *self, open_file *file, sf_chunk_task *task)
{
    sf_loader *loader = self->loader;
    sf_decoding_spec spec = {.load_spec = &loader->spec,
                             .file = &loader->files->list.at[file->index],
                             .decoders = loader->shared.decoders,
                             .pool = loader->shared.pool};
    bool is_its_turn = has_turn(file, task->number);
    sf_error error;
    pthread_mutex_unlock(loader->sink->lock);
    sf_result result = sf_chunk_task_decode(task, &file->input, spec, is_its_turn, &error);
    pthread_mutex_lock(loader->sink->lock);
    if (task->read_result.retrying)
        record_retry(file, &error);
    if (result == SF_OK)
        return true;
    if (result == SF_PENDING && !is_abandoned(loader, file)) {
        result =
            sf_decoding_watch(task->decoding, loader->shared.workers, &self->base.task, &error);
        self->waits_for = result == SF_OK ? file : NULL;
    }
    if (result == SF_LIMIT && !is_its_turn) {
        file->lacks_memory = true;
    } else if (result != SF_OK && result != SF_PENDING) {
        loader->sink->load_stats.lacked_buffers |= result == SF_LIMIT;
        sf_error_within(&error, "%s", spec.file->path);
        fail(loader, file->index, &error);
    }
    if (!self->waits_for)
        suspend(self, file, task);
    return false;
}

static void work_on_task(lane *self, open_file *file, sf_chunk_task *task)
{
    if (!task->is_read && !read_chunk(self, file, task))
        return;
    task->is_read = true;
    if (sf_chunk_task_needs_frame(task, &file->input) && !decode_chunk(self, file, task))
        return;
    if (task->decoding || has_turn(file, task->number) ||
        sf_workspace_reserve_for(&self->workspace, task->read_result.split.chunk)) {
        parse_chunk(self, file, task);
    } else {
        file->lacks_memory = true;
        suspend(self, file, task);
    }
}

/* False if the lane now waits. */
static bool work_on_file(lane *self, open_file *file)
{
    sf_loader *loader = self->loader;
    if (!self->waits_for) {
        loader->parsing++;
        self->task = take_task(self, file);
        file->lacks_memory = false;
        sf_loader_resume(loader);
    }
    self->waits_for = NULL;
    work_on_task(self, file, &self->task);
    if (self->waits_for)
        return false;
    loader->parsing--;
    sf_workspace_shrink(&self->workspace);
    return true;
}

/* ---- Start and end ---- */

/* Only the lane that parked last is left, and `ending` keeps everyone else out. */
static void end_load(sf_loader *loader)
{
    sf_sink *sink = loader->sink;
    while (!TAILQ_EMPTY(&loader->open)) {
        open_file *file = TAILQ_FIRST(&loader->open);
        TAILQ_REMOVE(&loader->open, file, link);
        close_file(file);
        free(file);
    }
    release_permit(loader, loader->permit);
    for (size_t i = 0; i < loader->lane_count; i++)
        sf_workspace_free(&loader->lanes[i].workspace);
    sf_error outcome = loader->error;
    pthread_mutex_lock(sink->lock);
    sf_reorder_buffer_free(&loader->reorder);
    if (loader->blame_lines)
        sf_load_stats_blame(&sink->load_stats, loader->spec.max_bad_lines, &outcome);
    if (outcome.result == SF_OK && !loader->spec.may_be_empty)
        sf_load_stats_refuse_empty(&sink->load_stats, &outcome);
    pthread_mutex_unlock(sink->lock);
    sink->end(sink, &outcome);
}

static bool run_lane(sf_task *task)
{
    lane *self = SF_CONTAINER_OF(task, lane, base.task);
    sf_loader *loader = self->loader;
    bool worked = true, last = false;
    pthread_mutex_lock(loader->sink->lock);
    open_file *file = self->waits_for ? self->waits_for : first_available(loader);
    if (file) {
        worked = work_on_file(self, file);
    } else if (may_open_another(loader)) {
        open_next_file(loader);
    } else {
        sf_scheduler_park(&loader->scheduler, &self->base);
        worked = false;
        last = sf_scheduler_is_idle(&loader->scheduler) && is_over(loader);
        loader->ending = last;
    }
    record_stage(loader);
    pthread_mutex_unlock(loader->sink->lock);
    if (last)
        end_load(loader);
    return worked;
}

sf_result sf_loader_start(const sf_resources *shared, const sf_load_spec *spec,
                          const sf_files *files, size_t lanes, sf_sink *sink, sf_loader **out,
                          sf_error *error)
{
    sf_load_spec fitted = *spec;
    lanes = sf_workspaces_fit(&fitted, shared->pool, lanes);
    SF_TRY(
        sf_load_stats_open(&sink->load_stats, files, sizeof(sf_file_queue), shared->pool, error));
    sf_loader *loader = malloc(sizeof *loader + lanes * sizeof(lane));
    sf_file_queue *queues = calloc(files->list.count, sizeof *queues);
    if (!loader || !queues) {
        free(loader);
        free(queues);
        return sf_fail_memory(error);
    }
    *loader = (sf_loader){
        .shared = *shared,
        .spec = fitted,
        .files = files,
        .sink = sink,
        .reorder = {.sink = sink, .queues = queues},
        .permit_task = {.run = on_permit_answered, .priority = SF_BACKGROUND},
        .scheduler.workers = shared->workers,
        .failed_file = NO_FAILURE,
        .lane_count = lanes,
    };
    TAILQ_INIT(&loader->open);
    for (lane *each = loader->lanes; each < loader->lanes + lanes; each++) {
        *each = (lane){.loader = loader};
        sf_workspace_init(&each->workspace, &loader->spec, shared->pool);
        sf_scheduler_add(&loader->scheduler, &each->base, run_lane, SF_BACKGROUND);
    }
    sf_cache_dir_init(&loader->cache_dir, spec->cache.folder, spec->cache.limit);
    *out = loader;
    skip_files(loader);
    wake_a_lane(loader);
    return SF_OK;
}

void sf_loader_cancel(sf_loader *loader)
{
    if (loader->ending)
        return;
    fail(loader, 0, &(sf_error){SF_CANCELLED, "the load was cancelled"});
    wake_a_lane(loader);
}

void sf_loader_free(sf_loader *loader)
{
    free(loader);
}
