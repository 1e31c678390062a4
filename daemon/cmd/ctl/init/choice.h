/* Chooses a slot's type and keys from its values. Rows beyond the sample must load too, so in doubt
 * a slot gets the form that accepts more. */
#pragma once

#include "daemon/cmd/ctl/init/layout.h"

/* What a slot reads. */
typedef struct {
    const table *table;
    const column *column;
    layout layout;
    sf_pair_side side;
    name_hint hint;
    bool decimal_comma;
} slot_source;

typedef struct {
    json_t *keys;       /* of the slot, besides its name and "from" */
    json_t *missing;    /* the set of words that the dataset's "missing" must have */
    bool is_scalar;     /* a list of one id at most */
    bool zero_can_fill; /* the sample has no gap, or no id 0 */
    char summary[160], doubt[320];
} choice;

/* The caller drops `keys` and `missing`. */
choice choose(const slot_source *from);
