/* Where a reader's time goes, and what holds its trainer back. */
#pragma once

#include "daemon/pass/pass.h"
#include "pack/batch_producer.h"

/* Since the reader opened. */
typedef struct {
    uint64_t trainer_ns; /* not waiting for a batch */
    uint64_t pack_ns;    /* waiting for packing */
    uint64_t source_ns;  /* waiting for the pass's records */
} reader_times;

typedef struct {
    uint64_t opened_ns;
    reader_times samples[2]; /* the older first */
} reader_clock;

reader_times reader_clock_read(const reader_clock *clock, sf_batch_producer_counts counts);
/* "trainer", "pack", or the bottleneck of the pass's load: since a call at least five seconds ago,
 * or else since the reader opened. */
const char *bottleneck_of_reader(reader_clock *clock, reader_times now, pass *source);
