/* Saving and loading a table, one file at a time. A save that fails or is killed leaves the old
 * file whole. A load fills a new table, which replaces the old only on success. */
#pragma once

#include "runtime/phases.h"
#include "table/known_files.h"
#include "table/snapshot.h"

/* The context of the phases below. Fields that the caller does not name start as zeros. */
typedef struct {
    sf_row_table **table; /* a load replaces the table */
    const sf_row_table_spec *spec;
    sf_pool *pool; /* pays for the scratch */
    const char *path;
    const char *own_path;  /* the table's configured file, or NULL */
    sf_known_files *known; /* the table's; a load or a save adds `path` */

    bool is_own_file;     /* a result: `path` led to the same file as `own_path` */
    sf_snapshot snapshot; /* what a save writes */

    struct sf_row_file *file;
    struct {
        sf_row_table *table;
        uint64_t rows; /* in the file */
        sf_bytes row;
        sf_region keys;
    } load;
} sf_file_op;

/* These need exclusive use of the table. Import and export are of Paddle's SelectedRows. */
extern const sf_phase sf_load_phases[], sf_import_phases[];

/* A save is three lists, in this order. It may run beside any operation that changes no value, and
 * beside all once its snapshot does not borrow the table. */
extern const sf_phase sf_snapshot_phases[];
extern const sf_phase sf_save_phases[], sf_export_phases[]; /* either */
extern const sf_phase sf_publish_phases[];

/* Closes the file and frees the scratch, however the phases ended. */
void sf_file_op_finish(sf_file_op *op);

/* ---- For the formats: file_native.c and file_paddle.c ---- */

/* Whether `path` leads to the table's own file, however it is spelt. */
bool sf_file_op_is_own(const sf_file_op *op);

sf_result sf_file_op_begin_save(sf_file_op *op, sf_error *error);
sf_result sf_file_op_begin_load(sf_file_op *op, sf_error *error);

/* As a phase's count. */
size_t sf_slices_to_save(void *op);
size_t sf_slices_to_load(void *op);

/* As the last phase of a format's list. */
sf_result sf_file_op_end_save(void *op, size_t lane, size_t item, sf_error *error);
sf_result sf_file_op_end_load(void *op, size_t lane, size_t item, sf_error *error);
