/* The interface of a stream of bytes. Sources stack, and each owns the one below it. One thread at
 * a time uses a source, and never blocks on a process. source.h opens a file's whole stack. */
#pragma once

#include "base/error.h"

typedef struct sf_source sf_source;
struct sf_source {
    /* SF_OK with some bytes, maybe none; SF_PENDING until `ready` is readable; or SF_END, which
     * confirms all that came before: checksums matched and the command exited with 0. After
     * SF_LIMIT (the tracker refused memory), `read` may be called again. */
    sf_result (*read)(sf_source *source, char *into, size_t room, size_t *got, sf_error *error);
    void (*close)(sf_source *source);
    int ready;
};

/* Closes `*source` unless it is NULL, and makes it NULL. */
static inline void sf_source_close(sf_source **source)
{
    if (*source)
        (*source)->close(*source);
    *source = NULL;
}
