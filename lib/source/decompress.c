#include "source/decompress.h"

#include <isa-l/igzip_lib.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "source/zstd_ahead.h"

#define INPUT_BYTES (128 * SF_KIB)
#define HEADER_BYTES (8 * SF_KIB)
#define STATE_BYTES (512 * SF_KIB) /* either decoder with its input, without zstd's window */
#define ZSTD_LONGEST_WINDOW_LOG 31 /* as written by `zstd --long=31` */

typedef struct {
    sf_source source;
    sf_source *below;
    sf_result last_read; /* the result of the last read of `below` */
    bool may_end;        /* the input so far ends where an archive may end */
    bool in_member;
    uint8_t *input;
    size_t taken, filled;
    bool is_zlib; /* the same deflate as gzip, in another wrapper */
    struct inflate_state *gzip;
    ZSTD_DCtx *zstd;
    sf_tracker *tracker;
    uint64_t charged, decoded;

    sf_zstd_ahead *ahead; /* or NULL; it reads `fd`, as `below` does */
    int fd;
    uint64_t read_bytes;
    sf_decoded_frames lent; /* what is left of it */
} decompressor;

static sf_result charge_up_to(decompressor *self, uint64_t bytes, sf_error *error)
{
    if (bytes > self->charged)
        SF_TRY(sf_tracker_add(self->tracker, bytes - self->charged, error));
    self->charged = sf_max(self->charged, bytes);
    return SF_OK;
}

static size_t input_left(const decompressor *self)
{
    return self->filled - self->taken;
}

static sf_result refill(decompressor *self, sf_error *error)
{
    size_t left = input_left(self), got = 0;
    if (self->last_read == SF_END || left >= HEADER_BYTES)
        return SF_OK;
    memmove(self->input, self->input + self->taken, left);
    self->last_read =
        self->below->read(self->below, (char *)self->input + left, INPUT_BYTES - left, &got, error);
    self->taken = 0;
    self->filled = left + got;
    self->read_bytes += got;
    return self->last_read == SF_END || self->last_read == SF_PENDING ? SF_OK : self->last_read;
}

/* Called when a decoder made no output. */
static sf_result end_if_drained(const decompressor *self, const char *codec, sf_error *error)
{
    if (input_left(self))
        return SF_OK;
    if (self->last_read != SF_END || self->may_end)
        return self->last_read;
    return sf_fail(error, SF_DATA, "the %s archive is cut off", codec);
}

static const char *describe_gzip(int status)
{
    switch (status) {
    case ISAL_INVALID_WRAPPER: return "a member does not start as gzip does";
    case ISAL_INCORRECT_CHECKSUM: return "its checksum is wrong";
    default: return "its data does not decode";
    }
}

static sf_result read_gzip(sf_source *source, char *into, size_t room, size_t *got, sf_error *error)
{
    decompressor *self = SF_CONTAINER_OF(source, decompressor, source);
    struct inflate_state *state = self->gzip;
    const char *codec = self->is_zlib ? "zlib" : "gzip";
    SF_TRY(charge_up_to(self, STATE_BYTES, error));
    SF_TRY(refill(self, error));
    *got = 0;
    if (self->may_end) {
        /* Zeros may follow a member, as tape and some uploaders leave them. */
        size_t before = self->taken;
        while (self->taken < self->filled && self->input[self->taken] == 0)
            self->taken++;
        if (self->taken > before || self->taken == self->filled)
            return end_if_drained(self, codec, error);
    }
    if (!self->in_member) {
        /* ISA-L 2.30 loses its place if a member's header is split between two calls. */
        if (input_left(self) < HEADER_BYTES && self->last_read != SF_END)
            return self->last_read;
        isal_inflate_reset(state);
    }
    state->crc_flag = self->is_zlib ? ISAL_ZLIB : ISAL_GZIP;
    state->next_in = self->input + self->taken;
    state->avail_in = (uint32_t)input_left(self);
    state->next_out = (uint8_t *)into;
    state->avail_out = (uint32_t)room;
    int status = isal_inflate(state);
    if (status != ISAL_DECOMP_OK)
        return sf_fail(error, SF_DATA, "the %s archive is damaged: %s", codec,
                       describe_gzip(status));
    self->taken = self->filled - state->avail_in;
    self->may_end = state->block_state == ISAL_BLOCK_FINISH;
    self->in_member = !self->may_end;
    *got = room - state->avail_out;
    return *got ? SF_OK : end_if_drained(self, codec, error);
}

/* Between frames: takes those that other workers have decoded, and skips them in the file. SF_END
 * if there are none. */
static sf_result skip_decoded(decompressor *self, sf_error *error)
{
    sf_decoded_frames frames;
    if (!sf_zstd_ahead_take(self->ahead, self->read_bytes - input_left(self), &frames))
        return SF_END;
    if (lseek(self->fd, (off_t)frames.stop, SEEK_SET) < 0)
        return sf_fail_errno(error, "cannot read");
    self->lent = frames;
    self->read_bytes = frames.stop;
    self->taken = self->filled = 0;
    self->last_read = SF_OK;
    self->may_end = true;
    return SF_OK;
}

/* zstd reserves a frame's whole window at once, up to 2 GiB, but touches it only as it decodes. */
static sf_result read_zstd(sf_source *source, char *into, size_t room, size_t *got, sf_error *error)
{
    decompressor *self = SF_CONTAINER_OF(source, decompressor, source);
    if (self->lent.bytes) {
        *got = sf_min(room, self->lent.bytes);
        memcpy(into, self->lent.text, *got);
        self->lent.text += *got;
        self->lent.bytes -= *got;
        return SF_OK;
    }
    *got = 0;
    bool is_between = self->may_end || !self->read_bytes;
    sf_result skipped = self->ahead && is_between ? skip_decoded(self, error) : SF_END;
    if (skipped != SF_END)
        return skipped;
    room = sf_min(room, SF_MIB);
    uint64_t window = sf_min(self->decoded + room, ZSTD_sizeof_DCtx(self->zstd));
    SF_TRY(charge_up_to(self, STATE_BYTES + window, error));
    SF_TRY(refill(self, error));
    ZSTD_inBuffer in = {.src = self->input, .size = self->filled, .pos = self->taken};
    ZSTD_outBuffer out = {.dst = into, .size = room};
    size_t status = ZSTD_decompressStream(self->zstd, &out, &in);
    if (ZSTD_isError(status))
        return sf_fail(error, SF_DATA, "the zstd archive is damaged: %s",
                       ZSTD_getErrorName(status));
    if (out.pos || in.pos > self->taken)
        self->may_end = status == 0;
    self->taken = in.pos;
    self->decoded += out.pos;
    *got = out.pos;
    return *got ? SF_OK : end_if_drained(self, "zstd", error);
}

static void close_decompressor(sf_source *source)
{
    decompressor *self = SF_CONTAINER_OF(source, decompressor, source);
    sf_zstd_ahead_free(self->ahead);
    sf_source_close(&self->below);
    ZSTD_freeDCtx(self->zstd);
    free(self->gzip);
    free(self->input);
    sf_tracker_remove(self->tracker, self->charged);
    free(self);
}

sf_result sf_stack_decompressor(sf_codec codec, sf_tracker *tracker, sf_source **source,
                                sf_error *error)
{
    decompressor *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (decompressor){.source = {.read = codec == SF_ZSTD ? read_zstd : read_gzip,
                                      .close = close_decompressor,
                                      .ready = (*source)->ready},
                           .below = *source,
                           .is_zlib = codec == SF_ZLIB,
                           .input = malloc(INPUT_BYTES),
                           .tracker = tracker};
    *source = &self->source;
    if (codec != SF_ZSTD && (self->gzip = malloc(sizeof *self->gzip)))
        isal_inflate_init(self->gzip);
    if (codec == SF_ZSTD && (self->zstd = ZSTD_createDCtx()))
        ZSTD_DCtx_setParameter(self->zstd, ZSTD_d_windowLogMax, ZSTD_LONGEST_WINDOW_LOG);
    return self->input && (self->gzip || self->zstd) ? SF_OK : sf_fail_memory(error);
}

void sf_decompressor_share(sf_source *source, int fd, sf_workers *workers)
{
    decompressor *self = SF_CONTAINER_OF(source, decompressor, source);
    self->fd = fd;
    if (self->zstd)
        self->ahead = sf_zstd_ahead_new(fd, workers, self->tracker->pool);
}
