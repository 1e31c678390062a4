/* Runs a user's command under a supervisor, in a session of its own; see supervisor.h. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "source/supervisor.h"

#define SF_NO_INPUT (-1)
#define SF_PIPED_INPUT (-2)

#define SF_HELPER_BYTES (2 * SF_MIB) /* see SF_MEMORY_FD */

typedef struct {
    const char *text;       /* runs under `bash -o pipefail` */
    const char *directory;  /* its working directory */
    const char *path;       /* as $SLOTFEED_FILE */
    int input;              /* a borrowed descriptor, SF_NO_INPUT or SF_PIPED_INPUT */
    char *const *arguments; /* "$@": NULL-terminated, or NULL */
    bool asks_for_memory;
} sf_command;

/* Our ends of the pipes are non-blocking. */
typedef struct {
    pid_t supervisor; /* also the id of the command's session and process group */
    int input;        /* -1 unless it is piped */
    int output, errors;
    int control; /* the other end of SF_SUPERVISOR_FD: readable once the command has exited */
    int memory;  /* the other end of SF_MEMORY_FD, or -1 */
    const char *directory;
} sf_process;

/* Borrows the command's `directory`. After a failure, sf_process_end is harmless. */
sf_result sf_process_start(sf_process *process, const sf_command *command, sf_error *error);

/* SF_PENDING while the command runs. Then, once, its status as a shell reports it (128 + n after
 * signal n), or a failure if bash could not start. */
sf_result sf_process_poll(sf_process *process, int *status, sf_error *error);

/* Kills the command and all its descendants, waits for them, and closes the descriptors. */
void sf_process_end(sf_process *process);
