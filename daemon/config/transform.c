#include "daemon/config/transform.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/config/memory.h"
#include "schema/brace_expand.h"

static const char *const id_keys[] = {"parse", "hash", "modulo", "max_id", NULL};
static const char *const float_keys[] = {"offset", "scale", "clip", "log", "buckets", NULL};
static const char *const hash_keys[] = {"function", "seed", "prefix", "empty", NULL};
static const char *const hashes[] = {"xxh32", "xxh64", "xxh3", NULL};
static const char *const notations[] = {[SF_DECIMAL] = "decimal", [SF_HEX] = "hex", NULL};

/* One column of an entry. */
typedef struct {
    transform_entry *entry;
    size_t column;
    sf_transform *how;
    sf_error *error;
} reading;

/* ---- Constants that differ by column ---- */

static bool is_by_column(const char *name, const json_t *value)
{
    bool is_a_list_anyway = strcmp(name, "clip") == 0 || strcmp(name, "buckets") == 0;
    return json_is_array(is_a_list_anyway ? json_array_get(value, 0) : value);
}

bool transform_has_list_of(const json_node *entry, size_t columns)
{
    static const char *const names[] = {TRANSFORM_KEYS};
    for (size_t i = 0; i < SF_COUNT(names); i++) {
        const json_t *value = json_object_get(entry->value, names[i]);
        if (is_by_column(names[i], value) && json_array_size(value) == columns)
            return true;
    }
    return false;
}

static sf_result refuse_length(const reading *self, const json_node *at, size_t length)
{
    return cfg_fail(at, self->error,
                    "has %zu items; give one constant, or one for each of the %zu columns", length,
                    self->entry->columns);
}

/* The constant of this column. */
static sf_result pick(const reading *self, const json_node *object, const char *name,
                      json_node *out)
{
    *out = cfg_member(object, name);
    if (!is_by_column(name, out->value))
        return SF_OK;
    if (json_array_size(out->value) != self->entry->columns)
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

bool transform_hashes_empty(const json_node *entry)
{
    return json_is_true(json_object_get(json_object_get(entry->value, "hash"), "empty"));
}

static sf_result read_prefix(const reading *self, const json_node *hash)
{
    sf_strings *run = &self->entry->prefixes;
    const char *text = "";
    json_node at;
    SF_TRY(pick(self, hash, "prefix", &at));
    SF_TRY(cfg_string(at, &text, self->error));
    if (at.value == cfg_member(hash, "prefix").value && strchr(text, '{')) {
        if (!run->count && sf_brace_expand(text, run, self->error) != SF_OK) {
            cfg_prefix_path(&at, self->error);
            return self->error->result;
        }
        if (run->count != self->entry->columns)
            return refuse_length(self, &at, run->count);
        text = run->at[self->column];
    }
    if (strlen(text) > SF_MAX_HASH_PREFIX)
        return cfg_fail(&at, self->error, "takes at most %d bytes", SF_MAX_HASH_PREFIX);
    self->how->prefix_bytes = (uint32_t)strlen(text);
    memcpy(self->how->prefix, text, self->how->prefix_bytes);
    return SF_OK;
}

static sf_result read_hash(const reading *self)
{
    json_node at = cfg_member(self->entry->at, "hash"), seed;
    bool is_object = json_is_object(at.value);
    json_node function = is_object ? cfg_member(&at, "function") : at;
    int which = -1;
    if (is_object)
        SF_TRY(cfg_object(&at, hash_keys, self->error));
    SF_TRY(cfg_choice(function, hashes, &which, self->error));
    if (is_object && which < 0)
        return cfg_fail(&function, self->error, "is required: xxh32, xxh64 or xxh3");
    self->how->hash = (sf_hash)(which + 1);
    SF_TRY(cfg_boolean(cfg_member(&at, "empty"), &(bool){false}, self->error));
    SF_TRY(pick(self, &at, "seed", &seed));
    SF_TRY(cfg_id(seed, &self->how->seed, self->error));
    if (self->how->hash == SF_XXH32 && self->how->seed > UINT32_MAX)
        return cfg_fail(&seed, self->error, "has 32 bits in xxh32");
    return read_prefix(self, &at);
}

static sf_result read_id_steps(const reading *self)
{
    const json_node *entry = self->entry->at;
    sf_transform *how = self->how;
    json_node parse, modulo, max_id;
    SF_TRY(read_hash(self));
    int notation = how->hash ? SF_UNPARSED : SF_DECIMAL;
    SF_TRY(pick(self, entry, "parse", &parse));
    SF_TRY(cfg_choice(parse, notations, &notation, self->error));
    how->notation = (sf_notation)notation;
    SF_TRY(pick(self, entry, "modulo", &modulo));
    SF_TRY(cfg_id(modulo, &how->modulo, self->error));
    if (modulo.value && (!how->modulo || json_number_value(modulo.value) < 0))
        return cfg_fail(&modulo, self->error, "must be above 0");
    SF_TRY(pick(self, entry, "max_id", &max_id));
    if (json_number_value(max_id.value) < 0)
        return cfg_fail(&max_id, self->error, "must be 0 or more");
    return cfg_id(max_id, &how->max_id, self->error);
}

/* ---- Floats ---- */

/* "1/603" divides, which a decimal cannot do exactly. */
static sf_result read_scale(const reading *self)
{
    sf_transform *how = self->how;
    json_node at;
    SF_TRY(pick(self, self->entry->at, "scale", &at));
    const char *text = json_string_value(at.value);
    if (!text)
        return cfg_number(at, &how->times, self->error);
    char *slash, *end = NULL;
    how->times = strtod(text, &slash);
    slash += strspn(slash, " ");
    if (slash > text && *slash == '/')
        how->over = strtod(slash + 1, &end);
    if (!end || *end || how->over == 0 || !isfinite(how->over) || !isfinite(how->times))
        return cfg_fail(&at, self->error, "'%s' is not a fraction, such as \"1/603\"", text);
    return SF_OK;
}

static sf_result read_clip(const reading *self)
{
    double *bounds[] = {&self->how->least, &self->how->most};
    json_node at;
    SF_TRY(pick(self, self->entry->at, "clip", &at));
    for (size_t i = 0; i < SF_COUNT(bounds); i++)
        if (!json_is_null(json_array_get(at.value, i)))
            SF_TRY(cfg_number(cfg_element(&at, i), bounds[i], self->error));
    if (at.value && (json_array_size(at.value) != 2 || *bounds[0] > *bounds[1]))
        return cfg_fail(&at, self->error, "must be [least, most], with null for no bound");
    return SF_OK;
}

static sf_result read_buckets(const reading *self, sf_mapping *mapping)
{
    json_node at;
    SF_TRY(pick(self, self->entry->at, "buckets", &at));
    size_t count = self->how->boundary_count = json_array_size(at.value);
    if (!at.value && self->entry->kind == SF_FLOATS)
        return SF_OK;
    if (self->column && at.value == cfg_member(self->entry->at, "buckets").value) {
        self->how->boundaries = self->how[-1].boundaries;
        return SF_OK;
    }
    SF_TRY(config_memory_add(count * sizeof(double), self->error));
    double *boundaries =
        sf_vec_reserve(&mapping->boundaries, 1) ? calloc(count + 1, sizeof(double)) : NULL;
    if (!boundaries)
        return sf_fail_memory(self->error);
    self->how->boundaries = mapping->boundaries.at[mapping->boundaries.count++] = boundaries;
    bool rises = count > 0;
    for (size_t i = 0; i < count; i++) {
        SF_TRY(cfg_number(cfg_element(&at, i), &boundaries[i], self->error));
        rises &= i == 0 || boundaries[i - 1] < boundaries[i];
    }
    return rises ? SF_OK : cfg_fail(&at, self->error, "must be a list of rising boundaries");
}

static sf_result read_float_steps(const reading *self, sf_mapping *mapping)
{
    json_node offset, log;
    self->how->notation = first_present(self->entry->at, float_keys) ? SF_DOUBLE : SF_FLOAT;
    SF_TRY(pick(self, self->entry->at, "offset", &offset));
    SF_TRY(cfg_number(offset, &self->how->offset, self->error));
    SF_TRY(read_scale(self));
    SF_TRY(read_clip(self));
    SF_TRY(pick(self, self->entry->at, "log", &log));
    SF_TRY(cfg_boolean(log, &self->how->log, self->error));
    return read_buckets(self, mapping);
}

/* ---- Both ---- */

static sf_result read_fill(const reading *self)
{
    sf_transform *how = self->how;
    bool hashes_empty = transform_hashes_empty(self->entry->at);
    double real = 0;
    json_node at;
    SF_TRY(pick(self, self->entry->at, "default", &at));
    if (cfg_member(self->entry->at, "default").value && (!at.value || hashes_empty))
        return cfg_fail(&at, self->error,
                        hashes_empty ? "is never used, since the hash takes empty cells"
                                     : "must have a value for every column");
    if (self->entry->kind == SF_IDS) {
        how->fill.id = hashes_empty ? sf_transform_hash(how, "", 0) : 0;
        SF_TRY(cfg_id(at, &how->fill.id, self->error));
        return how->fill.id <= how->max_id ? SF_OK
                                           : cfg_fail(self->entry->at, self->error,
                                                      "the id of a missing value is above max_id");
    }
    SF_TRY(cfg_number(at, &real, self->error));
    how->fill.real = (float)real;
    return isfinite(how->fill.real) ? SF_OK : cfg_fail(&at, self->error, "does not fit a float32");
}

sf_result transform_config_read(transform_entry *entry, size_t column, sf_mapping *mapping,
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
    if (entry->kind == SF_TEXT)
        return SF_OK;
    reading self = {.entry = entry,
                    .column = column,
                    .how = &mapping->transforms.at[mapping->transforms.count - 1],
                    .error = error};
    bool is_real = entry->kind == SF_FLOATS || cfg_member(entry->at, "buckets").value;
    const char *misplaced = first_present(entry->at, is_real ? id_keys : float_keys);
    if (misplaced) {
        json_node key = cfg_member(entry->at, misplaced);
        return cfg_fail(&key, error,
                        is_real ? "is for a uint64 slot without buckets"
                                : "is for a slot whose \"type\" is \"float\", or that has buckets");
    }
    SF_TRY(is_real ? read_float_steps(&self, mapping) : read_id_steps(&self));
    return read_fill(&self);
}
