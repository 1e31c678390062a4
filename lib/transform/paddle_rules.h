/* What is done to a record between its file and its block, whatever the format. */
#pragma once

#include "block/record.h"
#include "transform/parse_stats.h"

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
    /* The slots as the files have them: without the computed ones, and as lists where a rule gives
     * a dense slot its width. NULL if no rule below applies. */
    const sf_schema *input_schema;
    sf_dialect dialect;
    const sf_slot *logkey, *uid; /* in `written` */
    bool split_lines; /* a line is a whole batch: each list has a value for each record */
} sf_paddle_rules;

/* Paddle compares the float with a double. */
static inline bool sf_is_negligible(float value)
{
    return value < 1e-6 && value > -1e-6;
}

/* Gives the builder, whose schema is `served`, what becomes of one record of `written`, and counts
 * that. SF_DATA means a bad line, and is not counted. */
sf_result sf_paddle_rules_apply(const sf_paddle_rules *rules, const sf_schema *output_schema,
                                const sf_span *spans, sf_builder *builder, sf_parse_stats *stats,
                                sf_error *why);

/* What the text parsers check as they go, for a record that came as numbers. */
sf_result sf_check_span(const sf_slot *slot, sf_span span, sf_error *why);
