#include "client/shm_call.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "client/reader.h"

#define KEPT_BYTES (64 * SF_MIB) /* the largest buffer that is kept between calls */

static sf_result take_buffer(sf_shm_call *call, sf_error *error)
{
    _Atomic uint64_t *in_use = &call->client->shms_in_use;
    for (uint64_t seen; !call->has_buffer;) {
        if ((seen = *in_use) == UINT64_MAX)
            return sf_fail(error, SF_LIMIT, "a client may have %d working sets and calls at once",
                           SF_MAX_SHM_BUFFERS);
        call->work.tray = (uint32_t)__builtin_ctzll(~seen);
        call->has_buffer =
            atomic_compare_exchange_weak(in_use, &seen, seen | 1ULL << call->work.tray);
    }
    return SF_OK;
}

static sf_result ask(sf_shm_call *call, Sfp__Work work, sf_shm_counts *counts, sf_error *error)
{
    SF_TRY(take_buffer(call, error));
    Sfp__Counts sent = {PROTOBUF_C_MESSAGE_INIT(&sfp__counts__descriptor),
                        counts->keys,
                        counts->numbers,
                        counts->weights,
                        counts->rows,
                        counts->width};
    work.tray = call->work.tray;
    work.counts = &sent;
    Sfp__Request request = SF_REQUEST(WORK, .work = &work);
    sf_answer answer = SF_NO_ANSWER;
    sf_result result = sf_ask_until(call->client, &request, &work.again, SF_NEVER, &answer, error);
    if (result == SF_OK) {
        const Sfp__Counts *replied = answer.reply->counts;
        *counts = (sf_shm_counts){replied->keys, replied->numbers, replied->weights, replied->rows,
                                  replied->width};
        call->state_width = answer.reply->state_width;
        call->holds_pass = answer.reply->id;
    }
    if (result == SF_OK && answer.fd >= 0) {
        sf_buffer_free(sf_shm_of(call));
        result = sf_buffer_import(sf_shm_of(call), SF_HOST, NULL, answer.fd, sf_shm_bytes(*counts),
                                  error);
    }
    sf_answer_free(&answer);
    call->must_discard |= result != SF_OK;
    return result;
}

sf_result sf_shm_work(sf_shm_call *call, sf_error *error)
{
    return ask(call, call->work, &call->counts, error);
}

/* Batches differ a little in size, so a small buffer is allocated at twice the need. */
sf_result sf_shm_reserve(sf_shm_call *call, char **memory, sf_error *error)
{
    sf_shm_counts room = call->counts;
    SF_TRY(sf_shm_check(room, error));
    SF_TRY(take_buffer(call, error));
    size_t bytes = sf_shm_bytes(room);
    if (bytes > sf_shm_of(call)->bytes) {
        if (bytes < KEPT_BYTES / 2)
            room = (sf_shm_counts){.keys = 2 * bytes / sizeof(uint64_t)};
        SF_TRY(ask(call, SF_SHM_CALL(NULL, RESERVE).work, &room, error));
    }
    *memory = sf_shm_of(call)->address;
    return SF_OK;
}

sf_result sf_shm_finish(sf_shm_call *call, sf_result result)
{
    if (!call->has_buffer)
        return result;
    if (call->must_discard || sf_shm_of(call)->bytes > KEPT_BYTES) {
        Sfp__Request request = SF_REQUEST(DISCARD, .discard = call->work.tray);
        sf_answer answer = SF_NO_ANSWER;
        sf_ask(call->client, &request, &answer, &(sf_error){0});
        sf_answer_free(&answer);
        sf_buffer_free(sf_shm_of(call));
    }
    call->client->shms_in_use &= ~(1ULL << call->work.tray);
    call->has_buffer = false;
    return result;
}

/* ---- As a batch ---- */

static void declare(sf_loan *loan, const char *name, sf_type type, uint64_t at, uint64_t rows,
                    uint64_t width)
{
    sf_column *column = &loan->columns[loan->batch.column_count++];
    *column = (sf_column){.type = type,
                          .rank = width ? 2 : 1,
                          .part_of = -1,
                          .shape = {(int64_t)rows, (int64_t)width},
                          .values_at = at,
                          .offsets_at = SF_ABSENT,
                          .lengths_at = SF_ABSENT};
    memcpy(column->name, name, strlen(name) + 1);
}

/* A stub reader, closed from the start, owns the device and the fences. */
static sf_result move_to_device(sf_loan *loan, const char *device, sf_error *error)
{
    sf_reader *stub = malloc(sizeof *stub);
    if (!stub)
        return sf_fail_memory(error);
    *stub = (sf_reader){.owner = getpid(),
                        .channel = -1,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .references = 1,
                        .closed = true};
    loan->reader = stub;
    SF_TRY(sf_client_gpu_open(device, &stub->memory, &stub->gpu, error));
    if (!stub->gpu)
        return SF_OK;
    sf_batch *batch = &loan->batch;
    SF_TRY(
        sf_buffer_allocate(&loan->copy, stub->memory, stub->gpu->device, batch->data_bytes, error));
    SF_TRY(sf_device_copy_now(stub->gpu->device, loan->copy.address, batch->data, batch->data_bytes,
                              stub->gpu->stream, error));
    batch->data = loan->copy.address;
    batch->memory = stub->memory;
    batch->device = stub->gpu->device->ordinal;
    return SF_OK;
}

sf_result sf_shm_to_batch(sf_shm_call *call, const char *device, const sf_batch **batch,
                          sf_error *error)
{
    sf_shm_counts counts = call->counts;
    sf_shm_layout at = sf_shm_lay_out(counts);
    sf_loan *loan = malloc(sizeof *loan + 3 * sizeof(sf_column));
    call->must_discard = true;
    if (!loan)
        return sf_fail_memory(error);
    *loan = (sf_loan){.batch = {.size = (uint32_t)counts.keys,
                                .real = (uint32_t)counts.keys,
                                .columns = loan->columns,
                                .data = sf_shm_of(call)->address,
                                .data_bytes = at.end},
                      .references = 1,
                      .entry = -1,
                      .shm = *sf_shm_of(call)};
    *sf_shm_of(call) = (sf_buffer){0};
    declare(loan, "keys", SF_INT64, 0, counts.keys, 0);
    if (call->work.kind != SFP__WORK__KIND__LIST)
        declare(loan, "counts", SF_INT64, at.numbers, counts.numbers, 0);
    if (counts.width)
        declare(loan, "rows", SF_FLOAT32, at.rows, counts.rows, counts.width);
    if (device && move_to_device(loan, device, error) != SF_OK) {
        sf_batch_release(&loan->batch);
        return error->result;
    }
    if (call->holds_pass) {
        loan->pass_client = call->client;
        loan->shm_number = call->work.tray;
        call->has_buffer = false;
    }
    *batch = &loan->batch;
    return SF_OK;
}
