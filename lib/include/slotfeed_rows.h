/* libslotfeed: the daemon's embedding tables, which hold a row of floats for each 64-bit key. A
 * pass's keys are its distinct ids, and a working set is one rank's copy of their rows. The rules
 * of slotfeed.h hold here.
 *
 *     uint64_t pass = sf_reader_get_info(reader)->pass;
 *     sf_begin_options begin = {.struct_size = sizeof begin, .pass = pass};
 *     const sf_batch *set;
 *
 *     sf_begin_pass(client, &begin, &set, &error);
 *     float *rows = sf_values(set, sf_batch_find(set, "rows"));
 *     ... train on rows[SF_KEY_ROWS] of each batch ...
 *     sf_end_pass(client, set, true, &error);
 *     sf_batch_release(set);
 *
 * Every call blocks until it is done. An interrupted call takes effect wholly or not at all.
 */
#ifndef SLOTFEED_ROWS_H
#define SLOTFEED_ROWS_H

#include "slotfeed.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Pass keys ------------------------------------------------------------------------------- */

/* The distinct ids whose `key mod devices` is `device`, ascending as unsigned numbers, in the int64
 * columns "keys" and "counts". With `devices` 1, all of them. */
SF_API sf_result sf_pass_keys(sf_client *client, uint64_t pass, uint32_t devices, uint32_t device,
                              const sf_batch **keys, sf_error *error);

/* ---- Training on a working set --------------------------------------------------------------- */

typedef struct {
    size_t struct_size;
    uint64_t pass;
    const char *table; /* default: that of the pass's dataset */
    uint32_t rank, world;
    bool split;         /* rank `key mod world` writes each key back; otherwise rank 0 writes all */
    bool frozen;        /* for evaluation: zeros for unknown keys, and the pass is not opened */
    const char *device; /* as in sf_reader_options */
} sf_begin_options;

/* This rank's working set: the columns "keys", "counts" and float32 "rows", which ends with a row
 * of zeros for ids that are not keys. Waits while another pass is open on the table. */
SF_API sf_result sf_begin_pass(sf_client *client, const sf_begin_options *options,
                               const sf_batch **set, sf_error *error);

/* How many floats at the end of each row are optimizer state. */
SF_API uint32_t sf_set_state_width(const sf_batch *set);

/* Whether the pass is still open and this rank is a committer: one that writes rows back. */
SF_API bool sf_set_commits(const sf_batch *set);

/* With `write`, which only a committer may set, returns once the table has every committer's rows,
 * and has saved them if it saves on commit. If a committer ends without `write`, the table stays as
 * it was. On a GPU, the call first waits for the streams given to sf_batch_use_on. */
SF_API sf_result sf_end_pass(sf_client *client, const sf_batch *set, bool write, sf_error *error);

/* Ends the pass as if this rank had died: no rank's rows are written. Does nothing once the set has
 * ended. A set that is only released keeps its pass open until the client disconnects. */
SF_API void sf_abandon_pass(sf_client *client, const sf_batch *set);

/* ---- Tables ---------------------------------------------------------------------------------- */

typedef struct {
    size_t struct_size;
    const char *table;
    const uint64_t *keys;
    size_t count;
    uint32_t width; /* of a row: the table's width or, except in a push, width + state_width */
    bool frozen;    /* for index and get: add no key, and give -1 or zeros for an unknown one */

    /* For add and push, bags of keys in CSR form, as in the backward pass of an EmbeddingBag: row b
     * is added to keys[offsets[b]] up to keys[offsets[b + 1]], times each key's weight. */
    const int64_t *offsets; /* bags + 1 of them; or NULL, for a row for each key */
    size_t bags;
    const float *weights; /* or NULL */

    float learning_rate; /* for push; default: the table's */
} sf_rows;

/* A key's position is the number of keys that were added before it. */
SF_API sf_result sf_table_index(sf_client *client, const sf_rows *which, int64_t *positions,
                                sf_error *error);
SF_API sf_result sf_table_get(sf_client *client, const sf_rows *which, float *rows,
                              sf_error *error);

/* If a key repeats, set keeps its last row; add and push sum its rows. A push is one SGD step. */
SF_API sf_result sf_table_set(sf_client *client, const sf_rows *which, const float *rows,
                              sf_error *error);
SF_API sf_result sf_table_add(sf_client *client, const sf_rows *which, const float *rows,
                              sf_error *error);
SF_API sf_result sf_table_push(sf_client *client, const sf_rows *which, const float *gradients,
                               sf_error *error);

/* Applies the lazy L1 or L2 decay that rows have missed. A rate of 0 means the table's. */
SF_API sf_result sf_table_catch_up(sf_client *client, const char *table, float learning_rate,
                                   sf_error *error);

/* Moves every value towards zero by `amount`, and no further. */
SF_API sf_result sf_table_shrink(sf_client *client, const char *table, float amount,
                                 sf_error *error);

SF_API sf_result sf_table_clear(sf_client *client, const char *table, sf_error *error);

/* Adds the pass's keys that reach the table's min_count. */
SF_API sf_result sf_table_admit_pass(sf_client *client, const char *table, uint64_t pass,
                                     sf_error *error);

/* The columns "keys" and "rows", by position. */
SF_API sf_result sf_table_list(sf_client *client, const char *table, const sf_batch **all,
                               sf_error *error);

/* Adds the values of the table `other` to `table`. */
SF_API sf_result sf_table_add_table(sf_client *client, const char *table, const char *other,
                                    sf_error *error);

/* Adds each row to row `key` of a matrix. A failure leaves the matrix as it was. */
SF_API sf_result sf_table_add_to_dense(sf_client *client, const char *table, float *matrix,
                                       size_t height, uint32_t width, sf_error *error);

/* `path` is NULL for the table's `file`. `format` is NULL for slotfeed's own, or "paddle" for a
 * SelectedRows stream. A load replaces all rows. A save fails with SF_DENIED rather than replace a
 * `file` that the table has neither loaded nor written, or any other such file with no rows. */
SF_API sf_result sf_table_save(sf_client *client, const char *table, const char *path,
                               const char *format, sf_error *error);
SF_API sf_result sf_table_load(sf_client *client, const char *table, const char *path,
                               const char *format, sf_error *error);

#ifdef __cplusplus
}
#endif
#endif
