/* The public calls on a table. */
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "client/shm_call.h"
#include "slotfeed_rows.h"

static void copy(void *to, const void *from, size_t count, size_t item_bytes)
{
    if (count && from)
        memcpy(to, from, count * item_bytes);
}

static sf_result call_without_arrays(sf_shm_call call, sf_error *error)
{
    sf_result result = sf_shm_work(&call, error);
    return sf_shm_finish(&call, result);
}

/* ---- With arrays ---- */

typedef struct {
    const float *rows_in;
    float *rows_out;
    int64_t *numbers_out;
} call_arrays;

/* Copies the arrays into the shared buffer, makes the call, and copies the results out. */
static sf_result call_with_arrays(sf_shm_call *call, const sf_rows *which, call_arrays arrays,
                                  sf_error *error)
{
    const sf_shm_counts counts = call->counts;
    char *shm;
    SF_TRY(sf_shm_reserve(call, &shm, error));
    sf_shm_layout at = sf_shm_lay_out(counts);
    copy(shm, which->keys, counts.keys, sizeof(uint64_t));
    copy(shm + at.numbers, which->offsets, counts.numbers, sizeof(int64_t));
    copy(shm + at.weights, which->weights, counts.weights, sizeof(float));
    copy(shm + at.rows, arrays.rows_in, counts.rows * counts.width, sizeof(float));
    SF_TRY(sf_shm_work(call, error));
    if (arrays.numbers_out)
        copy(arrays.numbers_out, shm + at.numbers, counts.numbers, sizeof(int64_t));
    if (arrays.rows_out)
        copy(arrays.rows_out, shm + at.rows, counts.rows * counts.width, sizeof(float));
    return SF_OK;
}

static sf_result on_keys(sf_shm_call call, const sf_rows *given, call_arrays arrays,
                         sf_error *error)
{
    sf_rows which = {0};
    SF_COPY_OPTIONS(&which, given);
    bool sums = call.work.kind == SFP__WORK__KIND__ADD || call.work.kind == SFP__WORK__KIND__PUSH;
    if (!sums && (which.offsets || which.weights))
        return sf_fail(error, SF_INVALID, "only add and push take offsets and weights");
    call.work.table = (char *)which.table;
    call.work.frozen = which.frozen;
    call.work.amount = which.learning_rate;
    if (arrays.numbers_out)
        call.counts = (sf_shm_counts){.keys = which.count, .numbers = which.count};
    else
        call.counts = (sf_shm_counts){.keys = which.count,
                                      .numbers = which.offsets ? which.bags + 1 : 0,
                                      .weights = which.weights ? which.count : 0,
                                      .rows = which.offsets ? which.bags : which.count,
                                      .width = which.width};
    return sf_shm_finish(&call, call_with_arrays(&call, &which, arrays, error));
}

sf_result sf_table_index(sf_client *client, const sf_rows *which, int64_t *positions,
                         sf_error *error)
{
    return on_keys(SF_SHM_CALL(client, READ), which, (call_arrays){.numbers_out = positions},
                   error);
}

sf_result sf_table_get(sf_client *client, const sf_rows *which, float *rows, sf_error *error)
{
    return on_keys(SF_SHM_CALL(client, READ), which, (call_arrays){.rows_out = rows}, error);
}

sf_result sf_table_set(sf_client *client, const sf_rows *which, const float *rows, sf_error *error)
{
    return on_keys(SF_SHM_CALL(client, SET), which, (call_arrays){.rows_in = rows}, error);
}

sf_result sf_table_add(sf_client *client, const sf_rows *which, const float *rows, sf_error *error)
{
    return on_keys(SF_SHM_CALL(client, ADD), which, (call_arrays){.rows_in = rows}, error);
}

sf_result sf_table_push(sf_client *client, const sf_rows *which, const float *gradients,
                        sf_error *error)
{
    return on_keys(SF_SHM_CALL(client, PUSH), which, (call_arrays){.rows_in = gradients}, error);
}

sf_result sf_table_add_to_dense(sf_client *client, const char *table, float *matrix, size_t height,
                                uint32_t width, sf_error *error)
{
    sf_shm_call call = SF_SHM_CALL(client, ADD_TO_DENSE, .table = (char *)table);
    call.counts = (sf_shm_counts){.rows = height, .width = width};
    call_arrays arrays = {.rows_in = matrix, .rows_out = matrix};
    return sf_shm_finish(&call, call_with_arrays(&call, &(sf_rows){0}, arrays, error));
}

/* ---- Without arrays ---- */

sf_result sf_table_catch_up(sf_client *client, const char *table, float learning_rate,
                            sf_error *error)
{
    return call_without_arrays(
        SF_SHM_CALL(client, CATCH_UP, .amount = learning_rate, .table = (char *)table), error);
}

sf_result sf_table_shrink(sf_client *client, const char *table, float amount, sf_error *error)
{
    return call_without_arrays(
        SF_SHM_CALL(client, SHRINK, .amount = amount, .table = (char *)table), error);
}

sf_result sf_table_clear(sf_client *client, const char *table, sf_error *error)
{
    return call_without_arrays(SF_SHM_CALL(client, CLEAR, .table = (char *)table), error);
}

sf_result sf_table_admit_pass(sf_client *client, const char *table, uint64_t pass, sf_error *error)
{
    return call_without_arrays(SF_SHM_CALL(client, ADMIT, .pass = pass, .table = (char *)table),
                               error);
}

sf_result sf_table_add_table(sf_client *client, const char *table, const char *other,
                             sf_error *error)
{
    return call_without_arrays(
        SF_SHM_CALL(client, ADD_TABLE, .table = (char *)table, .other = (char *)other), error);
}

sf_result sf_table_list(sf_client *client, const char *table, const sf_batch **all, sf_error *error)
{
    sf_shm_call call = SF_SHM_CALL(client, LIST, .table = (char *)table);
    sf_result result = sf_shm_work(&call, error);
    if (result == SF_OK)
        result = sf_shm_to_batch(&call, NULL, all, error);
    return sf_shm_finish(&call, result);
}

static sf_result on_file(sf_shm_call call, Sfp__Work__Kind paddle_kind, const char *path,
                         const char *format, sf_error *error)
{
    char directory[PATH_MAX] = "", whole[2 * PATH_MAX];
    if (format && strcmp(format, "paddle") == 0)
        call.work.kind = paddle_kind;
    else if (format && strcmp(format, "slotfeed") != 0)
        return sf_fail(error, SF_INVALID, "format is slotfeed or paddle, not '%s'", format);
    if (path && path[0] != '/' && !getcwd(directory, sizeof directory))
        return sf_fail_errno(error, "cannot find the working directory");
    if (path) {
        snprintf(whole, sizeof whole, "%s%s%s", directory, directory[0] ? "/" : "", path);
        call.work.path = whole;
    }
    return call_without_arrays(call, error);
}

sf_result sf_table_save(sf_client *client, const char *table, const char *path, const char *format,
                        sf_error *error)
{
    return on_file(SF_SHM_CALL(client, SAVE, .table = (char *)table), SFP__WORK__KIND__EXPORT, path,
                   format, error);
}

sf_result sf_table_load(sf_client *client, const char *table, const char *path, const char *format,
                        sf_error *error)
{
    return on_file(SF_SHM_CALL(client, LOAD, .table = (char *)table), SFP__WORK__KIND__IMPORT, path,
                   format, error);
}
