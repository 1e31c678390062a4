/* libslotfeed: a pass's keys, and the daemon's tables of rows. The rules of slotfeed.h hold here.
 *
 *     sf_begin_options begin = {sizeof begin, .pass = sf_reader_get_info(reader)->pass};
 *     const sf_batch *set;
 *
 *     sf_begin_pass(client, &begin, &set, &error);
 *     float *rows = sf_values(set, sf_batch_find(set, "rows"));
 *     ... train on rows[SF_KEY_ROWS] of each batch ...
 *     sf_end_pass(client, set, true, &error);
 *     sf_batch_release(set);
 *
 * Every call waits for its work. One that is interrupted may still take effect, but then wholly.
 */
#ifndef SLOTFEED_ROWS_H
#define SLOTFEED_ROWS_H

#include "slotfeed.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Pass keys ------------------------------------------------------------------------------- */

/* The distinct ids whose `key mod devices` is `device`, ascending as unsigned numbers, in the int64
 * columns "keys" and "counts". With `devices` 1 that is all. */
SF_API sf_result sf_pass_keys(sf_client *client, uint64_t pass, uint32_t devices, uint32_t device,
                              const sf_batch **keys, sf_error *error);

/* ---- Training on a working set --------------------------------------------------------------- */

typedef struct {
    size_t struct_size;
    uint64_t pass;
    const char *table; /* default: that of the pass's dataset */
    uint32_t rank, world;
    bool split;  /* each rank commits the keys whose `key mod world` it is; else rank 0 all */
    bool frozen; /* for evaluation: zeros for unknown keys, and the pass is not opened */
    const char *device; /* as a reader's */
} sf_begin_options;

/* This rank's own copy of "keys", "counts" and float32 "rows", which has a last row of zeros for
 * ids that are no key. Waits while another pass is open on the table. */
SF_API sf_result sf_begin_pass(sf_client *client, const sf_begin_options *options,
                               const sf_batch **set, sf_error *error);

/* How many of each row's last floats are an optimizer's. */
SF_API uint32_t sf_set_state_width(const sf_batch *set);

/* Whether it holds a pass open, in which this rank is a committer. */
SF_API bool sf_set_commits(const sf_batch *set);

/* With `write`, which only a committer may ask for, it returns once the table has every committer's
 * rows, and has saved them if it saves on commit. A committer that ends without leaves the table as
 * it was. On a GPU it first waits for the streams that sf_batch_use_on has named. */
SF_API sf_result sf_end_pass(sf_client *client, const sf_batch *set, bool write, sf_error *error);

/* As if this rank had died: no rank's rows are written. Does nothing once the set has ended. A set
 * that is only released keeps its pass open until the client disconnects. */
SF_API void sf_abandon_pass(sf_client *client, const sf_batch *set);

/* ---- Tables ---------------------------------------------------------------------------------- */

typedef struct {
    size_t struct_size;
    const char *table;
    const uint64_t *keys;
    size_t count;
    uint32_t width; /* of a row: the table's width or, but not for a push, that and its state's */
    bool frozen;    /* for index and get: add no key, and give -1 or zeros for an unknown one */

    /* For add and push, the sparse product that makes an embedding's gradient from its bags': row b
     * goes to keys[offsets[b]] up to keys[offsets[b + 1]], times each key's weight. */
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

/* Of a repeated key's rows, set keeps the last; add and push sum them. A push is one step of SGD.
 */
SF_API sf_result sf_table_set(sf_client *client, const sf_rows *which, const float *rows,
                              sf_error *error);
SF_API sf_result sf_table_add(sf_client *client, const sf_rows *which, const float *rows,
                              sf_error *error);
SF_API sf_result sf_table_push(sf_client *client, const sf_rows *which, const float *gradients,
                               sf_error *error);

/* Gives every row the decay of the pushes that it has missed. A rate of 0 is the table's. */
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

SF_API sf_result sf_table_add_table(sf_client *client, const char *table, const char *other,
                                    sf_error *error);

/* Adds each row to row `key` of a matrix, which a failure leaves as it was. */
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
