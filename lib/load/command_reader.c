#include "load/command_reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/socket.h"
#include "base/timer.h"
#include "source/objects.h"
#include "source/process.h"

#define LINGER_NS (50 * SF_MILLISECOND) /* that a stream's lines wait for more */
#define FIRST_PAUSE_NS (100 * SF_MILLISECOND)
#define LONGEST_PAUSE_NS (30 * SF_SECOND)

#define SUPERVISOR_BYTES (SF_MIB + 512 * SF_KIB) /* three shells, and the buffer of their input */
#define PLUGIN_BYTES SF_MIB                      /* of the process, before it has read anything */

/* Of the text so far. */
typedef struct {
    uint64_t bytes;
    XXH64_state_t hash;
} checksum;

struct sf_command_reader {
    sf_source_spec origin;
    const sf_load_spec *spec;
    bool streaming;
    int timer;
    int ready;         /* an epoll set of the timer and the source */
    sf_source *source; /* NULL between attempts */
    sf_chunk_buffer unsplit;
    bool is_charged; /* for its processes, until the tracker is cleared */

    uint64_t retries;
    uint64_t resume_at; /* the next attempt */
    uint64_t flush_at;  /* when to read again though nothing new has come, or 0 */
    uint64_t watched_at;
    uint64_t silent_ns; /* spent watching since the last output */
    checksum delivered, skipped;
};

static void reset(checksum *sum)
{
    sum->bytes = 0;
    XXH64_reset(&sum->hash, 0);
}

static void extend(checksum *sum, const char *text, size_t bytes)
{
    sum->bytes += bytes;
    XXH64_update(&sum->hash, text, bytes);
}

sf_result sf_command_reader_open(const sf_source_spec *origin, const sf_load_spec *spec,
                                 bool streaming, sf_command_reader **out, sf_error *error)
{
    sf_command_reader *self = *out = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (sf_command_reader){.origin = *origin,
                                .spec = spec,
                                .streaming = streaming,
                                .timer = sf_timer_open(),
                                .ready = epoll_create1(EPOLL_CLOEXEC),
                                .unsplit.tracker = origin->tracker};
    reset(&self->delivered);
    if (self->timer < 0 || self->ready < 0 || !sf_epoll_watch(self->ready, self->timer, EPOLLIN))
        return sf_fail_errno(error, "cannot watch a command");
    return SF_OK;
}

/* Closing is not enough while another thread's child, not yet past exec, has a copy. */
static void end_attempt(sf_command_reader *self)
{
    if (self->source)
        epoll_ctl(self->ready, EPOLL_CTL_DEL, self->source->ready, NULL);
    sf_source_close(&self->source);
}

void sf_command_reader_close(sf_command_reader *self)
{
    if (!self)
        return;
    end_attempt(self);
    sf_close(&self->ready);
    sf_close(&self->timer);
    sf_chunk_buffer_free(&self->unsplit);
    free(self);
}

/* What the users' own commands take is theirs. */
static sf_result charge_processes(sf_command_reader *self, sf_error *error)
{
    const sf_source_spec *origin = &self->origin;
    size_t commands = (origin->fd < 0 ? 1U : 0) + (origin->command ? 1U : 0);
    uint64_t bytes = commands * SUPERVISOR_BYTES;
    if (origin->version)
        bytes += SF_STORE_BYTES;
    if (origin->plugin)
        bytes += SUPERVISOR_BYTES + PLUGIN_BYTES + SF_HELPER_BYTES;
    if (!self->is_charged)
        SF_TRY(sf_tracker_add(origin->tracker, bytes, error));
    self->is_charged = true;
    return SF_OK;
}

static sf_result begin_attempt(sf_command_reader *self, sf_error *error)
{
    SF_TRY(charge_processes(self, error));
    self->unsplit.filled = self->unsplit.searched = self->silent_ns = self->flush_at = 0;
    reset(&self->skipped);
    if (self->origin.fd >= 0)
        lseek(self->origin.fd, 0, SEEK_SET);
    sf_source *source;
    SF_TRY(sf_source_open(&self->origin, &source, error));
    self->source = source;
    if (!sf_epoll_watch(self->ready, self->source->ready, EPOLLIN))
        return sf_fail_errno(error, "cannot watch a command");
    return SF_OK;
}

static bool is_skipping(const sf_command_reader *self)
{
    return self->retries && self->skipped.bytes < self->delivered.bytes;
}

/* Skips a chunk's worth at most, so that the worker is not kept. SF_OK once all is skipped, and
 * SF_END if the text is not what it was. */
static sf_result skip_delivered(sf_command_reader *self, sf_error *error)
{
    char text[64 * SF_KIB];
    for (uint64_t stop = self->skipped.bytes + SF_CHUNK_BYTES; is_skipping(self);) {
        size_t got = 0, wanted = sf_min(sizeof text, self->delivered.bytes - self->skipped.bytes);
        if (self->skipped.bytes >= stop) {
            self->flush_at = 1;
            return SF_PENDING;
        }
        self->flush_at = 0;
        SF_TRY(self->source->read(self->source, text, wanted, &got, error));
        extend(&self->skipped, text, got);
    }
    return XXH64_digest(&self->skipped.hash) == XXH64_digest(&self->delivered.hash) ? SF_OK
                                                                                    : SF_END;
}

static sf_result next_chunk(sf_command_reader *self, sf_chunk_buffer *text, sf_chunk *chunk,
                            sf_error *error)
{
    sf_framing framing = sf_parser_framing(self->spec->schema, &self->spec->format_spec);
    sf_result result = sf_chunk_of_source(self->source, framing, self->spec->chunk_bytes,
                                          &self->unsplit, text, chunk, error);
    if (result == SF_PENDING && self->streaming && self->unsplit.filled) {
        if (!self->flush_at)
            self->flush_at = sf_now_ns() + LINGER_NS;
        if (sf_now_ns() < self->flush_at)
            return SF_PENDING;
        result = sf_chunk_of_held(framing, &self->unsplit, text, chunk, error);
    }
    self->flush_at = 0;
    if (result != SF_OK || !self->streaming || !self->spec->retries)
        return result;
    if (framing.bookmark) {
        framing.bookmark(*chunk, &self->origin.bookmark);
    } else {
        extend(&self->delivered, chunk->text, chunk->bytes);
        self->skipped.bytes = self->delivered.bytes;
    }
    return SF_OK;
}

/* Sets `*differs` if no retry can help. */
static sf_result attempt(sf_command_reader *self, sf_chunk_buffer *text, sf_chunk *chunk,
                         bool *differs, sf_error *error)
{
    if (!self->source)
        SF_TRY(begin_attempt(self, error));
    uint64_t before = self->skipped.bytes + self->unsplit.filled;
    sf_result result = is_skipping(self) ? skip_delivered(self, error) : SF_OK;
    if ((*differs = result == SF_END))
        return sf_fail(error, SF_DATA,
                       "a retry's first %" PRIu64 " bytes differ from those that were already "
                       "served, so it cannot go on from there",
                       self->delivered.bytes);
    if (result == SF_OK)
        result = next_chunk(self, text, chunk, error);
    uint64_t timeout = self->spec->timeout_ns;
    if (result != SF_PENDING || self->skipped.bytes + self->unsplit.filled != before)
        self->silent_ns = 0;
    else if (timeout && self->silent_ns >= timeout)
        return sf_fail(error, SF_DATA,
                       "the command stalled: it gave no output for its timeout of %g s",
                       (double)timeout / SF_SECOND);
    return result;
}

sf_result sf_command_reader_read(sf_command_reader *self, sf_chunk_buffer *text, sf_chunk *chunk,
                                 bool *retrying, sf_error *error)
{
    if (!self->source && sf_now_ns() < self->resume_at)
        return SF_PENDING;
    bool differs = false;
    sf_result result = attempt(self, text, chunk, &differs, error);
    if (result == SF_OK || result == SF_PENDING || result == SF_LIMIT)
        return result;
    end_attempt(self);
    if (result == SF_END || differs)
        return result;
    if (self->retries == self->spec->retries) {
        if (self->retries)
            sf_error_within(error, "after %" PRIu64 " retries", self->retries);
        return result;
    }
    self->resume_at =
        sf_now_ns() + sf_min(FIRST_PAUSE_NS << sf_min(self->retries++, 16), LONGEST_PAUSE_NS);
    *retrying = true;
    return SF_PENDING;
}

sf_result sf_command_reader_watch(sf_command_reader *self, sf_workers *workers, sf_task *task,
                                  sf_error *error)
{
    uint64_t timeout = self->spec->timeout_ns;
    self->watched_at = sf_now_ns();
    uint64_t stalls_at =
        timeout ? self->watched_at + timeout - sf_min(self->silent_ns, timeout) : SF_NEVER;
    sf_timer_set(self->timer, !self->source
                                  ? self->resume_at
                                  : sf_min(stalls_at, self->flush_at ? self->flush_at : SF_NEVER));
    return sf_workers_watch(workers, self->ready, task, error);
}

void sf_command_reader_woken(sf_command_reader *self)
{
    self->silent_ns += sf_now_ns() - self->watched_at;
}

void sf_command_reader_wake(sf_command_reader *self)
{
    sf_timer_fire(self->timer);
}
