#include "feature/exclusion.h"

#include <math.h>

enum {
    MEAN_LOAD = 3,  /* of a bucket, so that about one in a hundred is full */
    MOST_TRIES = 4, /* on average, for a draw by rejection */
};

static uint64_t weight_of(const sf_item_sampler *sampler, uint64_t item)
{
    const sf_weighted_item *weighted = sf_item_sampler_items(sampler) + item;
    return weighted->end - weighted[-1].end;
}

static sf_excluded measure(const uint64_t *items, size_t count, const sf_item_sampler *sampler)
{
    uint64_t left = sampler->total;
    for (size_t i = 0; i < count; i++)
        left -= weight_of(sampler, items[i]);
    bool is_listed = left < sampler->total / MOST_TRIES;
    return (sf_excluded){.is_listed = is_listed,
                         .count = (uint32_t)(is_listed ? count : sf_ceil_div(count, MEAN_LOAD)),
                         .correction =
                             left ? (float)log((double)sampler->total / (double)left) : 0};
}

static void fill_list(sf_listed_item *list, const uint64_t *items, size_t count,
                      const sf_item_sampler *sampler)
{
    for (uint64_t i = 0, seen = 0; i < count; i++) {
        list[i].unseen_before = (sf_item_sampler_items(sampler) + items[i] - 1)->end - seen;
        list[i].seen_through = seen += weight_of(sampler, items[i]);
    }
}

static void fill_set(sf_item_bucket *set, uint32_t buckets, const uint64_t *items, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t at = sf_item_set_home(buckets, (uint32_t)items[i]), taken = 0;
        while (set[at].items[SF_BUCKET_ITEMS - 1])
            at = at + 1 < buckets ? at + 1 : 0;
        for (size_t place = 0; place < SF_BUCKET_ITEMS; place++)
            taken += set[at].items[place] != 0;
        set[at].items[taken] = (uint32_t)items[i] + 1;
    }
}

sf_result sf_exclusion_build(sf_exclusion *self, const sf_seen *seen,
                             const sf_item_sampler *sampler, sf_pool *pool, sf_error *error)
{
    SF_TRY(sf_region_allocate(&self->users, pool, SF_RINGS, seen->user_count * sizeof(sf_excluded),
                              error));
    sf_excluded *users = self->users.at;
    const uint64_t *items = seen->values.at;
    uint64_t buckets = 0;
    for (uint32_t user = 0; user < seen->user_count; user++) {
        sf_slice own = sf_seen_by(seen, user);
        sf_excluded *each = &users[user];
        *each = measure(items + own.first, own.stop - own.first, sampler);
        each->first = buckets & INT64_MAX;
        buckets += each->is_listed
                       ? sf_ceil_div(each->count * sizeof(sf_listed_item), sizeof(sf_item_bucket))
                       : each->count;
    }
    SF_TRY(sf_region_allocate(&self->buckets, pool, SF_RINGS,
                              (buckets + 1) * sizeof(sf_item_bucket), error));
    for (uint32_t user = 0; user < seen->user_count; user++) {
        sf_slice own = sf_seen_by(seen, user);
        void *room = (sf_item_bucket *)self->buckets.at + users[user].first;
        if (users[user].is_listed)
            fill_list(room, items + own.first, own.stop - own.first, sampler);
        else
            fill_set(room, users[user].count, items + own.first, own.stop - own.first);
    }
    return SF_OK;
}

void sf_exclusion_free(sf_exclusion *self)
{
    sf_region_free(&self->users);
    sf_region_free(&self->buckets);
}

bool sf_exclusion_draw(const sf_exclusion *self, sf_excluded user, const sf_item_sampler *sampler,
                       uint64_t bits, sf_draw *draw)
{
    const sf_listed_item *list =
        (const void *)((const sf_item_bucket *)self->buckets.at + user.first);
    uint64_t point;
    if (!sf_draw_unseen_point(list, user.count, sampler->total, bits, &point))
        return false;
    *draw = sf_draw_at(sf_item_sampler_items(sampler), sampler->log_q.at, sampler->count, point);
    return true;
}
