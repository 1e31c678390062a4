#include "daemon/config/transform.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/config/memory.h"
#include "schema/brace_expand.h"

static const char *const id_keys[] = {"parse", "hash", "modulo", "max_id", NULL};
static const char *const float_keys[] = {"offset", "scale", "clip", "log", "buckets", NULL};
static const char *const hash_keys[] = {"function", "seed", "prefix", "empty", NULL};
static const char *const hashes[] = {"xxh32", "xxh64", "xxh3", "farmhash", NULL};
static const char *const notations[] = {[SF_DECIMAL] = "decimal", [SF_HEX] = "hex", NULL};

/* For one column of an element of "slots". */
typedef struct {
    slot_element *element;
    size_t column;
    sf_transform *transform;
    sf_error *error;
} column_reader;

/* ---- Constants that differ by column ---- */

static bool is_by_column(const char *name, const json_t *value)
{
    bool is_a_list_anyway = strcmp(name, "clip") == 0 || strcmp(name, "buckets") == 0;
    return json_is_array(is_a_list_anyway ? json_array_get(value, 0) : value);
}

bool transform_has_list_of(const json_node *element, size_t columns)
{
    static const char *const names[] = {TRANSFORM_KEYS};
    for (size_t i = 0; i < SF_COUNT(names); i++) {
        const json_t *value = json_object_get(element->value, names[i]);
        if (is_by_column(names[i], value) && json_array_size(value) == columns)
            return true;
    }
    return false;
}

static sf_result refuse_length(const column_reader *self, const json_node *at, size_t length)
{
    return cfg_fail(at, self->error,
                    "has %zu items; give one constant, or one for each of the %zu columns", length,
                    self->element->columns);
}

/* Picks this column's constant. */
static sf_result pick(const column_reader *self, const json_node *object, const char *name,
                      json_node *out)
{
    *out = cfg_member(object, name);
    if (!is_by_column(name, out->value))
        return SF_OK;
    if (json_array_size(out->value) != self->element->columns)
        return refuse_length(self, out, json_array_size(out->value));
    out->value = json_array_get(out->value, self->column);
    out->value = json_is_null(out->value) ? NULL : out->value;
    return SF_OK;
}

static const char *first_present(const json_node *at, const char *const *names)
{
    while (*names && !json_object_get(at->value, *names))
        names++;
    return *names;
}

/* ---- Ids ---- */

bool transform_hashes_empty(const json_node *element)
{
    return json_is_true(json_object_get(json_object_get(element->value, "hash"), "empty"));
}

static sf_result read_prefix(const column_reader *self, const json_node *hash)
{
    sf_strings *run = &self->element->prefixes;
    const char *text = "";
    json_node at;
    SF_TRY(pick(self, hash, "prefix", &at));
    SF_TRY(cfg_string(at, &text, self->error));
    if (at.value == cfg_member(hash, "prefix").value && strchr(text, '{')) {
        if (!run->count && sf_brace_expand(text, run, self->error) != SF_OK) {
            cfg_prefix_path(&at, self->error);
            return self->error->result;
        }
        if (run->count != self->element->columns)
            return refuse_length(self, &at, run->count);
        text = run->at[self->column];
    }
    if (strlen(text) > SF_MAX_HASH_PREFIX)
        return cfg_fail(&at, self->error, "takes at most %d bytes", SF_MAX_HASH_PREFIX);
    self->transform->prefix_bytes = (uint32_t)strlen(text);
    memcpy(self->transform->prefix, text, self->transform->prefix_bytes);
    return SF_OK;
}

static sf_result read_hash(const column_reader *self)
{
    json_node at = cfg_member(self->element->at, "hash"), seed;
    bool is_object = json_is_object(at.value);
    json_node function = is_object ? cfg_member(&at, "function") : at;
    int which = -1;
    if (is_object)
        SF_TRY(cfg_object(&at, hash_keys, self->error));
    SF_TRY(cfg_choice(function, hashes, &which, self->error));
    if (is_object && which < 0)
        return cfg_fail(&function, self->error, "is required: xxh32, xxh64, xxh3 or farmhash");
    self->transform->hash = (sf_hash)(which + 1);
    SF_TRY(cfg_boolean(cfg_member(&at, "empty"), &(bool){false}, self->error));
    SF_TRY(pick(self, &at, "seed", &seed));
    SF_TRY(cfg_id(seed, &self->transform->seed, self->error));
    if (self->transform->hash == SF_XXH32 && self->transform->seed > UINT32_MAX)
        return cfg_fail(&seed, self->error, "has 32 bits in xxh32");
    if (self->transform->hash == SF_FARMHASH && (seed.value || cfg_member(&at, "prefix").value))
        return cfg_fail(&at, self->error, "farmhash has no seed or prefix, as in TensorFlow");
    return read_prefix(self, &at);
}

static sf_result read_id_steps(const column_reader *self)
{
    const json_node *element = self->element->at;
    sf_transform *transform = self->transform;
    json_node parse, modulo, max_id;
    SF_TRY(read_hash(self));
    bool is_token = cfg_member(element, "vocabulary").value && !cfg_member(element, "modulo").value;
    int notation = transform->hash ? SF_UNPARSED : is_token ? SF_TOKEN : SF_DECIMAL;
    SF_TRY(pick(self, element, "parse", &parse));
    SF_TRY(cfg_choice(parse, notations, &notation, self->error));
    transform->notation = (sf_notation)notation;
    transform->keeps_text = notation == SF_TOKEN;
    SF_TRY(pick(self, element, "modulo", &modulo));
    SF_TRY(cfg_id(modulo, &transform->modulo, self->error));
    if (modulo.value && (!transform->modulo || json_number_value(modulo.value) < 0))
        return cfg_fail(&modulo, self->error, "must be above 0");
    SF_TRY(pick(self, element, "max_id", &max_id));
    if (json_number_value(max_id.value) < 0)
        return cfg_fail(&max_id, self->error, "must be 0 or more");
    return cfg_id(max_id, &transform->max_id, self->error);
}

/* ---- Floats ---- */

/* "1/603" divides, which a decimal cannot do exactly. */
static sf_result read_scale(const column_reader *self)
{
    sf_transform *transform = self->transform;
    json_node at;
    SF_TRY(pick(self, self->element->at, "scale", &at));
    const char *text = json_string_value(at.value);
    if (!text)
        return cfg_number(at, &transform->times, self->error);
    char *slash, *end = NULL;
    transform->times = strtod(text, &slash);
    slash += strspn(slash, " ");
    if (slash > text && *slash == '/')
        transform->over = strtod(slash + 1, &end);
    if (!end || *end || transform->over == 0 || !isfinite(transform->over) ||
        !isfinite(transform->times))
        return cfg_fail(&at, self->error, "'%s' is not a fraction, such as \"1/603\"", text);
    return SF_OK;
}

static sf_result read_clip(const column_reader *self)
{
    double *bounds[] = {&self->transform->least, &self->transform->most};
    json_node at;
    SF_TRY(pick(self, self->element->at, "clip", &at));
    for (size_t i = 0; i < SF_COUNT(bounds); i++)
        if (!json_is_null(json_array_get(at.value, i)))
            SF_TRY(cfg_number(cfg_element(&at, i), bounds[i], self->error));
    if (at.value && (json_array_size(at.value) != 2 || *bounds[0] > *bounds[1]))
        return cfg_fail(&at, self->error, "must be [least, most], with null for no bound");
    return SF_OK;
}

static sf_result read_buckets(const column_reader *self, sf_mapping *mapping)
{
    json_node at;
    SF_TRY(pick(self, self->element->at, "buckets", &at));
    size_t count = self->transform->boundary_count = json_array_size(at.value);
    if (json_is_object(at.value) ||
        (!at.value && self->element->kind == SF_FLOATS)) /* fitted, or none */
        return SF_OK;
    if (self->column && at.value == cfg_member(self->element->at, "buckets").value) {
        self->transform->boundaries = self->transform[-1].boundaries;
        return SF_OK;
    }
    SF_TRY(config_memory_add(count * sizeof(double), self->error));
    double *boundaries =
        sf_vec_reserve(&mapping->boundaries, 1) ? calloc(count + 1, sizeof(double)) : NULL;
    if (!boundaries)
        return sf_fail_memory(self->error);
    self->transform->boundaries = mapping->boundaries.at[mapping->boundaries.count++] = boundaries;
    bool rises = count > 0;
    for (size_t i = 0; i < count; i++) {
        SF_TRY(cfg_number(cfg_element(&at, i), &boundaries[i], self->error));
        rises &= i == 0 || boundaries[i - 1] < boundaries[i];
    }
    return rises ? SF_OK : cfg_fail(&at, self->error, "must be a list of rising boundaries");
}

static sf_result read_float_steps(const column_reader *self, sf_mapping *mapping)
{
    json_node offset, log;
    self->transform->notation = first_present(self->element->at, float_keys) ? SF_DOUBLE : SF_FLOAT;
    SF_TRY(pick(self, self->element->at, "offset", &offset));
    SF_TRY(cfg_number(offset, &self->transform->offset, self->error));
    SF_TRY(read_scale(self));
    SF_TRY(read_clip(self));
    SF_TRY(pick(self, self->element->at, "log", &log));
    SF_TRY(cfg_boolean(log, &self->transform->log, self->error));
    return read_buckets(self, mapping);
}

/* ---- Both ---- */

static sf_result read_fill(const column_reader *self)
{
    sf_transform *transform = self->transform;
    bool hashes_empty = transform_hashes_empty(self->element->at);
    double real = 0;
    json_node at;
    SF_TRY(pick(self, self->element->at, "default", &at));
    if (cfg_member(self->element->at, "default").value && (!at.value || hashes_empty))
        return cfg_fail(&at, self->error,
                        hashes_empty ? "is never used, since the hash takes empty cells"
                                     : "must have a value for every column");
    if (self->element->kind == SF_IDS) {
        transform->fill.id = hashes_empty ? sf_transform_hash(transform, "", 0) : 0;
        SF_TRY(cfg_id(at, &transform->fill.id, self->error));
        return transform->fill.id <= transform->max_id
                   ? SF_OK
                   : cfg_fail(self->element->at, self->error,
                              "the id of a missing value is above max_id");
    }
    SF_TRY(cfg_number(at, &real, self->error));
    transform->fill.real = (float)real;
    return isfinite(transform->fill.real) ? SF_OK
                                          : cfg_fail(&at, self->error, "does not fit a float32");
}

sf_result transform_config_read(slot_element *element, size_t column, sf_mapping *mapping,
                                sf_error *error)
{
    sf_transform plain = {.max_id = UINT64_MAX,
                          .times = 1,
                          .over = 1,
                          .least = -INFINITY,
                          .most = INFINITY,
                          .decimal_comma = mapping->decimal_comma};
    SF_TRY(config_memory_add(sizeof plain + sizeof(sf_binding), error));
    if (!sf_vec_push(&mapping->transforms, plain))
        return sf_fail_memory(error);
    if (element->kind == SF_TEXT)
        return SF_OK;
    column_reader self = {.element = element,
                          .column = column,
                          .transform = &mapping->transforms.at[mapping->transforms.count - 1],
                          .error = error};
    bool is_real = element->kind == SF_FLOATS || cfg_member(element->at, "buckets").value;
    const char *misplaced = first_present(element->at, is_real ? id_keys : float_keys);
    if (misplaced) {
        json_node key = cfg_member(element->at, misplaced);
        return cfg_fail(&key, error,
                        is_real ? "is for a uint64 slot without buckets"
                                : "is for a slot whose \"type\" is \"float\", or that has buckets");
    }
    SF_TRY(is_real ? read_float_steps(&self, mapping) : read_id_steps(&self));
    return read_fill(&self);
}
