#pragma once

/* The main of a plug-in's process: the file on standard input, parcels on standard output. `words`
 * are those after the flag; see command.h. */
int plugin_host_main(char **words);
