/* A fit in the daemon's memory, and its file. The image is in a sealed memfd, so a client can be
 * given it without a copy. Passes share one by counting references, from any thread. */
#pragma once

#include <stdatomic.h>

#include "feature/fitter.h"

typedef struct {
    atomic_size_t references;
    int fd;
    void *image;
    size_t bytes;
    sf_pool *pool;
    sf_fit fit;
} stored_fit;

/* These block on the disk or take long, and so are for workers. */
sf_result stored_fit_make(const sf_fitter *fitter, sf_pool *pool, stored_fit **out,
                          sf_error *error);

/* `*out` is NULL if there is no such file. */
sf_result stored_fit_read(const char *path, sf_pool *pool, stored_fit **out, sf_error *error);

/* Atomic and durable. SF_PENDING if another process is writing the same file. */
sf_result stored_fit_write(const stored_fit *self, const char *path, sf_error *error);

/* Both take NULL. */
stored_fit *stored_fit_reference(stored_fit *self);
void stored_fit_unreference(stored_fit *self);

/* ---- The fits that have no file, by dataset. Only the loop uses them. ---- */

typedef struct remembered_fit {
    SLIST_ENTRY(remembered_fit) link;
    uint64_t digest; /* of the keys that it was fitted under */
    stored_fit *fit;
    char dataset[];
} remembered_fit;

typedef SLIST_HEAD(, remembered_fit) remembered_fits;

remembered_fit *remembered_fits_find(const remembered_fits *all, const char *dataset);

/* False if memory ran out. */
bool remembered_fits_put(remembered_fits *all, const char *dataset, uint64_t digest,
                         stored_fit *fit);
void remembered_fits_free(remembered_fits *all);
