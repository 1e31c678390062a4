/* The cursor of a mixture. Its epochs follow each other without a break in the pattern, and each
 * source goes through its own epochs at its own pace. So a position says all: where each source
 * stands follows from it. A selection has no records, but *runs* of its sources' (pack/mix.h). */
#pragma once

#include "plan/mix_pattern.h"
#include "plan/plan.h"

typedef struct {
    sf_cursor *cursor; /* that can `select` */
    uint64_t records;  /* in one of its epochs */
} sf_mix_source;

/* Some positions in a row of one epoch of one source. */
typedef struct {
    size_t source;
    sf_cursor *cursor;
    sf_selection selection;
    sf_bytes buffer;
} sf_mix_run;

/* A selection's `pin`. */
typedef struct {
    SF_VEC(sf_mix_run) runs; /* by source, and then in order */
    uint32_t place;          /* of the first row, in the pattern */
} sf_mix_runs;

/* Takes over the sources' cursors, even on failure, and borrows the pattern. */
sf_result sf_mix_cursor_new(const sf_mix_pattern *pattern, const sf_mix_source *sources,
                            uint64_t epoch_records, const sf_plan *plan, sf_cursor **cursor,
                            sf_error *error);
