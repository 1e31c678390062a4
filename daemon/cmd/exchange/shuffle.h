/* Drives the steps of daemon/cluster/steps.h on all hosts in lockstep: a two-phase commit. */
#pragma once

#include "daemon/cmd/exchange/comm.h"

typedef struct {
    const char *socket, *dataset;
    const char *by; /* or NULL */
    uint64_t seed;
} shuffle_params;

typedef struct {
    uint64_t pass;                           /* its id on all hosts */
    uint64_t records_before, records, bytes; /* over all hosts */
    double exchange_seconds, seconds;
} shuffle_report;

/* One global shuffle, from the agreement to the last commit. All hosts get the same result. */
sf_result shuffle(const comm *hosts, const shuffle_params *params, shuffle_report *report,
                  sf_error *error);
