/* A stream of bytes: from a file, through a decompressor, through a command. Sources stack, and
 * each owns the one below it. One thread at a time uses a source, and never blocks on a process. */
#pragma once

#include "memory/tracker.h"

typedef struct sf_source sf_source;
struct sf_source {
    /* SF_OK with some bytes, maybe none; SF_PENDING until `ready` is readable; or SF_END, which
     * confirms all that came before: checksums matched and the command exited with 0. After
     * SF_LIMIT (the tracker refused memory), `read` may be called again. */
    sf_result (*read)(sf_source *source, char *into, size_t room, size_t *got, sf_error *error);
    void (*close)(sf_source *source);
    int ready;
};

typedef enum {
    SF_PLAIN,
    SF_GZIP,
    SF_ZSTD,
} sf_codec;

/* The exit status of a plug-in's process at the end of its file. It is not 0, so that a plug-in
 * which calls exit(0) early cannot lose the rest unnoticed. */
#define SF_PLUGIN_DONE 79

/* How far a plug-in's process had got. A process that is restarted with a bookmark sends nothing up
 * to there, and fails unless it has made the same records. */
typedef struct {
    uint64_t lines, records, digest;
} sf_bookmark;

#define SF_BOOKMARK_VARIABLE "SLOTFEED_BOOKMARK"

/* Where one file's text comes from. Every member is borrowed until the source is closed. */
typedef struct {
    const char *path;
    int fd;                /* the open file, or -1 if it is remote */
    const char *download;  /* a command that prints a remote file; NULL for Hadoop's */
    const char *command;   /* the pipe_command, or NULL */
    const char *directory; /* where the commands run */
    char *const *plugin;   /* the NULL-terminated command line of a last stage, or NULL */
    const char *role;      /* what errors call that stage */
    bool is_binary;        /* so its first bytes cannot show a codec */
    sf_bookmark bookmark;  /* for the plug-in */
    sf_tracker *tracker;   /* or NULL */
} sf_origin;

sf_codec sf_origin_codec(const sf_origin *origin);

/* The file or its download, decompressed, then through the command and the plug-in. Closing the
 * source kills every process that they started; so does this process's death. */
sf_result sf_source_open(const sf_origin *origin, sf_source **source, sf_error *error);

/* Closes `*source` unless it is NULL, and makes it NULL. */
void sf_source_close(sf_source **source);
