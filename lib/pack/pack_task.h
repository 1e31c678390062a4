/* One batch on its way from a selection to an entry. A job is reused, so once its arrays have
 * grown nothing is allocated. All zeros is an empty one whose memory no one pays for. */
#pragma once

#include "base/id_map.h"
#include "block/record.h"
#include "plan/cursor.h"

/* What a drawer keeps in a job, from batch to batch. */
typedef struct sf_drawn {
    void (*free)(struct sf_drawn *drawn);
} sf_drawn;

typedef struct sf_job {
    sf_payer *payer; /* for all of its arrays, and a drawer's too */
    sf_selection selection;
    sf_bytes cursor_room;
    SF_VEC(sf_column) table; /* the daemon's own copy */
    uint64_t bytes;          /* of all columns */
    char *data;              /* where they go: on the host or the device */

    SF_VEC(const char *) records; /* empty until located */
    sf_bytes converted;
    SF_VEC(sf_span) spans;
    sf_bytes scratch; /* a producer's, within one call */

    /* For a producer that must do its work to know its size: from `bound` until `fill`. */
    struct sf_job *inner;
    sf_bytes kept;
    sf_numbering distinct;

    sf_drawn *drawn; /* or NULL */
} sf_job;

void sf_job_init(sf_job *job, sf_payer *payer);

/* Fills `records` unless that is done. They all have the layout of the selection's blocks, since
 * the few that do not are converted, and SF_BLOCK_SLACK bytes after each may be read. */
sf_result sf_job_locate(sf_job *job, sf_error *error);

/* `bytes` of `scratch`, or NULL. */
void *sf_job_scratch(sf_job *job, size_t bytes);

/* Takes `bytes` more of the entry, aligned to a cache line, and returns where. */
uint64_t sf_job_take(sf_job *job, uint64_t bytes);

void sf_job_free(sf_job *job);
