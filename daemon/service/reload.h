/* A reload is all or nothing. A worker reads the config and lists its files; the datasets that
 * have changed load beside the old passes; only if all succeed does anything take effect. Readers
 * keep their passes throughout. */
#pragma once

#include <jansson.h>

#include "daemon/core/context.h"

/* False if memory ran out. */
bool reloader_open(daemon_context *daemon);
void reloader_close(daemon_context *daemon);

/* Returns the request's number. It joins a reload under way: the config is read again, and only the
 * loads that differ start anew. Follow it with daemon_update. */
uint64_t reload_ask(daemon_context *daemon);
/* SF_PENDING until a reload has answered that request, and then the last reload's outcome. */
sf_result reload_outcome(const daemon_context *daemon, uint64_t number, sf_error *error);
bool reload_is_under_way(const daemon_context *daemon);
void reload_advance(daemon_context *daemon);
/* A refusal may quote any dataset, so it is shown only `with_error`. */
json_t *reload_describe(const daemon_context *daemon, bool with_error);
