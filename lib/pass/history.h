/* A history: each user's events in order of time, kept once, and for each record where its earlier
 * ones lie among them. Two steps build it. The first sorts, and needs the records as they were
 * parsed; the second copies the served values, and so comes after the fit. */
#pragma once

#include "pass/event_sort.h"
#include "pass/members.h"

typedef struct {
    const char *name;
    uint32_t by;      /* a slot's place, as in sf_event_sort */
    sf_operand order; /* likewise */
    sf_conditions where;
    uint32_t last;
    bool takes_ties; /* that are earlier in the files */
    double gap;
    const uint32_t *slots; /* that are copied */
    size_t slot_count;
} sf_history_spec;

/* Places among the events that meet the conditions. The earlier ones end before `end`. */
typedef struct {
    uint32_t user_start, end;
    uint32_t own; /* plus 1; 0 if the record is not among them */
} sf_event_places;

/* One slot's values by place. Ids have 4 bytes if all fit. */
typedef struct {
    sf_region values;
    uint32_t width, value_bytes;
    bool has_ids;
} sf_history_column;

typedef struct {
    sf_pass_step sort_step, copy_step;
    const sf_history_spec *spec;
    const sf_splits *splits;
    const sf_region *record_labels; /* of a split step that comes before, or an empty region */

    /* The results. */
    sf_region places; /* by record */
    sf_region labels; /* by place, if there are splits */
    sf_history_column *columns;
    sf_member_sets users; /* the last event of each user who has at least two in the set */

    sf_pass_data *data;
    sf_step_scratch scratch;
    sf_event_sort sort;
    sf_region flags; /* by record: whether it meets the conditions, and then its sets */
} sf_history;

sf_history sf_history_of(const sf_history_spec *spec, const sf_splits *splits,
                         const sf_region *labels);
void sf_history_free(sf_history *history);
uint64_t sf_history_bytes(const sf_history *history);

static inline sf_event_places sf_history_places(const sf_history *history, uint64_t record)
{
    return ((const sf_event_places *)history->places.at)[record];
}

static inline uint32_t sf_history_length(const sf_history *history, uint64_t record)
{
    sf_event_places places = sf_history_places(history, record);
    return (uint32_t)sf_min(places.end - places.user_start, history->spec->last);
}

/* A user's sequence: the places of the last `last` + 1 events in `split`, or with SF_NO_SPLIT in
 * any, up to the record's own. Stores them backwards from `end`, unless that is NULL; returns their
 * count. */
uint32_t sf_history_sequence(const sf_history *history, uint64_t record, uint8_t split,
                             uint64_t *end);
