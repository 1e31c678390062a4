/* The life of a loan, from taking a ring's entry to returning it once no CUDA stream reads it. */
#include <stdlib.h>
#include <unistd.h>

#include "client/reader.h"

static void free_loan(sf_loan *loan)
{
    if (loan->reader && loan->copy.memory != SF_HOST)
        sf_client_gpu_give_back(loan->reader->gpu, &loan->copy);
    sf_buffer_free(&loan->copy);
    sf_buffer_free(&loan->shm);
    free(loan->fences.at);
    free(loan);
}

/* `reader` is NULL for host memory. */
static sf_result new_loan(sf_reader *reader, const sf_batch *model, void *data, sf_loan **out,
                          sf_error *error)
{
    size_t table_bytes = model->column_count * sizeof(sf_column);
    sf_loan *loan = malloc(sizeof *loan + table_bytes);
    if (!loan)
        return sf_fail_memory(error);
    *loan = (sf_loan){.batch = *model, .references = 1, .reader = reader, .entry = -1};
    sf_result result =
        data ? SF_OK
        : reader
            ? sf_client_gpu_take(reader->gpu, reader->memory, model->data_bytes, &loan->copy, error)
            : sf_buffer_allocate(&loan->copy, SF_HOST, NULL, model->data_bytes, error);
    if (result != SF_OK) {
        free(loan);
        return result;
    }
    loan->batch.columns = memcpy(loan->columns, model->columns, table_bytes);
    loan->batch.data = data ? data : loan->copy.address;
    loan->batch.memory = reader ? reader->memory : SF_HOST;
    *out = loan;
    return SF_OK;
}

/* Frees the loan if it fails. */
static sf_result fill_loan(sf_loan *loan, const sf_batch *from, const sf_client_gpu *gpu,
                           sf_error *error)
{
    sf_result result = SF_OK;
    if (gpu && (from->memory == SF_CUDA || loan->batch.memory == SF_CUDA))
        result = sf_device_copy_now(gpu->device, loan->batch.data, from->data, from->data_bytes,
                                    gpu->stream, error);
    else
        memcpy(loan->batch.data, from->data, from->data_bytes);
    if (result != SF_OK)
        free_loan(loan);
    return result;
}

sf_result sf_loan_lend(sf_reader *reader, uint32_t entry, const sf_batch *model, sf_loan **loan,
                       sf_error *error)
{
    if (!(*loan = malloc(sizeof **loan)))
        return sf_fail_memory(error);
    **loan = (sf_loan){.batch = *model, .references = 1, .reader = reader, .entry = (int)entry};
    reader->entries[entry].lent = true;
    reader->lent++;
    reader->references++;
    return SF_OK;
}

sf_result sf_loan_copy(sf_reader *reader, const sf_batch *model, sf_loan **loan, sf_error *error)
{
    SF_TRY(new_loan(reader->gpu ? reader : NULL, model, NULL, loan, error));
    SF_TRY(fill_loan(*loan, model, reader->gpu, error));
    reader->references += reader->gpu != NULL;
    return SF_OK;
}

sf_result sf_loan_blank(sf_reader *reader, const sf_batch *model, void *data, sf_loan **loan,
                        sf_error *error)
{
    SF_TRY(new_loan(reader, model, data, loan, error));
    reader->references++;
    return SF_OK;
}

/* ---- The end of a loan ---- */

void sf_reader_wake_daemon(sf_reader *reader)
{
    if (reader->returned_since_wake && !reader->at_end) {
        sf_ring_msg_wake(reader->channel);
        reader->info.wakeups++;
    }
    reader->returned_since_wake = 0;
}

void sf_reader_return_entry(sf_reader *reader, uint32_t entry)
{
    sf_ring_give_back(&reader->ring, entry, reader->entries[entry].seq);
    if (++reader->returned_since_wake * 2 >= reader->ring.entries - reader->lent)
        sf_reader_wake_daemon(reader);
}

void sf_reader_unref_and_unlock(sf_reader *reader)
{
    bool last = --reader->references == 0;
    pthread_mutex_unlock(&reader->lock);
    if (!last)
        return;
    sf_buffer_free(&reader->ring.memory);
    sf_client_gpu_close(reader->gpu);
    free((char *)reader->info.gathered);
    free(reader);
}

static void remove_fences(sf_loan *loan)
{
    while (loan->fences.count)
        sf_fence_remove(&loan->fences.at[--loan->fences.count]);
}

/* It fails only if a stream may still be using the batch. */
static sf_result wait_for_fences(sf_loan *loan, sf_error *error)
{
    for (size_t i = 0; i < loan->fences.count; i++) {
        sf_fence *fence = &loan->fences.at[i];
        int status = sf_fence_wait(fence);
        if (!sf_status_is_fatal(status))
            SF_TRY(sf_driver_check(&fence->device->driver, "waiting for a batch's stream", status,
                                   error));
    }
    remove_fences(loan);
    return SF_OK;
}

/* Under the lock, with no fence left. The caller drops the loan's reference to the reader. */
static void end_loan(sf_reader *reader, sf_loan *loan)
{
    if (loan->entry >= 0) {
        reader->entries[loan->entry].lent = false;
        if (reader->closed)
            sf_buffer_free(&reader->entries[loan->entry].buffer);
        else
            sf_reader_return_entry(reader, (uint32_t)loan->entry);
    }
    free_loan(loan);
}

void sf_loans_reap(sf_reader *reader)
{
    for (sf_loan *loan = TAILQ_FIRST(&reader->fenced), *next; loan; loan = next) {
        next = TAILQ_NEXT(loan, fenced_link);
        size_t passed = 0;
        while (passed < loan->fences.count && sf_fence_has_passed(&loan->fences.at[passed]))
            passed++;
        if (passed < loan->fences.count)
            continue;
        TAILQ_REMOVE(&reader->fenced, loan, fenced_link);
        remove_fences(loan);
        end_loan(reader, loan);
        reader->references--; /* not the last: the caller has the reader open */
    }
}

sf_result sf_loans_wait_for_oldest(sf_reader *reader, sf_error *error)
{
    sf_loan *loan = TAILQ_FIRST(&reader->fenced);
    TAILQ_REMOVE(&reader->fenced, loan, fenced_link);
    pthread_mutex_unlock(&reader->lock);
    sf_result result = wait_for_fences(loan, error);
    pthread_mutex_lock(&reader->lock);
    if (result != SF_OK) {
        if (!reader->closed)
            TAILQ_INSERT_HEAD(&reader->fenced, loan, fenced_link);
        return result;
    }
    end_loan(reader, loan);
    reader->references--;
    return SF_OK;
}

/* A pinned batch is plain memory to any library, which may copy it on a default stream unseen.
 * Memory that is the trainer's own needs no fence. */
static void place_fences(sf_loan *loan)
{
    if (loan->reader->memory == SF_PINNED)
        sf_client_gpu_add_default_fences(loan->reader->gpu, &loan->fences);
    if (loan->entry < 0 && !loan->copy.address)
        loan->fences.count = 0;
    for (size_t i = 0; i < loan->fences.count; i++)
        sf_fence_place(&loan->fences.at[i]);
}

/* False if the loan lives on, and keeps its reference to the reader. */
static bool release_locked(sf_loan *loan)
{
    sf_reader *reader = loan->reader;
    reader->lent -= loan->entry >= 0;
    if (loan->fences.count && !reader->closed) {
        TAILQ_INSERT_TAIL(&reader->fenced, loan, fenced_link);
        return false;
    }
    if (wait_for_fences(loan, NULL) != SF_OK)
        return false;
    end_loan(reader, loan);
    return true;
}

void sf_loan_release_locked(sf_loan *loan)
{
    sf_reader *reader = loan->reader;
    place_fences(loan);
    reader->references -= release_locked(loan);
}

/* ---- Public ---- */

/* In one allocation, since serving makes a batch for each request. */
sf_result sf_batch_new(uint32_t size, const sf_column *columns, uint32_t column_count,
                       uint64_t data_bytes, const sf_batch **batch, sf_error *error)
{
    size_t table_bytes = column_count * sizeof *columns;
    sf_loan *loan = data_bytes > INT64_MAX
                        ? NULL
                        : malloc(sizeof *loan + table_bytes + SF_CACHE_LINE + data_bytes);
    if (!loan)
        return sf_fail_memory(error);
    char *end = (char *)loan->columns + table_bytes;
    *loan = (sf_loan){.batch = {.size = size,
                                .real = size,
                                .columns = loan->columns,
                                .column_count = column_count,
                                .data = end + -(uintptr_t)end % SF_CACHE_LINE,
                                .data_bytes = data_bytes},
                      .references = 1,
                      .entry = -1};
    memcpy(loan->columns, columns, table_bytes);
    *batch = &loan->batch;
    return SF_OK;
}

void sf_batch_retain(const sf_batch *batch)
{
    atomic_fetch_add(&sf_loan_of(batch)->references, 1);
}

void sf_batch_release(const sf_batch *batch)
{
    if (!batch || atomic_fetch_sub(&sf_loan_of(batch)->references, 1) > 1)
        return;
    sf_loan *loan = sf_loan_of(batch);
    sf_reader *reader = loan->reader;
    if (!reader) {
        free_loan(loan);
        return;
    }
    if (getpid() != reader->owner)
        return;
    place_fences(loan);
    pthread_mutex_lock(&reader->lock);
    if (release_locked(loan))
        sf_reader_unref_and_unlock(reader);
    else
        pthread_mutex_unlock(&reader->lock);
}

sf_result sf_batch_use_on_gpu(const sf_batch *batch, int32_t gpu, void *stream, sf_error *error)
{
    if (batch->memory == SF_HOST)
        return SF_OK;
    sf_loan *loan = sf_loan_of(batch);
    SF_TRY(sf_refuse_forked(loan->reader->owner, error));
    return sf_client_gpu_add_fence(loan->reader->gpu, gpu, stream, &loan->fences, error);
}

sf_result sf_batch_use_on(const sf_batch *batch, void *stream, sf_error *error)
{
    return sf_batch_use_on_gpu(batch, -1, stream, error);
}

/* The streams that use a batch on a GPU may also be writing to it. */
static sf_result wait_for_streams(sf_loan *loan, sf_error *error)
{
    sf_client_gpu *gpu = loan->reader->gpu;
    for (size_t i = 0;; i++) {
        pthread_mutex_lock(&gpu->lock);
        sf_fence fence = i < loan->fences.count ? loan->fences.at[i] : (sf_fence){0};
        pthread_mutex_unlock(&gpu->lock);
        if (!fence.device)
            return SF_OK;
        SF_TRY(SF_CU(fence.device, error, cuStreamSynchronize, fence.stream));
    }
}

sf_result sf_batch_to_host(const sf_batch *batch, const sf_batch **copy, sf_error *error)
{
    const sf_reader *reader = sf_loan_of(batch)->reader;
    sf_loan *loan;
    if (batch->memory == SF_CUDA)
        SF_TRY(wait_for_streams(sf_loan_of(batch), error));
    SF_TRY(new_loan(NULL, batch, NULL, &loan, error));
    SF_TRY(fill_loan(loan, batch, reader ? reader->gpu : NULL, error));
    *copy = &loan->batch;
    return SF_OK;
}

const sf_column *sf_batch_find(const sf_batch *batch, const char *name)
{
    for (uint32_t i = 0; i < batch->column_count; i++)
        if (strcmp(batch->columns[i].name, name) == 0)
            return &batch->columns[i];
    return NULL;
}
