/* What has been copied to a GPU, within resident_limit. Readers of a pass share its copy, which
 * then stays until the pass is freed or another copy needs the room. */
#pragma once

#include "gpu/card.h"
#include "gpu/upload.h"
#include "pack/device_backend.h"

/* Makes one kind of copy. Both calls may read a mapped cache. */
typedef struct sf_copier sf_copier;
struct sf_copier {
    sf_result (*measure)(sf_copier *copier, uint64_t *bytes, sf_error *error);
    sf_result (*write)(sf_copier *copier, sf_upload *upload, sf_error *error);

    /* The host's sf_blocks or sf_graph; NULL for a copy that ends with its reader. */
    const void *original;

    /* The driver lets whoever has a descriptor write to the memory. So a copy for trainers serves
     * only one user, and never the daemon's own kernels. */
    bool is_for_trainers;

    uint32_t note; /* what `measure` has found out; the copy keeps it */
};

typedef struct sf_resident {
    sf_buffer memory;
    int fd; /* for trainers; else -1 */
    uint32_t note;

    const void *original, *owner;
    uid_t uid;
    size_t references;
    LIST_ENTRY(sf_resident) link;
} sf_resident;

/* Finds the copy or makes it. Slow. SF_LIMIT if all copies in use on that GPU would exceed the
 * spec's resident_limit. */
sf_result sf_resident_acquire(sf_card *card, const sf_device_packer_spec *spec, sf_copier *copier,
                              sf_resident **resident, sf_error *error);

/* Accepts NULL. */
void sf_resident_release(sf_card *card, sf_resident *resident);

/* Frees an owner's copies or, with NULL, all. None of them may be in use. */
void sf_residents_forget(sf_card *card, const void *owner);
