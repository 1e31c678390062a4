#include "daemon/config/feature/condition.h"

#include <stdlib.h>

#include "base/number.h"
#include "base/text.h"
#include "transform/iso8601.h"

typedef enum {
    LESS,
    AT_MOST,
    MORE,
    AT_LEAST,
    EQUAL,
    UNEQUAL,
    IN,
    NOT_IN,
} comparison;
static const char *const comparisons[] = {"<", "<=", ">", ">=", "==", "!=", "in", "not in", NULL};

typedef struct {
    const dataset_config *dataset;
    uint32_t origin;
    sf_operand_type type;
    bool takes_text;
} constant_reader;

/* The keys next to a constant: the same twice, unless a fraction lies between two integers. */
typedef struct {
    uint64_t floor, ceiling;
} key_bounds;

static bool has_word(const constant_reader *self, const char *key, const char *word)
{
    const char *found = json_string_value(slot_key(self->dataset, self->origin, key));
    return found && strcmp(found, word) == 0;
}

static key_bounds bounds_of_real(const constant_reader *self, double real)
{
    if (self->type != SF_AS_INTEGER) {
        uint64_t key = sf_key_of_real(self->type == SF_AS_FLOAT ? (float)real : real);
        return (key_bounds){key, key};
    }
    real = fmin(fmax(real, -0x1p63), nextafter(0x1p63, 0));
    return (key_bounds){sf_key_of_integer((uint64_t)(int64_t)floor(real)),
                        sf_key_of_integer((uint64_t)(int64_t)ceil(real))};
}

static key_bounds bounds_of_integer(const constant_reader *self, uint64_t integer)
{
    return self->type == SF_AS_INTEGER
               ? (key_bounds){sf_key_of_integer(integer), sf_key_of_integer(integer)}
               : bounds_of_real(self, (double)(int64_t)integer);
}

static sf_result read_text(const constant_reader *self, const json_node *at, key_bounds *bounds,
                           sf_error *error)
{
    sf_line text = {json_string_value(at->value), NULL};
    text.end = text.start + json_string_length(at->value);
    uint64_t whole;
    for (sf_time_unit unit = SF_SECONDS; sf_time_unit_names[unit]; unit++) {
        if (has_word(self, "unit", sf_time_unit_names[unit]) &&
            sf_parse_iso8601(text, unit, (int64_t *)&whole) == SF_NUMBER_OK) {
            *bounds = bounds_of_integer(self, whole);
            return SF_OK;
        }
    }
    if (self->takes_text)
        whole = sf_token_key(text.start, (size_t)(text.end - text.start));
    else if ((has_word(self, "parse", "hex") ? sf_parse_hex : sf_parse_id)(text.start, text.end,
                                                                           &whole))
        return cfg_fail(at, error,
                        "must be a number. Text needs ==, !=, in or not in, and a slot with a hash "
                        "or a vocabulary; a date needs a slot with a unit");
    *bounds = bounds_of_integer(self, whole);
    return SF_OK;
}

static sf_result read_constant(const constant_reader *self, json_node at, key_bounds *bounds,
                               sf_error *error)
{
    double real = json_number_value(at.value);
    if (json_is_string(at.value))
        return read_text(self, &at, bounds, error);
    if (json_is_real(at.value) && self->takes_text && real != trunc(real)) {
        char digits[SF_DIGITS_BYTES];
        size_t bytes;
        sf_cells cells = {.type = SF_REALS, .at = &(sf_cell){.real = real}, .exact_bits = 53};
        const char *text = sf_cell_text(&cells, 0, digits, &bytes);
        *bounds = bounds_of_integer(self, sf_token_key(text, bytes));
    } else if (json_is_real(at.value)) {
        *bounds = bounds_of_real(self, real);
    } else if (json_is_integer(at.value) || json_is_boolean(at.value)) {
        *bounds = bounds_of_integer(self, (uint64_t)json_integer_value(at.value) +
                                              json_is_true(at.value));
    } else {
        return cfg_fail(&at, error, "must be a number or text; a list needs in or not in");
    }
    return SF_OK;
}

static int compare_keys(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static sf_result read_set(const constant_reader *self, const json_node *at, uint64_t *set,
                          size_t *count, sf_error *error)
{
    if (!json_is_array(at->value))
        return cfg_fail(at, error, "must be a list");
    for (size_t i = 0; i < json_array_size(at->value); i++) {
        key_bounds bounds;
        SF_TRY(read_constant(self, cfg_element(at, i), &bounds, error));
        set[*count] = bounds.floor;
        *count += bounds.floor == bounds.ceiling;
    }
    qsort(set, *count, sizeof *set, compare_keys);
    return SF_OK;
}

/* A range whose least is above its most matches nothing. */
static void set_range(sf_condition *condition, comparison how, key_bounds bounds)
{
    bool is_empty = (how == LESS && !bounds.ceiling) || (how == MORE && bounds.floor == UINT64_MAX);
    condition->least = is_empty         ? 1
                       : how <= AT_MOST ? 0
                       : how == MORE    ? bounds.floor + 1
                                        : bounds.ceiling;
    condition->most = is_empty                         ? 0
                      : how == LESS                    ? bounds.ceiling - 1
                      : how == MORE || how == AT_LEAST ? UINT64_MAX
                                                       : bounds.floor;
}

static sf_result read_condition(json_node at, dataset_config *dataset, operand_source *operand_of,
                                sf_condition *condition, sf_error *error)
{
    constant_reader reader = {.dataset = dataset};
    json_node value = cfg_element(&at, 2);
    int how = 0;
    if (json_array_size(at.value) != 3)
        return cfg_fail(&at, error,
                        "must be [slot, operator, value], in a list: [[\"price\", \">\", 0]]");
    SF_TRY(slot_name_read(cfg_element(&at, 0), dataset, &reader.origin, error));
    SF_TRY(cfg_choice(cfg_element(&at, 1), comparisons, &how, error));
    SF_TRY(operand_of(&at, dataset, reader.origin, how >= EQUAL ? AS_TOKEN : AS_NUMBER,
                      &condition->operand, error));
    reader.type = condition->operand.type;
    reader.takes_text = how >= EQUAL && !slot_key(dataset, reader.origin, "parse") &&
                        (slot_key(dataset, reader.origin, "hash") ||
                         slot_key(dataset, reader.origin, "vocabulary"));
    condition->is_negated = how == UNEQUAL || how == NOT_IN;
    condition->holds_if_missing = how == NOT_IN;
    if (how < IN) {
        key_bounds bounds;
        SF_TRY(read_constant(&reader, value, &bounds, error));
        set_range(condition, (comparison)how, bounds);
        return SF_OK;
    }
    uint64_t *set = feature_allocate(dataset, json_array_size(value.value), sizeof *set);
    condition->set = set;
    condition->most = UINT64_MAX;
    return set ? read_set(&reader, &value, set, &condition->set_count, error)
               : sf_fail_memory(error);
}

sf_result conditions_read(json_node at, dataset_config *dataset, operand_source *operand_of,
                          sf_conditions *conditions, sf_error *error)
{
    SF_TRY(cfg_list(&at, error));
    size_t count = json_array_size(at.value);
    sf_condition *all = count ? feature_allocate(dataset, count, sizeof *all) : NULL;
    if (count && !all)
        return sf_fail_memory(error);
    for (size_t i = 0; i < count; i++)
        SF_TRY(read_condition(cfg_element(&at, i), dataset, operand_of, &all[i], error));
    *conditions = (sf_conditions){all, count};
    return SF_OK;
}
