/* The command line of a plug-in's process. That is this very program, by way of /proc, so that an
 * upgrade on disk cannot mix two versions. Each SLOT is "kind used non_finite width name".
 *
 *     slotfeedd --plugin LIBRARY OPTIONS SLOT... */
#pragma once

#include "schema/schema.h"

#define PLUGIN_FLAG "--plugin"

/* Leaves a NULL after the last word. False if memory ran out. */
bool plugin_command(const char *directory, const char *library, const char *options,
                    const sf_schema *schema, sf_strings *words);

const char *plugin_library(const sf_strings *words);

/* Hashes the library's file name and its options. A stored format: it is in streams' checkpoints.
 */
uint64_t plugin_digest_of(const sf_strings *words);

/* Rebuilds the schema from the SLOT words. */
sf_result plugin_schema(char *const *words, sf_schema *schema, sf_error *error);
