#pragma once

/* The numbers are in streams' fingerprints, and the order is compared. */
typedef enum {
    SF_MULTISLOT,
    SF_MULTISLOT_BINARY,
    SF_PLUGIN,
    SF_NAME_VALUE,
    SF_VALUE_NAME,
    SF_LIBSVM,
    SF_LIBFFM,
    SF_CSV,
    SF_PARQUET,
    SF_GRAPH,
} sf_format;
