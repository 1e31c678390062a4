/* Paddle's rules for records, fused into one stage: dialects, the logkey's computed slots, the uid
 * slot's check, `expand`, inferred dimensions, and lines that hold a whole batch. */
#pragma once

#include "transform/stage.h"

typedef enum {
    SF_AS_WRITTEN,
    SF_PADDLE_QUEUE,
    SF_PADDLE_MEMORY,
    SF_PADDLE_SLOTRECORD,
} sf_dialect;

/* The computed slots, which come last among the ids. */
#define SF_SEARCH_ID "search_id"
#define SF_CMATCH "cmatch" /* then "rank" */
#define SF_LINE_INDEX "line_index"

/* All zeros leaves records as they are. */
typedef struct {
    sf_dialect dialect;
    const sf_slot *logkey, *uid; /* in the input schema; or NULL */
    bool split_lines; /* a line is a whole batch: each list has a value for each record */
} sf_paddle_rules;

/* Paddle compares the float with a double. */
static inline bool sf_is_negligible(float value)
{
    return value < 1e-6 && value > -1e-6;
}

/* Its input schema has the slots as the files have them: without the computed ones, and as lists
 * where a rule gives a dense slot its width. */
typedef struct {
    sf_stage stage;
    sf_paddle_rules rules;
} sf_paddle_stage;

sf_paddle_stage sf_paddle_stage_of(sf_paddle_rules rules, const sf_schema *input_schema);
