/* Reads a stream's files in *rounds*, as a loader would read them in a row. A round is a few files,
 * each with a loader of its own, which take turns to give a run of records until all have ended.
 * The runs are such that a shuffle's window has one of each file. The order is a stored format, and
 * does not depend on where blocks were cut. The sink hears of a file's end only at a round's. */
#pragma once

#include "load/loader.h"
#include "plan/order.h"
#include "stream/follower.h"

typedef struct sf_rounds sf_rounds;

typedef struct {
    sf_resources shared;
    sf_load_spec load_spec;
    const sf_files *files;
    sf_order order;        /* of those */
    sf_follower *follower; /* in place of both; or NULL */
    size_t first_file;     /* in that order, and at a round's start */
    uint32_t width;        /* the most files in a round */
    uint64_t window;
    uint64_t buffer_bytes; /* of blocks that wait for their turn */
} sf_rounds_spec;

/* All of these are as a loader's, but it begins at its first resume. The sink's statistics have
 * only totals, of files that have ended. */
sf_result sf_rounds_start(const sf_rounds_spec *spec, sf_sink *sink, sf_rounds **rounds,
                          sf_error *error);
void sf_rounds_resume(sf_rounds *rounds);
void sf_rounds_cancel(sf_rounds *rounds);
void sf_rounds_free(sf_rounds *rounds);
