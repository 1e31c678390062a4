/* Room in a builder for records at full width. */
#pragma once

#include "schema/schema.h"

/* A writer may go this many values past its reservation: vector stores need no tail loop. */
#define SF_RESERVATION_SLACK 32

/* The sum of a record's lengths for each kind. */
typedef struct {
    uint32_t of[SF_KINDS];
} sf_totals;

/* Where the next records go. Within a kind, values lie record after record, in field order. */
typedef struct {
    uint32_t *lengths; /* by record, then by field */
    sf_totals *totals; /* by record */
    uint64_t *ids;
    float *floats;
    char *text;
} sf_reservation;
