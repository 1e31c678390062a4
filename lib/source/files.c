#include "source/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/socket.h"
#include "base/text.h"

enum {
    MAX_DEPTH = 32,        /* a link that leads back up would never end */
    ALLOCATION_BYTES = 24, /* that malloc adds to a path */
    BATCH_BYTES = 100000   /* of the patterns on one command line; Linux allows at least 128 KiB */
};

#define HIDDEN_NAMES " (names that start with _ or a dot must be spelt out)"

static sf_result add_path(sf_files *files, const char *path, int depth, sf_error *error);

uint64_t sf_file_stamp(const struct stat *status)
{
    int64_t version[] = {status->st_size, status->st_mtim.tv_sec, status->st_mtim.tv_nsec};
    return XXH64(version, sizeof version, 0);
}

static uint64_t bytes_of_copy(const char *text)
{
    return text ? strlen(text) + ALLOCATION_BYTES : 0;
}

/* Adds `file`, with copies of its path and of its version, if it has one. */
static sf_result add_file(sf_files *files, sf_file file, const char *path, const char *version,
                          sf_error *error)
{
    uint64_t bytes = sizeof file + bytes_of_copy(path) + bytes_of_copy(version);
    if (sf_tracker_add(&files->tracker, bytes, error) != SF_OK) {
        sf_error_within(error, "after listing %zu files", files->list.count);
        return SF_LIMIT;
    }
    file.path = strdup(path);
    file.version = version ? strdup(version) : NULL;
    file.place = files->places++;
    files->signature = XXH64(path, strlen(path), files->signature ^ file.stamp);
    files->bytes += file.bytes;
    if (file.path && (file.version || !version) && sf_vec_push(&files->list, file))
        return SF_OK;
    sf_file_free(&file);
    return sf_fail_memory(error);
}

/* ---- Local files ---- */

static sf_result add_local(sf_files *files, const char *path, const struct stat *status,
                           sf_error *error)
{
    sf_file file = {.bytes = (uint64_t)status->st_size,
                    .stamp = sf_file_stamp(status),
                    .inode = status->st_ino};
    files->signature = XXH64(&status->st_ctim, sizeof status->st_ctim, files->signature);
    return add_file(files, file, path, NULL, error);
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

/* Spark's rule: what a job keeps beside its output starts with _, but so may a partition's folder,
 * as in _day=1. */
static bool is_marker(const char *name)
{
    return name[0] == '_' && name[strcspn(name, "=/")] != '=';
}

/* Whether a wildcard matched the _ of a marker. Pattern and path have equally many components. */
static bool matched_marker(const char *pattern, const char *path)
{
    for (; *path; pattern += strcspn(pattern, "/"), path += strcspn(path, "/")) {
        pattern += strspn(pattern, "/");
        path += strspn(path, "/");
        if (is_marker(path) && *pattern != '_')
            return true;
    }
    return false;
}

/* An empty marker still takes a place; see sf_files.places. */
static void skip_marker(sf_files *files, const char *path)
{
    struct stat status;
    files->places += stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0;
}

static bool is_temporary(const char *path)
{
    static const char *const ends[] = {".tmp",        ".temp",       ".part",     ".partial",
                                       ".inprogress", ".crdownload", "._COPYING_"};
    bool has_one = false;
    for (size_t i = 0; i < SF_COUNT(ends); i++)
        has_one |= sf_ends_with(path, ends[i]);
    return has_one;
}

/* Where that fails, the folder's next listing is by the clock. */
static void watch(const sf_files *files, const char *folder)
{
    if (files->watcher > 0)
        inotify_add_watch(files->watcher, folder,
                          IN_CREATE | IN_MOVED_TO | IN_CLOSE_WRITE | IN_ONLYDIR);
}

/* Watches the folders that each leading part of a glob matches, from the one above its first
 * wildcard. */
static void watch_above(const sf_files *files, char *pattern)
{
    char *wildcard = pattern + strcspn(pattern, "*?["),
         *slash = memrchr(pattern, '/', (size_t)(wildcard - pattern));
    for (; files->watcher > 0 && slash; slash = strchr(slash + 1, '/')) {
        glob_t found = {0};
        *slash = '\0';
        glob(pattern, GLOB_ONLYDIR, NULL, &found);
        *slash = '/';
        for (size_t i = 0; i < found.gl_pathc; i++)
            watch(files, found.gl_pathv[i]);
        globfree(&found);
    }
}

static sf_result add_folder(sf_files *files, const char *folder, int depth, sf_error *error)
{
    if (depth == MAX_DEPTH)
        return sf_fail(error, SF_LIMIT, "%s: folders nest more than %d deep", folder, MAX_DEPTH);
    struct dirent **entries;
    watch(files, folder);
    int count = scandir(folder, &entries, is_visible, alphasort);
    if (count < 0 && files->is_live && errno == ENOENT)
        return SF_OK;
    if (count < 0)
        return sf_fail_errno(error, "cannot list %s", folder);
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    sf_result result = SF_OK;
    for (int i = 0; i < count; i++) {
        char *path;
        if (result == SF_OK && asprintf(&path, "%s%s%s", folder, slash, entries[i]->d_name) < 0) {
            result = sf_fail_memory(error);
        } else if (result == SF_OK) {
            if (files->skips_markers && is_marker(entries[i]->d_name))
                skip_marker(files, path);
            else
                result = add_path(files, path, depth + 1, error);
            free(path);
        }
        free(entries[i]);
    }
    free(entries);
    return result;
}

static sf_result add_path(sf_files *files, const char *path, int depth, sf_error *error)
{
    struct stat status;
    int reached = -1;
    if (files->confined && (reached = sf_roots_open_path(&files->roots, path)) < 0)
        return SF_DENIED;
    sf_close(&reached);
    if (files->is_live && is_temporary(path))
        return SF_OK;
    if (stat(path, &status) != 0)
        return files->is_live && errno == ENOENT ? SF_OK
                                                 : sf_fail_errno(error, "cannot read %s", path);
    if (depth && status.st_ino == files->cache.st_ino && status.st_dev == files->cache.st_dev)
        return SF_OK;
    if (S_ISDIR(status.st_mode))
        return add_folder(files, path, depth, error);
    if (!S_ISREG(status.st_mode))
        return sf_fail(error, SF_DATA, "%s is not a regular file; use a pipe_command to read it",
                       path);
    return add_local(files, path, &status, error);
}

/* A folder that cannot be read might hold matches, so it fails the listing. */
static int is_fatal(const char *path, int reason)
{
    return reason != ENOENT && reason != ENOTDIR;
}

static sf_result add_matches(sf_files *files, const char *directory, const char *pattern,
                             sf_error *error)
{
    char quoted[3 * PATH_MAX], *at = quoted; /* the directory's name is no pattern */
    for (; *directory; *at++ = *directory++)
        if (strchr("*?[\\", *directory))
            *at++ = '\\';
    memcpy(at, pattern, strlen(pattern) + 1);

    glob_t found = {0};
    watch_above(files, quoted);
    int status = glob(quoted, 0, is_fatal, &found);
    sf_result result = SF_OK;
    if (status != 0 && status != GLOB_NOMATCH)
        result = files->confined ? SF_DENIED : sf_fail_errno(error, "cannot expand %s", quoted);
    for (size_t i = 0; result == SF_OK && i < found.gl_pathc; i++) {
        if (files->skips_markers && matched_marker(quoted, found.gl_pathv[i]))
            skip_marker(files, found.gl_pathv[i]);
        else
            result = add_path(files, found.gl_pathv[i], 1, error);
    }
    globfree(&found);
    return result;
}

static sf_result add_pattern(sf_files *files, const char *directory, const char *pattern,
                             sf_error *error)
{
    char base[PATH_MAX] = "", path[PATH_MAX];
    if (pattern[0] != '/')
        snprintf(base, sizeof base, "%s/", directory);
    if (!pattern[0] || snprintf(path, sizeof path, "%s%s", base, pattern) >= (int)sizeof path)
        return sf_fail(error, SF_INVALID, "a path takes 1 to %d bytes: '%s'", PATH_MAX - 1,
                       pattern);

    size_t before = files->list.count;
    struct stat status;
    bool exists = lstat(path, &status) == 0;
    SF_TRY(exists ? add_path(files, path, 0, error) : add_matches(files, base, pattern, error));
    if (files->list.count > before || files->is_live)
        return SF_OK;
    if (files->confined)
        return SF_DENIED;
    const char *hint = "";
    if (pattern[0] == '~')
        hint = " (only a shell expands ~)";
    else if (files->skips_markers && (exists || strpbrk(pattern, "*?[")))
        hint = HIDDEN_NAMES;
    return sf_fail(error, SF_DATA, "no file matches %s%s", path, hint);
}

/* ---- Remote files ---- */

/* What stores have listed for patterns whose turn has not come. */
typedef struct {
    sf_object_listing listing;
    size_t patterns;
    sf_tracker tracker;
} pending_objects;

/* Hadoop's command needs no pyarrow or libhdfs, so it keeps the names that it can print. */
static bool is_for_store(const sf_list_options *how, const char *pattern)
{
    if (how->can_download || !sf_is_remote(pattern))
        return false;
    if (!sf_is_hadoop(pattern))
        return true;
    return strncmp(pattern, "hdfs:/", 6) == 0 &&
           (sf_ends_with(pattern, "/") || (how->lists_hdfs_globs && strpbrk(pattern, "*?[")));
}

static sf_result admit(const sf_files *files, const sf_list_options *how, const char *pattern,
                       sf_error *error)
{
    if (is_for_store(how, pattern))
        SF_TRY(sf_object_check_url(pattern, error));
    return files->confined && !sf_roots_allow_remote(&files->roots, pattern) ? SF_DENIED : SF_OK;
}

/* Python is slow to start, so one process lists the later patterns too, as far as they fit. */
static sf_result list_batch(const sf_files *files, const sf_list_options *how,
                            char *const *patterns, size_t count, pending_objects *pending,
                            sf_error *error)
{
    char **batch = calloc(count, sizeof *batch);
    if (!batch)
        return sf_fail_memory(error);
    for (size_t i = 0, bytes = 0; i < count && bytes < BATCH_BYTES; i++) {
        sf_error in_its_turn;
        if (is_for_store(how, patterns[i]) &&
            admit(files, how, patterns[i], &in_its_turn) == SF_OK) {
            batch[pending->patterns++] = patterns[i];
            bytes += sizeof *batch + strlen(patterns[i]);
        }
    }
    sf_result result = sf_objects_list(&how->store, batch, pending->patterns, &pending->tracker,
                                       &pending->listing, error);
    free(batch);
    return result;
}

static sf_result add_objects(sf_files *files, const char *pattern, sf_object_listing *listing,
                             sf_error *error)
{
    size_t before = files->list.count;
    sf_result result;
    for (sf_object object; (result = sf_objects_next(listing, &object, error)) == SF_OK;) {
        sf_file file = {.remote = true,
                        .bytes = object.bytes,
                        .stamp = XXH64(object.version, strlen(object.version), 0)};
        SF_TRY(add_file(files, file, object.url, object.version, error));
    }
    if (result != SF_END)
        return result;
    if (files->list.count > before || files->is_live)
        return SF_OK;
    if (files->confined)
        return SF_DENIED;
    bool expands = sf_ends_with(pattern, "/") || strpbrk(pattern, "*?[");
    return sf_fail(error, SF_DATA, "no file matches %s%s", pattern, expands ? HIDDEN_NAMES : "");
}

/* Adds the first of `patterns`. */
static sf_result add_remote(sf_files *files, const sf_list_options *how, char *const *patterns,
                            size_t count, pending_objects *pending, sf_error *error)
{
    SF_TRY(admit(files, how, patterns[0], error));
    if (!is_for_store(how, patterns[0]))
        return add_file(files, (sf_file){.remote = true}, patterns[0], NULL, error);
    if (!pending->patterns)
        SF_TRY(list_batch(files, how, patterns, count, pending, error));
    pending->patterns--;
    return add_objects(files, patterns[0], &pending->listing, error);
}

/* ---- The list ---- */

sf_result sf_files_of_name(const sf_list_options *how, const char *name, sf_files *files,
                           sf_error *error)
{
    *files = (sf_files){.tracker = sf_tracker_of(how->pool, how->account)};
    return add_file(files, (sf_file){.remote = true}, name, NULL, error);
}

sf_result sf_files_expand(const sf_list_options *how, char *const *patterns, size_t count,
                          sf_files *files, sf_error *error)
{
    *files = (sf_files){.confined = how->roots != NULL,
                        .skips_markers = how->skips_markers,
                        .is_live = how->is_live,
                        .watcher = how->watcher,
                        .tracker = sf_tracker_of(how->pool, how->account)};
    if (how->cache)
        stat(how->cache, &files->cache);
    pending_objects pending = {.tracker = sf_tracker_of(how->pool, SF_BUFFERS)};
    pending.listing.text.growth_hook = &pending.tracker.growth_hook;
    sf_result result = SF_OK;
    for (size_t i = 0; how->roots && i < how->roots->count; i++)
        if (!sf_strings_add(&files->roots, how->roots->at[i]))
            result = sf_fail_memory(error);
    for (size_t i = 0; result == SF_OK && i < count; i++) {
        size_t first = files->list.count;
        result = sf_is_remote(patterns[i])
                     ? add_remote(files, how, patterns + i, count - i, &pending, error)
                     : add_pattern(files, how->directory, patterns[i], error);
        while (first < files->list.count)
            files->list.at[first++].pattern = i;
        if (result == SF_DENIED) /* one wording, so as to reveal nothing outside the roots */
            sf_error_set(error, SF_DENIED, "%s matches no file, or one outside the dataset's roots",
                         patterns[i]);
    }
    free(pending.listing.text.at);
    sf_tracker_clear(&pending.tracker);
    if (result != SF_OK)
        sf_files_free(files);
    return result;
}

sf_result sf_files_open(const sf_files *files, size_t index, int *fd, struct stat *status,
                        sf_error *error)
{
    const char *path = files->list.at[index].path;
    const int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK;
    *fd = files->confined ? sf_roots_open(&files->roots, path, flags) : open(path, flags);
    return *fd >= 0 && sf_file_snapshot(*fd, status) ? SF_OK : sf_fail_errno(error, "cannot open");
}

void sf_file_free(sf_file *file)
{
    free(file->path);
    free(file->version);
}

void sf_files_free(sf_files *files)
{
    for (size_t i = 0; i < files->list.count; i++)
        sf_file_free(&files->list.at[i]);
    free(files->list.at);
    sf_strings_free(&files->roots);
    sf_tracker_clear(&files->tracker);
    *files = (sf_files){0};
}
