/* Expands a dataset's file patterns to a list of files. */
#pragma once

#include <sys/stat.h>

#include "memory/tracker.h"
#include "source/changes.h"
#include "source/objects.h"
#include "source/roots.h"

typedef struct {
    char *path;
    char *version; /* see objects.h; NULL unless a store listed it */
    bool remote;   /* and so of unknown size, unless it has a version */
    uint64_t bytes;
    uint64_t stamp; /* see sf_file_stamp; of a remote file, its version's hash or 0 */
    uint64_t inode;
    size_t pattern; /* the index of the pattern that matched it */
    size_t place;   /* its index among the list's `places` */
} sf_file;

typedef struct {
    SF_VEC(sf_file) list;
    uint64_t bytes;
    uint64_t signature; /* changes with any path, size, time or version */
    /* The count of the files and of the empty marker files that were left out. Sampling and
     * streams' fingerprints, which are stored, count both. */
    size_t places;
    bool confined, skips_markers;
    bool is_live;
    int watcher;       /* see sf_list_options */
    struct stat cache; /* zeros if there is none */
    sf_strings roots;
    sf_tracker tracker;
} sf_files;

typedef struct {
    const char *directory;   /* that relative patterns start from */
    const sf_strings *roots; /* from sf_roots_resolve; NULL lets any file be named */
    bool can_download;       /* a command prints remote files, so none is listed */
    bool lists_hdfs_globs;   /* and does not leave them to Hadoop's command */
    sf_store_options store;
    const char *cache;  /* a folder that is left out unless a pattern is its name; or NULL */
    bool skips_markers; /* names such as _SUCCESS and _temporary, unless they are asked for */
    /* The folders are being written to: a pattern may match nothing, a file may vanish, and names
     * such as a.tmp are left out. If `watcher` is above 0, it is an inotify descriptor, and gets a
     * watch on each folder where a match could appear, before that is read. */
    bool is_live;
    int watcher;
    sf_pool *pool; /* that the list is charged to, or NULL */
    sf_account account;
} sf_list_options;

/* A pattern is a file, a folder (all files below it, except dot files), a glob, or a remote name.
 * A store expands that likewise, but it is taken literally if a command is to print it. Patterns
 * keep their order, and each expands in byte order. */
sf_result sf_files_expand(const sf_list_options *how, char *const *patterns, size_t count,
                          sf_files *files, sf_error *error);

/* A list of one remote file, for bytes that come from no file. */
sf_result sf_files_of_name(const sf_list_options *how, const char *name, sf_files *files,
                           sf_error *error);

/* Keeps only this host's share: a contiguous part of the list, of about equal bytes on each host.
 * Returns a digest of the whole list's names and sizes, by which hosts check that they agree. */
uint64_t sf_files_keep_share(sf_files *files, uint32_t host, uint32_t hosts);

void sf_file_free(sf_file *file);
void sf_files_free(sf_files *files);

/* Opens a local file, which must still be under the roots, and takes its snapshot. Even after a
 * failure, the caller closes `*fd` unless it is -1. */
sf_result sf_files_open(const sf_files *files, size_t index, int *fd, struct stat *status,
                        sf_error *error);

/* Changes when the file is written to. */
uint64_t sf_file_stamp(const struct stat *status);
