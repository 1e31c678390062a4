/* What can be done to a table. Each operation is a list of phases over an sf_operation, so it runs
 * on the workers, in slices, and its result does not depend on how many there are. */
#pragma once

#include "base/id_map.h"
#include "keys/keys.h"
#include "memory/tracker.h"
#include "proto/shm_layout.h"
#include "table/known_files.h"
#include "table/snapshot.h"

#define SF_SLICE_KEYS 16384

/* Set what the operation reads of the first part; the rest starts as zeros. */
typedef struct sf_operation {
    sf_row_table **table; /* clearing and loading replace it */
    const sf_row_table_spec *spec;
    sf_pool *pool; /* for its scratch */

    /* A client may write to the tray at any time: what is read there is checked where it is used.
     * An operation that knows the size of its result itself sets `counts` and calls `make_room`. */
    char *shm;
    sf_shm_counts counts;
    sf_result (*make_room)(struct sf_operation *operation, sf_error *error);

    bool frozen;  /* adds no key, and reads zeros for one that is missing */
    float amount; /* a learning rate, or how far to shrink */
    const sf_row_table *other;
    const sf_keys *keys;
    const char *path;
    const char *own_path;       /* the table's file, or NULL */
    sf_known_files *known;      /* the table's; a load or a save adds `path` */
    const float *const *copies; /* of the working set; a key's is copy `key mod copy_count` */
    size_t copy_count;
    sf_commit commit;

    _Atomic uint64_t ignored; /* gradients of keys that min_count keeps out */
    _Atomic uint64_t newcomers;
    uint32_t step;
    bool is_own_file; /* `path` has led to that of `own_path` */
    sf_id_map distinct;
    sf_tracker tracker; /* of `distinct` */
    sf_region scratch;
    sf_snapshot snapshot;
    struct sf_row_table_file *file;
} sf_operation;

/* After the phases, however they ended. */
void sf_operation_finish(sf_operation *operation);

extern const sf_phase sf_reserve_phases[]; /* only makes room */

/* ---- On the keys in the tray. These may run side by side. ---- */

extern const sf_phase sf_read_phases[]; /* rows or, if it has numbers, positions and -1 */
extern const sf_phase sf_set_phases[];  /* the last of a repeated key's rows wins */

/* The rows of a repeated key are summed first. With numbers, those are offsets: each row goes to a
 * run of the keys. With weights, it is multiplied by each key's. */
extern const sf_phase sf_add_phases[];
extern const sf_phase sf_push_phases[]; /* a step of SGD */

/* ---- On all rows. These, and all below, need the table to themselves. ---- */

extern const sf_phase sf_catch_up_phases[];
extern const sf_phase sf_shrink_phases[];
extern const sf_phase sf_clear_phases[];
extern const sf_phase sf_list_phases[];         /* keys and rows, by position */
extern const sf_phase sf_add_table_phases[];    /* adds `other` */
extern const sf_phase sf_add_to_dense_phases[]; /* adds to row `key` of the tray's */

/* ---- On a pass's keys ---- */

extern const sf_phase sf_copy_keys_phases[]; /* keys and counts; it needs no table */
extern const sf_phase sf_admit_phases[];
extern const sf_phase sf_begin_phases[]; /* keys, counts, rows, and one more row of zeros */
extern const sf_phase sf_commit_phases[];

/* ---- On files, one at a time. A save that fails or is killed leaves the last whole, and a load
 * the table. Export and import are of Paddle's SelectedRows. ---- */

extern const sf_phase sf_load_phases[], sf_import_phases[];

/* A save is three lists, in this order. It can run beside all that changes no value, and beside
 * anything once its snapshot no longer borrows the table. */
extern const sf_phase sf_snapshot_phases[];
extern const sf_phase sf_save_phases[], sf_export_phases[]; /* either */
extern const sf_phase sf_publish_phases[];

/* ---- For the files that define those ---- */

typedef struct {
    uint64_t *keys;
    int64_t *numbers;
    float *weights, *rows;
} sf_shm_arrays;

sf_shm_arrays sf_operation_arrays(const sf_operation *operation);

/* As a phase's count. */
size_t sf_slices_of_table(void *operation);

/* As in Paddle, one linear factor for all the steps that a row has missed, and not a power. */
void sf_decay(const sf_row_table_spec *spec, float *values, float rate_times_steps);
void sf_shrink(float *values, size_t count, float amount);

static inline void sf_add_floats(float *restrict to, const float *restrict from, float factor,
                                 size_t count)
{
    for (size_t i = 0; i < count; i++)
        to[i] += factor * from[i];
}
