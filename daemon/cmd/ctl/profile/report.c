#include "daemon/cmd/ctl/profile/report.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/cmd/ctl/profile/drift.h"
#include "daemon/cmd/ctl/profile/load_counts.h"
#include "daemon/core/to_json.h"
#include "transform/condition.h"

enum {
    COMMONEST = 10,
    MOST_BINS = 30,
};

static json_t *count_if(bool applies, uint64_t count)
{
    return applies ? count_to_json(count) : json_null();
}

static json_t *real_or_null(double real)
{
    return isnan(real) ? json_null() : json_real(real);
}

/* ---- Numbers ---- */

/* The shortest decimal that the file may have had. */
static double as_written(const column_profile *column, double number)
{
    double tolerance = column ? column_tolerance(column, number) : 0;
    if (fabs(number) <= tolerance)
        return 0;
    for (int digits = 1; tolerance > 0 && digits <= 9; digits++) {
        char text[32];
        snprintf(text, sizeof text, "%.*g", digits, number);
        if (fabs(strtod(text, NULL) - number) <= tolerance)
            return strtod(text, NULL);
    }
    return number;
}

/* A histogram's bins, which all the parts share. */
typedef struct {
    double start, width;
    size_t count;
} axis;

/* Bins of a round width, from `least` to `most`. Whole numbers get whole bins. */
static axis axis_over(double least, double most, bool is_whole)
{
    double rough = most > least ? (most - least) / (MOST_BINS - 2) : fmax(fabs(most) / 1e4, 1);
    double unit = pow(10, floor(log10(rough))), digit = rough / unit;
    axis self = {.width = unit * (digit <= 1 ? 1 : digit <= 2 ? 2 : digit <= 5 ? 5 : 10)};
    self.width = is_whole ? fmax(self.width, 1) : self.width;
    self.start = floor(least / self.width + 1e-4) * self.width;
    self.count =
        (size_t)fmin(fmax(floor((most - self.start) / self.width + 1e-4), 0) + 1, MOST_BINS);
    return self;
}

static bool are_whole(const distribution *numbers)
{
    for (size_t i = 0; i < numbers->sorted.count; i++)
        if (fabs(remainder(distribution_at(numbers, i), 1)) > 1e-4)
            return false;
    return true;
}

/* It leaves out each part's extreme hundredths, which would squeeze the rest into one bin. */
static axis axis_for(column_profile *const *columns, size_t count, bool of_lengths)
{
    double least = INFINITY, most = -INFINITY;
    bool is_whole = true;
    for (size_t i = 0; i < count; i++) {
        const distribution *each = !columns[i]  ? NULL
                                   : of_lengths ? &columns[i]->lengths
                                                : &columns[i]->numbers;
        if (!each || !each->count)
            continue;
        bool are_few = each->sorted.count <= MOST_BINS;
        least = fmin(least, distribution_percentile(each, are_few ? 0 : 1));
        most = fmax(most, distribution_percentile(each, are_few ? 100 : 99));
        is_whole &= are_whole(each);
    }
    return least <= most ? axis_over(least, most, is_whole) : (axis){0};
}

static json_t *histogram_to_json(const distribution *numbers, axis bins)
{
    uint64_t counts[MOST_BINS] = {0};
    for (size_t i = 0; i < numbers->sorted.count; i++) {
        /* The slack keeps a rounded 0.3 in the bin from 0.3. */
        double bin = (distribution_at(numbers, i) - bins.start) / bins.width + 1e-4;
        counts[(size_t)fmin(fmax(bin, 0), (double)bins.count - 1)] += numbers->sorted.at[i].value;
    }
    json_t *list = json_array();
    for (size_t i = 0; i < bins.count; i++)
        list = json_appended(list, count_to_json(counts[i]));
    return OBJECT({"start", json_real(bins.start)}, {"width", json_real(bins.width)},
                  {"counts", list});
}

/* `column` is NULL for lengths. */
static json_t *distribution_to_json(const distribution *numbers, const column_profile *column,
                                    axis bins)
{
    static const unsigned percents[] = {0, 1, 5, 25, 50, 75, 95, 99, 100};
    if (!numbers->count)
        return json_null();
    json_t *quantiles = json_object();
    for (size_t i = 0; i < SF_COUNT(percents); i++) {
        char key[8];
        snprintf(key, sizeof key, "%u", percents[i]);
        double number = as_written(column, distribution_percentile(numbers, percents[i]));
        quantiles = json_merged(quantiles, OBJECT({key, json_real(number)}));
    }
    return OBJECT({"mean", json_real(distribution_mean(numbers))},
                  {"deviation", json_real(distribution_deviation(numbers))},
                  {"percentiles", quantiles}, {"histogram", histogram_to_json(numbers, bins)});
}

/* ---- A column ---- */

static json_t *value_to_json(const column_profile *column, uint64_t key)
{
    if (column->is_float)
        return json_real(as_written(column, sf_real_of_key(key)));
    if (column->kind != OF_TOKENS)
        return id_is_negative(key) ? json_sprintf("%" PRId64, (int64_t)key)
                                   : json_sprintf("%" PRIu64, key);
    if (key - SF_FIRST_TOKEN_ID >= column->fitted.entry->count) /* a default */
        return json_sprintf("id %" PRIu64, key);
    token_digits digits;
    size_t bytes;
    const char *text = token_text(
        sf_fit_token_at(column->fitted.fit, column->fitted.entry, key - SF_FIRST_TOKEN_ID), digits,
        &bytes);
    return string_of_bytes(text, bytes);
}

static json_t *commonest_to_json(const column_profile *column)
{
    sf_key_entry top[COMMONEST];
    size_t count = column->kind == OF_TEXT ? 0 : frequencies_top(&column->counts, top, COMMONEST);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        list = json_appended(list, OBJECT({"value", value_to_json(column, top[i].key)},
                                          {"count", count_to_json(top[i].value)}));
    return list;
}

static json_t *names_if(json_t *list, bool applies, const char *name)
{
    return applies ? json_appended(list, json_string(name)) : list;
}

static json_t *column_to_json(const part *owner, const column_profile *column, axis numbers,
                              axis lengths)
{
    const join_profile *join = part_join_of(owner, column);
    json_t *estimates = names_if(json_array(), column->counts.error, "distinct");
    estimates = names_if(estimates, column->counts.error, "commonest");
    estimates = names_if(estimates, column->numbers.histogram.dropped_bits, "numbers");
    estimates = names_if(estimates, column->lengths.histogram.dropped_bits, "lengths");
    json_t *bounds = names_if(json_array(), !column->is_missing_known, "missing");
    bounds = names_if(bounds, column->is_clipped && column->at_bounds, "clipped");
    return OBJECT(
        {"dataset", json_string(text_in(owner->pass, "dataset"))},
        {"records", count_to_json(owner->records)}, {"values", count_to_json(column->values)},
        {"missing", count_to_json(column->missing)},
        {"empty", count_if(column->is_list, column->empty)},
        {"non_finite", count_if(column->non_finite, column->non_finite)},
        {"distinct", count_to_json(frequencies_distinct(&column->counts))},
        {"unknown", count_if(column->kind == OF_TOKENS, column->unknown)},
        {"clipped", count_if(column->is_clipped, column->at_bounds)},
        {"at_max_length", count_if(column->max_length, column->full)},
        {"cut", count_if(column->max_length && column->is_cut_known, column->cut)},
        {"join_misses", count_if(join, join ? join->misses : 0)},
        {"join_lookups", count_if(join, join ? join->lookups : 0)},
        {"filled_in_files",
         count_if(!join && !column->is_missing_known, load_count(owner, column, "filled"))},
        {"cut_in_files",
         count_if(column->max_length && !column->is_cut_known, load_count(owner, column, "cut"))},
        {"numbers", distribution_to_json(&column->numbers, column, numbers)},
        {"lengths", distribution_to_json(&column->lengths, NULL, lengths)},
        {"commonest", commonest_to_json(column)}, {"estimates", estimates},
        {"upper_bounds", bounds});
}

/* ---- A slot, in all the parts ---- */

typedef struct {
    const char *slot;
    const part *owner;
    double drift;
    size_t nth;
} ranked_slot;

typedef struct {
    part *parts;
    size_t count;
    const part *reference;
    column_profile **columns; /* one slot's, by part; NULL where a part lacks it */
    json_t *slots;
    SF_VEC(ranked_slot) ranking;
} reporter;

static sf_result add_drift(reporter *self, size_t nth, json_t *figures, sf_error *error)
{
    const column_profile *reference =
        self->reference ? self->columns[self->reference - self->parts] : NULL;
    drift found = {NAN, NAN};
    if (reference && reference != self->columns[nth])
        found = drift_between(self->columns[nth], reference);
    ranked_slot ranked = {self->columns[nth]->name, &self->parts[nth],
                          fmax(found.of_values, found.of_lengths), self->ranking.count};
    json_t *more = OBJECT({"drift", real_or_null(ranked.drift)},
                          {"drift_of_values", real_or_null(found.of_values)},
                          {"drift_of_lengths", real_or_null(found.of_lengths)});
    bool is_added = json_object_update_new(figures, more) == 0 &&
                    (isnan(ranked.drift) || sf_vec_push(&self->ranking, ranked));
    return is_added ? SF_OK : sf_fail_memory(error);
}

static sf_result add_slot(reporter *self, const column_profile *model, sf_error *error)
{
    static const char *const kinds[] = {
        [OF_IDS] = "ids",         [OF_HASHES] = "hashes",   [OF_TOKENS] = "vocabulary",
        [OF_NUMBERS] = "numbers", [OF_BUCKETS] = "buckets", [OF_QUANTILES] = "buckets",
        [OF_TEXT] = "text"};
    axis numbers = axis_for(self->columns, self->count, false),
         lengths = axis_for(self->columns, self->count, true);
    json_t *by_part = json_object();
    for (size_t i = 0; i < self->count; i++)
        if (self->columns[i])
            by_part = json_merged(by_part, OBJECT({json_string_value(self->parts[i].name),
                                                   column_to_json(&self->parts[i], self->columns[i],
                                                                  numbers, lengths)}));
    json_t *slot =
        OBJECT({"name", json_string(model->name)}, {"kind", json_string(kinds[model->kind])},
               {"standardized", json_boolean(model->is_standardized)}, {"parts", by_part});
    if (json_array_append_new(self->slots, slot) != 0)
        return sf_fail_memory(error);

    /* For drift a default is a value like any other, so that it does not matter on which side the
     * missing ones could be told from it. */
    for (size_t i = 0; i < self->count; i++)
        if (self->columns[i] && !column_default_is_apart(self->columns[i]))
            SF_TRY(column_count_defaults(self->columns[i], UINT64_MAX, error));
    for (size_t i = 0; i < self->count; i++)
        if (self->columns[i])
            SF_TRY(add_drift(
                self, i, json_object_get(by_part, json_string_value(self->parts[i].name)), error));
    return SF_OK;
}

/* Each slot comes where the first part that has it does. */
static sf_result add_slots(reporter *self, sf_error *error)
{
    for (size_t first = 0; first < self->count; first++) {
        for (size_t nth = 0; nth < self->parts[first].columns.count; nth++) {
            const column_profile *model = &self->parts[first].columns.at[nth];
            bool is_new = true;
            for (size_t i = 0; i < self->count; i++) {
                self->columns[i] = part_find(&self->parts[i], model->name, nth);
                is_new &= i >= first || !self->columns[i];
            }
            if (is_new)
                SF_TRY(add_slot(self, model, error));
        }
    }
    return SF_OK;
}

/* ---- The whole ---- */

static int compare_drift(const void *a, const void *b)
{
    const ranked_slot *one = a, *other = b;
    if (one->drift != other->drift)
        return one->drift < other->drift ? 1 : -1;
    return (one->nth > other->nth) - (one->nth < other->nth);
}

static json_t *ranking_to_json(reporter *self)
{
    if (!self->reference)
        return json_null();
    if (self->ranking.count)
        qsort(self->ranking.at, self->ranking.count, sizeof *self->ranking.at, compare_drift);
    json_t *list = json_array();
    for (size_t i = 0; i < self->ranking.count; i++) {
        const ranked_slot *each = &self->ranking.at[i];
        list = json_appended(list, OBJECT({"slot", json_string(each->slot)},
                                          {"part", json_incref(each->owner->name)},
                                          {"drift", json_real(each->drift)}));
    }
    return OBJECT({"measure", json_string("jensen-shannon")},
                  {"from", json_incref(self->reference->name)}, {"ranking", list});
}

static json_t *part_to_json(const part *self)
{
    return OBJECT({"name", json_incref(self->name)},
                  {"dataset", json_string(text_in(self->pass, "dataset"))},
                  {"split", text_to_json(json_string_value(self->split))},
                  {"records", count_to_json(self->records)},
                  {"sample_of", count_if(self->sample_of, self->sample_of)});
}

sf_result report_make(part *parts, size_t count, const part *reference, json_t **report,
                      sf_error *error)
{
    reporter self = {parts,        count, reference, calloc(count, sizeof(column_profile *)),
                     json_array(), {0}};
    sf_result result = self.columns ? add_slots(&self, error) : sf_fail_memory(error);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        list = json_appended(list, part_to_json(&parts[i]));
    *report = OBJECT({"parts", list}, {"drift", ranking_to_json(&self)}, {"slots", self.slots});
    free(self.columns);
    free(self.ranking.at);
    return result != SF_OK || *report ? result : sf_fail_memory(error);
}
