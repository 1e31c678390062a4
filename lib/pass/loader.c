/* A load has one lane for each worker. A lane's turn is one step on the earliest file that can
 * take one: open it, or read a chunk and parse it into the lane's shard. A stream is held only
 * while it is read, so one lane inflates or drains a pipe while the others parse. A lane with
 * nothing to do parks, and the last to park finishes the load. */
#include "pass/loader.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/socket.h"
#include "pass/assembly.h"
#include "pass/input.h"

#define NO_FAILURE SIZE_MAX

typedef enum {
    AVAILABLE,
    HELD,     /* a lane is opening it, or reading its stream */
    WAITING,  /* for its command; `wake` is watching */
    DEALT_OUT /* no chunks are left, though some may still be in a lane */
} file_state;

typedef struct open_file {
    sf_task wake;
    sf_loader *loader;
    size_t index;
    file_state state;
    uint64_t dealt; /* chunks */
    sf_input input;
    struct open_file *next;
} open_file;

typedef struct lane {
    sf_task task;
    sf_loader *loader;
    sf_shard *shard;
    sf_parser *parser;
    sf_builder *builder;
    sf_text text;
    struct lane *next_parked;
} lane;

struct sf_loader {
    sf_workers *workers;
    sf_recipe recipe;
    sf_pass *pass;
    sf_task *done;
    int interrupt; /* an eventfd that wakes every waiting file once the load has failed */
    lane *lanes;

    pthread_mutex_t lock;
    sf_assembly *assemblies; /* by file */
    open_file *open;         /* in file order */
    size_t next_file;
    lane *parked;
    size_t busy; /* lanes that are not parked, and files that are waiting */
    sf_progress progress;
    uint64_t rejected;
    size_t failed_file; /* the earliest */
    bool blame_lines;   /* the failure is too many bad lines, and is worded at the end */
    sf_error error;
};

/* ---- Under the lock ---- */

/* Earlier files go on, so that the error reported does not depend on timing. Commands do not:
 * they might take for ever. */
static bool is_abandoned(const sf_loader *loader, size_t file)
{
    return file >= loader->failed_file ||
           (loader->recipe.command && loader->failed_file != NO_FAILURE);
}

/* With `error` NULL, it is for too many bad lines; any other failure of that file says more. */
static void fail(sf_loader *loader, size_t file, const sf_error *error)
{
    if (file < loader->failed_file || (file == loader->failed_file && loader->blame_lines)) {
        loader->failed_file = file;
        loader->blame_lines = !error;
        loader->error = error ? *error : (sf_error){SF_DATA, "too many bad lines"};
    }
    eventfd_write(loader->interrupt, 1);
}

static void fail_file(open_file *file, sf_error *error)
{
    sf_error_within(error, "%s", file->loader->pass->files.list.at[file->index].path);
    fail(file->loader, file->index, error);
    file->state = DEALT_OUT;
}

static open_file *first_available(const sf_loader *loader)
{
    for (open_file *file = loader->open; file; file = file->next)
        if (file->state == AVAILABLE && !is_abandoned(loader, file->index))
            return file;
    return NULL;
}

static bool may_open_another(const sf_loader *loader)
{
    unsigned running = 0;
    for (const open_file *file = loader->open; file; file = file->next)
        running += file->state != DEALT_OUT;
    return loader->next_file < loader->pass->files.list.count &&
           loader->failed_file == NO_FAILURE &&
           (!loader->recipe.command || running < loader->recipe.max_commands);
}

static void unpark_one(sf_loader *loader)
{
    lane *idle = loader->parked;
    if (idle) {
        loader->parked = idle->next_parked;
        loader->busy++;
        sf_workers_submit(loader->workers, &idle->task);
    }
}

static void share_work(sf_loader *loader)
{
    if (loader->parked && (first_available(loader) || may_open_another(loader)))
        unpark_one(loader);
}

static void close_file(sf_loader *loader, open_file *file)
{
    open_file **link = &loader->open;
    while (*link != file)
        link = &(*link)->next;
    *link = file->next;
    sf_input_close(&file->input);
    free(file);
}

static void settle(sf_loader *loader, open_file *file, sf_piece *piece)
{
    sf_assembly *assembly = &loader->assemblies[file->index];
    sf_error error;
    loader->progress.records += piece->tally.records;
    loader->rejected += piece->tally.rejected;
    if (piece->tally.rejected && loader->rejected > loader->recipe.max_bad_lines)
        fail(loader, file->index, NULL);
    if (sf_assembly_add(assembly, piece, &loader->pass->tallies[file->index], &error) != SF_OK)
        fail(loader, file->index, &error);

    if (file->state == DEALT_OUT && assembly->settled == file->dealt) {
        if (sf_input_verify(&file->input, &error) != SF_OK)
            fail_file(file, &error);
        loader->progress.files++;
        close_file(loader, file);
    }
}

/* ---- Steps: each is entered and left with the lock, and works without it ---- */

static bool wake_file(sf_task *task)
{
    open_file *file = SF_OWNER(task, open_file, wake);
    sf_loader *loader = file->loader;
    pthread_mutex_lock(&loader->lock);
    file->state = AVAILABLE;
    unpark_one(loader); /* even for an abandoned file: some lane must finish the load */
    loader->busy--;
    pthread_mutex_unlock(&loader->lock);
    return false;
}

static void open_step(sf_loader *loader)
{
    sf_error error;
    size_t index = loader->next_file++;
    open_file *file = malloc(sizeof *file), **link = &loader->open;
    if (!file) {
        (void)sf_fail_memory(&error);
        fail(loader, index, &error);
        return;
    }
    *file = (open_file){{wake_file, SF_BACKGROUND, NULL}, loader, index, .state = HELD};
    while (*link)
        link = &(*link)->next;
    *link = file;
    share_work(loader);

    pthread_mutex_unlock(&loader->lock);
    sf_result result = sf_input_open(&file->input, loader->pass->files.list.at[index].path,
                                     &loader->recipe, loader->interrupt, &error);
    pthread_mutex_lock(&loader->lock);
    file->state = AVAILABLE;
    if (result != SF_OK)
        fail_file(file, &error);
}

static sf_result parse(lane *self, sf_chunk chunk, sf_piece *piece, sf_error *error)
{
    const sf_recipe *recipe = &self->loader->recipe;
    if (!self->parser)
        self->parser = sf_parser_new(recipe->schema, recipe->portable);
    if (!self->builder)
        self->builder = sf_builder_new(recipe->schema);
    if (!self->parser || !self->builder)
        return sf_fail_memory(error);
    sf_result parsed = sf_parser_run(self->parser, chunk, self->builder, &piece->tally, error);
    SF_TRY(sf_builder_seal(self->builder, self->shard, &piece->block, error));
    return parsed;
}

/* Lets go of a stream after a read, and says whether that gave a chunk. */
static bool hand_back(open_file *file, sf_result result, sf_error *error)
{
    sf_loader *loader = file->loader;
    if (result == SF_OK || result == SF_END) {
        file->dealt++;
        file->state = result == SF_OK ? AVAILABLE : DEALT_OUT;
        share_work(loader);
        return true;
    }
    if (result == SF_PENDING &&
        sf_workers_watch(loader->workers, file->input.source->ready, &file->wake, error) == SF_OK) {
        file->state = WAITING;
        loader->busy++;
    } else {
        fail_file(file, error);
    }
    return false;
}

static void chunk_step(lane *self, open_file *file)
{
    sf_loader *loader = self->loader;
    bool is_stream = file->input.ranges == 0;
    sf_piece piece = {.number = file->dealt};
    if (is_stream)
        file->state = HELD;
    else if (++file->dealt == file->input.ranges)
        file->state = DEALT_OUT;
    share_work(loader);

    sf_chunk chunk;
    sf_error error;
    uint64_t stored = 0;
    pthread_mutex_unlock(&loader->lock);
    sf_result result = sf_input_read(&file->input, &loader->recipe, piece.number, &self->text,
                                     &chunk, &stored, &error);
    pthread_mutex_lock(&loader->lock);
    loader->progress.bytes += stored;
    if (is_stream && !hand_back(file, result, &error))
        return;
    if (result != SF_OK && result != SF_END) {
        fail_file(file, &error);
        return;
    }

    pthread_mutex_unlock(&loader->lock);
    result = parse(self, chunk, &piece, &error);
    pthread_mutex_lock(&loader->lock);
    if (result != SF_OK)
        fail(loader, file->index, &error);
    settle(loader, file, &piece);
}

/* ---- Start and end ---- */

/* Only the lane that parked last is left, but the owner may still cancel. */
static void conclude(sf_loader *loader)
{
    while (loader->open)
        close_file(loader, loader->open);
    for (size_t i = 0; i < loader->pass->shard_count; i++) {
        sf_parser_free(loader->lanes[i].parser);
        sf_builder_free(loader->lanes[i].builder);
        sf_text_free(&loader->lanes[i].text);
    }
    pthread_mutex_lock(&loader->lock);
    bool failed = loader->failed_file != NO_FAILURE, blame_lines = loader->blame_lines;
    sf_error error = loader->error;
    pthread_mutex_unlock(&loader->lock);

    if (blame_lines)
        sf_assembly_blame(loader->pass, loader->recipe.max_bad_lines, &error);
    if (failed || sf_assembly_finish(loader->assemblies, loader->pass, &error) != SF_OK)
        sf_pass_drop_records(loader->pass);
    for (size_t i = 0; i < loader->pass->files.list.count; i++)
        sf_assembly_free(&loader->assemblies[i]);

    pthread_mutex_lock(&loader->lock);
    loader->error = error;
    loader->failed_file = 0; /* a cancel now comes too late to count */
    loader->blame_lines = false;
    pthread_mutex_unlock(&loader->lock);
    sf_workers_submit(loader->workers, loader->done);
}

static bool run_lane(sf_task *task)
{
    lane *self = SF_OWNER(task, lane, task);
    sf_loader *loader = self->loader;
    bool worked = true, last = false;
    pthread_mutex_lock(&loader->lock);
    open_file *file = first_available(loader);
    if (file) {
        chunk_step(self, file);
    } else if (may_open_another(loader)) {
        open_step(loader);
    } else {
        self->next_parked = loader->parked;
        loader->parked = self;
        worked = false;
        last = --loader->busy == 0;
    }
    pthread_mutex_unlock(&loader->lock);
    if (last)
        conclude(loader);
    return worked;
}

static void free_loader(sf_loader *loader)
{
    sf_close(&loader->interrupt);
    free(loader->lanes);
    free(loader->assemblies);
    free(loader);
}

sf_result sf_loader_start(sf_workers *workers, sf_pool *pool, const sf_recipe *recipe,
                          sf_pass *pass, sf_task *done, sf_loader **out, sf_error *error)
{
    size_t files = pass->files.list.count, lanes = sf_workers_count(workers);
    sf_loader *loader = malloc(sizeof *loader);
    if (!loader)
        return sf_fail_memory(error);
    *loader = (sf_loader){
        .workers = workers,
        .recipe = *recipe,
        .pass = pass,
        .done = done,
        .lanes = calloc(lanes, sizeof(lane)),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .assemblies = calloc(files, sizeof(sf_assembly)),
        .progress = {.total_bytes = pass->files.bytes, .total_files = files},
        .failed_file = NO_FAILURE,
        .interrupt = eventfd(0, EFD_CLOEXEC),
    };
    pass->tallies = calloc(files, sizeof *pass->tallies);
    pass->shards = calloc(lanes, sizeof *pass->shards);
    if (loader->interrupt < 0 || !loader->lanes || !loader->assemblies || !pass->tallies ||
        !pass->shards) {
        sf_error_set_errno(error, "cannot start a load");
        free_loader(loader);
        return SF_SYSTEM;
    }
    pass->shard_count = lanes;
    for (size_t i = 0; i < lanes; i++) {
        pass->shards[i].pool = pool;
        loader->lanes[i] = (lane){{run_lane, SF_BACKGROUND, NULL},
                                  loader,
                                  &pass->shards[i],
                                  .next_parked = loader->parked};
        loader->parked = &loader->lanes[i];
    }
    *out = loader;
    unpark_one(loader);
    return SF_OK;
}

sf_progress sf_loader_progress(sf_loader *loader)
{
    pthread_mutex_lock(&loader->lock);
    sf_progress progress = loader->progress;
    pthread_mutex_unlock(&loader->lock);
    return progress;
}

void sf_loader_cancel(sf_loader *loader)
{
    pthread_mutex_lock(&loader->lock);
    fail(loader, 0, &(sf_error){SF_CANCELLED, "the load was cancelled"});
    pthread_mutex_unlock(&loader->lock);
}

sf_result sf_loader_finish(sf_loader *loader, sf_error *error)
{
    *error = loader->error;
    free_loader(loader);
    return error->result;
}
