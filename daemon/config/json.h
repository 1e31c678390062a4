/* Reading JSON that people write. Every error starts with the path of its key. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "base/vec.h"

/* A value and the way to it. Lives on the stack, below its parent. */
typedef struct key {
    json_t *value; /* NULL if the key is absent */
    const struct key *parent;
    const char *name; /* NULL in an array */
    size_t index;
} key;

/* The caller drops the reference, even after a failure. This and key_strings need an open
 * config_memory. */
sf_result key_read_file(const char *path, json_t **root, sf_error *error);

key key_member(const key *object, const char *name);
key key_element(const key *array, size_t index);

#define key_fail(at, error, ...)                                                                   \
    (sf_error_set(error, SF_INVALID, __VA_ARGS__), key_blame(at, error), SF_INVALID)
void key_blame(const key *at, sf_error *error);

/* An object with no keys but these, a NULL-ended list; with `known` NULL, any object. */
sf_result key_object(const key *at, const char *const *known, sf_error *error);

/* A list, unless it is absent. */
sf_result key_list(const key *at, sf_error *error);

/* Each of these leaves `*out` alone if the key is absent. */
sf_result key_string(key at, const char **out, sf_error *error);
sf_result key_boolean(key at, bool *out, sf_error *error);
sf_result key_integer(key at, uint64_t least, uint64_t most, uint64_t *out, sf_error *error);
sf_result key_count(key at, uint32_t least, uint32_t most, uint32_t *out, sf_error *error);
sf_result key_id(key at, uint64_t *out, sf_error *error); /* 64 bits, in quotes or not */
sf_result key_number(key at, double *out, sf_error *error);
sf_result key_size(key at, uint64_t *out, sf_error *error);      /* bytes, or as in "1.5GiB" */
sf_result key_duration(key at, uint64_t *ns, sf_error *error);   /* seconds, or as in "5m" */
sf_result key_strings(key at, sf_strings *out, sf_error *error); /* a list, or one alone */
sf_result key_choice(key at, const char *const *words, int *out, sf_error *error);
