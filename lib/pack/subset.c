#include "pack/subset.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "pack/compiler.h"

typedef struct {
    sf_selector selector;
    sf_subset subset;

    /* The sample of one epoch. The first task that needs another draws it. */
    pthread_rwlock_t lock;
    sf_region sample;
    bool is_drawn;
    uint64_t epoch;
} subset_selector;

static uint64_t sample_size(const sf_subset *subset)
{
    return (uint64_t)llround(subset->downsampling->rate * (double)subset->members->marked);
}

uint64_t sf_subset_size(const sf_subset *subset)
{
    return subset->members->count - subset->members->marked + sample_size(subset);
}

static void draw(subset_selector *self, uint64_t epoch)
{
    const sf_members members = *self->subset.members;
    const uint8_t *marks = self->subset.marks;
    uint64_t key =
        sf_order_make(0, members.count + 2, true, self->subset.downsampling->seed, epoch).keys[0];
    uint64_t left = members.marked, needed = sample_size(&self->subset);
    uint32_t *sample = self->sample.at;
    for (uint64_t i = 0; i < members.count; i++) {
        uint64_t record = sf_member(&members, i), is_marked = marks[record];
        uint64_t is_drawn = is_marked & (sf_order_hash(record, key) * left >> 32 < needed);
        *sample = (uint32_t)record;
        sample += is_drawn | !is_marked;
        needed -= is_drawn;
        left -= is_marked;
    }
    self->is_drawn = true;
    self->epoch = epoch;
}

/* Returns with the lock held, in either mode. */
static void lock_sample(subset_selector *self, uint64_t epoch)
{
    for (;;) {
        pthread_rwlock_rdlock(&self->lock);
        if (self->is_drawn && self->epoch == epoch)
            return;
        pthread_rwlock_unlock(&self->lock);
        pthread_rwlock_wrlock(&self->lock);
        if (!self->is_drawn || self->epoch != epoch) {
            draw(self, epoch);
            return;
        }
        pthread_rwlock_unlock(&self->lock);
    }
}

/* Two loops, so that the cache misses of the second overlap. */
static sf_result apply(const sf_selector *selector, sf_pack_task *task, sf_error *error)
{
    subset_selector *self = SF_CONTAINER_OF(selector, subset_selector, selector);
    sf_selection selection = task->selection;
    if (!sf_vec_reserve(&task->cursor_buffer, (selection.count + 1) * sizeof(uint64_t)))
        return sf_fail_memory(error);
    uint64_t *records = (uint64_t *)task->cursor_buffer.at;
    sf_selection_records(&selection, 0, selection.count, records);
    sf_members members = *self->subset.members;
    if (members.marked) {
        lock_sample(self, self->subset.downsampling->each_epoch ? selection.epoch : 0);
        members.list = self->sample.at;
    }
    for (uint32_t row = 0; row < selection.count; row++)
        records[row] = sf_member(&members, records[row]);
    if (members.marked)
        pthread_rwlock_unlock(&self->lock);
    selection.blocks = self->subset.blocks;
    selection.list = records;
    sf_pack_task_select(task, selection);
    return SF_OK;
}

/* A sample is drawn again for each epoch, so it stays on the host. */
static sf_result compile(const sf_selector *selector, sf_compiler *compiler, sf_error *error)
{
    const sf_members *members =
        SF_CONTAINER_OF(selector, const subset_selector, selector)->subset.members;
    if (members->marked)
        return SF_PENDING;
    compiler->device.members_at =
        sf_compiler_add_table(compiler, members->list, members->count * sizeof *members->list);
    return SF_OK;
}

static void free_selector(void *selector)
{
    sf_region_free(&((subset_selector *)selector)->sample);
    free(selector);
}

sf_result sf_columns_add_subset(sf_columns *columns, const sf_subset *subset, sf_pool *pool,
                                sf_error *error)
{
    subset_selector *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self =
        (subset_selector){.selector = {.apply = apply, .compile = compile, .free = free_selector},
                          .subset = *subset,
                          .lock = PTHREAD_RWLOCK_INITIALIZER};
    SF_TRY(sf_columns_add_selector(columns, &self->selector, error));
    size_t bytes = (sf_subset_size(subset) + 1) * sizeof(uint32_t);
    return subset->members->marked ? sf_region_allocate(&self->sample, pool, SF_RINGS, bytes, error)
                                   : SF_OK;
}

/* ---- The rate ---- */

typedef struct {
    sf_selector selector;
    const uint8_t *marks;
    uint64_t records;
    float rate;
    uint32_t array;
} rate_selector;

static sf_result gather_rates(const sf_selector *selector, sf_pack_task *task, sf_error *error)
{
    const rate_selector *self = SF_CONTAINER_OF(selector, const rate_selector, selector);
    sf_array *array = &task->gathered.fields.at[self->array];
    if (!sf_array_shape(array, task->selection.count, 1, sizeof(float)))
        return sf_fail_memory(error);
    for (uint32_t row = 0; row < task->selection.count; row++)
        ((float *)array->values.at)[row] =
            self->marks[sf_selection_record(&task->selection, row)] ? self->rate : 1;
    return SF_OK;
}

static sf_result compile_rates(const sf_selector *selector, sf_compiler *compiler, sf_error *error)
{
    const rate_selector *self = SF_CONTAINER_OF(selector, const rate_selector, selector);
    sf_expression *made = &compiler->arrays[self->array];
    *made = (sf_expression){
        .source = {.kind = SF_FROM_SAMPLE_RATE,
                   .length = 1,
                   .values_at = sf_compiler_add_table(compiler, self->marks, self->records)}};
    memcpy(&made->source.rate_bits, &self->rate, sizeof self->rate);
    return SF_OK;
}

sf_result sf_columns_add_sample_rate(sf_columns *columns, const sf_subset *subset, sf_error *error)
{
    static const sf_slot model = {
        .kind = SF_FLOATS, .dense = true, .rank = 1, .shape = {1}, .width = 1};
    rate_selector *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    uint32_t array = sf_columns_add_array(columns);
    *self = (rate_selector){{.apply = gather_rates, .compile = compile_rates, .free = free},
                            subset->marks,
                            subset->blocks->records,
                            (float)subset->downsampling->rate,
                            array};
    SF_TRY(sf_columns_add_selector(columns, &self->selector, error));
    return sf_columns_add_gathered(columns, subset->downsampling->column, &model, array, error);
}
