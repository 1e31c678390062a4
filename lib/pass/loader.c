/* A load has one lane for each worker. A lane's turn is one step on the earliest file that can
 * take one: open it, or read a chunk and parse it. A file that is read in order is held only
 * meanwhile, so one lane inflates or drains a pipe while the others parse. A lane with nothing to
 * do parks, and the last to park ends the load, unless it is only the sink that is full. */
#include "pass/loader.h"

#include <inttypes.h>
#include <stdlib.h>

#include "pass/assembly.h"
#include "pass/input.h"

#define NO_FAILURE SIZE_MAX

typedef enum {
    AVAILABLE,
    HELD,     /* a lane is opening it, or reading it in order */
    WAITING,  /* for its command; `wake` is watching */
    DEALT_OUT /* no chunks are left, though some may still be in a lane */
} file_state;

typedef struct open_file {
    sf_task wake;
    sf_loader *loader;
    size_t index;
    file_state state;
    bool has_permit;
    uint64_t dealt;  /* chunks */
    uint64_t judged; /* bad lines that count against the allowance */
    sf_input input;
    struct open_file *next;
} open_file;

typedef struct lane {
    sf_task task;
    sf_loader *loader;
    sf_parser *parser;
    sf_builder *builder;
    sf_text text;
    struct lane *next_parked;
} lane;

struct sf_loader {
    sf_resources shared;
    sf_recipe recipe;
    const sf_files *files;
    sf_sink *sink;

    sf_shelf shelf;
    sf_assembly assembly;
    open_file *open; /* in file order */
    size_t next_file;
    sf_claim claim;
    enum {
        NO_PERMIT,
        ASKED,
        GRANTED
    } permit; /* for the next file's commands */
    lane *parked;
    size_t working; /* lanes that are not parked */
    size_t waiting; /* files, and the claim */
    size_t parsing; /* chunks that are in a lane */
    uint64_t rejected;
    size_t failed_file; /* the earliest */
    bool blame_lines;   /* the failure is too many bad lines, and is worded at the end */
    bool ending;
    sf_error error;

    size_t lane_count;
    lane lanes[];
};

/* ---- Under the lock ---- */

/* Earlier files go on, so that the error reported does not depend on timing. A pass does not wait
 * for their commands, which might take for ever. */
static bool is_abandoned(const sf_loader *loader, const open_file *file)
{
    return file->index >= loader->failed_file ||
           (loader->failed_file != NO_FAILURE && file->has_permit && !loader->sink->eager);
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
            sf_pipeline_wake(file->input.pipeline);
    if (loader->permit == ASKED)
        sf_quota_withdraw(loader->shared.commands, &loader->claim);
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

/* What is parsed ahead of its turn counts against the sink's room. The chunk whose turn it is must
 * not wait for that, or nothing would ever move. */
static bool has_room_for(const sf_loader *loader, size_t index, uint64_t number)
{
    uint64_t room = loader->sink->room(loader->sink);
    bool is_next = index == loader->sink->ledger.first_unread &&
                   number == loader->assembly.parts[index].settled;
    return room >
           (is_next ? 0 : loader->assembly.bytes + loader->parsing * loader->recipe.chunk_bytes);
}

static open_file *first_available(const sf_loader *loader)
{
    for (open_file *file = loader->open; file; file = file->next)
        if (file->state == AVAILABLE && !is_abandoned(loader, file) &&
            has_room_for(loader, file->index, file->dealt))
            return file;
    return NULL;
}

/* Asks for a permit if that is all that is missing. */
static bool may_open_another(sf_loader *loader)
{
    size_t index = loader->next_file;
    if (index == loader->files->list.count || loader->failed_file != NO_FAILURE ||
        !has_room_for(loader, index, 0))
        return false;
    if (!sf_input_needs_command(&loader->files->list.at[index], &loader->recipe))
        return true;
    if (loader->permit == NO_PERMIT) {
        loader->permit = sf_quota_take(loader->shared.commands, &loader->claim) ? GRANTED : ASKED;
        loader->waiting += loader->permit == ASKED;
    }
    return loader->permit == GRANTED;
}

static bool is_over(const sf_loader *loader)
{
    for (const open_file *file = loader->open; file; file = file->next)
        if (file->state != DEALT_OUT && !is_abandoned(loader, file))
            return false;
    return loader->failed_file != NO_FAILURE || loader->next_file == loader->files->list.count;
}

static void note_stage(sf_loader *loader)
{
    sf_stopwatch_switch(&loader->sink->ledger.time, loader->waiting && loader->parked
                                                        ? SF_LOAD_COMMAND
                                                    : loader->working ? SF_LOAD_PARSE
                                                                      : SF_LOAD_IDLE);
}

static void unpark_one(sf_loader *loader)
{
    lane *idle = loader->parked;
    if (idle) {
        loader->parked = idle->next_parked;
        loader->working++;
        sf_workers_submit(loader->shared.workers, &idle->task);
    }
    note_stage(loader);
}

void sf_loader_resume(sf_loader *loader)
{
    if (loader->parked && !loader->ending && (first_available(loader) || may_open_another(loader)))
        unpark_one(loader);
}

static void close_file(sf_loader *loader, open_file *file)
{
    open_file **link = &loader->open;
    while (*link != file)
        link = &(*link)->next;
    *link = file->next;
    sf_input_close(&file->input);
    if (file->has_permit)
        sf_quota_give_back(loader->shared.commands);
    free(file);
}

/* A command that may yet be run afresh is judged at its end: its bad lines may be its last words.
 */
static void judge_lines(sf_loader *loader, open_file *file, bool complete)
{
    uint64_t rejected = loader->sink->ledger.tallies[file->index].rejected;
    if (!complete && file->has_permit && loader->recipe.retries && !loader->sink->eager)
        return;
    loader->rejected += rejected - file->judged;
    if (rejected > file->judged && loader->rejected > loader->recipe.max_bad_lines)
        fail(loader, file->index, NULL);
    file->judged = rejected;
}

/* ---- Steps: each is entered and left with the lock, and works without it ---- */

/* No other lane touches a complete file, or its tally. */
static void finish_step(sf_loader *loader, open_file *file)
{
    sf_ledger *ledger = &loader->sink->ledger;
    sf_cached *cached = file->input.cached;
    sf_error error;
    bool is_new = false;
    if (sf_input_verify(&file->input, &error) != SF_OK)
        fail_file(file, &error);
    if (cached && file->index < loader->failed_file) {
        uint64_t first = loader->assembly.parts[file->index].struck;
        pthread_mutex_unlock(loader->sink->lock);
        is_new = sf_cached_publish(cached, first, &ledger->tallies[file->index]);
        pthread_mutex_lock(loader->sink->lock);
    }
    sf_ledger_close_file(ledger, file->index, sf_cached_is_hit(cached), is_new,
                         sf_cached_warning(cached));
    close_file(loader, file);
}

static void settle(sf_loader *loader, open_file *file, sf_piece *piece)
{
    sf_part *part = &loader->assembly.parts[file->index];
    if (!sf_assembly_add(&loader->assembly, file->index, piece))
        fail_for_memory(loader, file->index);
    sf_error error;
    if (sf_parser_check_total(loader->recipe.schema, &loader->recipe.grammar,
                              &loader->sink->ledger.total, &error) != SF_OK)
        fail(loader, file->index, &error);
    bool complete = file->state == DEALT_OUT && part->settled == file->dealt;
    judge_lines(loader, file, complete);
    if (complete)
        finish_step(loader, file);
    part->complete = complete;
    if (!sf_assembly_deliver(&loader->assembly, sf_min(loader->failed_file, loader->next_file)))
        fail_for_memory(loader, loader->sink->ledger.first_unread);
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
    open_file *file = SF_OWNER(task, open_file, wake);
    pthread_mutex_lock(file->loader->sink->lock);
    sf_pipeline_woken(file->input.pipeline);
    file->state = AVAILABLE;
    return end_wait_and_unlock(file->loader);
}

static bool answer_claim(sf_task *task)
{
    sf_loader *loader = SF_OWNER(task, sf_loader, claim.task);
    pthread_mutex_lock(loader->sink->lock);
    loader->permit = loader->claim.granted ? GRANTED : NO_PERMIT;
    return end_wait_and_unlock(loader);
}

static void open_step(sf_loader *loader)
{
    size_t index = loader->next_file++;
    open_file *file = malloc(sizeof *file), **link = &loader->open;
    if (!file) {
        fail_for_memory(loader, index);
        return;
    }
    *file = (open_file){{wake_file, SF_BACKGROUND, NULL},
                        loader,
                        index,
                        HELD,
                        .has_permit = loader->permit == GRANTED};
    loader->permit = NO_PERMIT;
    while (*link)
        link = &(*link)->next;
    *link = file;
    sf_loader_resume(loader);

    sf_error error;
    pthread_mutex_unlock(loader->sink->lock);
    sf_result result = sf_input_open(&file->input, loader->files, index, &loader->recipe,
                                     &loader->shelf, loader->sink->eager, &error);
    pthread_mutex_lock(loader->sink->lock);
    file->state = AVAILABLE;
    if (result != SF_OK)
        fail_file(file, &error);
}

static sf_result allocate(lane *self, size_t bytes, void **block, sf_error *error)
{
    sf_loader *loader = self->loader;
    return loader->sink->allocate(loader->sink, (size_t)(self - loader->lanes), bytes, block,
                                  error);
}

static sf_result parse(lane *self, const open_file *file, const sf_passage *passage,
                       sf_piece *piece, sf_error *error)
{
    const sf_recipe *recipe = &self->loader->recipe;
    if (!self->parser)
        self->parser = sf_parser_new(recipe->schema, &recipe->grammar);
    if (!self->builder)
        self->builder = sf_builder_new(recipe->schema, NULL);
    if (!self->parser || !self->builder)
        return sf_fail_memory(error);
    size_t bytes = 0;
    void *block = NULL;
    sf_result result = sf_parser_run(self->parser, passage, self->builder, &piece->tally, error);
    if (result == SF_OK)
        result = sf_builder_measure(self->builder, &bytes, error);
    if (bytes)
        result = allocate(self, bytes, &block, error);
    sf_builder_seal(self->builder, block);
    sf_cached_put(file->input.cached, piece->number, piece->block = block);
    return result;
}

static sf_result recall(lane *self, const sf_reading *reading, sf_piece *piece, sf_error *error)
{
    const sf_block *block = reading->cached.block;
    void *copy = NULL;
    piece->tally = reading->tally;
    if (block && !reading->cached.is_lent)
        SF_TRY(allocate(self, block->bytes, &copy, error));
    piece->block = copy ? memcpy(copy, block, block->bytes) : block;
    return SF_OK;
}

static void note_retry(open_file *file, const sf_error *failure)
{
    sf_loader *loader = file->loader;
    sf_ledger *ledger = &loader->sink->ledger;
    ledger->retries++;
    ledger->last_retry = *failure;
    sf_error_within(&ledger->last_retry, "%s", loader->files->list.at[file->index].path);
    if (!loader->sink->eager)
        sf_assembly_strike(&loader->assembly, file->index, file->dealt);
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
    if (result == SF_PENDING && sf_pipeline_watch(file->input.pipeline, loader->shared.workers,
                                                  &file->wake, error) == SF_OK) {
        file->state = WAITING;
        loader->waiting++;
    } else {
        fail_file(file, error);
    }
    return false;
}

static void chunk_step(lane *self, open_file *file)
{
    sf_loader *loader = self->loader;
    pthread_mutex_t *lock = loader->sink->lock;
    bool in_order = file->input.ranges == 0;
    sf_piece piece = {.number = file->dealt};
    if (in_order)
        file->state = HELD;
    else if (++file->dealt == file->input.ranges)
        file->state = DEALT_OUT;
    sf_loader_resume(loader);

    sf_reading reading;
    sf_error error;
    pthread_mutex_unlock(lock);
    sf_result result = sf_input_read(&file->input, piece.number, &self->text, &reading, &error);
    pthread_mutex_lock(lock);
    loader->sink->ledger.stored_bytes += reading.stored;
    if (reading.retrying)
        note_retry(file, &error);
    if (reading.cached.offer && loader->sink->adopt)
        loader->sink->adopt(loader->sink, reading.cached.offer);
    if (in_order && !hand_back(file, result, &error))
        return;
    if (result != SF_OK && result != SF_END) {
        fail_file(file, &error);
        return;
    }

    pthread_mutex_unlock(lock);
    result = reading.is_cached ? recall(self, &reading, &piece, &error)
                               : parse(self, file, &reading.passage, &piece, &error);
    const char *path = loader->files->list.at[file->index].path;
    if (result == SF_DATA && piece.tally.fatal_line)
        sf_error_within(&error, "%s:%" PRIu64, path, piece.tally.fatal_line);
    else if (result == SF_DATA)
        sf_error_within(&error, "%s", path);
    pthread_mutex_lock(lock);
    if (result != SF_OK)
        fail(loader, file->index, &error);
    settle(loader, file, &piece);
}

/* ---- Start and end ---- */

/* Only the lane that parked last is left, and `ending` keeps everyone else out. */
static void conclude(sf_loader *loader)
{
    sf_sink *sink = loader->sink;
    while (loader->open)
        close_file(loader, loader->open);
    if (loader->permit == GRANTED)
        sf_quota_give_back(loader->shared.commands);
    for (lane *each = loader->lanes; each < loader->lanes + loader->lane_count; each++) {
        sf_parser_free(each->parser);
        sf_builder_free(each->builder);
        sf_text_free(&each->text);
    }
    sf_error outcome = loader->error;
    pthread_mutex_lock(sink->lock);
    sf_assembly_free(&loader->assembly);
    if (loader->blame_lines)
        sf_ledger_blame(&sink->ledger, loader->recipe.max_bad_lines, &outcome);
    if (outcome.result == SF_OK && !loader->recipe.may_be_empty)
        sf_ledger_refuse_empty(&sink->ledger, &outcome);
    pthread_mutex_unlock(sink->lock);
    sink->end(sink, &outcome);
}

static bool run_lane(sf_task *task)
{
    lane *self = SF_OWNER(task, lane, task);
    sf_loader *loader = self->loader;
    bool worked = true, last = false;
    pthread_mutex_lock(loader->sink->lock);
    open_file *file = first_available(loader);
    if (file) {
        loader->parsing++;
        chunk_step(self, file);
        loader->parsing--;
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

sf_result sf_loader_start(const sf_resources *shared, const sf_recipe *recipe,
                          const sf_files *files, size_t lanes, sf_sink *sink, sf_loader **out,
                          sf_error *error)
{
    sf_loader *loader = malloc(sizeof *loader + lanes * sizeof(lane));
    sf_part *parts = calloc(files->list.count, sizeof *parts);
    if (!loader || !parts || !sf_ledger_open(&sink->ledger, files)) {
        free(loader);
        free(parts);
        return sf_fail_memory(error);
    }
    *loader = (sf_loader){*shared,
                          *recipe,
                          files,
                          sink,
                          .assembly = {sink, parts, 0},
                          .claim.task = {answer_claim, SF_BACKGROUND, NULL},
                          .failed_file = NO_FAILURE,
                          .lane_count = lanes};
    for (lane *each = loader->lanes; each < loader->lanes + lanes; each++) {
        *each = (lane){{run_lane, SF_BACKGROUND, NULL}, loader, .next_parked = loader->parked};
        loader->parked = each;
    }
    sf_shelf_init(&loader->shelf, recipe->cache.folder, recipe->cache.limit);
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
