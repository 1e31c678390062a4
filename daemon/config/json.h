/* Reading JSON that people write. Every error starts with the path of its key. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "base/vec.h"

/* A value and the way to it. Lives on the stack, below its parent. */
typedef struct json_node {
    json_t *value; /* NULL if the key is absent */
    const struct json_node *parent;
    const char *name; /* NULL in an array */
    size_t index;
} json_node;

/* The caller drops the reference, even after a failure. This and cfg_strings need an open
 * config_memory. */
sf_result cfg_read_file(const char *path, json_t **root, sf_error *error);

json_node cfg_member(const json_node *object, const char *name);
json_node cfg_element(const json_node *array, size_t index);

#define cfg_fail(at, error, ...)                                                                   \
    (sf_error_set(error, SF_INVALID, __VA_ARGS__), cfg_prefix_path(at, error), SF_INVALID)
void cfg_prefix_path(const json_node *at, sf_error *error);

/* An object with no keys but these, a NULL-ended list; with `known` NULL, any object. */
sf_result cfg_object(const json_node *at, const char *const *known, sf_error *error);

/* A list, unless it is absent. */
sf_result cfg_list(const json_node *at, sf_error *error);

/* Each of these leaves `*out` alone if the key is absent. */
sf_result cfg_string(json_node at, const char **out, sf_error *error);
sf_result cfg_boolean(json_node at, bool *out, sf_error *error);
sf_result cfg_integer(json_node at, uint64_t least, uint64_t most, uint64_t *out, sf_error *error);
sf_result cfg_count(json_node at, uint32_t least, uint32_t most, uint32_t *out, sf_error *error);
sf_result cfg_id(json_node at, uint64_t *out, sf_error *error); /* 64 bits, in quotes or not */
sf_result cfg_number(json_node at, double *out, sf_error *error);
sf_result cfg_size(json_node at, uint64_t *out, sf_error *error);    /* bytes, or as in "1.5GiB" */
sf_result cfg_duration(json_node at, uint64_t *ns, sf_error *error); /* seconds, or as in "5m" */
sf_result cfg_strings(json_node at, sf_strings *out, sf_error *error); /* a list, or one alone */
sf_result cfg_choice(json_node at, const char *const *words, int *out, sf_error *error);

/* Adds a hash of the member's name and value to `*sum`, unless it is absent. A sum does not depend
 * on the members' order. A stored format. */
sf_result cfg_add_to_digest(json_node member, uint64_t *sum, sf_error *error);

/* For a key that is turned on by any value but false. */
static inline bool cfg_is_on(json_node at)
{
    return at.value && !json_is_false(at.value);
}
