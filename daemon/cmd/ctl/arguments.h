/* Reads slotfeedctl's command line, by the tables of commands.h. */
#pragma once

#include "daemon/cmd/ctl/commands.h"

/* SF_END after printing --help or --version. Call arguments_free whatever the result. */
sf_result arguments_parse(int argc, char **argv, arguments *parsed, sf_error *error);
void arguments_free(arguments *parsed);
