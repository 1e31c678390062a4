/* A user's command in a session that cannot outlive us. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

#define SF_NO_INPUT (-1)
#define SF_PIPED_INPUT (-2)

/* A socket of a command that `asks_for_memory`. Before it grows past SF_HELPER_BYTES it sends a
 * uint64 of how many bytes more it needs, and waits for one byte in answer. */
#define SF_MEMORY_FD 6
#define SF_HELPER_BYTES (2 * SF_MIB)

typedef struct {
    const char *text;       /* runs under `bash -o pipefail` */
    const char *directory;  /* in here */
    const char *path;       /* as $SLOTFEED_FILE */
    int input;              /* a borrowed descriptor, or one of the above */
    char *const *arguments; /* "$@": NULL-ended, or NULL */
    bool asks_for_memory;
} sf_command;

/* Our ends are non-blocking. */
typedef struct {
    pid_t group;
    int input; /* -1 unless it is piped */
    int output, errors;
    int exited;   /* reaches its end when the command has */
    int lifeline; /* the session is killed when this closes */
    int memory;   /* the other end of SF_MEMORY_FD, or -1 */
} sf_process;

/* Ending one that failed to start is harmless. */
sf_result sf_process_start(sf_process *process, const sf_command *command, sf_error *error);

/* As the shell reports it: 128 + n after signal n. Only once `exited` is at its end. */
int sf_process_status(const sf_process *process);

/* Kills what is left of it, and reaps it. */
void sf_process_end(sf_process *process);
