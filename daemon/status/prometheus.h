/* Metrics, made from the status by a table. */
#pragma once

#include <jansson.h>

/* The daemon's status in Prometheus's text format, for the caller to free; NULL if memory ran out.
 */
char *prometheus_text(const json_t *status);
