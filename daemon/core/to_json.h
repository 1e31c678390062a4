/* Building JSON with the compiler checking the types. Every function takes over the values that it
 * is given, and returns NULL if one of them is NULL or memory runs out, so only the outermost
 * result needs a check. */
#pragma once

#include <jansson.h>

#include "base/error.h"

typedef struct {
    const char *name;
    json_t *value;
} json_member;

/* OBJECT({"rows", count_to_json(3)}, {"frozen", json_false()}) */
#define OBJECT(...) members_to_json((const json_member[]){__VA_ARGS__, {NULL, NULL}})
json_t *members_to_json(const json_member *members);
json_t *json_merged(json_t *object, json_t *more);
json_t *json_appended(json_t *array, json_t *item);

json_t *count_to_json(uint64_t count);
json_t *seconds_to_json(uint64_t ns);
json_t *digest_to_json(uint64_t digest); /* 16 hexadecimal digits */
/* Null for NULL. The text is UTF-8; the bytes may be any, and are escaped. */
json_t *text_to_json(const char *text);
json_t *bytes_to_json(const char *bytes);
/* Its message, or null for SF_OK. */
json_t *error_to_json(const sf_error *error);

/* Compact, for the caller to free. */
char *json_to_text(json_t *json);
