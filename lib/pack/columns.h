/* What a reader does to each batch: an ordered list of selectors changes the pack task's rows, and
 * then a list of column writers turns the rows into columns. Rings and clients know neither.
 *
 * Selectors and writers are immutable, and called from many threads at once. What they must keep
 * goes in the task: see sf_pack_task_add_state.
 *
 * A selector may also *gather* values that are in no record, such as a side table's, into the
 * task's numbered arrays. Those that are declared as slots are then served as the records' own
 * slots are. */
#pragma once

#include "pack/field_copy.h"
#include "pack/pack_task.h"

#define SF_MASK_SUFFIX ".mask"

struct sf_compiler;

/* A per-batch stage. It runs outside the cursor's lock, so it may be slow. */
typedef struct sf_selector sf_selector;
struct sf_selector {
    /* Chooses other rows with sf_pack_task_select; or points all of the task's `records` at records
     * of its own, in the common layout, and sets `is_rewritten`. */
    sf_result (*apply)(const sf_selector *selector, sf_pack_task *task, sf_error *error);
    /* Optional: describes its arrays to pack/compiler.h. SF_PENDING if it chooses rows, and must go
     * on doing so on the host. */
    sf_result (*compile)(const sf_selector *selector, struct sf_compiler *compiler,
                         sf_error *error);
    void (*free)(void *selector); /* may be free(3), if the selector starts an allocation */
};

/* In each operation, `columns` are the writer's own, in the task's table. */
typedef struct sf_column_writer sf_column_writer;
struct sf_column_writer {
    /* Sets the columns' shapes for this batch, and their offsets with sf_pack_task_reserve. */
    sf_result (*measure)(const sf_column_writer *writer, sf_pack_task *task, sf_column *columns,
                         sf_error *error);
    /* Writes the columns into host memory, which it must not read: a client can write there too. */
    sf_result (*fill)(const sf_column_writer *writer, sf_pack_task *task, const sf_column *columns,
                      char *data, sf_error *error);
    /* Optional: the device-side form of `fill`. Describes the columns as `copy_count` copies, one
     * for each leading field of the records, which a device's kernels carry out. */
    void (*fill_device)(const sf_column_writer *writer, const sf_pack_task *task,
                        const sf_column *columns, sf_field_copy *copies);
    /* Optional: `fill` for the columns that the copies leave out. It lists the bytes that it wrote
     * with sf_pack_task_add_host_range. */
    sf_result (*fill_rest)(const sf_column_writer *writer, sf_pack_task *task,
                           const sf_column *columns, char *data, sf_error *error);
    /* Optional: describes its columns to pack/compiler.h. */
    sf_result (*compile)(const sf_column_writer *writer, struct sf_compiler *compiler,
                         sf_error *error);
    void (*free)(void *writer); /* may be free(3), if the writer starts an allocation */
    uint32_t copy_count;
    uint32_t first_column; /* set by sf_columns_add */
};

/* All zeros is an empty one. */
typedef struct {
    SF_VEC(sf_selector *) selectors;
    SF_VEC(sf_column_writer *) writers;
    const sf_column_writer *device_writer; /* the first with fill_device; others run on the host */
    SF_VEC(sf_slot) gathered;              /* the `field` of each is the number of its array */
    uint32_t array_count;
    bool *is_stacked;        /* by field, or NULL; see pack/stack.h */
    SF_VEC(sf_column) table; /* names, types and ranks */
} sf_columns;

static inline uint32_t sf_column_value_bytes(const sf_column *column)
{
    return column->type == SF_INT64 ? 8 : column->type >= SF_BYTE ? 1 : 4;
}

/* ---- Once for a reader ---- */

/* Takes over the selector, even on failure. Selectors run in the order in which they were added. */
sf_result sf_columns_add_selector(sf_columns *columns, sf_selector *selector, sf_error *error);

/* Takes over the writer, even on failure. The columns declared next are that writer's. */
sf_result sf_columns_add(sf_columns *columns, sf_column_writer *writer, sf_error *error);

/* A column of rank 1 with no offsets or lengths, for the caller to amend before it declares the
 * next. NULL if memory ran out. */
sf_column *sf_columns_declare(sf_columns *columns, const char *name, sf_type type);

/* The number of a new array in each task. */
static inline uint32_t sf_columns_add_array(sf_columns *columns)
{
    return columns->array_count++;
}

/* Before sf_columns_add_slots: offers an array as a slot like `model`. */
sf_result sf_columns_add_gathered(sf_columns *columns, const char *name, const sf_slot *model,
                                  uint32_t array, sf_error *error);

/* NULL if there is none. It may move when another is added. */
sf_slot *sf_columns_find_gathered(const sf_columns *columns, const char *name);

/* Fails if a slot has taken the name. */
sf_result sf_columns_check_unused(const sf_columns *columns, const char *name, sf_error *error);

void sf_columns_free(sf_columns *columns);

/* ---- For each batch ---- */

/* Given a task with a new selection, applies the selectors. */
sf_result sf_columns_select(const sf_columns *columns, sf_pack_task *task, sf_error *error);

/* That, and then it lays out the columns. */
sf_result sf_columns_measure(const sf_columns *columns, sf_pack_task *task, sf_error *error);

/* Sets the task's table and size, keeping any records that it has located. The device writer's
 * columns lie last, so that a device packer can copy all others from the host in one piece. */
sf_result sf_columns_lay_out(const sf_columns *columns, sf_pack_task *task, sf_error *error);

/* Has each writer fill its columns in `data`, except `skipped`, which may be NULL. */
sf_result sf_columns_fill(const sf_columns *columns, const sf_column_writer *skipped,
                          sf_pack_task *task, char *data, sf_error *error);
