#include "daemon/cmd/ctl/profile/drift.h"

#include "transform/condition.h"

#define LEAST_EXPECTED 10.0        /* values in a bin, on the smaller side */
#define LEAST_CATEGORY_SHARE 0.001 /* above the error of frequencies */
#define LEAST_RANGE_SHARE 0.05

/* Arrays of two have the two sides. */
typedef struct {
    double total[2], left[2]; /* `left` is in no bin so far */
    double least_share;
    double bits, bins;
} divergence;

static divergence divergence_of(uint64_t one, uint64_t other, double least_share)
{
    return (divergence){.total = {(double)one, (double)other},
                        .left = {(double)one, (double)other},
                        .least_share =
                            fmax(least_share, LEAST_EXPECTED / (double)sf_min(one, other))};
}

static double mean_share(const divergence *self, const double counts[2])
{
    return (counts[0] / self->total[0] + counts[1] / self->total[1]) / 2;
}

static bool fills_a_bin(const divergence *self, const double counts[2])
{
    return mean_share(self, counts) >= self->least_share;
}

static void add_bin(divergence *self, const double counts[2])
{
    double mean = mean_share(self, counts);
    for (int side = 0; side < 2; side++) {
        double share = counts[side] / self->total[side];
        self->bits += share > 0 ? share * log2(share / mean) / 2 : 0;
        self->left[side] -= counts[side];
    }
    self->bins += mean > 0;
}

static double finish(divergence self)
{
    add_bin(&self, (double[]){fmax(self.left[0], 0), fmax(self.left[1], 0)});
    double bias = (self.bins - 1) * (1 / self.total[0] + 1 / self.total[1]) / (8 * M_LN2);
    return fmax(self.bits - bias, 0);
}

/* With a bin for what is missing. */
static divergence of_values(const column_profile *const sides[2], double least_share)
{
    divergence self = divergence_of(sides[0]->values, sides[1]->values, least_share);
    add_bin(&self, (double[]){(double)(column_defaults(sides[0]) + sides[0]->non_finite),
                              (double)(column_defaults(sides[1]) + sides[1]->non_finite)});
    return self;
}

/* ---- Categories ---- */

/* What a key of one side is on the other. False for a token that the other's vocabulary lacks. */
static bool translate(const column_profile *from, const column_profile *to, uint64_t *key)
{
    if (from->kind != OF_TOKENS || *key < SF_FIRST_TOKEN_ID ||
        *key - SF_FIRST_TOKEN_ID >= from->fitted.entry->count)
        return true;
    uint64_t token =
        sf_fit_token_at(from->fitted.fit, from->fitted.entry, *key - SF_FIRST_TOKEN_ID).key;
    const sf_key_table *ids = &to->fitted.fit->ids[to->fitted.entry - to->fitted.fit->entries];
    return !sf_key_table_look_up(ids, &token, 1, UINT64_MAX, 0, key);
}

/* Common tokens that only one vocabulary has share a bin. The other side may have them among its
 * unknown values, and is taken to, as far as those go. */
static double of_categories(const column_profile *const sides[2])
{
    divergence self = of_values(sides, LEAST_CATEGORY_SHARE);
    for (int side = 0; side < 2; side++) {
        const sf_key_table *table = &sides[side]->counts.counts;
        double unshared[2] = {0};
        for (size_t i = 0; i < sf_key_table_size(table); i++) {
            sf_key_entry entry = sf_key_table_entries(table)[i];
            if (!entry.value)
                continue;
            bool is_shared = translate(sides[side], sides[!side], &entry.key);
            double counts[2];
            counts[side] = (double)entry.value;
            counts[!side] =
                is_shared ? (double)frequencies_of(&sides[!side]->counts, entry.key) : 0;
            if (!fills_a_bin(&self, counts) || (side == 1 && counts[0] > 0))
                continue;
            if (is_shared)
                add_bin(&self, counts);
            else
                unshared[side] += counts[side];
        }
        unshared[!side] = fmin((double)sides[!side]->unknown,
                               unshared[side] / self.total[side] * self.total[!side]);
        add_bin(&self, unshared);
    }
    return finish(self);
}

/* ---- Numbers ---- */

typedef struct {
    const distribution *sides[2];
    const column_profile *const *columns; /* that they are the values of; NULL for lengths */
    size_t next[2];
} merge;

/* Both sides' are as coarse as the coarser one. */
static double next_number(const merge *self, int side)
{
    unsigned bits = (unsigned)sf_max(self->sides[0]->histogram.dropped_bits,
                                     self->sides[1]->histogram.dropped_bits);
    if (self->next[side] == self->sides[side]->sorted.count)
        return INFINITY;
    return sf_real_of_key(self->sides[side]->sorted.at[self->next[side]].key >> bits << bits);
}

/* Takes the least number that is left. Two fits round the same one in different ways. */
static bool take_least(merge *self, double counts[2])
{
    double least = fmin(next_number(self, 0), next_number(self, 1)), most = least;
    if (least == INFINITY)
        return false;
    for (int side = 0; self->columns && side < 2; side++)
        most += self->columns[side]->is_standardized
                    ? 2 * column_tolerance(self->columns[side], least)
                    : 0;
    for (int side = 0; side < 2; side++)
        for (counts[side] = 0; next_number(self, side) <= most; self->next[side]++)
            counts[side] += (double)self->sides[side]->sorted.at[self->next[side]].value;
    return true;
}

/* The bins are ranges with about equal shares of both sides together. A common number is alone. */
static double of_ranges(divergence self, merge numbers)
{
    double range[2] = {0}, counts[2];
    while (take_least(&numbers, counts)) {
        if (fills_a_bin(&self, range) || fills_a_bin(&self, counts)) {
            add_bin(&self, range);
            range[0] = range[1] = 0;
        }
        range[0] += counts[0];
        range[1] += counts[1];
    }
    return finish(self);
}

/* ---- Buckets with other boundaries ---- */

static const double *boundaries_of(const column_profile *column)
{
    const double *all = sf_fit_data(column->fitted.fit, column->fitted.entry);
    return all + column->first % column->fitted.entry->columns * column->fitted.entry->count;
}

static bool have_same_boundaries(const column_profile *const sides[2])
{
    uint64_t count = sides[0]->fitted.entry->count;
    return count == sides[1]->fitted.entry->count &&
           sides[0]->place_count == sides[1]->place_count &&
           memcmp(boundaries_of(sides[0]), boundaries_of(sides[1]),
                  count * sides[0]->place_count * sizeof(double)) == 0;
}

/* Counts a column's values below each of some rising bounds. */
typedef struct {
    const column_profile *column;
    size_t next;
    double count;
} running_count;

/* Of the buckets that lie wholly below the bound; or that begin below it. */
static double count_below(running_count *self, double bound, bool wholly)
{
    const distribution *buckets = &self->column->numbers;
    const double *boundaries = boundaries_of(self->column);
    double last = (double)self->column->fitted.entry->count;
    for (; self->next < buckets->sorted.count; self->next++) {
        double bucket = fmax(distribution_at(buckets, self->next), 0);
        bool is_below =
            wholly ? bucket < last && boundaries[(size_t)bucket] <= bound
                   : bucket < 1 || (bucket <= last && boundaries[(size_t)bucket - 1] < bound);
        if (!is_below)
            break;
        self->count += (double)buckets->sorted.at[self->next].value;
    }
    return self->count;
}

/* One side's share below each of its boundaries is known, and the other's within a bucket. The
 * widest gap between the two gives the least drift that there can be. */
static double of_other_quantiles(const column_profile *const sides[2])
{
    double most = 0;
    for (int side = 0; side < 2; side++) {
        running_count own = {.column = sides[side]}, least = {.column = sides[!side]},
                      greatest = least;
        for (uint64_t i = 0; i < sides[side]->fitted.entry->count; i++) {
            double bound = boundaries_of(sides[side])[i], below[2];
            divergence self = of_values(sides, 0);
            below[side] = count_below(&own, bound, true);
            below[!side] = below[side] / fmax(self.left[side], 1) * self.left[!side];
            below[!side] = fmin(fmax(below[!side], count_below(&least, bound, true)),
                                count_below(&greatest, bound, false));
            add_bin(&self, below);
            most = fmax(most, finish(self));
        }
    }
    return most;
}

/* ---- Any column ---- */

static double drift_of_values(const column_profile *const sides[2])
{
    column_kind kind = sides[0]->kind;
    if (kind != sides[1]->kind || !sides[0]->values || !sides[1]->values)
        return NAN;
    if (kind == OF_QUANTILES && !have_same_boundaries(sides))
        return sides[0]->place_count + sides[1]->place_count == 2 ? of_other_quantiles(sides) : NAN;
    if (kind != OF_NUMBERS && kind != OF_BUCKETS && kind != OF_QUANTILES)
        return of_categories(sides);
    return of_ranges(of_values(sides, LEAST_RANGE_SHARE),
                     (merge){.sides = {&sides[0]->numbers, &sides[1]->numbers}, .columns = sides});
}

drift drift_between(const column_profile *one, const column_profile *other)
{
    drift found = {drift_of_values((const column_profile *[]){one, other}), NAN};
    if (one->lengths.count && other->lengths.count)
        found.of_lengths =
            of_ranges(divergence_of(one->lengths.count, other->lengths.count, LEAST_RANGE_SHARE),
                      (merge){.sides = {&one->lengths, &other->lengths}});
    return found;
}
