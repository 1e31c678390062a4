#include "daemon/config/mapping.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "daemon/config/column_ref.h"
#include "schema/brace_expand.h"

typedef struct {
    input_column_book book;
    const sf_schema *schema;
    bool decimal_comma;
} reading;

/* ---- The dataset's keys ---- */

static sf_result read_separator(json_node at, char out[SF_MAX_SEPARATOR], sf_error *error)
{
    const char *text = NULL;
    SF_TRY(cfg_string(at, &text, error));
    if (text && strcmp(text, "\\t") == 0) /* escaped once too often */
        text = "\t";
    if (text && (!text[0] || strlen(text) >= SF_MAX_SEPARATOR || strpbrk(text, "\"\r\n")))
        return cfg_fail(&at, error,
                        "takes 1 to %d bytes, and no quote or line ending; a tab is \"\\t\"",
                        SF_MAX_SEPARATOR - 1);
    if (text)
        memcpy(out, text, strlen(text) + 1);
    return SF_OK;
}

static sf_result read_csv(reading *self, const json_node *at, sf_error *error)
{
    sf_csv *csv = &self->book.mapping->csv;
    json_node header = cfg_member(at, "header"), columns = cfg_member(at, "columns");
    int decimal = 0;
    SF_TRY(input_columns_name_columns(&self->book, columns, error));
    *csv = (sf_csv){.delimiter = ",",
                    .quoting = true,
                    .header = !self->book.columns.count,
                    .trusts_quotes = json_is_true(cfg_member(at, "quoting").value),
                    .width = (uint32_t)self->book.columns.count};
    SF_TRY(read_separator(cfg_member(at, "delimiter"), csv->delimiter, error));
    SF_TRY(cfg_boolean(cfg_member(at, "quoting"), &csv->quoting, error));
    SF_TRY(cfg_boolean(header, &csv->header, error));
    SF_TRY(
        cfg_choice(cfg_member(at, "decimal"), (const char *[]){".", ",", NULL}, &decimal, error));
    self->decimal_comma = decimal;
    return csv->width && csv->header ? cfg_fail(&columns, error, "is for files without a header")
                                     : SF_OK;
}

/* ---- One element of "prefix" or "slots" ---- */

static sf_result slot_mapping_slot(reading *self, transform_entry *entry, const sf_slot *slot,
                                   sf_slot_mapping slot_mapping, const uint32_t *input_columns,
                                   size_t *column, uint32_t transforms, sf_error *error)
{
    sf_mapping *mapping = self->book.mapping;
    bool has_default = cfg_member(entry->at, "default").value;
    slot_mapping.binding = (uint32_t)mapping->bindings.count;
    slot_mapping.one_each = sf_slot_is_fixed(slot) && slot_mapping.binding_count == slot->width;
    slot_mapping.fills_all = has_default && !slot_mapping.one_each;
    slot_mapping.has_fill = has_default || transform_hashes_empty(entry->at);
    if (slot_mapping.fills_all && slot_mapping.binding_count > 1 &&
        json_is_array(cfg_member(entry->at, "default").value))
        return cfg_fail(entry->at, error,
                        "a default for each column needs a shape with a value for each");
    for (uint32_t i = 0; slot->used && i < slot_mapping.binding_count; i++) {
        sf_binding binding = {input_columns[i], (uint32_t)mapping->transforms.count, transforms,
                              slot_mapping.has_fill};
        if (slot_mapping.fills_all)
            binding.fills = i + 1 < slot_mapping.binding_count ? 0 : slot->dense ? slot->width : 1;
        for (uint32_t j = 0; j < transforms; j++)
            SF_TRY(transform_config_read(entry, (*column)++, mapping, error));
        if (!sf_vec_push(&mapping->bindings, binding))
            return sf_fail_memory(error);
    }
    return sf_vec_push(&mapping->slots, slot_mapping) ? SF_OK : sf_fail_memory(error);
}

static sf_result read_unit(const reading *self, json_node at, sf_time_unit *unit, sf_error *error)
{
    int choice = -1;
    if (at.value && self->book.format != SF_PARQUET)
        return cfg_fail(&at, error, "is for Parquet's dates and times");
    SF_TRY(cfg_choice(at, sf_time_unit_names + SF_SECONDS, &choice, error));
    *unit = choice < 0 ? SF_NO_UNIT : (sf_time_unit)(SF_SECONDS + choice);
    return SF_OK;
}

static sf_result slot_mapping_slots(reading *self, transform_entry *entry, const sf_slot *slots,
                                    size_t count, const input_column_list *from, sf_error *error)
{
    uint64_t max_length = UINT32_MAX;
    json_node max_length_key = cfg_member(entry->at, "max_length");
    SF_TRY(cfg_integer(max_length_key, 1, UINT32_MAX, &max_length, error));
    if (max_length < slots->width)
        return cfg_fail(&max_length_key, error, "is less than the shape holds");
    if (count > 1 && from->count != count)
        return cfg_fail(entry->at, error, "a run of %zu slots needs as many in \"from\", not %zu",
                        count, from->count);
    sf_slot_mapping slot_mapping = {.binding_count = (uint32_t)(from->count / count),
                                    .max_length = (uint32_t)max_length};
    SF_TRY(read_separator(cfg_member(entry->at, "split"), slot_mapping.split, error));
    SF_TRY(read_unit(self, cfg_member(entry->at, "unit"), &slot_mapping.unit, error));

    /* The values of one name or one cell count as columns too, where there is a constant for each.
     */
    bool by_value = slot_mapping.binding_count == 1 && sf_slot_is_fixed(slots) &&
                    transform_has_list_of(entry->at, count * slots->width);
    uint32_t transforms = by_value ? slots->width : 1;
    entry->columns = from->count * transforms;
    for (size_t i = 0, column = 0; i < count; i++)
        SF_TRY(slot_mapping_slot(self, entry, &slots[i], slot_mapping, from->at + i, &column,
                                 transforms, error));
    return SF_OK;
}

static sf_result read_entry(reading *self, const json_node *at, sf_error *error)
{
    const sf_slot *slots = self->schema->slots.at + self->book.mapping->slots.count;
    const char *name = json_string_value(cfg_member(at, "name").value);
    sf_strings names = {0};
    input_column_list from = {0};
    transform_entry entry = {at, slots->kind, .decimal_comma = self->decimal_comma};
    sf_result result = sf_brace_expand(name ? name : slots->name, &names, error);
    if (result == SF_OK)
        result = input_columns_read(&self->book, at, slots, names.count, &from, error);
    if (result == SF_OK && slots->kind == SF_TEXT && from.count != 1)
        result = cfg_fail(at, error, "a prefix comes from one place");
    if (result == SF_OK)
        result = slot_mapping_slots(self, &entry, slots, names.count, &from, error);
    sf_strings_free(&names);
    sf_strings_free(&entry.prefixes);
    free(from.at);
    return result;
}

/* ---- Ids and their weights ---- */

/* Slots that read the same features have the same sum. */
static uint64_t features_of(const sf_mapping *mapping, const sf_slot_mapping *slot_mapping)
{
    uint64_t sum = 0;
    for (uint32_t i = 0; i < slot_mapping->binding_count; i++) {
        const char *name =
            mapping->input_columns.at[mapping->bindings.at[slot_mapping->binding + i].input_column]
                .name;
        if (!name || strcmp(name, SF_SVM_QID) == 0 || strcmp(name, SF_SVM_LABEL_WEIGHT) == 0)
            return 0;
        sum = sum * 0x9E3779B97F4A7C15ULL + (*name <= '9' ? strtoull(name, NULL, 10) + 2 : 1);
    }
    return sum;
}

static sf_result keep_in_step(const reading *self, const json_node *at, sf_error *error)
{
    const sf_mapping *mapping = self->book.mapping;
    const sf_slot *slots = self->schema->slots.at;
    for (size_t i = 0; i < mapping->slots.count; i++) {
        const sf_slot_mapping *one = &mapping->slots.at[i];
        uint64_t features = slots[i].used ? features_of(mapping, one) : 0;
        bool is_shaped = features && (one->max_length < UINT32_MAX || one->has_fill);
        for (size_t j = 0; is_shaped && j < mapping->slots.count; j++) {
            sf_slot_mapping *other = &mapping->slots.at[j];
            if (!slots[j].used || features_of(mapping, other) != features)
                continue;
            other->max_length = (uint32_t)sf_min(other->max_length, one->max_length);
            if (one->has_fill != other->has_fill)
                return cfg_fail(at, error,
                                "to stay in step, '%s' and '%s' both need a default, or neither",
                                slots[i].name, slots[j].name);
        }
    }
    return SF_OK;
}

/* ---- All ---- */

static const char *first_mapping_key(const json_node *slots, size_t *entry)
{
    static const char *const names[] = {MAPPING_SLOT_KEYS};
    for (*entry = 0; *entry < json_array_size(slots->value); ++*entry)
        for (size_t i = 0; i < SF_COUNT(names); i++)
            if (json_object_get(json_array_get(slots->value, *entry), names[i]))
                return names[i];
    return NULL;
}

static sf_result read_mapping(reading *self, const json_node *at, sf_dialect dialect,
                              sf_error *error)
{
    json_node lists[] = {cfg_member(at, "prefix"), cfg_member(at, "slots")};
    sf_format format = self->book.format;
    if (format == SF_CSV)
        SF_TRY(read_csv(self, at, error));
    SF_TRY(cfg_strings(cfg_member(at, "missing"), &self->book.mapping->missing, error));
    for (const json_node *list = lists; list < lists + SF_COUNT(lists); list++) {
        for (size_t i = 0; i < json_array_size(list->value); i++) {
            json_node entry = cfg_element(list, i);
            SF_TRY(read_entry(self, &entry, error));
        }
    }
    if (format != SF_LIBSVM && format != SF_LIBFFM)
        return SF_OK;
    if (dialect >= SF_PADDLE_MEMORY || self->book.mapping->missing.count)
        return cfg_fail(
            at, error,
            "\"missing\", or a dialect that drops zeros, would put ids and weights out of step");
    return keep_in_step(self, &lists[1], error);
}

sf_result mapping_config_read(const json_node *at, dataset_config *dataset, sf_error *error)
{
    static const char *const csv_keys[] = {"delimiter", "header", "columns", "quoting", "decimal"};
    sf_format_spec *format_spec = &dataset->load_spec.format_spec;
    for (size_t i = 0; format_spec->format != SF_CSV && i < SF_COUNT(csv_keys); i++)
        if (json_object_get(at->value, csv_keys[i]) && !json_object_get(at->value, "like"))
            return cfg_fail((&(json_node){NULL, at, csv_keys[i]}), error,
                            "goes only with \"format\": \"csv\"");

    json_node slots = cfg_member(at, "slots");
    size_t entry;
    const char *cause = first_mapping_key(&slots, &entry);
    if (cause && (format_spec->format == SF_MULTISLOT_BINARY || format_spec->format == SF_PLUGIN))
        return cfg_fail((&(json_node){NULL, &(json_node){NULL, &slots, NULL, entry}, cause}), error,
                        "is not for multislot-binary or a plug-in, whose values are final");
    if (format_spec->format <= SF_PLUGIN && !cause)
        return SF_OK;
    format_spec->mapping = &dataset->mapping;
    dataset->mapping.is_in_order = format_spec->format == SF_MULTISLOT;
    reading self = {{&dataset->mapping, format_spec->format, dataset->input_schema.fields[SF_TEXT]},
                    &dataset->input_schema};
    sf_result result = read_mapping(&self, at, format_spec->rules.dialect, error);
    sf_strings_free(&self.book.columns);
    return result;
}
