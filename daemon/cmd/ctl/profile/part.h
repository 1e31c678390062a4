/* A part is what is profiled as one: a split, or a whole dataset. */
#pragma once

#include "daemon/cmd/ctl/profile/column.h"

typedef struct {
    const char *name; /* of its column of matches, "ON.@DATASET" */
    uint64_t lookups, misses;
} join_profile;

/* The caller sets the first three, and zeroes the rest. */
typedef struct {
    json_t *name;
    json_t *pass;  /* its summary, which reading replaces */
    json_t *split; /* a name, or NULL */

    json_t *slots;
    uint64_t records;
    uint64_t sample_of; /* the records before down-sampling; 0 if all were read */
    SF_VEC(column_profile) columns;
    SF_VEC(join_profile) joins;
} part;

sf_result part_read(part *self, const invocation *call, fit_set *fits, sf_pool *pool,
                    sf_error *error);
void part_free(part *self);

/* NULL if there is none. It is quickest if the column is the nth. */
column_profile *part_find(const part *self, const char *name, size_t nth);

/* NULL unless the column is joined. */
const join_profile *part_join_of(const part *self, const column_profile *column);
