/* A load has up to one lane for each worker. A lane's turn is one step on the earliest file that
 * can take one: open it, or read a chunk and parse it. A file that is read in order is held only
 * meanwhile, so one lane inflates or drains a pipe while the others parse. A lane with nothing to
 * do parks, and the last to park ends the load, unless it is only the sink that is full.
 *
 * The chunk whose turn it is may take any memory that is free. Those that are read ahead of it take
 * only what is to spare, and without that they wait for their turn. So more threads cost at most
 * the pool's headroom. */
#include "load/loader.h"

#include <stdlib.h>

#include "load/chunk_task.h"

#define NO_FAILURE SIZE_MAX

typedef enum {
    AVAILABLE,
    HELD,     /* a lane is opening it, or reading it in order */
    WAITING,  /* for its command; `wake` is watching */
    DEALT_OUT /* no chunks are left, though some may be unfinished */
} file_state;

typedef struct open_file {
    sf_task wake;
    sf_loader *loader;
    size_t index;
    file_state state;
    bool lacks_memory; /* and so waits for its turn, or for another file to close */
    sf_permit *permit; /* for its commands, or NULL */
    uint64_t dealt;    /* chunks */
    sf_suspended_task *suspended;
    uint64_t judged; /* bad lines that count against the allowance */
    sf_input_file input;
    struct open_file *next;
} open_file;

typedef struct lane {
    sf_task task;
    sf_loader *loader;
    bool has_run;
    sf_workspace workspace;
    struct lane *next_parked;
} lane;

struct sf_loader {
    sf_resources shared;
    sf_load_spec load_spec;
    const sf_files *files;
    sf_sink *sink;

    sf_cache_dir cache_dir;
    sf_reorder_buffer reorder;
    open_file *open;   /* in file order */
    sf_permit *permit; /* for the next file's commands, or NULL */
    bool awaits_permit;
    sf_task permit_answered;
    lane *parked;   /* a stack: those that have never run are at the bottom */
    size_t working; /* lanes that are not parked */
    size_t waiting; /* files, and the permit */
    size_t parsing; /* chunks that are in a lane, or suspended */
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

/* Earlier files go on, so that the error reported does not depend on timing. A pass does not wait
 * for their commands, which might take for ever. */
static bool is_abandoned(const sf_loader *loader, const open_file *file)
{
    return file->index >= loader->failed_file ||
           (loader->failed_file != NO_FAILURE && file->permit && !loader->sink->streaming);
}

/* With `error` NULL, it is for too many bad lines; any other failure of that file says more. */
static void fail(sf_loader *loader, size_t index, const sf_error *error)
{
    if (index < loader->failed_file || (index == loader->failed_file && loader->blame_lines)) {
        loader->failed_file = index;
        loader->blame_lines = !error;
        loader->error = error ? *error : (sf_error){SF_DATA, "too many bad lines"};
    }
    for (open_file *file = loader->open; file; file = file->next)
        if (file->state == WAITING && is_abandoned(loader, file))
            sf_command_reader_wake(file->input.command_reader);
    if (loader->awaits_permit)
        sf_semaphore_cancel(loader->shared.commands, loader->permit);
}

static void fail_for_memory(sf_loader *loader, size_t index)
{
    fail(loader, index, &(sf_error){SF_SYSTEM, "out of memory"});
}

static void fail_file(open_file *file, sf_error *error)
{
    sf_error_within(error, "%s", file->loader->files->list.at[file->index].path);
    file->state = DEALT_OUT;
    fail(file->loader, file->index, error);
}

static bool has_turn(const open_file *file, uint64_t number)
{
    const sf_loader *loader = file->loader;
    const open_file *first = loader->open;
    while (first != file && is_abandoned(loader, first))
        first = first->next;
    return first == file && number == loader->reorder.parts[file->index].settled;
}

/* What is parsed ahead of its turn counts against the sink's room. The chunk whose turn it is must
 * not wait for that, or nothing would ever move. */
static bool has_room(const sf_loader *loader, bool is_its_turn)
{
    uint64_t ahead = loader->reorder.bytes + loader->parsing * loader->load_spec.chunk_bytes;
    return loader->sink->room(loader->sink) > (is_its_turn ? 0 : ahead);
}

static bool can_step(const open_file *file)
{
    if ((!file->suspended && file->state != AVAILABLE) || is_abandoned(file->loader, file))
        return false;
    bool is_its_turn = has_turn(file, file->suspended ? file->suspended->task.number : file->dealt);
    return (is_its_turn || !file->lacks_memory) && has_room(file->loader, is_its_turn);
}

static open_file *first_available(const sf_loader *loader)
{
    open_file *file = loader->open;
    while (file && !can_step(file))
        file = file->next;
    return file;
}

static void ask_for_permit(sf_loader *loader)
{
    if (!(loader->permit = malloc(sizeof *loader->permit))) {
        fail_for_memory(loader, next_file(loader));
        return;
    }
    *loader->permit =
        (sf_permit){.owner = loader->shared.owner, .answered = &loader->permit_answered};
    loader->awaits_permit = !sf_semaphore_acquire(loader->shared.commands, loader->permit);
    loader->waiting += loader->awaits_permit;
}

static bool wants_another(const sf_loader *loader)
{
    for (const open_file *file = loader->open; file; file = file->next)
        if (file->lacks_memory)
            return false;
    return next_file(loader) < loader->files->list.count && loader->failed_file == NO_FAILURE &&
           has_room(loader, !loader->open);
}

static bool next_needs_permit(const sf_loader *loader)
{
    return sf_input_file_needs_command(&loader->files->list.at[next_file(loader)],
                                       &loader->load_spec);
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
    for (const open_file *file = loader->open; file; file = file->next)
        if ((file->state != DEALT_OUT || file->suspended) && !is_abandoned(loader, file))
            return false;
    return loader->failed_file != NO_FAILURE || next_file(loader) == loader->files->list.count;
}

static sf_load_stage stage_of(const sf_loader *loader)
{
    if (!loader->waiting || !loader->parked)
        return loader->working ? SF_LOAD_PARSE : SF_LOAD_IDLE;
    bool is_queued = loader->awaits_permit && !loader->open &&
                     !sf_semaphore_is_held_by(loader->shared.commands, loader->shared.owner);
    return is_queued ? SF_LOAD_QUEUED : SF_LOAD_COMMAND;
}

static void note_stage(sf_loader *loader)
{
    sf_stopwatch_switch(&loader->sink->load_stats.time, stage_of(loader));
}

/* A lane that has never run starts only if there is memory to spare, or no other is working. */
static void unpark_one(sf_loader *loader)
{
    lane *idle = loader->parked;
    if (idle && (idle->has_run || sf_workspace_reserve(&idle->workspace) || !loader->working)) {
        idle->has_run = true;
        loader->parked = idle->next_parked;
        loader->working++;
        sf_workers_submit(loader->shared.workers, &idle->task);
    }
    note_stage(loader);
}

void sf_loader_resume(sf_loader *loader)
{
    if (!loader->parked || loader->ending)
        return;
    if (first_available(loader) || may_open_another(loader) ||
        (!loader->working && is_over(loader)))
        unpark_one(loader);
}

static void suspend(lane *self, open_file *file, const sf_chunk_task *task)
{
    if (sf_chunk_task_suspend(&file->suspended, task, &self->workspace))
        self->loader->parsing++;
    else
        fail_for_memory(self->loader, file->index);
}

static sf_chunk_task take_job(lane *self, open_file *file)
{
    if (file->suspended) {
        self->loader->parsing--;
        return sf_chunk_task_resume(&file->suspended, &self->workspace);
    }
    sf_chunk_task next = {.number = file->dealt};
    if (!file->input.ranges)
        file->state = HELD;
    else if (++file->dealt == file->input.ranges)
        file->state = DEALT_OUT;
    return next;
}

/* A command that may yet be run afresh is judged at its end: its bad lines may be its last words.
 */
static void judge_lines(sf_loader *loader, open_file *file, bool complete)
{
    uint64_t rejected = loader->sink->load_stats.file_stats[file->index].rejected;
    if (!complete && file->permit && loader->load_spec.retries && !loader->sink->streaming)
        return;
    loader->rejected += rejected - file->judged;
    if (rejected > file->judged && loader->rejected > loader->load_spec.max_bad_lines)
        fail(loader, file->index, NULL);
    file->judged = rejected;
}

/* ---- Steps: each is entered and left with the lock, and works without it ---- */

static void give_back(sf_loader *loader, sf_permit *permit)
{
    if (permit)
        sf_semaphore_release(loader->shared.commands, permit);
    free(permit);
}

/* Without the lock: it may wait for a command to die. */
static void close_file(open_file *file)
{
    sf_chunk_tasks_free(&file->suspended);
    sf_input_file_close(&file->input);
    give_back(file->loader, file->permit);
}

/* No other lane touches a complete file, or its tally. */
static void finish_step(sf_loader *loader, open_file *file)
{
    sf_load_stats *load_stats = &loader->sink->load_stats;
    sf_cache_handle *cached = file->input.cached;
    bool is_good = file->index < loader->failed_file;
    uint64_t first = sf_first_block_of(loader->reorder.parts[file->index].discarded);
    pthread_mutex_unlock(loader->sink->lock);
    bool is_new =
        is_good && sf_cache_handle_publish(cached, first, &load_stats->file_stats[file->index]);
    bool was_hit = sf_cache_handle_is_hit(cached);
    sf_error warning = sf_cache_handle_warning(cached);
    close_file(file);
    pthread_mutex_lock(loader->sink->lock);

    sf_load_stats_close_file(load_stats, file->index, was_hit, is_new, &warning);
    for (open_file **link = &loader->open; *link;) {
        (*link)->lacks_memory = false;
        if (*link == file)
            *link = file->next;
        else
            link = &(*link)->next;
    }
    free(file);
}

static void settle(sf_loader *loader, open_file *file, sf_chunk_result *parsed)
{
    sf_file_queue *part = &loader->reorder.parts[file->index];
    sf_error error;
    if (sf_reorder_buffer_add(&loader->reorder, file->index, parsed, &error) != SF_OK ||
        sf_parser_check_total(loader->load_spec.schema, &loader->load_spec.format_spec,
                              &loader->sink->load_stats.total, &error) != SF_OK)
        fail(loader, file->index, &error);
    bool complete = file->state == DEALT_OUT && part->settled == file->dealt;
    judge_lines(loader, file, complete);
    if (complete)
        finish_step(loader, file);
    part->complete = complete;
    if (!sf_reorder_buffer_deliver(&loader->reorder,
                                   sf_min(loader->failed_file, next_file(loader))))
        fail_for_memory(loader, loader->sink->load_stats.first_unread);
}

/* Even if the load has failed: some lane must end it. */
static bool end_wait_and_unlock(sf_loader *loader)
{
    loader->waiting--;
    unpark_one(loader);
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
    sf_loader *loader = SF_CONTAINER_OF(task, sf_loader, permit_answered);
    pthread_mutex_lock(loader->sink->lock);
    loader->awaits_permit = false;
    if (!loader->permit->is_granted) {
        free(loader->permit);
        loader->permit = NULL;
    }
    return end_wait_and_unlock(loader);
}

static void open_step(sf_loader *loader)
{
    open_file *file = malloc(sizeof *file), **link = &loader->open;
    if (!file) {
        fail_for_memory(loader, next_file(loader));
        return;
    }
    *file = (open_file){.wake = {.run = wake_file, .priority = SF_BACKGROUND},
                        .loader = loader,
                        .index = loader->sink->load_stats.files_opened++,
                        .state = HELD,
                        .permit = loader->permit};
    loader->permit = NULL;
    while (*link)
        link = &(*link)->next;
    *link = file;
    sf_loader_resume(loader);

    sf_input_file_spec spec = {.files = loader->files,
                               .load_spec = &loader->load_spec,
                               .cache_dir = &loader->cache_dir,
                               .pool = loader->shared.pool,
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

static void note_retry(open_file *file, const sf_error *failure)
{
    sf_loader *loader = file->loader;
    sf_load_stats *load_stats = &loader->sink->load_stats;
    load_stats->retries++;
    load_stats->last_retry = *failure;
    sf_error_within(&load_stats->last_retry, "%s", loader->files->list.at[file->index].path);
    if (!loader->sink->streaming)
        sf_reorder_buffer_discard(&loader->reorder, file->index, file->dealt);
}

/* Lets go of a file after a read in order, and says whether that gave a chunk. */
static bool hand_back(open_file *file, sf_result result, sf_error *error)
{
    sf_loader *loader = file->loader;
    file->state = result == SF_END ? DEALT_OUT : AVAILABLE;
    if (result == SF_OK || result == SF_END) {
        file->dealt++;
        sf_loader_resume(loader);
        return true;
    }
    if (result == SF_PENDING && is_abandoned(loader, file))
        return false;
    if (result == SF_PENDING &&
        sf_command_reader_watch(file->input.command_reader, loader->shared.workers, &file->wake,
                                error) == SF_OK) {
        file->state = WAITING;
        loader->waiting++;
    } else {
        fail_file(file, error);
    }
    return false;
}

/* Says whether it gave a chunk. */
static bool read_step(lane *self, open_file *file, sf_chunk_task *next)
{
    sf_loader *loader = self->loader;
    sf_read_result *reading = &next->reading;
    sf_text *text = &self->workspace.text;
    bool in_order = !file->input.ranges;
    sf_error error;
    text->tracker->is_optional = !has_turn(file, next->number);
    pthread_mutex_unlock(loader->sink->lock);
    sf_result result = sf_input_file_read(&file->input, next->number, text, reading, &error);
    pthread_mutex_lock(loader->sink->lock);
    loader->sink->load_stats.stored_bytes += reading->stored;
    if (reading->retrying)
        note_retry(file, &error);
    if (reading->cached.offer)
        loader->sink->adopt(loader->sink, reading->cached.offer);
    if (reading->can_wait) {
        file->lacks_memory = true;
        if (in_order)
            file->state = AVAILABLE;
        else
            suspend(self, file, next);
        return false;
    }
    loader->sink->load_stats.lacked_buffers |= result == SF_LIMIT;
    if (in_order)
        return hand_back(file, result, &error);
    if (result != SF_OK)
        fail_file(file, &error);
    return result == SF_OK;
}

static void parse_step(lane *self, open_file *file, sf_chunk_task *task)
{
    sf_loader *loader = self->loader;
    sf_load_stats *load_stats = &loader->sink->load_stats;
    size_t number = (size_t)(self - loader->lanes);
    sf_pack_task_output made;
    sf_error error;
    pthread_mutex_unlock(loader->sink->lock);
    sf_result result = sf_chunk_task_run(task, &file->input, &self->workspace, loader->sink, number,
                                         &made, &error);
    pthread_mutex_lock(loader->sink->lock);
    if (result == SF_OK) {
        load_stats->parsed_bytes += made.stored_bytes;
        load_stats->parsed_records += made.parsed.stats.records;
        load_stats->block_bytes += made.parsed.block.bytes;
    } else {
        load_stats->lacked_buffers |= made.lacked_buffers;
        fail(loader, file->index, &error);
    }
    if (made.parsed.has_sequel)
        suspend(self, file, task);
    settle(loader, file, &made.parsed);
}

static void chunk_step(lane *self, open_file *file)
{
    sf_chunk_task next = take_job(self, file);
    file->lacks_memory = false;
    sf_loader_resume(self->loader);
    if (!next.is_read && !read_step(self, file, &next))
        return;
    next.is_read = true;
    if (has_turn(file, next.number) ||
        sf_workspace_reserve_for(&self->workspace, next.reading.split.chunk)) {
        parse_step(self, file, &next);
    } else {
        file->lacks_memory = true;
        suspend(self, file, &next);
    }
}

/* ---- Start and end ---- */

/* Only the lane that parked last is left, and `ending` keeps everyone else out. */
static void conclude(sf_loader *loader)
{
    sf_sink *sink = loader->sink;
    for (open_file *file; (file = loader->open); free(file)) {
        loader->open = file->next;
        close_file(file);
    }
    give_back(loader, loader->permit);
    for (size_t i = 0; i < loader->lane_count; i++)
        sf_workspace_free(&loader->lanes[i].workspace);
    sf_error outcome = loader->error;
    pthread_mutex_lock(sink->lock);
    sf_reorder_buffer_free(&loader->reorder);
    if (loader->blame_lines)
        sf_load_stats_blame(&sink->load_stats, loader->load_spec.max_bad_lines, &outcome);
    if (outcome.result == SF_OK && !loader->load_spec.may_be_empty)
        sf_load_stats_refuse_empty(&sink->load_stats, &outcome);
    pthread_mutex_unlock(sink->lock);
    sink->end(sink, &outcome);
}

static bool run_lane(sf_task *task)
{
    lane *self = SF_CONTAINER_OF(task, lane, task);
    sf_loader *loader = self->loader;
    bool worked = true, last = false;
    pthread_mutex_lock(loader->sink->lock);
    open_file *file = first_available(loader);
    if (file) {
        loader->parsing++;
        chunk_step(self, file);
        loader->parsing--;
        sf_workspace_shrink(&self->workspace);
    } else if (may_open_another(loader)) {
        open_step(loader);
    } else {
        self->next_parked = loader->parked;
        loader->parked = self;
        worked = false;
        last = loader->ending = --loader->working == 0 && loader->waiting == 0 && is_over(loader);
    }
    note_stage(loader);
    pthread_mutex_unlock(loader->sink->lock);
    if (last)
        conclude(loader);
    return worked;
}

sf_result sf_loader_start(const sf_resources *shared, const sf_load_spec *load_spec,
                          const sf_files *files, size_t lanes, sf_sink *sink, sf_loader **out,
                          sf_error *error)
{
    sf_load_spec fitted = *load_spec;
    lanes = sf_workspaces_fit(&fitted, shared->pool, lanes);
    SF_TRY(
        sf_load_stats_open(&sink->load_stats, files, sizeof(sf_file_queue), shared->pool, error));
    sf_loader *loader = malloc(sizeof *loader + lanes * sizeof(lane));
    sf_file_queue *parts = calloc(files->list.count, sizeof *parts);
    if (!loader || !parts) {
        free(loader);
        free(parts);
        return sf_fail_memory(error);
    }
    *loader = (sf_loader){
        .shared = *shared,
        .load_spec = fitted,
        .files = files,
        .sink = sink,
        .reorder = {.sink = sink, .parts = parts},
        .permit_answered = {.run = on_permit_answered, .priority = SF_BACKGROUND},
        .failed_file = NO_FAILURE,
        .lane_count = lanes,
    };
    for (lane *each = loader->lanes; each < loader->lanes + lanes; each++) {
        *each = (lane){.task = {.run = run_lane, .priority = SF_BACKGROUND},
                       .loader = loader,
                       .next_parked = loader->parked};
        sf_workspace_init(&each->workspace, &loader->load_spec, shared->pool);
        loader->parked = each;
    }
    sf_cache_dir_init(&loader->cache_dir, load_spec->cache.folder, load_spec->cache.limit);
    *out = loader;
    unpark_one(loader);
    return SF_OK;
}

void sf_loader_cancel(sf_loader *loader)
{
    if (loader->ending)
        return;
    fail(loader, 0, &(sf_error){SF_CANCELLED, "the load was cancelled"});
    unpark_one(loader);
}

void sf_loader_free(sf_loader *loader)
{
    free(loader);
}
