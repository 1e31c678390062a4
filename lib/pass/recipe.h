#pragma once

#include "schema/schema.h"

/* How a dataset's files become records. All of it is borrowed for the length of a load. */
typedef struct {
    const sf_schema *schema;
    const char *command;   /* or NULL */
    const char *directory; /* where the command runs */
    uint64_t max_bad_lines;
    unsigned max_commands; /* at once; at least 1 */
    size_t chunk_bytes;
    bool portable; /* see sf_parser_new */
} sf_recipe;
