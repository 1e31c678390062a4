#include "daemon/kind/item_options.h"

#include "daemon/config/feature/fitted.h"
#include "daemon/config/feature/hidden.h"
#include "daemon/config/feature/options.h"
#include "daemon/config/feature/splits.h"

#define MAX_POWER 4

typedef struct {
    pass_features *features;
    const pass *base;
    const reader_rows *rows;
    reader_source *source;
    item_options *options;
} option_reader;

static sf_result read_slot(const option_reader *self, json_node at, uint32_t *place,
                           sf_error *error)
{
    const dataset_config *dataset = self->base->dataset;
    const char *name = NULL;
    SF_TRY(cfg_string(at, &name, error));
    if (!name)
        return cfg_fail(&at, error, "is required, and names a slot");
    const sf_slot *slot = sf_schema_find(&dataset->schema, name);
    if (!slot || slot->kind != SF_IDS || name[0] == '@')
        return cfg_fail(&at, error, "there is no slot '%s' of ids", name);
    if (!slot->used)
        return cfg_fail(&at, error, "slot '%s' has \"used\": false", name);
    *place = (uint32_t)(slot - dataset->schema.slots.at);
    return SF_OK;
}

/* NULL unless the slot has a vocabulary. */
static const sf_fit_entry *vocabulary_of(const pass *base, uint32_t slot)
{
    const sf_fitted_slot *fitted = fitted_find(base->dataset, slot);
    bool has_one = fitted && fitted->kind == SF_VOCABULARY && base->fit.stored;
    return has_one ? base->fit.applier.entries[fitted - base->dataset->features.fitted.at] : NULL;
}

static uint64_t bit_of(uint8_t split)
{
    return split < SF_MAX_SPLITS ? 1ULL << split : SF_ALL_SPLITS;
}

static sf_record_set records_in(const option_reader *self, uint64_t splits)
{
    return (sf_record_set){self->features->records, splits};
}

/* An exchange drops the keys of unknown tokens, but for the copy that a history has. */
static sf_result read_users(const option_reader *self, json_node by, json_node listed,
                            uint64_t splits, sf_item_index_spec *spec, sf_error *error)
{
    const dataset_config *dataset = self->base->dataset;
    uint32_t slot;
    SF_TRY(read_slot(self, by, &slot, error));
    if (self->base->hosts || dataset->share.is_on)
        slot = key_slot_of(dataset, slot);
    if ((self->base->hosts || dataset->share.is_on) &&
        self->features->routed_by != slot_at(dataset, slot))
        return cfg_fail(&by, error,
                        "needs each user on one host: run slotfeed-exchange --by with this slot");
    spec->has_users = true;
    spec->by = (sf_user_field){slot_at(dataset, slot)->field, vocabulary_of(self->base, slot)};
    if (self->base->hosts && spec->by.has_vocabulary)
        return cfg_fail(
            &by, error,
            "over several hosts, a slot with a vocabulary must also be a history's \"by\"");
    SF_TRY(cfg_list(&listed, error));
    splits = listed.value ? 0 : splits;
    for (size_t i = 0; i < json_array_size(listed.value); i++) {
        uint8_t split = SF_NO_SPLIT;
        SF_TRY(split_name_read(cfg_element(&listed, i), dataset, &split, error));
        splits |= bit_of(split);
    }
    spec->seen = records_in(self, splits);
    return splits ? SF_OK
                  : cfg_fail(&listed, error, "must list the splits whose items count as seen");
}

static sf_result take_index(const option_reader *self, uint32_t slot, sf_item_index_spec *spec,
                            sf_item_index **index, sf_error *error)
{
    spec->pool = self->source->pool;
    spec->field = slot_at(self->base->dataset, slot)->field;
    return (*index = sf_item_index_take(&self->features->item_indexes, spec))
               ? SF_OK
               : sf_fail_memory(error);
}

static sf_result read_negatives(const option_reader *self, const json_node *at, sf_error *error)
{
    json_node power = cfg_member(at, "power"), by = cfg_member(at, "exclude_by"),
              splits = cfg_member(at, "splits");
    sf_negatives_spec *draws = &self->options->draws;
    uint64_t fitted = bit_of(self->base->dataset->features.fit_split);
    sf_item_index_spec spec = {.has_sampler = true, .counted = records_in(self, fitted)};
    SF_TRY(read_slot(self, cfg_member(at, "slot"), &self->options->item, error));
    SF_TRY(cfg_count(cfg_member(at, "count"), 1, SF_MAX_DENSE_WIDTH, &draws->count, error));
    SF_TRY(cfg_boolean(cfg_member(at, "shared"), &draws->is_shared, error));
    SF_TRY(cfg_boolean(cfg_member(at, "fixed"), &draws->is_fixed, error));
    SF_TRY(cfg_number(power, &spec.power, error));
    if (spec.power < 0 || spec.power > MAX_POWER)
        return cfg_fail(&power, error, "must be from 0 to %d", MAX_POWER);
    if (by.value && draws->is_shared)
        return cfg_fail(&by, error, "cannot go with \"shared\", whose negatives are no one user's");
    if (splits.value && !by.value)
        return cfg_fail(&splits, error, "needs \"exclude_by\"");
    if (by.value)
        SF_TRY(read_users(self, by, splits, fitted | bit_of(self->rows->split), &spec, error));
    if ((spec.vocabulary = vocabulary_of(self->base, self->options->item)))
        spec.fit = &self->base->fit.stored->fit;
    SF_TRY(take_index(self, self->options->item, &spec, &self->source->negatives, error));
    draws->index = self->source->negatives;
    return SF_OK;
}

/* Splits are tried in order, so those that hold earlier events are listed later. */
static sf_result read_seen(const option_reader *self, const json_node *at, sf_error *error)
{
    uint64_t later = self->rows->split == SF_NO_SPLIT ? SF_ALL_SPLITS : 0;
    for (size_t i = self->rows->split + 1U; i < self->base->dataset->features.splits.count; i++)
        later |= bit_of((uint8_t)i);
    sf_item_index_spec spec = {0};
    SF_TRY(read_slot(self, cfg_member(at, "slot"), &self->options->seen, error));
    SF_TRY(read_users(self, cfg_member(at, "by"), cfg_member(at, "splits"), later, &spec, error));
    return take_index(self, self->options->seen, &spec, &self->source->seen, error);
}

sf_result item_options_read(pass_features *features, const pass *base, const reader_params *params,
                            const reader_rows *rows, reader_source *source, item_options *options,
                            sf_error *error)
{
    static const char *const negatives_keys[] = {"slot",       "count",  "power", "shared",
                                                 "exclude_by", "splits", "fixed", NULL};
    static const char *const seen_keys[] = {"slot", "by", "splits", NULL};
    const option_reader self = {features, base, rows, source, options};
    *options = (item_options){
        SF_NO_SLOT, SF_NO_SLOT, {.seed = params->seed, .host = features->host, .count = 1}};
    json_node negatives, seen = {0};
    sf_result result =
        reader_option_parse("negatives", params->negatives, negatives_keys, &negatives, error);
    if (result == SF_OK && params->negatives)
        result = read_negatives(&self, &negatives, error);
    if (result == SF_OK)
        result = reader_option_parse("seen", params->seen, seen_keys, &seen, error);
    if (result == SF_OK && params->seen)
        result = read_seen(&self, &seen, error);
    json_decref(negatives.value);
    json_decref(seen.value);
    return result;
}
