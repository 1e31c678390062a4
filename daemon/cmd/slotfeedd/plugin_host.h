/* A plug-in's process: it takes one file on standard input, and writes frames (see
 * format/plugin/plugin.h) to standard output. */
#pragma once

/* `words` are those after the flag; see daemon/config/plugin_command.h. */
int plugin_host_main(char **words);
