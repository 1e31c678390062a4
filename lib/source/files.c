#include "source/files.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* A link that leads back up would never end. */
enum {
    MAX_DEPTH = 32
};

static sf_result add_path(sf_files *files, const char *path, int depth, sf_error *error);

static sf_result add_file(sf_files *files, const char *path, const struct stat *status,
                          sf_error *error)
{
    sf_file file = {strdup(path), (uint64_t)status->st_size};
    if (!file.path || !sf_vec_push(&files->list, file)) {
        free(file.path);
        return sf_fail_memory(error);
    }
    int64_t facts[] = {status->st_size, status->st_mtim.tv_sec, status->st_mtim.tv_nsec,
                       status->st_ctim.tv_sec, status->st_ctim.tv_nsec};
    files->signature = XXH64(facts, sizeof facts, XXH64(path, strlen(path), files->signature));
    files->bytes += file.bytes;
    return SF_OK;
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static sf_result add_folder(sf_files *files, const char *folder, int depth, sf_error *error)
{
    if (depth == MAX_DEPTH)
        return sf_fail(error, SF_LIMIT, "%s: folders nest more than %d deep", folder, MAX_DEPTH);
    struct dirent **entries;
    int count = scandir(folder, &entries, is_visible, alphasort);
    if (count < 0)
        return sf_fail_errno(error, "cannot list %s", folder);
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    sf_result result = SF_OK;
    for (int i = 0; i < count; i++) {
        char *path;
        if (result == SF_OK && asprintf(&path, "%s%s%s", folder, slash, entries[i]->d_name) < 0) {
            result = sf_fail_memory(error);
        } else if (result == SF_OK) {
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
    if (stat(path, &status) != 0)
        return sf_fail_errno(error, "cannot read %s", path);
    if (S_ISDIR(status.st_mode))
        return add_folder(files, path, depth, error);
    if (!S_ISREG(status.st_mode))
        return sf_fail(error, SF_DATA, "%s is not a regular file; use a pipe_command to read it",
                       path);
    return add_file(files, path, &status, error);
}

/* A folder that cannot be read might hold matches, so it is not passed over. */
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
    int status = glob(quoted, 0, is_fatal, &found);
    sf_result result = status == 0 || status == GLOB_NOMATCH
                           ? SF_OK
                           : sf_fail_errno(error, "cannot expand %s", quoted);
    for (size_t i = 0; result == SF_OK && i < found.gl_pathc; i++)
        result = add_path(files, found.gl_pathv[i], 0, error);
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
    SF_TRY(lstat(path, &status) == 0 ? add_path(files, path, 0, error)
                                     : add_matches(files, base, pattern, error));
    if (files->list.count == before)
        return sf_fail(error, SF_DATA, "no file matches %s%s", path,
                       pattern[0] == '~' ? " (only a shell expands ~)" : "");
    return SF_OK;
}

sf_result sf_files_expand(const char *directory, char *const *patterns, size_t count,
                          sf_files *files, sf_error *error)
{
    *files = (sf_files){0};
    sf_result result = SF_OK;
    for (size_t i = 0; result == SF_OK && i < count; i++)
        result = add_pattern(files, directory, patterns[i], error);
    if (result != SF_OK)
        sf_files_free(files);
    return result;
}

void sf_files_free(sf_files *files)
{
    for (size_t i = 0; i < files->list.count; i++)
        free(files->list.at[i].path);
    free(files->list.at);
    *files = (sf_files){0};
}
