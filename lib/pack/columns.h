/* A reader's columns are a list of producers. Rings and clients know none of them. */
#pragma once

#include "pack/pack_task.h"

#define SF_MAX_BATCH_BYTES (2 * SF_GIB) /* so that a batch's ids can be counted in an int32 */

/* Immutable, and called from many threads at once. `columns` are its own, in the job's table. */
typedef struct sf_column_writer sf_column_writer;
struct sf_column_writer {
    /* Sets their shapes for this selection, and their places with sf_pack_task_reserve. */
    sf_result (*measure)(const sf_column_writer *writer, sf_pack_task *task, sf_column *columns,
                         sf_error *error);
    /* Writes them into host memory, which it must not read: a client can write there too. */
    sf_result (*fill)(const sf_column_writer *writer, sf_pack_task *task, const sf_column *columns,
                      char *data, sf_error *error);
    void (*free)(sf_column_writer *writer);
    uint32_t first_column;
};

/* Where a cursor's positions are not records, this turns a job's selection into one of records.
 * It is the work that is too slow for the cursor's lock. */
typedef struct sf_selector {
    sf_result (*draw)(const struct sf_selector *selector, sf_pack_task *task, sf_error *error);
} sf_selector;

/* All zeros is an empty one. */
typedef struct {
    const sf_selector *selector; /* borrowed, or NULL */
    SF_VEC(sf_column_writer *) writers;
    SF_VEC(sf_column) table; /* names, types and ranks */
} sf_columns;

/* Takes over the producer, even when it fails. The columns declared next are that producer's. */
sf_result sf_columns_add(sf_columns *columns, sf_column_writer *writer, sf_error *error);

/* A column of rank 1 with no places, for the caller to amend before it declares the next. NULL if
 * memory ran out. */
sf_column *sf_columns_declare(sf_columns *columns, const char *name, sf_type type);

/* Fails if a slot has taken the name. */
sf_result sf_columns_check_free(const sf_columns *columns, const char *name, sf_error *error);

/* Gives the job its table and size. Later producers lie first in the entry, so that a device
 * packer, which runs the first as kernels, can copy all the rest in one piece. */
sf_result sf_columns_measure(const sf_columns *columns, sf_pack_task *task, sf_error *error);

/* Runs the producers from `first` on. */
sf_result sf_columns_fill(const sf_columns *columns, size_t first, sf_pack_task *task, char *data,
                          sf_error *error);

void sf_columns_free(sf_columns *columns);

/* The column "index": each record's place in file order. */
sf_result sf_columns_add_index(sf_columns *columns, sf_error *error);

/* For selections in groups, of a schema with a logkey: Paddle's "rank_offset" matrix, and
 * "pv_offsets", where each page view's rows start. */
sf_result sf_columns_add_page_views(sf_columns *columns, const sf_schema *schema, sf_error *error);
