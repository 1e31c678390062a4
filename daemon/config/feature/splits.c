#include "daemon/config/feature/splits.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "daemon/config/feature/condition.h"
#include "daemon/config/feature/hidden.h"

#define WHOLE 0x1p63 /* as a threshold */

sf_result split_find(const dataset_config *dataset, const char *name, uint8_t *number,
                     sf_error *error)
{
    const sf_splits *splits = &dataset->features.splits;
    char names[512] = "";
    *number = SF_NO_SPLIT;
    for (size_t i = 0; name && i < splits->count; i++) {
        *number = strcmp(splits->at[i].name, name) == 0 ? (uint8_t)i : *number;
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s%s", i ? ", " : "", splits->at[i].name);
    }
    if (!name || *number != SF_NO_SPLIT)
        return SF_OK;
    return sf_fail(error, SF_NOT_FOUND, "dataset '%s' has no split '%s'%s%s", dataset->name, name,
                   splits->count ? "; it has " : ", and no \"splits\"", names);
}

sf_result split_name_read(json_node at, const dataset_config *dataset, uint8_t *number,
                          sf_error *error)
{
    const char *name = NULL;
    SF_TRY(cfg_string(at, &name, error));
    if (!name || split_find(dataset, name, number, error) == SF_OK)
        return SF_OK;
    cfg_prefix_path(&at, error);
    return error->result = SF_INVALID;
}

static sf_result read_share(json_node at, double *share, sf_error *error)
{
    *share = json_number_value(at.value);
    return *share > 0 && *share <= 1
               ? SF_OK
               : cfg_fail(&at, error, "must be a number above 0 and at most 1, without quotes");
}

/* Fractions of one hash lie end to end, so that each is its share of the whole. */
static sf_result read_fraction(const json_node *at, sf_split *splits, size_t nth, sf_error *error)
{
    sf_split *split = &splits[nth];
    json_node key = cfg_member(at, "fraction");
    double fraction, start = 0;
    if (!(split->has_fraction = key.value))
        return SF_OK;
    SF_TRY(read_share(key, &fraction, error));
    for (const sf_split *earlier = splits; earlier < split; earlier++)
        if (earlier->has_fraction && earlier->by == split->by && earlier->seed == split->seed &&
            !earlier->where.count && !earlier->last)
            start = (double)earlier->threshold / WHOLE;
    if (start + fraction > 1 + 1e-9)
        return cfg_fail(&key, error, "the splits' fractions add up to more than 1");
    split->threshold =
        start + fraction > 1 - 1e-9 ? 1ULL << 63 : (uint64_t)((start + fraction) * WHOLE);
    return SF_OK;
}

static sf_result read_split(const json_node *at, dataset_config *dataset, sf_split *splits,
                            size_t nth, sf_error *error)
{
    static const char *const keys[] = {"where", "fraction", "seed", "last", "by", "order", NULL};
    json_node by = cfg_member(at, "by"), order = cfg_member(at, "order"),
              last = cfg_member(at, "last");
    sf_split *split = &splits[nth];
    *split = (sf_split){.name = at->name, .by = SF_NO_SLOT, .order.slot = SF_NO_SLOT};
    SF_TRY(cfg_object(at, keys, error));
    SF_TRY(conditions_read(cfg_member(at, "where"), dataset, operand_find_or_add, &split->where,
                           error));
    SF_TRY(cfg_integer(last, 1, UINT32_MAX, &split->last, error));
    SF_TRY(cfg_id(cfg_member(at, "seed"), &split->seed, error));
    if (by.value || last.value)
        SF_TRY(key_name_read(by, dataset, &split->by, error));
    SF_TRY(read_fraction(at, splits, nth, error));
    if (by.value && !split->last && !split->has_fraction)
        return cfg_fail(&by, error, "needs \"last\" or \"fraction\"");
    if (!order.value)
        return SF_OK;
    if (!split->last)
        return cfg_fail(&order, error, "needs \"last\"");
    uint32_t origin;
    SF_TRY(slot_name_read(order, dataset, &origin, error));
    return operand_find_or_add(&order, dataset, origin, AS_NUMBER, &split->order, error);
}

static sf_result read_downsampling(const json_node *dataset_at, dataset_config *dataset,
                                   sf_error *error)
{
    static const char *const keys[] = {"where", "rate",   "each_epoch", "seed",
                                       "split", "column", NULL};
    json_node at = cfg_member(dataset_at, "downsample"), column = cfg_member(&at, "column");
    sf_downsampling *self = &dataset->features.downsampling;
    *self = (sf_downsampling){.is_on = at.value, .split = SF_NO_SPLIT, .column = "sample_rate"};
    if (!at.value)
        return SF_OK;
    SF_TRY(cfg_object(&at, keys, error));
    SF_TRY(conditions_read(cfg_member(&at, "where"), dataset, operand_find_or_add, &self->where,
                           error));
    SF_TRY(read_share(cfg_member(&at, "rate"), &self->rate, error));
    SF_TRY(cfg_boolean(cfg_member(&at, "each_epoch"), &self->each_epoch, error));
    SF_TRY(cfg_id(cfg_member(&at, "seed"), &self->seed, error));
    SF_TRY(split_name_read(cfg_member(&at, "split"), dataset, &self->split, error));
    SF_TRY(cfg_string(column, &self->column, error));
    if (!self->column[0] || self->column[0] == '@' ||
        slot_find(dataset, self->column) != SF_NO_SLOT)
        return cfg_fail(&column, error, "'%s' cannot name the column of rates: give another",
                        self->column);
    return cfg_add_to_digest(at, &dataset->features.splits_digest, error);
}

static bool takes_all(const sf_split *split)
{
    return !split->where.count && !split->has_fraction && !split->last;
}

sf_result splits_read(const json_node *dataset_at, dataset_config *dataset, sf_error *error)
{
    feature_config *features = &dataset->features;
    json_node at = cfg_member(dataset_at, "splits");
    size_t count = json_object_size(at.value);
    if (at.value)
        SF_TRY(cfg_object(&at, NULL, error));
    if (count > SF_MAX_SPLITS)
        return cfg_fail(&at, error, "a dataset has at most %d", SF_MAX_SPLITS);
    sf_split *splits = count ? feature_allocate(dataset, count, sizeof *splits) : NULL;
    if (count && !splits)
        return sf_fail_memory(error);
    features->splits = (sf_splits){.schema = &dataset->schema, .at = splits};
    for (void *each = json_object_iter(at.value); splits && each;
         each = json_object_iter_next(at.value, each)) {
        json_node member = cfg_member(&at, json_object_iter_key(each));
        size_t nth = features->splits.count++;
        if (nth && takes_all(&splits[nth - 1]))
            return cfg_fail(
                &member, error,
                "would be empty: splits are tried in order, and '%s' takes all that is left",
                splits[nth - 1].name);
        SF_TRY(read_split(&member, dataset, splits, nth, error));
        SF_TRY(cfg_add_to_digest(member, &features->splits_digest, error));
        features->splits_digest = XXH64(&features->splits_digest, sizeof(uint64_t), 0);
    }
    return read_downsampling(dataset_at, dataset, error);
}

sf_result splits_check(const json_node *at, const dataset_config *dataset, sf_error *error)
{
    const feature_config *features = &dataset->features;
    const sf_load_spec *spec = &dataset->load_spec;
    json_node splits = cfg_member(at, "splits"), downsample = cfg_member(at, "downsample");
    const json_node *either = features->splits.count ? &splits
                              : downsample.value     ? &downsample
                                                     : NULL;
    if (either && dataset->share.is_on)
        return cfg_fail(either, error,
                        "cannot go with \"share\"; make each part a dataset with a "
                        "\"where\", and give them one fit file");
    if (either && (spec->merge_key.kind != SF_BY_NOTHING || spec->group_key.kind != SF_BY_NOTHING))
        return cfg_fail(either, error,
                        "cannot go with merge_by_ins_id, page_views or input_type 1");
    if (downsample.value && dataset->mode->capabilities & (REREADS_FILES | STAYS_IN_CACHE))
        return cfg_fail(&downsample, error, "needs the mode memory; \"sample_rate\" samples %s",
                        dataset->mode->noun);
    if (!dataset_can(dataset, REREADS_FILES))
        return SF_OK;
    for (size_t i = 0; i < features->splits.count; i++) {
        const sf_split *split = &features->splits.at[i];
        json_node member = cfg_member(&splits, split->name);
        if (split->last)
            return cfg_fail(&member, error, "\"last\" needs the mode memory or disk");
        if (split->has_fraction && split->by == SF_NO_SLOT)
            return cfg_fail(&member, error, "in a stream, a fraction needs \"by\": a slot to hash");
    }
    return SF_OK;
}
