/* Turns a dataset's joins into columns: names them, and follows the side datasets' own joins.
 * Readers and serving share it, and differ only in where the side tables are. */
#pragma once

#include "daemon/config/config.h"
#include "pack/join.h"
#include "pack/slots.h"

/* A dataset that joins or is joined. */
typedef struct {
    const dataset_config *dataset;
    sf_join_counts *counts;       /* by its own joins */
    const sf_arrays *table;       /* by field; NULL unless it is a side table */
    const sf_side_index *indexes; /* by its side keys */
    void *owner;
    const char *matches; /* while its columns are offered: the name of the column of matches */
} join_table;

typedef struct joiner {
    sf_columns *columns;
    const sf_slot_choice *choice;
    const sf_schema *schema; /* of the records that are served */

    sf_result (*find)(struct joiner *self, const char *dataset, join_table *side, sf_error *error);
    /* Optional: hears of each column. `slot` is NULL for lengths and matches. False if memory ran
     * out. */
    bool (*offered)(struct joiner *self, const char *name, const join_table *side,
                    const sf_slot *slot);
} joiner;

/* Offers the chosen columns of the nth join of `from`. Their names start with that of `on`, whose
 * `field` is the array of the keys. */
sf_result joiner_add(joiner *self, const join_table *from, size_t nth, const sf_slot *on,
                     sf_error *error);

/* The same for each join on `slot`, for a column `on` that has such values. */
sf_result joiner_add_on(joiner *self, const join_table *from, uint32_t slot, const sf_slot *on,
                        sf_error *error);

/* The same for every join, with the keys that the records have. */
sf_result joiner_add_all(joiner *self, const join_table *from, sf_error *error);

/* Which of the side's keys a join goes by. Fails if a reload has left it without that one. */
sf_result joiner_find_key(const dataset_config *from, size_t nth, const dataset_config *side,
                          size_t *key, sf_error *error);
