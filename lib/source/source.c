#include "source/source.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "base/text.h"
#include "source/command.h"
#include "source/objects.h"

#define HADOOP "\"${HADOOP_HOME:+$HADOOP_HOME/bin/}hadoop\" fs -cat \"$SLOTFEED_FILE\""

/* Turns SF_PLUGIN_DONE into success, and a plain 0 into a failure. */
#define RUN_PLUGIN                                                                                 \
    "\"$@\"; status=$?; ((status == 79)) && exit; "                                                \
    "((status)) || echo 'it ended before the file did' >&2; exit $((status ? status : 1))"
_Static_assert(SF_PLUGIN_DONE == 79, "the script has it too");

typedef struct {
    sf_source source;
    int fd;
} file_source;

static sf_result read_file(sf_source *source, char *into, size_t room, size_t *got, sf_error *error)
{
    ssize_t bytes = read(SF_CONTAINER_OF(source, file_source, source)->fd, into, room);
    if (bytes < 0)
        return errno == EAGAIN && source->ready >= 0 ? SF_PENDING
                                                     : sf_fail_errno(error, "cannot read");
    *got = (size_t)bytes;
    return bytes ? SF_OK : SF_END;
}

static void close_file(sf_source *source)
{
    free(SF_CONTAINER_OF(source, file_source, source));
}

static sf_result stack_file(int fd, sf_source **source, sf_error *error)
{
    file_source *file = malloc(sizeof *file);
    if (!file)
        return sf_fail_memory(error);
    *file =
        (file_source){.source = {.read = read_file, .close = close_file, .ready = -1}, .fd = fd};
    *source = &file->source;
    return SF_OK;
}

/* By the suffix, or else the magic number. A command may expect the archive itself, so with a
 * command only the suffix counts, as in Paddle. */
sf_codec sf_source_codec(const sf_source_spec *origin)
{
    if (sf_ends_with(origin->path, ".gz"))
        return SF_GZIP;
    if (sf_ends_with(origin->path, ".zst") || sf_ends_with(origin->path, ".zstd"))
        return SF_ZSTD;
    char head[SF_HEAD_BYTES] = {0};
    uint32_t magic;
    if (origin->command || (origin->is_binary && !origin->is_plain) || origin->fd < 0 ||
        pread(origin->fd, head, sizeof head, 0) < (ssize_t)sizeof magic ||
        (origin->is_plain && origin->is_plain(head)))
        return SF_PLAIN;
    memcpy(&magic, head, sizeof magic);
    bool is_skippable = (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
    if (magic == ZSTD_MAGICNUMBER || is_skippable) /* pzstd starts with a skippable frame */
        return SF_ZSTD;
    if ((magic & 0xFFFF) == 0x8B1F)
        return SF_GZIP;
    /* zlib's header (RFC 1950) is two bytes that text could start with. */
    bool is_zlib = (magic & 0x8F) == 8 && __builtin_bswap16((uint16_t)magic) % 31 == 0;
    return is_zlib && origin->is_plain ? SF_ZLIB : SF_PLAIN;
}

static sf_result stack_plugin(const sf_source_spec *origin, sf_source **source, sf_error *error)
{
    char text[sizeof RUN_PLUGIN + 128];
    sf_plugin_bookmark from = origin->bookmark;
    snprintf(text, sizeof text, SF_BOOKMARK_VARIABLE "=%" PRIu64 ",%" PRIu64 ",%" PRIu64 " %s",
             from.lines, from.records, from.digest, RUN_PLUGIN);
    sf_command command = {.text = text,
                          .directory = origin->directory,
                          .path = origin->path,
                          .input = origin->fd,
                          .arguments = origin->plugin,
                          .asks_for_memory = true};
    return sf_stack_command(origin->role, command, origin->tracker, source, error);
}

/* A command that needs no decompressor reads the file directly, as its standard input. */
static sf_result stack_all(const sf_source_spec *origin, sf_source **source, sf_error *error)
{
    if (origin->pipe) {
        SF_TRY(stack_file(*origin->pipe, source, error));
        (*source)->ready = *origin->pipe;
        return SF_OK;
    }
    sf_codec codec = sf_source_codec(origin);
    sf_command download = {.text = origin->download ? origin->download : HADOOP,
                           .directory = origin->directory,
                           .path = origin->path,
                           .input = SF_NO_INPUT};
    sf_command command = {.text = origin->command,
                          .directory = origin->directory,
                          .path = origin->path,
                          .input = origin->fd};
    sf_store_options store = {.python = origin->python, .directory = origin->directory};
    if (origin->version)
        SF_TRY(sf_stack_object(&store, origin->path, origin->version, origin->downloaded, source,
                               error));
    else if (origin->fd < 0)
        SF_TRY(sf_stack_command("download_command", download, NULL, source, error));
    else if (codec != SF_PLAIN || !(origin->command || origin->plugin))
        SF_TRY(stack_file(origin->fd, source, error));
    if (codec != SF_PLAIN)
        SF_TRY(sf_stack_decompressor(codec, origin->tracker, source, error));
    if (codec != SF_PLAIN && origin->fd >= 0 && origin->workers)
        sf_decompressor_share(*source, origin->fd, origin->workers);
    if (origin->command)
        SF_TRY(sf_stack_command("pipe_command", command, NULL, source, error));
    return origin->plugin ? stack_plugin(origin, source, error) : SF_OK;
}

sf_result sf_source_open(const sf_source_spec *origin, sf_source **source, sf_error *error)
{
    *source = NULL;
    sf_result result = stack_all(origin, source, error);
    if (result != SF_OK)
        sf_source_close(source);
    return result;
}
