#include "source/zstd_ahead.h"

#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "base/file_io.h"
#include "memory/tracker.h"

#define RUN_BYTES (2 * SF_MIB) /* of text: small frames are decoded together, up to this */
#define LARGEST_RUN (64 * SF_MIB)
#define CONTEXT_BYTES (256 * SF_KIB)

enum {
    MOST_JOBS = 32,
    LONGEST_HEADER = 18, /* of a frame */
};

/* Whole frames, and a bound on their text. */
typedef struct {
    uint64_t start, stop, most_bytes;
} run;

typedef struct {
    sf_task task;
    int fd;
    run frames;
    sf_bytes input, text;
    ZSTD_DCtx *context;
    bool is_decoded;
    size_t decoded_bytes;
    sem_t ended;
} job;

struct sf_zstd_ahead {
    sf_workers *workers;
    sf_tracker tracker;
    uint64_t declined_until; /* no run that starts before this is tried */
    uint64_t page_at;
    size_t page_bytes;
    uint8_t page[4 * SF_KIB]; /* so that tiny frames cost no system call each */

    size_t first, busy, count; /* a ring, whose busy jobs have consecutive runs */
    job jobs[];
};

/* ---- Finding frames by their headers, as RFC 8878 lays them out ---- */

/* NULL if the file has fewer than `least` bytes there. Up to LONGEST_HEADER may be read. */
static const uint8_t *peek(sf_zstd_ahead *self, uint64_t at, size_t least)
{
    if (at < self->page_at || at + LONGEST_HEADER > self->page_at + self->page_bytes) {
        ssize_t got = pread(self->jobs->fd, self->page, sizeof self->page, (off_t)at);
        self->page_at = at;
        self->page_bytes = got < 0 ? 0 : (size_t)got;
    }
    return at + least <= self->page_at + self->page_bytes ? self->page + (at - self->page_at)
                                                          : NULL;
}

static uint32_t number_at(const uint8_t *bytes, size_t count)
{
    uint32_t number = 0;
    memcpy(&number, bytes, count);
    return number;
}

/* Extends the run by one frame. False at the file's end, or if the frame is too large or no frame.
 */
static bool add_frame(sf_zstd_ahead *self, run *frames)
{
    const uint8_t *header = peek(self, frames->stop, 8);
    uint32_t magic = header ? number_at(header, 4) : 0;
    uint64_t at = frames->stop, most = 0;
    if ((magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START) {
        at += 8ULL + number_at(header + 4, 4);
    } else if (magic == ZSTD_MAGICNUMBER) {
        uint64_t stated = ZSTD_getFrameContentSize(header, LONGEST_HEADER); /* or about 2^64 */
        unsigned flags = header[4], is_one_segment = flags >> 5 & 1, has_checksum = flags >> 2 & 1;
        at += 6 - is_one_segment + (1U << (flags & 3)) / 2 +
              (flags >> 6 ? 1U << (flags >> 6) : is_one_segment);
        for (uint32_t block = 0; !(block & 1); most += ZSTD_BLOCKSIZE_MAX) {
            if (most > LARGEST_RUN || !(header = peek(self, at, 3)))
                return false;
            block = number_at(header, 3);
            bool is_one_byte = (block >> 1 & 3) == 1;
            at += 3 + (is_one_byte ? 1 : block >> 3);
        }
        at += 4ULL * has_checksum;
        most = sf_min(most, stated);
    } else {
        return false;
    }
    if (at - frames->start > LARGEST_RUN)
        return false;
    *frames = (run){frames->start, at, frames->most_bytes + most};
    return true;
}

static run run_from(sf_zstd_ahead *self, uint64_t start)
{
    run frames = {start, start, 0};
    while (frames.most_bytes < RUN_BYTES && add_frame(self, &frames))
        continue;
    return frames;
}

/* ---- Jobs ---- */

static bool decode(sf_task *task)
{
    job *self = SF_CONTAINER_OF(task, job, task);
    size_t stored = self->frames.stop - self->frames.start;
    self->is_decoded = sf_read_at(self->fd, self->input.at, stored, self->frames.start);
    if (self->is_decoded) {
        self->decoded_bytes = ZSTD_decompressDCtx(self->context, self->text.at,
                                                  self->frames.most_bytes, self->input.at, stored);
        self->is_decoded = !ZSTD_isError(self->decoded_bytes);
    }
    sem_post(&self->ended);
    return false;
}

static job *nth_job(sf_zstd_ahead *self, size_t nth)
{
    return &self->jobs[(self->first + nth) % self->count];
}

static bool start_job(sf_zstd_ahead *self, run frames)
{
    job *next = nth_job(self, self->busy);
    if (!next->context && sf_tracker_add(&self->tracker, CONTEXT_BYTES, &(sf_error){0}) == SF_OK)
        next->context = ZSTD_createDCtx();
    if (!next->context || !sf_vec_reserve(&next->input, frames.stop - frames.start) ||
        !sf_vec_reserve(&next->text, frames.most_bytes + 1))
        return false;
    next->frames = frames;
    self->busy++;
    sf_workers_submit(self->workers, &next->task);
    return true;
}

/* Rather than wait, the reader does any job that no worker has begun. */
static void finish_first(sf_zstd_ahead *self)
{
    sem_t *ended = &nth_job(self, 0)->ended;
    for (size_t nth = 0; nth < self->busy; nth++) {
        if (sem_trywait(ended) == 0)
            return;
        if (sf_workers_withdraw(self->workers, &nth_job(self, nth)->task))
            decode(&nth_job(self, nth)->task);
    }
    while (sem_wait(ended) != 0)
        continue;
}

static void cancel_jobs(sf_zstd_ahead *self)
{
    for (; self->busy; self->busy--) {
        job *last = nth_job(self, self->busy - 1);
        if (!sf_workers_withdraw(self->workers, &last->task))
            while (sem_wait(&last->ended) != 0)
                continue;
    }
}

/* A run with nothing after it is not worth a job, so a file of one frame takes no memory here. */
static void start_jobs(sf_zstd_ahead *self, uint64_t start)
{
    while (self->busy < self->count) {
        run frames =
            run_from(self, self->busy ? nth_job(self, self->busy - 1)->frames.stop : start);
        bool is_alone = !self->busy && !peek(self, frames.stop, 1);
        if (frames.stop == frames.start || is_alone || !start_job(self, frames)) {
            self->declined_until = self->busy ? 0 : frames.stop;
            return;
        }
    }
}

bool sf_zstd_ahead_take(sf_zstd_ahead *self, uint64_t start, sf_decoded_frames *frames)
{
    if (start >= self->declined_until)
        start_jobs(self, start);
    if (!self->busy)
        return false;
    const job *done = nth_job(self, 0);
    finish_first(self);
    self->first++;
    self->busy--;
    *frames = (sf_decoded_frames){done->text.at, done->decoded_bytes, done->frames.stop};
    if (!done->is_decoded) {
        cancel_jobs(self);
        self->declined_until = done->frames.stop;
    }
    return done->is_decoded;
}

sf_zstd_ahead *sf_zstd_ahead_new(int fd, sf_workers *workers, sf_pool *pool)
{
    size_t count = sf_min(sf_workers_count(workers) + 1, MOST_JOBS);
    sf_zstd_ahead *self = count > 2 ? calloc(1, sizeof *self + count * sizeof(job)) : NULL;
    if (!self)
        return NULL;
    self->workers = workers;
    self->tracker = sf_tracker_of(pool, SF_BUFFERS);
    self->tracker.is_optional = true;
    self->count = count;
    for (job *each = self->jobs; each < self->jobs + count; each++) {
        *each = (job){.task = {.run = decode, .priority = SF_BACKGROUND},
                      .fd = fd,
                      .input.growth_hook = &self->tracker.growth_hook,
                      .text.growth_hook = &self->tracker.growth_hook};
        sem_init(&each->ended, 0, 0);
    }
    return self;
}

void sf_zstd_ahead_free(sf_zstd_ahead *self)
{
    if (!self)
        return;
    cancel_jobs(self);
    for (job *each = self->jobs; each < self->jobs + self->count; each++) {
        ZSTD_freeDCtx(each->context);
        free(each->input.at);
        free(each->text.at);
    }
    sf_tracker_clear(&self->tracker);
    free(self);
}
