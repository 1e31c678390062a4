/* Runs the Python program lib/python/slotfeed/_decoder, through which Arrow's libraries read files.
 * Its text is linked into this program, so that any Python with pyarrow will do, and two versions
 * cannot mix. */
#pragma once

#include "source/command.h"

typedef struct {
    const char *python;     /* NULL for $SLOTFEED_PYTHON, or else python3 */
    const char *directory;  /* where it runs; borrowed until the source is closed */
    const char *role;       /* what errors call it; likewise */
    char *const *arguments; /* a command of _decoder/main.py and its words, then NULL */
} sf_python;

/* As sf_stack_command, on a `*source` that is NULL. The process's standard input is a
 * SOCK_SEQPACKET socket. If `channel` is not NULL it gets our end of that, to close, or -1. */
sf_result sf_stack_python(sf_python run, int *channel, sf_source **source, sf_error *error);

/* Appends all that a run prints to `output`. It blocks, as a listing of a slow disk does, but fails
 * after `timeout_ns` of silence unless that is 0. */
sf_result sf_python_output(sf_python run, uint64_t timeout_ns, sf_bytes *output, sf_error *error);
