#include <isa-l/igzip_lib.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "base/text.h"
#include "source/source.h"

#define INPUT_BYTES (128 * SF_KIB)
#define ZSTD_LONGEST_WINDOW_LOG 31 /* as written by `zstd --long=31` */

typedef struct {
    sf_source source;
    int fd;
    bool whole; /* the input so far ends where an archive may end */
    bool file_ended;
    uint8_t *input;
    size_t taken, filled;
    struct inflate_state *gzip;
    ZSTD_DCtx *zstd;
} file_source;

sf_codec sf_codec_of(const char *path, int fd, bool sniff)
{
    if (sf_ends_with(path, ".gz"))
        return SF_GZIP;
    if (sf_ends_with(path, ".zst") || sf_ends_with(path, ".zstd"))
        return SF_ZSTD;
    uint32_t magic;
    if (!sniff || pread(fd, &magic, sizeof magic, 0) != sizeof magic)
        return SF_PLAIN;
    return (magic & 0xFFFF) == 0x8B1F ? SF_GZIP : magic == ZSTD_MAGICNUMBER ? SF_ZSTD : SF_PLAIN;
}

static sf_result read_plain(sf_source *source, char *into, size_t room, size_t *got,
                            sf_error *error)
{
    ssize_t bytes = read(SF_OWNER(source, file_source, source)->fd, into, room);
    if (bytes < 0)
        return sf_fail_errno(error, "cannot read");
    *got = (size_t)bytes;
    return bytes ? SF_OK : SF_END;
}

/* ISA-L 2.30 loses its place if a member's header is split between two calls, so the input is
 * topped up well before it runs out. */
static sf_result refill(file_source *file, sf_error *error)
{
    size_t left = file->filled - file->taken, got = 0;
    if (file->file_ended || left >= INPUT_BYTES / 16)
        return SF_OK;
    memmove(file->input, file->input + file->taken, left);
    sf_result result =
        read_plain(&file->source, (char *)file->input + left, INPUT_BYTES - left, &got, error);
    file->taken = 0;
    file->filled = left + got;
    file->file_ended = result == SF_END;
    return file->file_ended ? SF_OK : result;
}

/* Called when a decoder made no output. */
static sf_result end_if_drained(const file_source *file, const char *codec, sf_error *error)
{
    if (!file->file_ended || file->taken < file->filled)
        return SF_OK;
    return file->whole ? SF_END : sf_fail(error, SF_DATA, "the %s archive is cut off", codec);
}

static sf_result read_gzip(sf_source *source, char *into, size_t room, size_t *got, sf_error *error)
{
    file_source *file = SF_OWNER(source, file_source, source);
    struct inflate_state *state = file->gzip;
    SF_TRY(refill(file, error));
    *got = 0;
    if (file->whole) {
        /* Zeros may follow a member, as tape and some uploaders leave them. */
        size_t before = file->taken;
        while (file->taken < file->filled && file->input[file->taken] == 0)
            file->taken++;
        if (file->taken > before || file->taken == file->filled)
            return end_if_drained(file, "gzip", error);
        isal_inflate_reset(state);
    }
    state->crc_flag = ISAL_GZIP;
    state->next_in = file->input + file->taken;
    state->avail_in = (uint32_t)(file->filled - file->taken);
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
    *got = room - state->avail_out;
    return *got ? SF_OK : end_if_drained(file, "gzip", error);
}

static sf_result read_zstd(sf_source *source, char *into, size_t room, size_t *got, sf_error *error)
{
    file_source *file = SF_OWNER(source, file_source, source);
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
    *got = out.pos;
    return *got ? SF_OK : end_if_drained(file, "zstd", error);
}

static void close_file(sf_source *source)
{
    file_source *file = SF_OWNER(source, file_source, source);
    ZSTD_freeDCtx(file->zstd);
    free(file->gzip);
    free(file->input);
    free(file);
}

sf_result sf_source_file(int fd, sf_codec codec, sf_source **source, sf_error *error)
{
    file_source *file = malloc(sizeof *file);
    if (!file)
        return sf_fail_memory(error);
    *file = (file_source){{read_plain, close_file, -1}, .fd = fd};
    if (codec == SF_GZIP && (file->gzip = malloc(sizeof *file->gzip))) {
        isal_inflate_init(file->gzip);
        file->source.read = read_gzip;
    }
    if (codec == SF_ZSTD && (file->zstd = ZSTD_createDCtx())) {
        ZSTD_DCtx_setParameter(file->zstd, ZSTD_d_windowLogMax, ZSTD_LONGEST_WINDOW_LOG);
        file->source.read = read_zstd;
    }
    if (codec != SF_PLAIN &&
        (!(file->gzip || file->zstd) || !(file->input = malloc(INPUT_BYTES)))) {
        close_file(&file->source);
        return sf_fail_memory(error);
    }
    *source = &file->source;
    return SF_OK;
}
