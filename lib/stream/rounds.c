/* One task does all but the parsing: it starts a round's loaders, moves their blocks to the sink,
 * and ends. Whatever may let it go on submits it. All of it is under the sink's lock. */
#include "stream/rounds.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* One file of the round. */
typedef struct {
    sf_sink sink;
    sf_rounds *rounds;
    sf_file file;
    sf_files list; /* of that one; it owns nothing */
    sf_loader *loader;
    bool is_loading, is_used_up;
    sf_error outcome;
    SF_VEC(const sf_block *) blocks; /* that wait for its turn */
    uint64_t bytes;
    uint32_t taken;       /* rows of the first block */
    uint64_t given, most; /* records */
} input;

struct sf_rounds {
    sf_rounds_spec spec;
    sf_sink *sink;
    sf_task task;
    bool is_submitted, is_woken; /* the second: since the task last looked */
    sf_error outcome;            /* once it is set, the loaders are being cancelled */
    bool is_ending;

    size_t next_file;
    size_t count, left; /* inputs in this round, and those that are not used up */
    size_t turn;
    uint64_t run_left;
    input inputs[];
};

void sf_rounds_resume(sf_rounds *self)
{
    self->is_woken = true;
    if (!self->is_submitted && (self->is_ending || self->sink->room(self->sink))) {
        self->is_submitted = true;
        sf_workers_submit(self->spec.shared.workers, &self->task);
    }
}

static void begin_ending(sf_rounds *self, const sf_error *outcome)
{
    if (self->is_ending)
        return;
    self->is_ending = true;
    self->outcome = *outcome;
    for (size_t i = 0; i < self->count; i++)
        if (self->inputs[i].is_loading)
            sf_loader_cancel(self->inputs[i].loader);
}

void sf_rounds_cancel(sf_rounds *self)
{
    begin_ending(self, &(sf_error){SF_CANCELLED, "the load was cancelled"});
    sf_rounds_resume(self);
}

/* ---- An input as a sink. Its blocks' memory is the stream's. ---- */

static input *input_of(const sf_sink *sink)
{
    return SF_CONTAINER_OF(sink, input, sink);
}

static sf_result allocate(sf_sink *sink, size_t lane, size_t bytes, void **memory, sf_error *error)
{
    sf_sink *stream = input_of(sink)->rounds->sink;
    return stream->allocate(stream, lane, bytes, memory, error);
}

static bool take(sf_sink *sink, const sf_block *block)
{
    input *self = input_of(sink);
    if (!sf_vec_push(&self->blocks, block))
        return false;
    self->bytes += block->bytes;
    sf_rounds_resume(self->rounds);
    return true;
}

static void drop(sf_sink *sink, const sf_block *block)
{
    sf_sink *stream = input_of(sink)->rounds->sink;
    stream->drop(stream, block);
}

static uint64_t room(const sf_sink *sink)
{
    const input *self = input_of(sink);
    uint64_t share = self->rounds->spec.buffer_bytes / self->rounds->count / 2 + 1;
    return share - sf_min(share, self->bytes);
}

static void end(sf_sink *sink, const sf_error *outcome)
{
    input *self = input_of(sink);
    pthread_mutex_t *lock = sink->lock;
    pthread_mutex_lock(lock);
    self->is_loading = false;
    self->outcome = *outcome;
    sf_rounds_resume(self->rounds);
    pthread_mutex_unlock(lock);
}

/* ---- Inputs ---- */

static sf_result open_input(sf_rounds *self, input *opened, sf_error *error)
{
    const sf_rounds_spec *spec = &self->spec;
    sf_load_spec load_spec = spec->load_spec;
    size_t threads = sf_workers_count(spec->shared.workers);
    load_spec.may_be_empty = true;
    if (opened->most != UINT64_MAX) { /* so that the damage cannot overtake the records before it */
        load_spec.max_bad_lines = UINT64_MAX;
        threads = 1;
    }
    opened->sink = (sf_sink){.allocate = allocate,
                             .take = take,
                             .drop = drop,
                             .room = room,
                             .end = end,
                             .lock = self->sink->lock,
                             .streaming = true};
    opened->rounds = self;
    opened->list = (sf_files){.list = {.at = &opened->file, .count = 1},
                              .bytes = opened->file.bytes,
                              .confined = spec->files->confined,
                              .roots = spec->files->roots};
    SF_TRY(sf_loader_start(&spec->shared, &load_spec, &opened->list,
                           sf_min(sf_ceil_div(2 * threads, self->count), threads), &opened->sink,
                           &opened->loader, error));
    opened->is_loading = true;
    return SF_OK;
}

/* A stream that follows has no end, so there each file may have max_bad_lines. */
static sf_result add_stats(sf_rounds *self, const sf_load_stats *own, sf_error *error)
{
    const sf_load_spec *spec = &self->spec.load_spec;
    sf_load_stats *sum = &self->sink->load_stats;
    if (own->total.rejected && !sum->total.rejected)
        sf_load_stats_blame(own, 0, &sum->first_bad_line);
    if (!sf_parse_stats_append(&sum->total, &own->total))
        return sf_fail_memory(error);
    sum->stored_bytes += own->stored_bytes;
    sum->files_read += own->files_read;
    sum->time = own->time;
    sf_load_stats_add_incidents(sum, own);
    if (self->spec.follower || sum->total.rejected <= spec->max_bad_lines)
        return sf_parser_check_total(spec->schema, &spec->format_spec, &sum->total, error);
    *error = sum->first_bad_line;
    sf_load_stats_blame(sum, spec->max_bad_lines, error);
    return SF_DATA;
}

/* Its loader has ended, or never began. */
static sf_result close_input(sf_rounds *self, input *closed, sf_error *error)
{
    sf_result result = add_stats(self, &closed->sink.load_stats, error);
    if (closed->outcome.result != SF_OK && closed->given < closed->most)
        result = (*error = closed->outcome).result;
    if (result == SF_DATA && self->spec.follower)
        sf_error_within(error,
                        "a file fails after %" PRIu64 " records, where follow.stop_at can end it",
                        closed->given);
    for (size_t i = 0; i < closed->blocks.count; i++)
        self->sink->drop(self->sink, closed->blocks.at[i]);
    free(closed->blocks.at);
    sf_loader_free(closed->loader);
    sf_load_stats_free(&closed->sink.load_stats);
    *closed = (input){.is_used_up = true};
    return result;
}

/* ---- Rounds ---- */

static void begin_turn(sf_rounds *self, size_t turn)
{
    self->turn = turn % self->count;
    self->run_left = self->left > 1 ? sf_ceil_div(self->spec.window, self->count) : UINT64_MAX;
}

/* The rounds are as few as can be, and of nearly equal counts. Returns the next one's. */
static size_t choose_files(sf_rounds *self)
{
    const sf_rounds_spec *spec = &self->spec;
    size_t left = spec->files->list.count - self->next_file;
    size_t count = left ? sf_ceil_div(left, sf_ceil_div(left, spec->width)) : 0;
    for (size_t i = 0; i < count; i++)
        self->inputs[i] = (input){
            .file = spec->files->list.at[sf_order_record(&spec->order, self->next_file + i)],
            .most = UINT64_MAX};
    return count;
}

static sf_result follow(sf_rounds *self, sf_error *error)
{
    input next = {0};
    pthread_mutex_unlock(self->sink->lock);
    sf_result result =
        sf_follower_get(self->spec.follower, self->next_file, &next.file, &next.most, error);
    pthread_mutex_lock(self->sink->lock);
    SF_TRY(self->is_ending ? SF_PENDING : result);
    self->inputs[0] = next;
    return SF_OK;
}

static sf_result begin_round(sf_rounds *self, sf_error *error)
{
    if (self->spec.follower)
        SF_TRY(follow(self, error));
    self->left = self->count = self->spec.follower ? 1 : choose_files(self);
    if (!self->count && !self->sink->load_stats.total.records && !self->spec.load_spec.may_be_empty)
        return sf_fail(error, SF_DATA, "no records: none of the %zu files gave any",
                       self->next_file);
    if (!self->count)
        return SF_END;
    self->next_file += self->count;
    begin_turn(self, 0);
    for (size_t i = 0; i < self->count; i++)
        if (self->inputs[i].most)
            SF_TRY(open_input(self, &self->inputs[i], error));
    return SF_OK;
}

/* ---- Runs ---- */

/* Without the lock. */
static sf_result copy_rows(sf_sink *sink, const sf_block *block, uint32_t first, uint32_t count,
                           const sf_block **out, sf_error *error)
{
    const char *start = sf_block_record(block, first);
    size_t bytes = (size_t)(sf_block_record(block, first + count) - start);
    size_t offsets = block->varying ? (count + 1) * sizeof(uint32_t) : 0;
    void *memory;
    SF_TRY(sink->allocate(sink, 0,
                          sf_layout_bytes(block) + offsets + SF_CACHE_LINE + bytes + SF_BLOCK_SLACK,
                          &memory, error));
    sf_block *copy = memcpy(memory, block, sf_layout_bytes(block));
    copy->records = count;
    sf_layout_settle(copy);
    copy->bytes = copy->records_at + (uint32_t)bytes + SF_BLOCK_SLACK;
    for (uint32_t row = 0; block->varying && row <= count; row++)
        sf_block_offsets(copy)[row] =
            sf_block_offsets(block)[first + row] - sf_block_offsets(block)[first];
    memcpy((char *)copy + copy->records_at, start, bytes);
    *out = copy;
    return SF_OK;
}

/* Gives the sink as much of the input's first block as its run has room for. */
static sf_result pass_on(sf_rounds *self, input *from, sf_error *error)
{
    const sf_block *block = from->blocks.at[0], *given = block;
    uint32_t count = (uint32_t)sf_min(sf_min(block->records - from->taken, self->run_left),
                                      from->most - from->given);
    if (count < block->records) {
        pthread_mutex_unlock(self->sink->lock);
        sf_result result = copy_rows(self->sink, block, from->taken, count, &given, error);
        pthread_mutex_lock(self->sink->lock);
        SF_TRY(result);
    }
    if ((from->taken += count) == block->records) {
        memmove(from->blocks.at, from->blocks.at + 1, --from->blocks.count * sizeof(sf_block *));
        from->bytes -= block->bytes;
        from->taken = 0;
        if (given != block)
            self->sink->drop(self->sink, block);
        if (from->is_loading)
            sf_loader_resume(from->loader);
    }
    if ((from->given += count) == from->most && from->is_loading)
        sf_loader_cancel(from->loader);
    if (!(self->run_left -= count))
        begin_turn(self, self->turn + 1);
    if (self->sink->take(self->sink, given))
        return SF_OK;
    self->sink->drop(self->sink, given);
    return sf_fail_memory(error);
}

/* SF_PENDING if nothing can be done now. */
static sf_result take_step(sf_rounds *self, sf_error *error)
{
    if (!self->sink->room(self->sink))
        return SF_PENDING;
    if (!self->left)
        return begin_round(self, error);
    input *own = &self->inputs[self->turn];
    if (own->blocks.count && own->given < own->most)
        return pass_on(self, own, error);
    if (own->is_loading)
        return SF_PENDING;
    if (!own->is_used_up) {
        self->left--;
        SF_TRY(close_input(self, own, error));
    }
    begin_turn(self, self->turn + 1);
    return self->left || self->sink->end_file(self->sink, self->next_file - 1)
               ? SF_OK
               : sf_fail_memory(error);
}

/* True once no loader is left. */
static bool close_all(sf_rounds *self)
{
    for (size_t i = 0; i < self->count; i++)
        if (self->inputs[i].is_loading)
            return false;
    for (size_t i = 0; i < self->count; i++)
        close_input(self, &self->inputs[i], &(sf_error){0});
    return true;
}

static bool run(sf_task *task)
{
    sf_rounds *self = SF_CONTAINER_OF(task, sf_rounds, task);
    sf_sink *sink = self->sink;
    sf_error error;
    pthread_mutex_lock(sink->lock);
    self->is_woken = false;
    sf_result result = self->is_ending ? SF_PENDING : take_step(self, &error);
    if (result != SF_OK && result != SF_PENDING)
        begin_ending(self, result == SF_END ? &(sf_error){SF_OK, ""} : &error);
    bool has_ended = self->is_ending && close_all(self);
    bool goes_on = result == SF_OK || self->is_woken;
    self->is_submitted = goes_on || has_ended;
    error = self->outcome;
    pthread_mutex_unlock(sink->lock);
    if (has_ended)
        sink->end(sink, &error);
    return goes_on && !has_ended;
}

sf_result sf_rounds_start(const sf_rounds_spec *spec, sf_sink *sink, sf_rounds **out,
                          sf_error *error)
{
    sf_rounds *self = *out = calloc(1, sizeof *self + spec->width * sizeof(input));
    if (!self)
        return sf_fail_memory(error);
    self->spec = *spec;
    self->sink = sink;
    self->task = (sf_task){.run = run, .priority = SF_BACKGROUND};
    self->next_file = spec->first_file;
    return SF_OK;
}

void sf_rounds_free(sf_rounds *self)
{
    free(self);
}
