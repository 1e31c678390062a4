#include "daemon/cmd/ctl/init/listing.h"

#include <unistd.h>

#include "daemon/cmd/ctl/init/span.h"

/* What a file is, by its name. A folder's data are its files of the highest rank. */
typedef enum {
    DOCUMENT,
    JSON, /* data, or metadata beside it */
    PLAIN,
    COLUMNAR,
} rank;

/* With its dot; empty if there is none. */
static const char *extension_of(const char *path)
{
    const char *name = basename(path), *dot = strrchr(name, '.');
    return dot ? dot : strchr(name, '\0');
}

static rank rank_of(const char *path)
{
    sf_line extension = span_of(extension_of(path)), stem = {basename(path), extension.start};
    if (is_among(extension, " .md .rst .pdf .html .pbtxt .yaml .yml .toml .crc .md5 .sha256 .py "
                            ".ipynb .sh .names ") ||
        is_among(stem, " readme license licence copying notice manifest sha256sums md5sums "))
        return DOCUMENT;
    if (is_among(extension, " .parquet .parq .pq .orc .arrow .feather "))
        return COLUMNAR;
    return is_among(extension, " .json ") ? JSON : PLAIN;
}

static sf_result expand(const json_t *patterns, sf_files *files, sf_error *error)
{
    size_t count = json_array_size(patterns);
    char **texts = or_exit(calloc(count + 1, sizeof *texts));
    for (size_t i = 0; i < count; i++)
        texts[i] = (char *)json_string_value(json_array_get(patterns, i));
    sf_list_options how = {.directory = ".", .store.directory = ".", .skips_markers = true};
    sf_result result = sf_files_expand(&how, texts, count, files, error);
    free(texts);
    return result;
}

/* Matches the files below `folder` that lie as deep as `path`, and have its extension or, if that
 * is none or a number, the same name up to the first digit. */
static json_t *glob_for(const char *folder, const char *path)
{
    static const char levels[] = "/*/*/*/*/*/*/*/*";
    int root = (int)strlen(folder) - sf_ends_with(folder, "/");
    int depth = (int)count_bytes(span_of(path + root), "/");
    const char *name = basename(path), *extension = extension_of(path);
    bool by_stem = consists_of(span_of(extension), "." SF_DIGITS);
    return json_sprintf("%.*s%.*s/%.*s*%s", root, folder, 2 * (depth - 1), levels,
                        by_stem ? (int)strcspn(name, SF_DIGITS) : 0, name,
                        by_stem ? "" : extension);
}

static bool match_exactly(const json_t *globs, const json_t *paths)
{
    sf_files found;
    bool is_exact = expand(globs, &found, &(sf_error){0}) == SF_OK &&
                    found.list.count == json_array_size(paths);
    sf_files_free(&found);
    return is_exact;
}

static void append_once(json_t *array, json_t *value)
{
    for (size_t i = 0; value && i < json_array_size(array); i++) {
        if (json_equal(json_array_get(array, i), value)) {
            json_decref(value);
            return;
        }
    }
    json_array_append_new(array, value);
}

/* Adds the pattern or, if it is a folder that holds more than data, what names the data alone. */
static void add_narrowed(json_t *pattern, const sf_file *first, const sf_file *end, guess *out)
{
    json_t *named = json_object_get(out->dataset, "files");
    const char *folder = json_string_value(pattern), *stray = NULL;
    rank highest = DOCUMENT;
    for (const sf_file *file = first; file < end; file++)
        highest = (rank)sf_max(highest, rank_of(file->path));
    size_t strays = 0;
    for (const sf_file *file = first; file < end; file++) {
        if (file->bytes && rank_of(file->path) < highest && !strays++)
            stray = file->path;
    }
    if (!strays || strncmp(stray, folder, strlen(folder)) != 0) {
        append(named, json_incref(pattern));
        return;
    }
    json_t *globs = or_exit(json_array()), *paths = or_exit(json_array());
    for (const sf_file *file = first; file < end; file++) {
        if (rank_of(file->path) == highest) {
            append_once(globs, glob_for(folder, file->path));
            json_array_append_new(paths, json_string(file->path));
        }
    }
    exit_unless(json_array_extend(named, match_exactly(globs, paths) ? globs : paths) == 0);
    guess_doubt(out, "left out %zu of the folder's files as not being data, such as '%s'", strays,
                excerpt_of(span_of(basename(stray))).text);
    json_decref(globs);
    json_decref(paths);
}

/* As absolute paths, since the config may be saved anywhere. */
static sf_result add_arguments(const invocation *call, json_t *patterns, sf_error *error)
{
    char *here = getcwd(NULL, 0);
    if (!here)
        return sf_fail_errno(error, "cannot find the working directory");
    sf_result result = SF_OK;
    for (size_t i = 0; result == SF_OK && i < call->file_count; i++) {
        const char *path = call->files[i];
        bool is_absolute = path[0] == '/' || sf_is_remote(path);
        json_t *full = is_absolute ? json_string(path) : json_sprintf("%s/%s", here, path);
        if (json_array_append_new(patterns, full) != 0)
            result = sf_fail(error, SF_INVALID, "%s: a config can name only paths in UTF-8", path);
    }
    free(here);
    return result;
}

static sf_result narrow(const json_t *patterns, guess *out, sf_files *files, sf_error *error)
{
    set_key(out->dataset, "files", json_array());
    const sf_file *last = files->list.at + files->list.count;
    for (const sf_file *first = files->list.at, *end = first; first < last; first = end) {
        while (end < last && end->pattern == first->pattern)
            end++;
        add_narrowed(json_array_get(patterns, first->pattern), first, end, out);
    }
    const json_t *narrowed = json_object_get(out->dataset, "files");
    if (json_equal(narrowed, patterns))
        return SF_OK;
    sf_files_free(files);
    return expand(narrowed, files, error);
}

sf_result list_files(const invocation *call, guess *out, sf_files *files, sf_error *error)
{
    *files = (sf_files){0};
    json_t *patterns = or_exit(json_array());
    sf_result result = add_arguments(call, patterns, error);
    if (result == SF_OK)
        result = expand(patterns, files, error);
    if (result == SF_OK)
        result = narrow(patterns, out, files, error);
    json_decref(patterns);
    return result;
}
