/* slotfeedctl's command line: its commands, its flags and its usage. */
#pragma once

#include <stdio.h>

#include "daemon/cmd/ctl/ctl.h"

typedef struct {
    invocation call;
    const char *socket, *config;
    command *run;
    bool needs_daemon;
    bool no_load; /* a private daemon should load only what the command asks for */
    bool help, version;
} arguments;

/* SF_END after printing --help or --version. Call arguments_free whatever the result. */
sf_result arguments_parse(int argc, char **argv, arguments *parsed, sf_error *error);
void arguments_free(arguments *parsed);

void print_usage(FILE *out);
