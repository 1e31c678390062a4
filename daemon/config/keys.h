/* The one table of a dataset's keys. Which keys are allowed, which decide a cache entry's name or a
 * stream's fingerprint, and which make a reload read the files again, all derive from it. */
#pragma once

#include "daemon/config/mode.h"

/* A key with no flag takes the safe side: it decides what blocks a file gives. */
typedef enum {
    ANY_MODE = 1 << 0,      /* it is allowed without HAS_SLOTS */
    NOT_IN_BLOCKS = 1 << 1, /* it has no say in a file's blocks, and so in its cache entry's name */
    ONCE_IN_BLOCKS = 1 << 2, /* the same, but the first release's names counted it */
    IN_MAPPING = 1 << 3,     /* it is in the mapping's digest, and so in a stream's fingerprint */
    NO_RELOAD = 1 << 4,      /* a change is no reason to read the files again */
    WHILE_READING = 1 << 5,  /* nor is it once they have been read for the last time */
    IN_EXPORT = 1 << 6,      /* serving needs it, as it does those in the mapping */
} key_flag;

unsigned key_flags(const char *name);
/* Refuses a key that the mode does not allow; with `mode` NULL, one that no mode allows. */
sf_result keys_check(const json_node *dataset, const dataset_mode *mode, sf_error *error);
