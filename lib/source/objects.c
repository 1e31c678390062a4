#include "source/objects.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "source/python.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_-" SF_DIGITS

/* ---- URLs ---- */

/* A password may hold a slash, and then only its colon shows it: one that no port follows. */
static bool has_user_info(const char *authority, bool names_container)
{
    const char *end = authority + strcspn(authority, "/");
    if (!names_container && memchr(authority, '@', (size_t)(end - authority)))
        return true;
    const char *colon = strchr(authority + (*authority == '[' ? strcspn(authority, "]") : 0), ':');
    return colon && colon < end &&
           (colon + 1 == end || colon + 1 + strspn(colon + 1, SF_DIGITS) != end);
}

/* Any other ? is a wildcard. */
static bool has_query(const char *url)
{
    while ((url = strchr(url, '?'))) {
        size_t name = strspn(++url, NAME_CHARACTERS);
        if (name && url[name] == '=')
            return true;
    }
    return false;
}

sf_result sf_object_check_url(const char *url, sf_error *error)
{
    const char *rest = strchr(url, ':') + 1;
    bool is_azure = strncmp(url, "abfs", 4) == 0; /* abfs://container@account/ */
    if (!has_query(url) && !(strncmp(rest, "//", 2) == 0 && has_user_info(rest + 2, is_azure)))
        return SF_OK;
    return sf_fail(error, SF_INVALID,
                   "%.*s//...: a URL may hold no user, password or query: credentials and "
                   "endpoints come from the daemon's environment",
                   (int)(rest - url), url);
}

/* ---- Listing ---- */

sf_result sf_objects_list(const sf_store_options *how, char *const *patterns, size_t count,
                          sf_tracker *tracker, sf_object_listing *listing, sf_error *error)
{
    listing->text.count = listing->taken = 0;
    char **words = calloc(count + 2, sizeof *words);
    if (!words)
        return sf_fail_memory(error);
    words[0] = "list_objects";
    memcpy(words + 1, patterns, count * sizeof *words);
    sf_python run = {.python = how->python,
                     .directory = how->directory,
                     .role = "listing of the store",
                     .arguments = words};
    sf_result result = sf_tracker_add(tracker, SF_STORE_BYTES, error);
    if (result == SF_OK) {
        result = sf_python_output(run, how->timeout_ns, &listing->text, error);
        sf_tracker_remove(tracker, SF_STORE_BYTES);
    } else {
        sf_error_within(error, "the Python that lists %s", patterns[0]);
    }
    free(words);
    return sf_tracker_explain(tracker, result, error);
}

sf_result sf_objects_next(sf_object_listing *listing, sf_object *object, sf_error *error)
{
    char *line = listing->text.at + listing->taken;
    size_t left = listing->text.count - listing->taken, length = strnlen(line, left);
    if (length == left)
        return sf_fail(error, SF_DATA, "the listing of the store is cut short");
    listing->taken += length + 1;
    if (length == 0)
        return SF_END;
    char *space = line + strspn(line, SF_DIGITS "abcdef:");
    if (*space != ' ' || !strspn(line, SF_DIGITS))
        return sf_fail(error, SF_DATA, "the dataset's Python printed '%s' into the listing", line);
    *space = '\0';
    *object = (sf_object){.url = space + 1, .version = line, .bytes = strtoull(line, NULL, 10)};
    return SF_OK;
}

bool sf_object_version_is_strong(const char *version)
{
    return strchr(version, ':') != NULL;
}

/* ---- Reading ---- */

/* Counts what the process prints. */
typedef struct {
    sf_source source;
    sf_source *process;
    uint64_t bytes, position;
    uint64_t *downloaded; /* or NULL */
} object_source;

static sf_result read_object(sf_source *source, char *into, size_t room, size_t *got,
                             sf_error *error)
{
    object_source *object = SF_CONTAINER_OF(source, object_source, source);
    sf_result result = object->process->read(object->process, into, room, got, error);
    if (result == SF_OK)
        object->position += *got;
    if (object->downloaded)
        *object->downloaded = object->position;
    if (result != SF_END || object->position == object->bytes)
        return result;
    return sf_fail(error, SF_DATA,
                   "the dataset's Python printed %" PRIu64 " bytes for an object of %" PRIu64,
                   object->position, object->bytes);
}

static void close_object(sf_source *source)
{
    object_source *object = SF_CONTAINER_OF(source, object_source, source);
    sf_source_close(&object->process);
    free(object);
}

sf_result sf_stack_object(const sf_store_options *how, const char *url, const char *version,
                          uint64_t *downloaded, sf_source **source, sf_error *error)
{
    object_source *object = malloc(sizeof *object);
    if (!object)
        return sf_fail_memory(error);
    *object = (object_source){.source = {.read = read_object, .close = close_object, .ready = -1},
                              .bytes = strtoull(version, NULL, 10),
                              .downloaded = downloaded};
    *source = &object->source;
    char *words[] = {"print_object", (char *)url, (char *)version, NULL};
    sf_python run = {
        .python = how->python, .directory = how->directory, .role = "download", .arguments = words};
    SF_TRY(sf_stack_python(run, NULL, &object->process, error));
    object->source.ready = object->process->ready;
    return SF_OK;
}
