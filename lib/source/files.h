/* From what users list to the files that it means. */
#pragma once

#include <sys/stat.h>

#include "memory/tracker.h"
#include "source/changes.h"
#include "source/roots.h"

typedef struct {
    char *path;
    bool remote; /* and so of unknown size */
    uint64_t bytes;
    uint64_t stamp; /* see sf_file_stamp */
    uint64_t inode;
    size_t pattern; /* the number of the one that it came from */
    size_t place;   /* among the list's `places` */
} sf_file;

typedef struct {
    SF_VEC(sf_file) list;
    uint64_t bytes;
    uint64_t signature; /* changes with any path, size or time */
    /* The files, and the empty markers that were left out. Samples and streams' fingerprints, which
     * are stored, count those too. */
    size_t places;
    bool confined, skips_markers;
    sf_strings roots;
    sf_tracker tracker;
} sf_files;

typedef struct {
    const char *directory;   /* that relative patterns start from */
    const sf_strings *roots; /* from sf_roots_resolve; NULL lets any file be named */
    bool can_download;       /* from more than Hadoop */
    bool skips_markers;      /* names such as _SUCCESS and _temporary, unless they are asked for */
    sf_pool *pool;           /* that the list is charged to, or NULL */
    sf_account account;
} sf_listing;

/* Each pattern is a file, a folder (all below it but dot files), a glob, or a remote file, which
 * stands as written. Patterns keep their order, and each expands in byte order. */
sf_result sf_files_expand(const sf_listing *how, char *const *patterns, size_t count,
                          sf_files *files, sf_error *error);

/* Keeps one host's run of them, so that the hosts have the whole list in order and about equal
 * bytes. Gives a digest of the list's names and sizes, which is the same on all that have it. */
uint64_t sf_files_keep_share(sf_files *files, uint32_t host, uint32_t hosts);

void sf_files_free(sf_files *files);

/* A local file, which must still be under the roots, and its snapshot. The caller closes `*fd`
 * unless it is -1. */
sf_result sf_files_open(const sf_files *files, size_t index, int *fd, struct stat *status,
                        sf_error *error);

/* Changes when the file is written to. */
uint64_t sf_file_stamp(const struct stat *status);
