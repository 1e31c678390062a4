#include "daemon/serving/json_records.h"

#include <ctype.h>
#include <jansson.h>
#include <stdlib.h>

#include "base/text.h"

#define LONG_INTEGER 19 /* digits */

static record_node node_of(json_t *value)
{
    json_int_t whole = json_integer_value(value);
    switch (json_typeof(value)) {
    case JSON_OBJECT: return (record_node){.kind = NODE_OBJECT, .handle = value};
    case JSON_ARRAY:
        return (record_node){.kind = NODE_LIST, .size = json_array_size(value), .handle = value};
    case JSON_STRING:
        return (record_node){.kind = NODE_STRING,
                             .text = json_string_value(value),
                             .size = json_string_length(value)};
    case JSON_REAL: return (record_node){.kind = NODE_REAL, .number.real = json_real_value(value)};
    case JSON_NULL: return (record_node){.kind = NODE_NULL};
    default:
        return (record_node){.kind = whole < 0 ? NODE_SIGNED : NODE_UNSIGNED,
                             .number.whole = (uint64_t)whole + json_is_true(value)};
    }
}

static record_node item(record_source *self, void *list, size_t nth)
{
    return node_of(json_array_get(list, nth));
}

static bool member(record_source *self, void *object, const char *name, size_t bytes,
                   record_node *value)
{
    json_t *found = json_object_getn(object, name, bytes);
    if (found)
        *value = node_of(found);
    return found;
}

static bool next_key(void *object, intptr_t *cursor, const char **name, size_t *bytes)
{
    void *last = (void *)*cursor; // NOLINT(performance-no-int-to-ptr)
    void *next = last ? json_object_iter_next(object, last) : json_object_iter(object);
    *cursor = (intptr_t)next;
    *name = json_object_iter_key(next);
    *bytes = json_object_iter_key_len(next);
    return next;
}

/* jansson's integers are signed, and ids have 64 bits. As text they give the same values. `out` has
 * room for twice the line. */
static size_t quote_long_integers(const char *at, const char *end, char *out)
{
    char *to = out;
    for (bool is_in_string = false; at < end;) {
        const char *digits = at + (*at == '-'), *stop = at + 1;
        bool is_long = false;
        if (is_in_string && *at == '\\' && stop < end) {
            stop++;
        } else if (!is_in_string && (*at == '-' || isdigit((unsigned char)*at))) {
            for (is_long = true; stop < end && *stop && strchr(SF_DIGITS "+-.Ee", *stop); stop++)
                is_long &= isdigit((unsigned char)*stop) != 0;
            is_long &= stop - digits >= LONG_INTEGER;
        }
        is_in_string ^= *at == '"';
        to = mempcpy(mempcpy(mempcpy(to, "\"", is_long), at, (size_t)(stop - at)), "\"", is_long);
        at = stop;
    }
    return (size_t)(to - out);
}

static sf_result add_line(json_t *records, const char *line, const char *end, sf_error *error)
{
    const size_t flags = JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, bytes = (size_t)(end - line);
    json_error_t why;
    json_t *record = json_loadb(line, bytes, flags, &why);
    if (!record && json_error_code(&why) == json_error_numeric_overflow) {
        char *quoted = malloc(2 * bytes + 1);
        if (!quoted)
            return sf_fail_memory(error);
        record = json_loadb(quoted, quote_long_integers(line, end, quoted), flags, &why);
        free(quoted);
    }
    if (!record)
        return sf_fail(error, SF_DATA, "record %zu: a line must be one JSON object: %s",
                       json_array_size(records) + 1, why.text);
    return json_array_append_new(records, record) == 0 ? SF_OK : sf_fail_memory(error);
}

sf_result json_records_to_request(const char *text, size_t bytes, const serving_plan *plan,
                                  serving_request *request, sf_error *error)
{
    json_t *records = json_array();
    if (!records)
        return sf_fail_memory(error);
    sf_result result = SF_OK;
    for (size_t done = 0; result == SF_OK && done < bytes;) {
        const char *newline = memchr(text + done, '\n', bytes - done),
                   *end = newline ? newline : text + bytes;
        result = add_line(records, text + done, end, error);
        done = (size_t)(end - text) + 1;
    }
    record_source source = {item, member, next_key};
    if (result == SF_OK)
        result = serving_request_write(request, &source, node_of(records), plan, error);
    json_decref(records);
    return result;
}
