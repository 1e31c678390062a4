#include "daemon/core/to_json.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"

static json_t *unless_failed(json_t *json, int status)
{
    if (status == 0)
        return json;
    json_decref(json);
    return NULL;
}

json_t *members_to_json(const json_member *members)
{
    json_t *object = json_object();
    for (; members->name; members++)
        object = unless_failed(object, json_object_set_new(object, members->name, members->value));
    return object;
}

json_t *json_merged(json_t *object, json_t *more)
{
    return unless_failed(object, json_object_update_new(object, more));
}

json_t *json_appended(json_t *array, json_t *item)
{
    return unless_failed(array, json_array_append_new(array, item));
}

json_t *count_to_json(uint64_t count)
{
    return json_integer((json_int_t)count);
}

json_t *seconds_to_json(uint64_t ns)
{
    return json_real((double)ns / SF_SECOND);
}

json_t *digest_to_json(uint64_t digest)
{
    return json_sprintf("%016" PRIx64, digest);
}

json_t *text_to_json(const char *text)
{
    return text ? json_string(text) : json_null();
}

json_t *bytes_to_json(const char *bytes)
{
    char escaped[2 * PATH_MAX];
    return text_to_json(bytes ? sf_escape(escaped, sizeof escaped, bytes, strlen(bytes)) : NULL);
}

json_t *error_to_json(const sf_error *error)
{
    return text_to_json(error->result == SF_OK ? NULL : error->message);
}

char *json_to_text(json_t *json)
{
    errno = 0;
    char *text = json_dumps(json, JSON_COMPACT | JSON_ENCODE_ANY);
    if (errno == ENOMEM) { /* in a key, jansson leaves a hole and reports success */
        free(text);
        text = NULL;
    }
    json_decref(json);
    return text;
}
