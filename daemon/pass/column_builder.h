/* Assembles the columns of a reader's batch, or of one nested in it (pack/nested.h). A kind of pass
 * offers what it gathers, and this adds joins, padding and the records' own slots. */
#pragma once

#include "daemon/config/feature/joiner.h"
#include "daemon/pass/pass.h"

typedef struct {
    joiner joiner;
    sf_slot_choice choice; /* the reader's; set its parts before anything is offered */
    pass *pass;
    const reader_params *params;
    reader_source *source;
    json_t *origins; /* by gathered slot: what describes its ids; or NULL */
} column_builder;

void column_builder_open(column_builder *self, pass *base, const reader_params *params,
                         reader_source *source, sf_columns *columns);
void column_builder_close(column_builder *self);

/* A column that has values of one of the dataset's slots, and is named PREFIX.SLOT. */
typedef struct {
    sf_slot model; /* its `field` is the array of the values */
    uint32_t slot;
} derived_column;

/* Names it. The model gives only the shape. */
sf_result derived_column_of(const column_builder *self, const char *prefix, uint32_t slot,
                            sf_slot model, derived_column *column, sf_error *error);

/* Each of these does nothing for a column that is not chosen. `origin` is a slot or SF_NO_SLOT. */
sf_result column_builder_offer(column_builder *self, const char *name, const sf_slot *model,
                               uint32_t origin, sf_error *error);

/* Whether anything that is joined on the column is chosen; and the joins, given the array of its
 * keys. */
bool column_builder_wants_joins(const column_builder *self, const derived_column *column);
sf_result column_builder_join(column_builder *self, const derived_column *column, uint32_t keys,
                              sf_error *error);

/* The joins on the records' own slots. Joins give SF_PENDING while a side dataset loads. */
sf_result column_builder_join_records(column_builder *self, sf_error *error);

/* Last. `layout` is as for sf_columns_add_slots. */
sf_result column_builder_finish(column_builder *self, const sf_block *layout, sf_error *error);

/* All of it, for a kind that gathers nothing. */
sf_result pass_add_slots(pass *base, const reader_params *params, reader_source *source,
                         const sf_block *layout, sf_error *error);
