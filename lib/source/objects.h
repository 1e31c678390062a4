/* Lists and reads the objects of a store such as S3, in child processes that run _decoder/store.py.
 * An object's version is its size, then a colon and a digest of its ETag and time if it has any. */
#pragma once

#include "memory/tracker.h"
#include "source/byte_source.h"

/* What such a process takes: Python, pyarrow and the ranges that it reads ahead. */
#define SF_STORE_BYTES (128 * SF_MIB)

typedef struct {
    const char *python, *directory; /* see sf_python */
    uint64_t timeout_ns;            /* of silence; 0 for none */
} sf_store_options;

/* A listing's output, which is taken apart in place. */
typedef struct {
    sf_bytes text;
    size_t taken;
} sf_object_listing;

typedef struct {
    const char *url, *version; /* borrowed from the listing */
    uint64_t bytes;
} sf_object;

/* Refuses a URL with user info or a query, which could hold a secret or name another endpoint. The
 * error does not quote them. */
sf_result sf_object_check_url(const char *url, sf_error *error);

/* Replaces the listing by that of `patterns`, with one process for them all. It blocks. `tracker`
 * is charged for the process while that runs. The caller frees the listing's text. */
sf_result sf_objects_list(const sf_store_options *how, char *const *patterns, size_t count,
                          sf_tracker *tracker, sf_object_listing *listing, sf_error *error);

/* The next object, or SF_END once after those of each pattern. */
sf_result sf_objects_next(sf_object_listing *listing, sf_object *object, sf_error *error);

/* Whether the version changes with the content, and not only with the size. */
bool sf_object_version_is_strong(const char *version);

/* Opens an object's bytes, on a `*source` that is NULL. It fails before it gives any byte of
 * another version. Unless it is NULL, `*downloaded` follows how many have come. */
sf_result sf_stack_object(const sf_store_options *how, const char *url, const char *version,
                          uint64_t *downloaded, sf_source **source, sf_error *error);
