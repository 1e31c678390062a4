/* slotfeedctl's commands and flags. The parser and --help come from these tables, and the man page
 * and bash's completion from --help. */
#pragma once

#include <stdio.h>

#include "daemon/cmd/ctl/ctl.h"
#include "proto/reader_options.h"

/* A command line, once it is read. */
typedef struct {
    invocation call;
    const char *socket, *config;
    command *run;
    bool needs_daemon;
    bool no_load; /* a private daemon should load only what the command asks for */
    bool help, version;
} arguments;

typedef struct {
    const char *name;
    command *run;
    int min_operands, max_operands;
    const char *syntax;   /* of the operands */
    const char *operands; /* what they are, for a message */
    bool no_load;
    bool takes_reader_flags;  /* all of them */
    const char *const *flags; /* any others, besides --socket and --config */
    const char *formats[3];
    const char *about;
} command_entry;

/* Ends with a NULL name. */
extern const command_entry commands[];

/* The flags that are not a reader's options. Their offsets are within `arguments`. */
#define OWN_FLAG_COUNT 17
extern const sf_option own_flags[OWN_FLAG_COUNT];

void print_synopsis(FILE *out);
void print_usage(FILE *out);
