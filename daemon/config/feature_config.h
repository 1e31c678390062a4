/* What a dataset's config says of conditions, splits, fitted transforms, joins and histories. The
 * files in config/feature and config/stage fill it in. Its names point into the dataset's
 * definition. */
#pragma once

#include <jansson.h>

#include "feature/fit.h"
#include "pass/history.h"
#include "pass/side_step.h"
#include "pass/split_step.h"

#define MAX_JOINS 32
#define MAX_HISTORIES 16
#define MAX_UNITS                                                                                  \
    (MAX_HISTORIES + 1) /* rows other than records: each history's users, and groups */

/* What a hidden slot holds of the slot that it is made from. */
typedef enum {
    AS_TOKEN,   /* its cells' keys */
    AS_NUMBER,  /* its cells as parsed: integers, or doubles' bits */
    BEFORE_FIT, /* its values, after all transforms but a fitted one */
} hidden_view;

typedef struct {
    uint32_t slot, origin; /* places in the schemas; SF_NO_SLOT if it reads `column` as tokens */
    hidden_view view;
    const char *column;
} hidden_slot;

typedef struct {
    uint32_t on, value; /* as in sf_side_key */
    const char *dataset, *key;
} join_config;

typedef struct {
    sf_history_spec spec; /* its slots are those of "of", and then their joins' keys */
    size_t served;        /* the count of the former */
    uint32_t by;          /* as named; the spec's may be a hidden copy */
    uint64_t digest;      /* a stored format, since fingerprints have it */
} history_config;

typedef struct {
    bool is_on;
    uint32_t by, key;  /* the second is what the step reads: in a share, a copy */
    const char **once; /* slots and histories */
    size_t once_count;
    uint64_t digest; /* as a history's */
} group_config;

/* All zeros has none of them. */
typedef struct {
    SF_VEC(void *) allocations;
    SF_VEC(uint32_t) elements; /* by slot: its number in "slots" */
    SF_VEC(hidden_slot) hidden;
    bool *kept; /* by field: it is needed after the fit has been applied */

    sf_conditions where;
    sf_splits splits;
    sf_downsampling downsampling;
    uint64_t splits_digest; /* of both; a stored format, since fingerprints have it */

    sf_fitted_slots fitted;
    uint8_t fit_split;
    char *fit_file;                         /* absolute, or NULL */
    uint64_t fit_digest;                    /* of all keys that have a say in the fit */
    const struct dataset_config *fit_owner; /* the dataset that fits a missing file */

    SF_VEC(join_config) joins;
    SF_VEC(sf_side_key) side_keys; /* that other datasets join this one by */
    sf_arrays miss;                /* if there are any: the row that a miss gets */

    SF_VEC(history_config) histories;
    group_config groups;
} feature_config;
