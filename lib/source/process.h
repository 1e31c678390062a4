/* A user's command in a session that cannot outlive us. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

#define SF_NO_INPUT (-1)
#define SF_PIPED_INPUT (-2)

typedef struct {
    const char *text;       /* runs under `bash -o pipefail` */
    const char *directory;  /* in here */
    const char *path;       /* as $SLOTFEED_FILE */
    int input;              /* a borrowed descriptor, or one of the above */
    char *const *arguments; /* "$@": NULL-ended, or NULL */
} sf_command;

/* Our ends are non-blocking. */
typedef struct {
    pid_t group;
    int input; /* -1 unless it is piped */
    int output, errors;
    int exited;   /* reaches its end when the command has */
    int lifeline; /* the session is killed when this closes */
} sf_process;

/* Ending one that failed to start is harmless. */
sf_result sf_process_start(sf_process *process, const sf_command *command, sf_error *error);

/* As the shell reports it: 128 + n after signal n. Only once `exited` is at its end. */
int sf_process_status(const sf_process *process);

/* Kills what is left of it, and reaps it. */
void sf_process_end(sf_process *process);
