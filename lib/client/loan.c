/* The life of a loan, from taking a ring's entry to returning it once no CUDA stream reads it. */
#include <stdlib.h>
#include <unistd.h>

#include "client/reader.h"

static void free_loan(sf_loan *loan)
{
    sf_buffer_free(&loan->copy);
    sf_buffer_free(&loan->shm);
    free(loan->streams.at);
    free(loan);
}

static sf_result copy_batch(const sf_batch *batch, const sf_device *device, sf_memory memory,
                            sf_loan **out, sf_error *error)
{
    size_t table_bytes = batch->column_count * sizeof(sf_column);
    sf_loan *loan = malloc(sizeof *loan + table_bytes);
    if (!loan)
        return sf_fail_memory(error);
    *loan = (sf_loan){.batch = *batch, .references = 1, .entry = -1};
    sf_result result = sf_buffer_allocate(&loan->copy, memory, device, batch->data_bytes, error);
    if (result == SF_OK && batch->memory == SF_CUDA)
        result =
            sf_device_copy_now(device, loan->copy.address, batch->data, batch->data_bytes, error);
    else if (result == SF_OK)
        memcpy(loan->copy.address, batch->data, batch->data_bytes);
    if (result != SF_OK) {
        free_loan(loan);
        return result;
    }
    loan->batch.columns = memcpy(loan->columns, batch->columns, table_bytes);
    loan->batch.data = loan->copy.address;
    loan->batch.memory = memory;
    *out = loan;
    return SF_OK;
}

sf_result sf_loan_take(sf_reader *reader, uint32_t index, bool copy, const sf_batch **out,
                       sf_error *error)
{
    const sf_ring_entry *entry = sf_ring_entry_at(&reader->ring, index);
    sf_batch batch = {
        .size = entry->size,
        .real = entry->real,
        .epoch = entry->epoch,
        .position = entry->position,
        .columns = entry->columns,
        .column_count = reader->ring.columns,
        .memory = reader->memory,
        .device = reader->device ? reader->device->ordinal : 0,
        .data = reader->entries[index].buffer.address,
        .data_bytes = entry->data_bytes,
        .bookmark = entry->bookmark,
    };
    sf_loan *loan;
    if (copy) {
        SF_TRY(copy_batch(&batch, reader->device, reader->memory, &loan, error));
    } else if ((loan = malloc(sizeof *loan))) {
        *loan = (sf_loan){.batch = batch, .references = 1, .entry = (int)index};
        reader->entries[index].lent = true;
        reader->lent++;
    } else {
        return sf_fail_memory(error);
    }
    if (!copy || reader->device) {
        loan->reader = reader;
        reader->references++;
    }
    *out = &loan->batch;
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
    sf_device_close(reader->device);
    free((char *)reader->info.gathered);
    free(reader);
}

static void wait_for_fences(sf_loan *loan)
{
    while (loan->streams.count)
        sf_fence_wait_and_free(loan->reader->device, loan->streams.at[--loan->streams.count]);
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
        while (passed < loan->streams.count &&
               sf_fence_passed(reader->device, loan->streams.at[passed]))
            passed++;
        if (passed < loan->streams.count)
            continue;
        TAILQ_REMOVE(&reader->fenced, loan, fenced_link);
        wait_for_fences(loan);
        end_loan(reader, loan);
        reader->references--; /* not the last: the caller has the reader open */
    }
}

void sf_loans_wait_for_oldest(sf_reader *reader)
{
    sf_loan *loan = TAILQ_FIRST(&reader->fenced);
    TAILQ_REMOVE(&reader->fenced, loan, fenced_link);
    pthread_mutex_unlock(&reader->lock);
    wait_for_fences(loan);
    pthread_mutex_lock(&reader->lock);
    end_loan(reader, loan);
    reader->references--;
}

/* Replaces each stream with a fence on it. A stream that refuses a fence is waited for now. */
static void place_fences(sf_loan *loan)
{
    const sf_device *device = loan->reader->device;
    size_t streams = loan->streams.count;
    loan->streams.count = 0;
    for (size_t i = 0; i < streams; i++) {
        void *stream = loan->streams.at[i], *fence;
        if (sf_fence_place(device, stream, &fence, NULL) == SF_OK)
            loan->streams.at[loan->streams.count++] = fence;
        else
            SF_CU(device, NULL, cuStreamSynchronize, stream);
    }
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
    reader->lent -= loan->entry >= 0;
    if (loan->streams.count && !reader->closed) {
        TAILQ_INSERT_TAIL(&reader->fenced, loan, fenced_link);
        pthread_mutex_unlock(&reader->lock);
        return;
    }
    wait_for_fences(loan);
    end_loan(reader, loan);
    sf_reader_unref_and_unlock(reader);
}

sf_result sf_batch_use_on(const sf_batch *batch, void *stream, sf_error *error)
{
    if (batch->memory == SF_HOST)
        return SF_OK;
    sf_loan *loan = sf_loan_of(batch);
    SF_TRY(sf_refuse_forked(loan->reader->owner, error));
    pthread_mutex_lock(&loan->reader->lock);
    bool known = false;
    for (size_t i = 0; i < loan->streams.count; i++)
        known |= loan->streams.at[i] == stream;
    known = known || sf_vec_push(&loan->streams, stream);
    pthread_mutex_unlock(&loan->reader->lock);
    return known ? SF_OK : sf_fail_memory(error);
}

sf_result sf_batch_to_host(const sf_batch *batch, const sf_batch **copy, sf_error *error)
{
    const sf_reader *reader = sf_loan_of(batch)->reader;
    sf_loan *loan;
    SF_TRY(copy_batch(batch, reader ? reader->device : NULL, SF_HOST, &loan, error));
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
