/* Opens a file as a stack of sources: the file or its download, a decompressor, and commands. */
#pragma once

#include "source/decompress.h"

/* The exit status of a plug-in's process at the end of its file. It is not 0, so that a plug-in
 * which calls exit(0) early cannot lose the rest unnoticed. */
#define SF_PLUGIN_DONE 79

/* How far a plug-in's process had got. A process that is restarted with a bookmark sends nothing up
 * to there, and fails unless it has made the same records. */
typedef struct {
    uint64_t lines, records, digest;
} sf_plugin_bookmark;

#define SF_BOOKMARK_VARIABLE "SLOTFEED_BOOKMARK"

/* Whether a file that starts with these SF_HEAD_BYTES is surely in its format, and no archive. */
#define SF_HEAD_BYTES 12
typedef bool sf_plain_test(const char *head);

/* Where one file's text comes from. Every member is borrowed until the source is closed. */
typedef struct {
    const char *path;
    int fd;                  /* the open file, or -1 if it is remote */
    const char *version;     /* of an object that a store listed; else NULL */
    const char *python;      /* which reads that object; see sf_python */
    uint64_t *downloaded;    /* gets how many of its bytes have come, unless it is NULL */
    const char *download;    /* a command that prints any other remote file; NULL for Hadoop's */
    const int *pipe;         /* if set, a remote file is what comes on this non-blocking pipe */
    const char *command;     /* the pipe_command, or NULL */
    const char *directory;   /* where the commands run */
    char *const *plugin;     /* the NULL-terminated command line of a last stage, or NULL */
    const char *role;        /* what errors call that stage */
    bool is_binary;          /* so its first bytes cannot show a codec, */
    sf_plain_test *is_plain; /* unless this is set */
    sf_plugin_bookmark bookmark; /* for the plug-in */
    sf_tracker *tracker;         /* or NULL */
    sf_workers *workers;         /* which may help to decompress, if there is a tracker; or NULL */
} sf_source_spec;

sf_codec sf_source_codec(const sf_source_spec *origin);

/* The file or its download, decompressed, then through the command and the plug-in. Closing the
 * source kills every process that they started; so does this process's death. */
sf_result sf_source_open(const sf_source_spec *origin, sf_source **source, sf_error *error);
