/* Groups of records that have equal keys. pass/grouping.h finds them. */
#pragma once

#include "base/core.h"

typedef enum {
    SF_BY_NOTHING,
    SF_BY_TEXT, /* by a 96-bit hash, which a billion keys share with odds below one in 10^11 */
    SF_BY_ID,
    SF_BY_LINE,  /* the field is each record's position in its line */
    SF_BY_INDEX, /* each record is a group */
} sf_group_key_kind;

typedef struct {
    sf_group_key_kind kind;
    uint32_t field;
} sf_group_key;

/* In CSR form. Groups are in the order of their first members, and members in file order. */
typedef struct {
    uint32_t count;
    uint32_t *starts;  /* group g is members[starts[g]] to members[starts[g + 1] - 1] */
    uint32_t *members; /* record indices */
} sf_groups;
