/* Stages: what is done to records between their format and their block, whatever the format.
 *
 * A dataset has an ordered list of stages. The record writer calls each with a few dozen records at
 * a time, and gives its output to the next. For each record, a stage may pass it on, write any
 * number of new ones, reject it as a bad line, or do nothing, which drops it:
 *
 *     while (sf_stage_next(io))
 *         if (is_wanted(io->record) && !sf_stage_keep(io))
 *             return false;
 *     return true;
 *
 * A stage's output must depend only on its settings and the record, since chunks are cut anywhere,
 * parsed in any order, and cached. See daemon/config/stage/stage.h for how a config adds one. */
#pragma once

#include "block/record.h"
#include "transform/parse_stats.h"

/* Records between two stages, laid out as in an sf_reservation. All zeros is an empty buffer. */
typedef struct {
    SF_VEC(uint64_t) lines; /* that each record came from */
    SF_VEC(uint32_t) lengths;
    sf_bytes values[SF_KINDS];
    sf_totals totals; /* of the record that is being written */
} sf_stage_buffer;

/* One call's input and output. A stage reads `record` and may add to `stats`. */
typedef struct {
    sf_span *record; /* the current record, by field */
    sf_parse_stats *stats;

    const sf_schema *input_schema, *output_schema;
    sf_reservation input;  /* the records that are left; all zeros if the only one is in `record` */
    const uint64_t *lines; /* that they came from */
    size_t left;
    uint64_t line;           /* of the current record */
    bool is_pending;         /* the current record has not been passed on or counted */
    sf_stage_buffer *buffer; /* for the output, or NULL in the last stage, */
    sf_builder *builder;     /* which writes here */
} sf_stage_io;

/* The first member of a stage's settings, which all workers share and none changes. */
typedef struct sf_stage {
    /* False if memory ran out. */
    bool (*run)(const struct sf_stage *stage, sf_stage_io *io);

    /* NULL for the dataset's schema. The format, or the stage before, writes records of it. */
    const sf_schema *input_schema;
} sf_stage;

/* Moves to the next record, after counting the last as `filtered` if the stage did nothing with it.
 * False at the end. */
bool sf_stage_next(sf_stage_io *io);

/* Drops the record, and adds it to another of the stats' counters than `filtered`. */
void sf_stage_drop(sf_stage_io *io, uint64_t *counter);

/* These give false if memory ran out. */
bool sf_stage_keep(sf_stage_io *io); /* passes the record on as it is */
bool sf_stage_reject(sf_stage_io *io, const char *reason);

/* Room for one new record with at most `values` of each kind. Fill it in, and then commit it. */
bool sf_stage_reserve(sf_stage_io *io, size_t values, sf_reservation *reserved);
void sf_stage_commit(sf_stage_io *io);

/* For the record writer. */
void sf_stage_buffer_init(sf_stage_buffer *buffer, sf_growth_hook *growth_hook);
void sf_stage_buffer_free(sf_stage_buffer *buffer);

/* Makes the buffer's records the input of `io`, and empties it. They last until it is written to.
 */
void sf_stage_buffer_drain(sf_stage_buffer *buffer, sf_stage_io *io);
