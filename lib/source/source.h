/* Bytes in order: from a file, through a decompressor, through a command. Sources stack, and each
 * owns the one below it. One thread at a time uses a source, and it never waits for a process. */
#pragma once

#include "base/error.h"

typedef struct sf_source sf_source;
struct sf_source {
    /* SF_OK with some bytes, maybe none; SF_PENDING until `ready` is readable; or SF_END, which
     * vouches for all that came before: checksums matched and the command exited with 0. */
    sf_result (*read)(sf_source *source, char *into, size_t room, size_t *got, sf_error *error);
    void (*close)(sf_source *source);
    int ready;
};

typedef enum {
    SF_PLAIN,
    SF_GZIP,
    SF_ZSTD,
} sf_codec;

/* By the file's name or, with `sniff`, failing that by its first bytes. */
sf_codec sf_codec_of(const char *path, int fd, bool sniff);

/* The file's bytes, decompressed. It borrows `fd`. */
sf_result sf_source_file(int fd, sf_codec codec, sf_source **source, sf_error *error);

typedef struct {
    const char *text;      /* runs under `bash -o pipefail` */
    const char *directory; /* in here */
    const char *path;      /* as $SLOTFEED_FILE */
    int fd;                /* borrowed; on standard input, decompressed */
    sf_codec codec;
    int interrupt; /* `ready` is also readable whenever this is */
} sf_command;

/* The command's output. Closing the source kills its whole process group; so does our death. */
sf_result sf_source_command(const sf_command *command, sf_source **source, sf_error *error);
