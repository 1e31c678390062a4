#include <isa-l/igzip_lib.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "source/layers.h"

#define INPUT_BYTES (128 * SF_KIB)
#define HEADER_BYTES (8 * SF_KIB)
#define STATE_BYTES (512 * SF_KIB) /* of either decoder with its input, but for zstd's window */
#define ZSTD_LONGEST_WINDOW_LOG 31 /* as written by `zstd --long=31` */

typedef struct {
    sf_source source;
    sf_source *below;
    sf_result slot_mapping; /* what `below` last said */
    bool whole;             /* the input so far ends where an archive may end */
    bool in_member;
    uint8_t *input;
    size_t taken, filled;
    struct inflate_state *gzip;
    ZSTD_DCtx *zstd;
    sf_tracker *tracker;
    uint64_t paid, decoded;
} archive;

static sf_result pay_up_to(archive *file, uint64_t bytes, sf_error *error)
{
    if (bytes > file->paid)
        SF_TRY(sf_tracker_add(file->tracker, bytes - file->paid, error));
    file->paid = sf_max(file->paid, bytes);
    return SF_OK;
}

static size_t input_left(const archive *file)
{
    return file->filled - file->taken;
}

static sf_result refill(archive *file, sf_error *error)
{
    size_t left = input_left(file), got = 0;
    if (file->slot_mapping == SF_END || left >= HEADER_BYTES)
        return SF_OK;
    memmove(file->input, file->input + file->taken, left);
    file->slot_mapping =
        file->below->read(file->below, (char *)file->input + left, INPUT_BYTES - left, &got, error);
    file->taken = 0;
    file->filled = left + got;
    return file->slot_mapping == SF_END || file->slot_mapping == SF_PENDING ? SF_OK
                                                                            : file->slot_mapping;
}

/* Called when a decoder made no output. */
static sf_result end_if_drained(const archive *file, const char *codec, sf_error *error)
{
    if (input_left(file))
        return SF_OK;
    if (file->slot_mapping != SF_END || file->whole)
        return file->slot_mapping;
    return sf_fail(error, SF_DATA, "the %s archive is cut off", codec);
}

static sf_result read_gzip(sf_source *source, char *into, size_t room, size_t *got, sf_error *error)
{
    archive *file = SF_CONTAINER_OF(source, archive, source);
    struct inflate_state *state = file->gzip;
    SF_TRY(pay_up_to(file, STATE_BYTES, error));
    SF_TRY(refill(file, error));
    *got = 0;
    if (file->whole) {
        /* Zeros may follow a member, as tape and some uploaders leave them. */
        size_t before = file->taken;
        while (file->taken < file->filled && file->input[file->taken] == 0)
            file->taken++;
        if (file->taken > before || file->taken == file->filled)
            return end_if_drained(file, "gzip", error);
    }
    if (!file->in_member) {
        /* ISA-L 2.30 loses its place if a member's header is split between two calls. */
        if (input_left(file) < HEADER_BYTES && file->slot_mapping != SF_END)
            return file->slot_mapping;
        isal_inflate_reset(state);
    }
    state->crc_flag = ISAL_GZIP;
    state->next_in = file->input + file->taken;
    state->avail_in = (uint32_t)input_left(file);
    state->next_out = (uint8_t *)into;
    state->avail_out = (uint32_t)room;
    int status = isal_inflate(state);
    if (status != ISAL_DECOMP_OK)
        return sf_fail(error, SF_DATA, "the gzip archive is damaged: %s",
                       status == ISAL_INVALID_WRAPPER      ? "a member does not start as gzip does"
                       : status == ISAL_INCORRECT_CHECKSUM ? "its checksum is wrong"
                                                           : "its data does not decode");
    file->taken = file->filled - state->avail_in;
    file->whole = state->block_state == ISAL_BLOCK_FINISH;
    file->in_member = !file->whole;
    *got = room - state->avail_out;
    return *got ? SF_OK : end_if_drained(file, "gzip", error);
}

/* zstd reserves a frame's whole window at once, up to 2 GiB, but touches it only as it decodes. */
static sf_result read_zstd(sf_source *source, char *into, size_t room, size_t *got, sf_error *error)
{
    archive *file = SF_CONTAINER_OF(source, archive, source);
    room = sf_min(room, SF_MIB);
    uint64_t window = sf_min(file->decoded + room, ZSTD_sizeof_DCtx(file->zstd));
    SF_TRY(pay_up_to(file, STATE_BYTES + window, error));
    SF_TRY(refill(file, error));
    ZSTD_inBuffer in = {file->input, file->filled, file->taken};
    ZSTD_outBuffer out = {into, room, 0};
    size_t status = ZSTD_decompressStream(file->zstd, &out, &in);
    if (ZSTD_isError(status))
        return sf_fail(error, SF_DATA, "the zstd archive is damaged: %s",
                       ZSTD_getErrorName(status));
    if (out.pos || in.pos > file->taken)
        file->whole = status == 0;
    file->taken = in.pos;
    file->decoded += *got = out.pos;
    return *got ? SF_OK : end_if_drained(file, "zstd", error);
}

static void close_archive(sf_source *source)
{
    archive *file = SF_CONTAINER_OF(source, archive, source);
    sf_source_close(&file->below);
    ZSTD_freeDCtx(file->zstd);
    free(file->gzip);
    free(file->input);
    sf_tracker_remove(file->tracker, file->paid);
    free(file);
}

sf_result sf_stack_decompressor(sf_codec codec, sf_tracker *tracker, sf_source **source,
                                sf_error *error)
{
    archive *file = malloc(sizeof *file);
    if (!file)
        return sf_fail_memory(error);
    *file = (archive){{codec == SF_GZIP ? read_gzip : read_zstd, close_archive, (*source)->ready},
                      *source,
                      .input = malloc(INPUT_BYTES),
                      .tracker = tracker};
    *source = &file->source;
    if (codec == SF_GZIP && (file->gzip = malloc(sizeof *file->gzip)))
        isal_inflate_init(file->gzip);
    if (codec == SF_ZSTD && (file->zstd = ZSTD_createDCtx()))
        ZSTD_DCtx_setParameter(file->zstd, ZSTD_d_windowLogMax, ZSTD_LONGEST_WINDOW_LOG);
    return file->input && (file->gzip || file->zstd) ? SF_OK : sf_fail_memory(error);
}
