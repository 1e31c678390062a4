/* A dataset's cache settings. */
#pragma once

#include "source/files.h"

typedef struct {
    const char *folder; /* NULL for no cache */
    uint64_t limit;
    bool remote;              /* remote files are cached even if a change would not show */
    bool is_required;         /* a load fails if it cannot write an entry */
    uint64_t identity;        /* a hash of the config keys that decide what blocks a file gives */
    uint64_t former_identity; /* the same hash as the first release computed it */
    const sf_files *depends;  /* files whose change invalidates the cache, or NULL */
} sf_cache_spec;
