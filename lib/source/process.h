/* A user's command in a process group that cannot outlive us. */
#pragma once

#include <sys/types.h>

#include "source/source.h"

/* Our ends are non-blocking. */
typedef struct {
    pid_t group;
    int input; /* -1 if the command reads the file itself */
    int output, errors;
    int exited;   /* reaches its end when the command has */
    int lifeline; /* the group is killed when this closes */
} sf_process;

/* On failure there is nothing to end. */
sf_result sf_process_start(sf_process *process, const sf_command *command, sf_error *error);

/* As the shell reports it: 128 + n after signal n. Only once `exited` is at its end. */
int sf_process_status(const sf_process *process);

/* Kills what is left of the group, and reaps it. */
void sf_process_end(sf_process *process);
