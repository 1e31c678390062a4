/* A mixture: a pass without records, whose readers take the passes that its sources have then. */
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "daemon/config/feature/hidden.h"
#include "daemon/kind/mix/config.h"
#include "daemon/pass/column_builder.h"
#include "daemon/pass/describe.h"
#include "daemon/pass/join.h"
#include "daemon/pass/load.h"
#include "daemon/pass/pass_internal.h"
#include "pack/mix.h"

static const mix_config *config_of(const pass *self)
{
    return self->dataset->mode_config;
}

static sf_result blame(const pass *self, size_t nth, sf_result result, sf_error *error)
{
    if (result != SF_OK)
        sf_error_within(error, "the mixture's source '%s'", config_of(self)->names[nth]);
    return result;
}

/* ---- Loading ---- */

static sf_result refuse_files(const dataset_config *dataset, sf_error *error)
{
    return sf_fail(error, SF_INVALID, "dataset '%s' is a mixture: load files into its sources",
                   dataset->name);
}

/* Starts all that have no pass. */
static sf_result find_sources(const pass *self, sf_error *error)
{
    sf_result outcome = SF_OK;
    for (size_t i = 0; i < config_of(self)->pattern.count; i++) {
        pass *source;
        sf_result result = side_pass_find(self->daemon, config_of(self)->names[i], &source, error);
        if (result != SF_OK && result != SF_PENDING)
            return blame(self, i, result, error);
        outcome = result == SF_OK ? outcome : result;
    }
    return outcome;
}

/* It waits for its sources, unless a reload has it on standby, and so waits for those itself. */
static void update(pass *self)
{
    sf_error *error = &self->error;
    if (self->state != PASS_LOADING)
        return;
    sf_result result = self->cancelled ? sf_fail(error, SF_CANCELLED, "the load was cancelled")
                       : self->standby ? SF_OK
                                       : find_sources(self, error);
    if (result == SF_OK || result == SF_PENDING)
        *error = (sf_error){0};
    if (result == SF_PENDING)
        return;
    pass_end_load(self);
    completion_queue_wake(&self->daemon->completion_queue); /* for those who wait on it */
}

static void cancel(pass *self)
{
    completion_queue_wake(&self->daemon->completion_queue);
}

/* ---- Status ---- */

/* NULL unless it is ready. */
static pass *current_source(const pass *self, size_t nth)
{
    pass *source;
    pass_by_name(self->daemon, config_of(self)->names[nth], &source, &(sf_error){0});
    return source && source->state == PASS_READY ? source : NULL;
}

static json_t *describe(pass *self)
{
    const mix_config *mix = config_of(self);
    json_t *sources = json_array();
    uint64_t records = 0;
    for (size_t i = 0; i < mix->pattern.count; i++) {
        pass *source = current_source(self, i);
        records += source ? source->records : 0;
        sources = json_appended(sources,
                                OBJECT({"dataset", json_string(mix->names[i])},
                                       {"pass", source ? count_to_json(source->id) : json_null()},
                                       {"weight", count_to_json(mix->pattern.weights[i])}));
    }
    return OBJECT({"records", count_to_json(mix->epoch_records ? mix->epoch_records : records)},
                  {"mix", sources});
}

static uint64_t max_id_of(const json_t *slot)
{
    const char *digits = json_string_value(json_object_get(slot, "max_id"));
    return digits ? strtoull(digits, NULL, 10) : 0;
}

/* The first source's, with the largest id of any, and the pass that has their vocabularies. */
static json_t *describe_slots(pass *self)
{
    pass *first = current_source(self, 0);
    json_t *slots = first ? pass_describe_slots(first) : json_array(), *slot;
    size_t nth;
    json_array_foreach (slots, nth, slot) {
        json_t *changes = OBJECT({"pass", count_to_json(first->id)});
        uint64_t largest = max_id_of(slot);
        for (size_t i = 1; i < config_of(self)->pattern.count; i++) {
            pass *other = current_source(self, i);
            const sf_slot *own =
                other ? sf_schema_find(&other->dataset->schema,
                                       json_string_value(json_object_get(slot, "name")))
                      : NULL;
            json_t *ids = own ? pass_describe_ids(other, own) : json_object();
            bool is_larger = !ids || max_id_of(ids) > largest;
            largest = sf_max(largest, max_id_of(ids));
            changes = json_merged(changes, is_larger ? json_incref(ids) : json_object());
            json_decref(ids);
        }
        json_t *changed = json_merged(json_incref(slot), changes);
        json_decref(changed);
        if (!changed) {
            json_decref(slots);
            return NULL;
        }
    }
    return slots;
}

/* ---- Reading ---- */

/* What a reader has opened so far. */
typedef struct {
    pass *passes[SF_MAX_MIX_SOURCES];
    sf_mix_source sources[SF_MAX_MIX_SOURCES];
    sf_mix_input inputs[SF_MAX_MIX_SOURCES];
    uint64_t records;
} mixture;

static sf_result map_fields(const dataset_config *first, const dataset_config *own, uint32_t **out,
                            sf_error *error)
{
    const sf_schema *schema = &first->schema;
    uint32_t *fields = malloc(schema->field_count * sizeof *fields);
    if (!fields)
        return sf_fail_memory(error);
    for (uint32_t field = 0; field < schema->field_count; field++) {
        const sf_slot *slot = schema->by_field[field];
        fields[field] =
            sf_slot_is_served(slot) ? sf_schema_find(&own->schema, slot->name)->field : SF_NO_FIELD;
    }
    for (size_t i = 0; i < first->features.joins.count; i++)
        fields[slot_at(first, first->features.joins.at[i].value)->field] =
            slot_at(own, own->features.joins.at[i].value)->field;
    bool is_alike = memcmp(schema->fields, own->schema.fields, sizeof schema->fields) == 0;
    for (uint32_t field = 0; field < schema->field_count; field++)
        is_alike &= fields[field] == field || fields[field] == SF_NO_FIELD;
    *out = is_alike ? NULL : fields;
    if (is_alike)
        free(fields);
    return SF_OK;
}

/* A reload may have put passes of different configs side by side, so they are compared again. */
static sf_result check_pair(const pass *first, const pass *own, sf_error *error)
{
    SF_TRY(mix_check_source(first->dataset, own->dataset, error));
    SF_TRY(pass_require(own, CAN_BE_MIXED, error));
    if (first->fit.stored && pass_fit_image(first)->checksum != pass_fit_image(own)->checksum)
        return sf_fail(error, SF_INVALID,
                       "its pass has another fit than that of '%s': load both again",
                       first->dataset->name);
    return SF_OK;
}

static sf_result open_source(pass *self, size_t nth, const reader_params *params,
                             reader_source *source, mixture *all, sf_error *error)
{
    const mix_config *mix = config_of(self);
    SF_TRY(side_passes_take(self->daemon, &source->sides, source->same_sides, mix->names[nth],
                            &all->passes[nth], error));
    pass *own = all->passes[nth];
    SF_TRY(check_pair(all->passes[0], own, error));
    SF_TRY(map_fields(all->passes[0]->dataset, own->dataset, &all->inputs[nth].fields, error));
    reader_params whole = {.batch_size = source->usual_batch_size,
                           .world = 1,
                           .tail = params->tail,
                           .phase = params->phase,
                           .shuffle = params->shuffle,
                           .seed = XXH64(&nth, sizeof nth, params->seed), /* a stored format */
                           .split = params->split,
                           .index = params->index};
    whole.batch_size = params->batch_size ? params->batch_size : whole.batch_size;
    reader_source opened = {.pool = source->pool};
    sf_result result = own->kind->open_rows(own, &whole, &opened, error);
    all->sources[nth] = (sf_mix_source){opened.cursor, opened.records};
    all->inputs[nth].selectors = opened.columns;
    all->records += opened.records;
    uint64_t terms[] = {opened.fingerprint + pass_split_digest(own, params->split),
                        mix->pattern.weights[nth]};
    source->fingerprint = XXH64(terms, sizeof terms, source->fingerprint);
    return result;
}

static sf_result add_columns(pass *self, const reader_params *params, reader_source *source,
                             mixture *all, sf_error *error)
{
    static const sf_slot model = {.kind = SF_IDS, .dense = true, .width = 1};
    pass *first = all->passes[0];
    sf_slot column = model;
    sf_mix_spec spec = {&config_of(self)->pattern, &first->dataset->schema, params->index};
    SF_TRY(sf_columns_add_mix(&source->columns, spec, all->inputs, &column.field, error));
    column_builder builder;
    column_builder_open(&builder, first, params, source, &source->columns);
    sf_result result = column_builder_offer(&builder, SOURCE_COLUMN, &column, SF_NO_SLOT, error);
    if (result == SF_OK)
        result = column_builder_join_records(&builder, error);
    if (result == SF_OK)
        result = column_builder_finish(&builder, NULL, error);
    column_builder_close(&builder);
    return result;
}

static sf_result open_mixture(pass *self, const reader_params *params, reader_source *source,
                              mixture *all, sf_error *error)
{
    const mix_config *mix = config_of(self);
    SF_TRY(reader_source_choose_phase(source, params, self->dataset, error));
    if (params->keys)
        return sf_fail(error, SF_INVALID, "a mixture has no keys");
    size_t nth = 0;
    do
        SF_TRY(blame(self, nth, open_source(self, nth, params, source, all, error), error));
    while (++nth < mix->pattern.count);
    uint64_t records = mix->epoch_records ? mix->epoch_records : all->records;
    source->fingerprint += records;
    SF_TRY(reader_source_plan(source, params, records, error));
    SF_TRY(add_columns(self, params, source, all, error));
    sf_result result = sf_mix_cursor_new(&mix->pattern, all->sources, records, &source->plan,
                                         &source->cursor, error);
    memset(all->sources, 0, sizeof all->sources);
    return result;
}

static sf_result open_reader(pass *self, const reader_params *params, reader_source *source,
                             sf_error *error)
{
    mixture all = {0};
    sf_result result = open_mixture(self, params, source, &all, error);
    for (size_t i = 0; i < config_of(self)->pattern.count; i++) {
        if (all.sources[i].cursor)
            all.sources[i].cursor->free(all.sources[i].cursor);
        sf_mix_input_free(&all.inputs[i]);
    }
    return result;
}

const pass_kind kind_mix = {
    .mode = {.name = "mix",
             .noun = "a mixture",
             .selected_by = "mix",
             .capabilities = HAS_INDEX | HAS_SOURCES,
             .read_config = mix_config_read,
             .link_config = mix_config_link,
             .free_config = mix_config_free},
    .size = sizeof(pass),
    .check_named_files = refuse_files,
    .start = update,
    .cancel = cancel,
    .update = update,
    .describe = describe,
    .describe_slots = describe_slots,
    .open = open_reader,
};
