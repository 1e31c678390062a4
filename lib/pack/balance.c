#include "pack/balance.h"

#include <math.h>
#include <stdlib.h>

#include "base/sort.h"

enum {
    SMALL_STEP = 1024, /* rows */
    MOST_SWAPS = 32,
};

typedef struct {
    sf_selector selector;
    sf_plan plan;
    sf_cost cost;
    uint32_t array; /* holds the rank's records */
} balancer;

typedef struct {
    double load;
    uint32_t rank, room;
} rank_load;

/* By row, but for `order` and the ranks' `loads`. */
typedef struct {
    size_t rows, world;
    uint64_t *order; /* a length above a row, rising */
    double *costs;
    rank_load *loads;
    uint32_t *ranks;
} deal;

static uint32_t length_of(const sf_cost *cost, const sf_selection *selection, uint32_t row)
{
    if (cost->history && cost->is_sequence)
        return sf_history_sequence(cost->history, sf_selection_number(selection, row), cost->split,
                                   NULL) -
               1;
    if (cost->history)
        return sf_history_length(cost->history, sf_selection_number(selection, row));
    uint64_t record = sf_selection_record(selection, row);
    const sf_block_ref *ref = sf_blocks_find(selection->blocks->index, record);
    return sf_block_length(ref->block, sf_block_ref_record(ref, record), cost->field);
}

static bool is_before(const rank_load *one, const rank_load *other)
{
    return !one->room != !other->room ? one->room > 0 : one->load < other->load;
}

/* The loads are a binary heap, with the cheapest rank that has room on top. */
static void sift_down(rank_load *heap, size_t count, size_t at)
{
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_before(&heap[child + 1], &heap[child]);
        if (!is_before(&heap[child], &heap[at]))
            return;
        rank_load moved = heap[at];
        heap[at] = heap[child];
        heap[child] = moved;
    }
}

static void deal_longest_first(const deal *self)
{
    for (size_t at = self->world / 2; at--;)
        sift_down(self->loads, self->world, at);
    for (size_t nth = self->rows; nth--;) {
        uint32_t row = (uint32_t)self->order[nth];
        self->ranks[row] = self->loads->rank;
        self->loads->load += self->costs[row];
        self->loads->room--;
        sift_down(self->loads, self->world, 0);
    }
}

/* Makes the swap that most lowers the higher of the two loads, if that gains a thousandth. */
static bool swap_with_dearest(const deal *self, double *loads)
{
    size_t dearest = 0, given = 0, taken = 0;
    for (size_t rank = 1; rank < self->world; rank++)
        dearest = loads[rank] > loads[dearest] ? rank : dearest;
    double best = loads[dearest] * 0.999;
    for (size_t own = 0; own < self->rows; own++) {
        for (size_t other = 0; self->ranks[own] == dearest && other < self->rows; other++) {
            double moved = self->costs[own] - self->costs[other];
            double higher = fmax(loads[dearest] - moved, loads[self->ranks[other]] + moved);
            if (higher < best) {
                best = higher;
                given = own;
                taken = other;
            }
        }
    }
    loads[dearest] -= self->costs[given] - self->costs[taken];
    loads[self->ranks[taken]] += self->costs[given] - self->costs[taken];
    if (given == taken)
        return false;
    self->ranks[given] = self->ranks[taken];
    self->ranks[taken] = (uint32_t)dearest;
    return true;
}

static void improve(const deal *self)
{
    double loads[SMALL_STEP] = {0};
    if (!self->rows || self->rows > SMALL_STEP || self->world > SMALL_STEP)
        return;
    for (size_t row = 0; row < self->rows; row++)
        loads[self->ranks[row]] += self->costs[row];
    for (int swaps = 0; swaps < MOST_SWAPS && swap_with_dearest(self, loads);)
        swaps++;
}

static void weigh_rows(const balancer *self, const sf_selection *selection, const deal *all)
{
    for (uint32_t row = 0; row < all->rows; row++) {
        uint64_t length = length_of(&self->cost, selection, row);
        all->order[row] = sf_min(length, self->cost.longest) << 32 | row;
    }
    sf_sort_numbers(all->order, all->rows, (uint64_t *)all->costs);
    double cost = 0;
    for (size_t nth = 0; nth < all->rows; nth++) {
        if (!nth || all->order[nth] >> 32 != all->order[nth - 1] >> 32)
            cost = pow((double)(all->order[nth] >> 32), self->cost.power);
        all->costs[(uint32_t)all->order[nth]] = cost;
    }
}

/* Padding stays where the plan put it, at the ends of the last ranks' batches. */
static sf_result apply(const sf_selector *selector, sf_pack_task *task, sf_error *error)
{
    const balancer *self = SF_CONTAINER_OF(selector, const balancer, selector);
    sf_selection selection = task->selection;
    sf_step own = sf_plan_part(&self->plan, self->plan.rank, selection.count, selection.real);
    sf_array *array = &task->gathered.fields.at[self->array];
    deal all = {.rows = selection.real, .world = self->plan.world};
    all.order = sf_pack_task_scratch(task, all.rows * (2 * sizeof(uint64_t) + sizeof(uint32_t)) +
                                               all.world * sizeof(rank_load));
    if (!all.order || !sf_array_shape(array, own.count, 1, sizeof(uint64_t)))
        return sf_fail_memory(error);
    all.costs = (double *)(all.order + all.rows);
    all.loads = (rank_load *)(all.costs + all.rows);
    all.ranks = (uint32_t *)(all.loads + all.world);
    for (uint32_t rank = 0; rank < all.world; rank++)
        all.loads[rank] = (rank_load){
            0, rank, sf_plan_part(&self->plan, rank, selection.count, selection.real).real};
    weigh_rows(self, &selection, &all);
    deal_longest_first(&all);
    improve(&all);

    uint64_t *records = sf_array_ids(array), count = 0;
    for (uint32_t row = 0; row < all.rows; row++)
        if (all.ranks[row] == self->plan.rank)
            records[count++] = sf_selection_record(&selection, row);
    for (; count < own.count; count++)
        records[count] = sf_selection_record(&selection, (uint32_t)(own.skipped + count));
    selection.list = records;
    selection.count = own.count;
    selection.real = own.real;
    sf_pack_task_select(task, selection);
    return SF_OK;
}

sf_result sf_columns_add_balance(sf_columns *columns, const sf_plan *plan, sf_cost cost,
                                 sf_error *error)
{
    if (sf_plan_full_step(plan) > SF_MAX_BATCH_SIZE)
        return sf_fail(error, SF_LIMIT, "with balance, a step of all ranks has at most %d rows",
                       SF_MAX_BATCH_SIZE);
    balancer *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (balancer){{.apply = apply, .free = free}, *plan, cost, sf_columns_add_array(columns)};
    return sf_columns_add_selector(columns, &self->selector, error);
}
